"""Right C wrappers pass, and one with a fault planted in it does not."""

import functools
import re

import pytest
from support.tools import MEMREF_OPT, need

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Status
from lowering.verify import FunctionTool, Options, Tool, verify_pair, verify_tool

M, U = "memref<?x?xf32>", "memref<*xf32>"
WRAPPED = "attributes {llvm.emit_c_interface}"
SIGNATURES = [
    [],
    [M],
    [U],
    ["index"],
    ["complex<f32>"],
    ["vector<2x4xf32>"],
    ["memref<f64>", "i1", "memref<4x0xi8, 3>", U, "f16", "memref<?xf32, strided<[?], offset: ?>>"],
]


def both_ways(name, types, attributes=WRAPPED):
    """A definition and a declaration that take and return `types`."""
    listed, values = ", ".join(types), [f"%a{n}" for n in range(len(types))]
    parameters = ", ".join(f"{value}: {type}" for value, type in zip(values, types, strict=True))
    returned = f"{', '.join(values)} : {listed}" if types else ""
    return f"""func.func private @{name}_in_c({listed}) -> ({listed}) {attributes}
    func.func @{name}({parameters}) -> ({listed}) {attributes} {{ return {returned} }}\n"""


def every_signature(attributes):
    return f"""func.func private @use({M}, index) {attributes}
    func.func @main(%m: {M}, %i: index) -> f32 {attributes} {{
      %v = memref.load %m[%i, %i] : {M}
      call @use(%m, %i) : ({M}, index) -> ()
      return %v : f32
    }}\n""" + "".join(both_ways(f"f{n}", types, attributes) for n, types in enumerate(SIGNATURES))


def mlir_opt(version, width=64):
    if version > bindings.VERSION:
        pytest.skip("these bindings cannot read its output")
    passes = ("--finalize-memref-to-llvm", "--convert-func-to-llvm")
    flags = [f"{name}=index-bitwidth={width}" for name in passes]
    return [need(f"mlir-opt-{version}"), *flags, "--reconcile-unrealized-casts"]


@functools.cache
def output_of(text, *command):
    return Tool(command).run(text.encode()).output.decode()


def in_both_forms(source, command, edits=(), options=None):
    def lower(text):
        text = output_of(text, *command)
        assert "_mlir_ciface_" in text
        for old, new in edits:
            text, count = re.subn(old, new, text, count=1)
            assert count, old
        return text

    yield verify_tool(Source(source), FunctionTool(lower), options)
    yield verify_pair(Source(source), Source(lower(source)), options)


def assert_right(source, command, options=None):
    for report in in_both_forms(source, command, options=options):
        assert report.status == Status.OK, str(report)


@pytest.mark.parametrize("width", [64, 32])
@pytest.mark.parametrize("version", [17, 19, 20, 21, 22])
def test_the_wrappers_of_mlir_are_right(version, width):
    assert_right(every_signature(WRAPPED), mlir_opt(version, width))


def test_requested_wrappers_are_right_after_clean_up():
    tool, *flags = mlir_opt(19)
    command = [tool, "--llvm-request-c-wrappers", *flags, "--canonicalize", "--cse"]
    assert_right(every_signature(""), command)


@pytest.mark.parametrize("width", [64, 32])
def test_our_wrappers_are_right(width):
    command = [
        MEMREF_OPT,
        f"--finalize-memref-to-llvm=index-bitwidth={width}",
        "--emit=llvm-dialect",
    ]
    assert_right(every_signature(WRAPPED), command)


def test_an_allocator_of_the_source_may_have_a_wrapper():
    source = f"""func.func @take(%n: i64) -> !llvm.ptr {WRAPPED} {{
      %p = llvm.inttoptr %n : i64 to !llvm.ptr
      return %p : !llvm.ptr
    }}"""
    assert_right(source, mlir_opt(19), Options(allocators=("take",)))


# Each matches up to a place in the one function that calls the other.
FROM_C, TO_C = r"(?s)(llvm.func @_mlir_ciface_f\(.*?", r"(?s)(llvm.func private @f_in_c\(.*?"
ARGUMENTS, RESULTS = "does not pass its arguments on", "does not pass its results on"
MEMORY, MORE = "uses memory that may be", "does more than pass values on"
FAULTS = {
    "sizes swapped": (FROM_C + r")\[3, 0\](.*?)\[3, 1\]", r"\1[3, 1]\2[3, 0]", ARGUMENTS),
    "stride for size": (FROM_C + r")\[3, 0\]", r"\1[4, 0]", ARGUMENTS),
    "other descriptor": (FROM_C + "llvm.load) %arg1", r"\1 %arg2", ARGUMENTS),
    "other scalar": (FROM_C + r"call @f\(.*?)%arg3", r"\1%3", ARGUMENTS),
    "result not stored": (FROM_C + r")llvm.store[^\n]*", r"\1", RESULTS),
    "argument overwritten": (FROM_C + ")llvm.return", r"\1llvm.store %3, %arg1 : i64, !llvm.ptr\nllvm.return", MORE),
    "result written early": (FROM_C + r"\n)", r"\1llvm.store %arg3, %arg0 : i64, !llvm.ptr\n", MORE),
    "load past the end": (FROM_C + r"\n)", r"\1%x = llvm.load %arg1 : !llvm.ptr -> !llvm.array<8 x i64>\n", MEMORY),
    "load overaligned": (FROM_C + "llvm.load %arg1)", r"\1 {alignment = 64}", MEMORY),
    "two calls": (FROM_C + r")(%\w+( = llvm.call[^\n]*))", r"\1%x\3\n\2", MORE),
    "no return": (FROM_C + ")llvm.return", r"\1llvm.unreachable", "is not one call of @f"),
    "convention": (FROM_C + "llvm.call) @f", r"\1 fastcc @f", "by another convention"),
    "not C's convention": ("func @_mlir_ciface_f\\(", "func fastcc @_mlir_ciface_f(", "C's calling"),
    "extra argument": (FROM_C + r"%arg3: i64)", r"\1, %x: i64", "has 5 arguments, where C has 4"),
    "pointers swapped": (TO_C + r")%arg0,(.*?)%arg1,", r"\1%arg1,\2%arg0,", ARGUMENTS),
    "field left out": (TO_C + r")\[4, 1\]", r"\1[4, 0]", ARGUMENTS),
    "descriptor not stored": (TO_C + r")llvm.store[^\n]*", r"\1", ARGUMENTS),
    "small alloca": (TO_C + r"llvm.alloca %\w+ x )[^:]*", r"\1i64 ", MEMORY),
    "tail call": (TO_C + "llvm.call)", r"\1 tail", MORE),
    "result read early": (TO_C + r")(llvm.call[^\n]*\n)([^\n]*\n)", r"\1\3\2", RESULTS),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_wrapper_does_not_pass(name):
    old, new, message = FAULTS[name]
    for report in in_both_forms(both_ways("f", [M, M, "index"]), mlir_opt(19), [(old, new)]):
        assert report.status != Status.OK and message in str(report), str(report)
