"""Each file in cases/ is for one rule, and marks the lines where it fires with the severity."""

import pathlib
import re

import pytest
from support.tools import INPUTS, need, run

from lowering.ir.source import Source
from lowering.lint import RULES, Options, lint
from lowering.report import Status

CASES = pathlib.Path(__file__).with_name("cases")


def case(rule):
    text = (CASES / f"{rule}.mlir").read_text()
    marks = (re.search(r"// (error|warning)$", line) for line in text.splitlines())
    runtime = re.search(r"RUNTIME: (\S+)|$", text)[1] or "libc"
    expected = {number: mark[1] for number, mark in enumerate(marks, 1) if mark}
    return text, Options(runtime, select=[rule]), expected


def fired(report):
    assert report.undecided == []
    return {finding.position.line: finding.severity for finding in report.findings}


@pytest.mark.parametrize("rule", RULES)
def test_fires_and_near_misses(rule):
    text, options, expected = case(rule)
    assert fired(lint(text, options)) == expected


@pytest.mark.parametrize("rule", RULES)
def test_the_same_once_loops_are_branches(rule):
    text, options, expected = case(rule)
    passes = ["--lower-affine", "--scf-forall-to-for", "--convert-scf-to-cf"]
    lowered = run(need("mlir-opt-19"), *passes, "--mlir-print-debuginfo", stdin=text).stdout
    assert "scf." not in lowered
    assert fired(lint(lowered, options)) == expected


def test_z3_decides_what_the_case_search_has_no_time_for(monkeypatch):
    def run_out_of_time(search):
        raise TimeoutError

    monkeypatch.setattr("lowering.smt.cases.CaseSearch.impossible", run_out_of_time)
    monkeypatch.setattr("lowering.smt.solver._ANSWERS", {})
    text, options, expected = case("stack-growth")
    assert fired(lint(text, options)) == expected


@pytest.mark.parametrize("path", sorted((INPUTS / "corpus").glob("*.mlir")), ids=lambda p: p.stem)
def test_the_cpu_corpus_is_clean(path):
    rules = [finding.rule for finding in lint(Source.read(path)).findings]
    assert rules == (["zero-grid"] if path.stem == "gpu_host" else [])


@pytest.mark.parametrize(
    ("name", "rule", "line", "words"),
    [
        ("gpu/launch-zero-grid", "zero-grid", 12, "the grid size in x is 0"),
        ("gpu/stack-empty-shares-address", "empty-pointer-identity", 7, "address of %e"),
        ("cases/alloca-in-loop", "stack-growth", 10, "100000 trips take 409600000 bytes"),
        ("cases/cast-unranked-in-loop", "stack-growth", 16, "%o1 = 26215"),
        ("cases/alloc-static-overflow64", "size-overflow", 4, f"{1 << 66} bytes"),
    ],
)
def test_known_hazards(name, rule, line, words):
    (finding,) = lint(Source.read(INPUTS / f"{name}.mlir")).findings
    assert (finding.rule, finding.position.line) == (rule, line)
    assert words in finding.message


def test_a_launch_of_one_byte_is_fine():
    assert lint(Source.read(INPUTS / "gpu" / "launch-byte.mlir")).status is Status.OK


REQUESTS = """func.func @f() {
  %a = gpu.alloc () : memref<0xf32>
  %b = gpu.alloc host_shared () : memref<0xf32>
  %c = memref.alloc() : memref<0xf32>
  %p = memref.extract_aligned_pointer_as_index %a : memref<0xf32> -> index
  %q = memref.extract_aligned_pointer_as_index %c : memref<0xf32> -> index
  %null = arith.constant 0 : index
  %0 = arith.cmpi eq, %p, %null : index
  %1 = arith.cmpi eq, %q, %null : index
  return
}"""


@pytest.mark.parametrize(
    ("runtime", "generic", "lines"),
    [
        ("libc", False, []),
        ("cuda-driver", False, [2, 3, 8]),
        ("cuda-driver", True, [2, 3, 4, 8, 9]),
        ("cuda", False, [3, 8]),
        ("hip", False, [3, 8]),
        ("sycl", False, [8]),
        ("level-zero", False, [2, 3, 8]),
        ("opencl", False, [2, 8]),
        ("openmp", False, [8, 9]),
    ],
)
def test_runtimes(runtime, generic, lines):
    assert list(fired(lint(REQUESTS, Options(runtime, use_generic_functions=generic)))) == lines


@pytest.mark.parametrize(
    ("blocks", "guard", "lines"), [(0, "sge", []), (1, "slt", []), (1, "sge", [9])]
)
def test_a_kernel_is_checked_as_it_is_launched(blocks, guard, lines):
    text = f"""module attributes {{gpu.container_module}} {{
      gpu.module @m {{
        gpu.func @k(%m: memref<?xf32>) kernel {{
          %c0 = arith.constant 0 : index
          %i = gpu.global_id x
          %n = memref.dim %m, %c0 : memref<?xf32>
          %go = arith.cmpi {guard}, %i, %n : index
          scf.if %go {{
            %v = memref.load %m[%i] : memref<?xf32>
          }}
          gpu.return
        }}
      }}
      func.func @main() {{
        %c0 = arith.constant 0 : index
        %c4 = arith.constant 4 : index
        %g = arith.constant {blocks} : index
        %m = gpu.alloc (%c0) : memref<?xf32>
        gpu.launch_func @m::@k blocks in (%g, %c4, %c4) threads in (%c4, %c4, %c4) args(%m : memref<?xf32>)
        return
      }}
    }}"""
    assert list(fired(lint(text, Options(ignore=["zero-grid"])))) == lines
