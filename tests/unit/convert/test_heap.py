"""Heap buffers at run time: sizes that overflow, alignment, realloc and the zero-size policies."""

import os
import signal

import pytest
from support import native
from support.tools import need, run

from lowering import Options


def hidden(*numbers):
    """Defines `%a0`, `%a1`, ... out of the optimiser's sight."""
    return "".join(
        f"%k{n} = arith.constant {number} : index\n%a{n} = func.call @hide(%k{n}) : (index) -> index\n"
        for n, number in enumerate(numbers)
    )


def traps(body, options=None, level="-O0"):
    status = run(native.build(native.program(body), options, level), status=None).returncode
    assert -status in (0, signal.SIGILL, signal.SIGTRAP)
    return status != 0


@pytest.mark.parametrize(
    ("numbers", "op", "stops"),
    [
        ([2**61], "memref.alloc(%a0) : memref<?xi32>", True),
        ([2**61 - 1], "memref.alloc(%a0) : memref<?xi32>", False),
        ([2**61 - 1], "memref.alloc(%a0) {alignment = 64} : memref<?xi32>", True),
        ([-1], "memref.alloc(%a0) : memref<?xi8>", True),
        ([-2, -2], "memref.alloc(%a0, %a1) : memref<?x?xi8>", True),
        ([2**62 + 1], "memref.alloca(%a0) : memref<?xi32>", True),
        ([2**62 + 1], "memref.alloca(%k0) : memref<?xi32>", True),
        ([2**40, 2**40, 0], "memref.alloca(%a0, %a1, %a2) : memref<?x?x?xi32>", False),
        ([0], "memref.alloca(%a0) : memref<?x4294967296x4294967296xi32>", False),
        ([1], "memref.alloca(%a0) : memref<?x4294967296x4294967296xi32>", True),
        ([2**62], "memref.alloca(%a0) : memref<?x0x4611686018427387904xi32>", False),
        ([2**62], "memref.alloc()[%a0] : memref<5xi8, strided<[?]>>", True),
        ([-1], "memref.alloc()[%a0] : memref<5xi8, strided<[?], offset: 3>>", True),
        ([-1], "memref.alloc()[%a0] : memref<4xi8, strided<[?], offset: 3>>", False),
        ([0, 2**62], "memref.alloc(%a0)[%a1] : memref<?x5xi8, strided<[1, ?]>>", False),
    ],
)
def test_size_check(numbers, op, stops):
    assert traps(f"{hidden(*numbers)}%m = {op}") == stops


def test_size_check_follows_the_index_width_and_can_be_left_out():
    body = f"{hidden(2**29)}%m = memref.alloc(%a0) : memref<?xi32>"
    assert traps(body, Options(index_bitwidth=32), "-O2")
    assert not traps(body, Options(index_bitwidth=32, size_checks=False))
    assert not traps(body)


@pytest.mark.parametrize(
    "options", [Options(), Options(use_aligned_alloc=True), Options(index_bitwidth=32)], ids=str
)
def test_buffers_are_aligned_and_large_enough(options):
    body = ""
    cases = [
        ("i8", 4096, 4096),
        ("i96", 1, 16),
        ("vector<16xf32>", 8, 64),
        ("vector<2x3xf64>", None, 32),
        ("f80", None, 16),
    ]
    for n, (element, asked, needed) in enumerate(cases):
        attribute = f"{{alignment = {asked}}}" if asked else ""
        type = f"memref<?x{element}>"
        for kind in ("alloc", "alloca"):
            body += f"""
              %{kind}{n} = memref.{kind}(%n3) {attribute} : {type}
              %{kind}_v{n} = memref.load %{kind}{n}[%n0] : {type}
              memref.store %{kind}_v{n}, %{kind}{n}[%n2] : {type}
              %{kind}_p{n} = memref.extract_aligned_pointer_as_index %{kind}{n} : {type} -> index
              %{kind}_a{n} = arith.constant {needed} : index
              %{kind}_r{n} = arith.remui %{kind}_p{n}, %{kind}_a{n} : index
              func.call @show(%{kind}_r{n}) : (index) -> ()
            """
        body += f"memref.dealloc %alloc{n} : {type}\n"
    program = native.build(native.program(body), options)
    assert run(need("valgrind"), "-q", "--error-exitcode=7", program).stdout.split() == ["0"] * 10


def test_layout_symbols_give_the_offset_and_strides():
    map_type = "memref<?x3xi32, affine_map<(i, j)[s, t] -> (i * s + j * 2 + t + 1)>>"
    strided_type = "memref<2x3xi32, strided<[?, ?], offset: ?>>"
    body = f"""
      %x = arith.constant 7 : i32
      %m = memref.alloc(%n2)[%n8, %n4] : {map_type}
      memref.store %x, %m[%n1, %n2] : {map_type}
      %u = memref.cast %m : {map_type} to memref<*xi32>
      func.call @desc(%u) : (memref<*xi32>) -> ()
      %s = memref.alloc()[%n5, %n1, %n2] : {strided_type}
      memref.store %x, %s[%n1, %n2] : {strided_type}
      %t = memref.cast %s : {strided_type} to memref<*xi32>
      func.call @desc(%t) : (memref<*xi32>) -> ()
    """
    program = native.build(native.program(body, "func.func private @desc(memref<*xi32>)"))
    output = run(need("valgrind"), "-q", "--error-exitcode=7", program).stdout
    assert output == "{off=5 sizes=2,3 strides=8,2} {off=5 sizes=2,3 strides=1,2} "


@pytest.mark.parametrize("policy", ["exact", "promote", "null"])
def test_realloc_keeps_what_both_sizes_hold(policy):
    type, body, expected = "memref<?xi96>", "%m0 = memref.alloc(%n0) : memref<?xi96>\n", []
    sizes = [0, 3, 7, 2, 0, 0, 1]
    for step in range(1, len(sizes)):
        kept = min(sizes[step - 1], sizes[step])
        expected += [step - 1] * kept
        body += f"""
          %m{step} = memref.realloc %m{step - 1}(%n{sizes[step]}) {"{alignment = 64}" * (step % 2)} : {type} to {type}
          scf.for %i = %c0 to %n{kept} step %c1 {{
            %old = memref.load %m{step}[%i] : {type}
            %short = arith.trunci %old : i96 to i64
            func.call @p(%short) : (i64) -> ()
          }}
          scf.for %i = %c0 to %n{sizes[step]} step %c1 {{
            %new = arith.constant {step} : i96
            memref.store %new, %m{step}[%i] : {type}
          }}
        """
    program = native.build(
        native.program(f"{body}memref.dealloc %m6 : {type}"), Options(zero_size=policy)
    )
    output = run(need("valgrind"), "-q", "--leak-check=full", "--error-exitcode=7", program).stdout
    assert list(map(int, output.split())) == expected


def run_generic(body, policy, quirk="", **options):
    options = Options(use_generic_functions=True, zero_size=policy, **options)
    program = native.build(
        native.program(body), options, objects=[native.compiled("device_runtime.c")]
    )
    return run(program, status=None, env={**os.environ, "QUIRK": quirk, "LOG": "1"})


EMPTY_AND_NOT = """
  %static = memref.alloc() : memref<3x0xf32>
  %dynamic = memref.alloc(%n0) : memref<?xf32>
  %full = memref.alloc(%n2) : memref<?xf32>
  %size = memref.dim %dynamic, %c0 : memref<?xf32>
  func.call @show(%size) : (index) -> ()
  memref.dealloc %static : memref<3x0xf32>
  %base:4 = memref.extract_strided_metadata %dynamic : memref<?xf32> -> memref<f32>, index, index, index
  memref.dealloc %base#0 : memref<f32>
  memref.dealloc %full : memref<?xf32>
"""


@pytest.mark.parametrize(
    ("policy", "calls"),
    [
        ("exact", "alloc(0) alloc(0) alloc(8) 0 free free free"),
        ("promote", "alloc(1) alloc(1) alloc(8) 0 free free free"),
        (None, "alloc(1) alloc(1) alloc(8) 0 free free free"),
        ("null", "alloc(8) 0 free"),
    ],
)
def test_policy_decides_the_calls(policy, calls):
    assert run_generic(EMPTY_AND_NOT, policy).stdout == f"{calls} open=0 "


@pytest.mark.parametrize("policy", ["exact", "promote", "null"])
def test_real_libomp_as_the_allocator(policy):
    done = run_generic(EMPTY_AND_NOT, policy, "libomp")
    assert (done.returncode, done.stderr) == (0, "")
    assert ("free(null)" in done.stdout) == (policy == "exact")


@pytest.mark.parametrize(
    ("policy", "action"), [("promote", "asking for 1 byte"), ("null", "using null")]
)
def test_trace_names_each_empty_request(policy, action):
    lines = native.program(EMPTY_AND_NOT).split("\n")
    first = 1 + next(n for n, line in enumerate(lines) if "%static =" in line)
    assert run_generic(EMPTY_AND_NOT, policy, trace_zero_size=True).stderr.splitlines() == [
        f"<stdin>:{first}:13: empty buffer: {action}",
        f"<stdin>:{first + 1}:14: empty buffer: {action}",
    ]


@pytest.mark.parametrize(("policy", "status"), [(None, 0), ("null", 0), ("exact", 9)])
def test_retained_empty_buffer_on_a_bump_allocator(policy, status):
    body = """
      %true = arith.constant true
      %empty = memref.alloc(%n0) : memref<?xf32>
      %live = memref.alloc() : memref<4xf32>
      %owned = bufferization.dealloc (%live : memref<4xf32>) if (%true) retain (%empty : memref<?xf32>)
      %number = arith.extui %owned : i1 to i64
      func.call @p(%number) : (i64) -> ()
      memref.dealloc %empty : memref<?xf32>
    """
    done = run_generic(body, policy, "bump")
    assert done.returncode == status
    assert ("alloc(16) free 0 " in done.stdout) == (status == 0)
