"""A large module, or many files, give the same report however the work is shared."""

import os

import pytest
from support.tools import ROOT

from lowering.ir import bindings
from lowering.ir.forking import spread
from lowering.ir.source import Source
from lowering.lint import Options, lint, lint_files, parts
from lowering.report import Error

# Each finding needs a fact from another top-level op: a caller, a constant or a declaration.
GROUP = """
memref.global "private" constant @zero_N : memref<index> = dense<0>
memref.global @huge_N : memref<4611686018427387904xi32>
func.func private @read_N(%m: memref<?xf32>, %i: index) {
  %v = memref.load %m[%i] : memref<?xf32>
  return
}
func.func private @stops_N(%m: memref<0xf32>, %i: index) {
  func.call @abort() : () -> ()
  %v = memref.load %m[%i] : memref<0xf32>
  return
}
gpu.module @kernels_N {
  gpu.func @k_N(%m: memref<?xf32>, %i: index) kernel {
    %v = memref.load %m[%i] : memref<?xf32>
    gpu.return
  }
}
func.func @main_N(%i: index) {
  %g = memref.get_global @zero_N : memref<index>
  %n = memref.load %g[] : memref<index>
  %m = memref.alloca(%n) : memref<?xf32>
  %c1 = arith.constant 1 : index
  func.call @read_N(%m, %i) : (memref<?xf32>, index) -> ()
  gpu.launch_func @kernels_N::@k_N blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%m : memref<?xf32>, %i : index)
  return
}
"""
GROUPS = "".join(GROUP.replace("_N", f"_{n}") for n in range(5))
MODULE = f"module attributes {{gpu.container_module}} {{ func.func private @abort() {GROUPS} }}"


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_divided_module(monkeypatch, jobs):
    whole = lint(MODULE, Options(stack_report=True))
    assert (len(whole.findings), len(whole.stack)) == (15, 20)
    monkeypatch.setattr(parts, "_BYTES_A_PART", 100)
    module = Source(MODULE).parse(bindings.make_context())
    assert len(parts.divide(module.operation, len(MODULE))) == 8
    assert lint(MODULE, Options(stack_report=True, jobs=jobs)) == whole


def test_ops_outside_functions_are_not_divided(monkeypatch):
    monkeypatch.setattr(parts, "_BYTES_A_PART", 1)
    text = "%m = memref.alloc() : memref<0xf32>\n%i = arith.constant 0 : index\n%v = memref.load %m[%i] : memref<0xf32>"
    assert [finding.rule for finding in lint(text).findings] == ["empty-access"]


def test_many_files_keep_their_order(tmp_path):
    paths = [tmp_path / f"{n}.mlir" for n in range(5)]
    for path in paths:
        path.write_bytes((ROOT / "examples" / "hazards.mlir").read_bytes())
    paths[3].write_text("func.func")
    results = lint_files(paths, Options(jobs=2))
    assert [isinstance(result, Error) for result in results] == [False, False, False, True, False]
    assert [result.findings[0].position.file for result in results] == list(map(str, paths))


def test_the_work_of_a_worker_that_dies_is_done_again():
    parent = os.getpid()
    assert list(spread(lambda n: n if os.getpid() == parent else os._exit(1), 3, 2)) == [0, 1, 2]
