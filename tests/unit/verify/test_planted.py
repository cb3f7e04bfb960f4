"""Right output is proved, and the same with one fault planted in it is not."""

import functools
import re

import pytest
from support.tools import FINISH, MEMREF_OPT, need

from lowering.ir.source import Source
from lowering.report import Error, Status
from lowering.verify import FunctionTool, Tool, verify_pair, verify_tool

M = "memref<?xf32>"
USE = f"func.func private @use({M})\n"
STORE = f"memref.store %v, %m[%n] : {M}"
ALLOC = f"%a = memref.alloc(%n) : {M}\n call @use(%a) : ({M}) -> ()"
ALLOCA = ALLOC.replace("alloc", "alloca")
FREE = f"func.func @g(%m: {M}) {{\n memref.dealloc %m : {M}\n return\n}}"
LOOP = """%c1 = arith.constant 1 : index
scf.for %i = %c1 to %n step %c1 iter_args(%last = %m) -> MEMREF {
  %a = memref.alloca() : memref<4xf32>
  %b = memref.cast %a : memref<4xf32> to MEMREF
  func.call @use(%last) : (MEMREF) -> ()
  scf.yield %b : MEMREF
}""".replace("MEMREF", M)
ONE = "%one = llvm.mlir.constant(1 : i64) : i64\n"


def function(body, others=""):
    return f"{USE}func.func @f(%m: {M}, %n: index, %v: f32) {{\n{body}\nreturn\n}}\n{others}"


@functools.cache
def lowered(text, *flags):
    tool = Tool(
        [need("mlir-opt-19"), *flags, "--convert-scf-to-cf", "--finalize-memref-to-llvm", *FINISH]
    )
    if "generic_atomic_rmw" in text:
        tool = Tool([MEMREF_OPT, "--emit=llvm-dialect"])
    return tool.run(text.encode()).output.decode()


# The source, regular expressions and their replacements, and what the report then says.
FAULTS = {
    "hoisted alloca": (
        function(LOOP),
        {
            r"llvm.alloca.*": "llvm.getelementptr %h[0] : (!llvm.ptr) -> !llvm.ptr, i8",
            r"llvm.func @f.*\n": rf"\g<0>{ONE}%h = llvm.alloca %one x !llvm.array<4 x f32> : (i64) -> !llvm.ptr\n",
        },
        "unknown: the alloca is moved out of a loop",
    ),
    "spare alloca": (
        function(ALLOC),
        {r"%\w+ = llvm.call @malloc": r"%k = llvm.alloca %arg5 x f32 : (i64) -> !llvm.ptr\n\g<0>"},
        "unknown: the lowered code has an alloca of its own",
    ),
    "store past a spare alloca": (
        function(STORE),
        {
            "llvm.store": rf"""{ONE}%k = llvm.alloca %one x f32 : (i64) -> !llvm.ptr
            %y = llvm.getelementptr %k[100] : (!llvm.ptr) -> !llvm.ptr, f32
            llvm.store %arg6, %y : f32, !llvm.ptr\n\g<0>"""
        },
        "error: address: a store is 400 bytes into",
    ),
    "space changed through an integer": (
        f"""func.func @f(%m: {M}) -> memref<?xf32, 3> {{
          %r = memref.memory_space_cast %m : {M} to memref<?xf32, 3>
          return %r : memref<?xf32, 3>
        }}""",
        {
            r"(%\w+) = llvm.addrspacecast (%\w+) .*": r"""%q = llvm.ptrtoint \2 : !llvm.ptr to i64
            \1 = llvm.inttoptr %q : i64 to !llvm.ptr<3>"""
        },
        "a change of address space through an integer",
    ),
    "calling convention": (
        function(ALLOC),
        {"call @malloc": "call fastcc @malloc"},
        "error: poison: the lowered code has undefined behaviour: a call of @malloc",
    ),
    "tail call": (
        function(ALLOCA),
        {"call @use": "call tail @use"},
        "error: poison: the lowered code has undefined behaviour: a tail call",
    ),
    "fast math": (
        function(f"""%r = memref.generic_atomic_rmw %m[%n] : {M} {{
          ^bb0(%old: f32):
            %new = arith.addf %old, %v : f32
            memref.atomic_yield %new : f32
        }}"""),
        {r"llvm.fadd %\w+, %\w+": r"\g<0> {fastmathFlags = #llvm.fastmath<nnan>}"},
        "unknown: the update has the fast-math flag 'nnan'",
    ),
    "type of a global's value": (
        "memref.global @g : memref<f32> = dense<1.5>",
        {r"e\+00 : f32": "e+00 : f16"},
        "unknown: the contents of the global",
    ),
    "empty buffer leaked": (
        function(ALLOC, FREE),
        {
            r"llvm.call @free.*": r"""%z = llvm.mlir.constant(0 : i64) : i64
            %q = llvm.icmp "eq" %arg3, %z : i64
            llvm.cond_br %q, ^done, ^free\n^free:\n\g<0>\nllvm.br ^done\n^done:"""
        },
        "unknown: the output allocates empty buffers",
    ),
    "two allocators": (
        function(ALLOC, FREE),
        {f"{op} @malloc": f"{op} @_mlir_memref_to_llvm_alloc" for op in ("func", "call")},
        "unknown: the output takes memory from",
    ),
    "misaligned descriptor": (
        function(f"%u = memref.cast %m : {M} to memref<*xf32>"),
        {r"x !llvm.struct<.*> :": "x !llvm.array<40 x i8> :"},
        "error: poison: the lowered code has undefined behaviour: an access aligned to 8",
    ),
    "prefetch": (
        function(f"memref.prefetch %m[%n], read, locality<3>, data : {M}"),
        {"rw = 0": "rw = 1"},
        "unknown: the prefetch's 'rw'",
    ),
    "argument passed wrongly": (
        function(f"{STORE}\ncall @use(%m) : ({M}) -> ()"),
        {r"(call @use\(%\w+, %\w+), (%\w+), (%\w+)": r"\1, \3, \2"},
        "unknown: a memref that is passed on differs",
    ),
    "function with no site": (
        function(STORE, f"func.func @g(%m: {M}) {{\n call @use(%m) : ({M}) -> ()\n return\n}}"),
        {r"(call @use\(%\w+, %\w+), (%\w+), (%\w+)": r"\1, \3, \2"},
        "unknown: @g passes on a memref",
    ),
    "store in a function with no site": (
        function(STORE, f"func.func @g(%m: {M}) {{\n return\n}}"),
        {r"llvm.func @g.*\n": r"\g<0>llvm.store %arg2, %arg1 : i64, !llvm.ptr\n"},
        "unknown: @g changes memory",
    ),
    "store in a loop before the first site": (
        function(f"%c1 = arith.constant 1 : index\nscf.for %i = %c1 to %n step %n {{}}\n{STORE}"),
        {r"%\w+ = llvm.add": r"llvm.store %arg5, %arg1 : i64, !llvm.ptr\n\g<0>"},
        "unknown: the lowered code changes memory",
    ),
    "stray update": (
        function(STORE),
        {
            "llvm.return": r"""%x = llvm.load %arg1 : !llvm.ptr -> i64
            llvm.store %x, %arg0 : i64, !llvm.ptr\n\g<0>"""
        },
        "has a llvm.load that the source has not",
    ),
    "many stray stores": (
        function(f"{STORE}\ncall @use(%m) : ({M}) -> ()"),
        {"llvm.call @use": "llvm.store %arg5, %arg1 : i64, !llvm.ptr\n" * 70 + r"\g<0>"},
        "the call of @use is not in the output",
    ),
    "block argument": (
        f"""func.func @f(%a: {M}, %b: {M}, %c: i1, %n: index, %v: f32) {{
          cf.cond_br %c, ^join(%a : {M}), ^other
        ^other:
          cf.br ^join(%b : {M})
        ^join(%m: {M}):
          {STORE}
          return
        }}""",
        {r"(?s)(\^bb2\((%\w+) :.*?llvm.br \^bb2\()%\w+": r"\1\2"},
        "error: address: the address should be",
    ),
    "type of a global": (
        "memref.global @g : memref<2xf32> = dense<[1.0, 2.0]>",
        {"array<2 x f32>": "array<2 x i32>"},
        "unknown: the global holds its f32 values as another type",
    ),
    "result dropped": (
        f"func.func @f(%n: index) -> {M} {{\n%a = memref.alloc(%n) : {M}\nreturn %a : {M}\n}}",
        {r"\) -> !llvm.struct<.*> \{": ") {", "llvm.return .*": "llvm.return"},
        "unknown: a memref that is passed on differs",
    ),
    "unreachable": (
        function(STORE),
        {"llvm.return": "llvm.unreachable"},
        "unknown: the lowered code branches differently",
    ),
    "no return": (
        function(STORE),
        {"llvm.return": "llvm.br ^x\n^x:\nllvm.br ^x"},
        "unknown: the lowered code branches differently",
    ),
}


def in_both_forms(source, lower):
    return (
        verify_tool(Source(source), FunctionTool(lower)),
        verify_pair(Source(source), Source(lower(source))),
    )


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_not_proved(name):
    source, edits, message = FAULTS[name]

    def wrongly(text):
        text = lowered(text)
        for old, new in edits.items():
            text = re.sub(old, new, text, count=1)
        return text

    for report in in_both_forms(source, lowered):
        assert report.status == Status.OK, str(report)
    for report in in_both_forms(source, wrongly):
        assert message in str(report) and report.status != Status.OK, str(report)


def test_an_alloca_of_memrefs_is_the_programs_own_memory():
    outer, view = f"memref<16x16x{M}>", f"memref<16x2x{M}, strided<[?, 1]>>"
    source = function(f"""%c1 = arith.constant 1 : index
      %a = memref.alloca() : {outer}
      %b = memref.reinterpret_cast %a to offset: [0], sizes: [16, 2], strides: [%n, 1] : {outer} to {view}
      memref.store %m, %b[%c1, %c1] : {view}""")
    for report in in_both_forms(source, lowered):
        assert report.status == Status.OK, str(report)


def test_clean_up_may_remove_a_sum_that_nothing_uses():
    source = function(f"""%c1 = arith.constant 1 : index
      scf.for %i = %c1 to %n step %c1 iter_args(%sum = %v) -> f32 {{
        %x = memref.load %m[%i] : {M}
        %more = arith.addf %x, %sum : f32
        scf.yield %more : f32
      }}""")
    tool = Tool(
        [
            need("mlir-opt-19"),
            "--convert-scf-to-cf",
            "--finalize-memref-to-llvm",
            *FINISH,
            "--canonicalize",
        ]
    )
    assert verify_tool(Source(source), tool).status == Status.OK


def test_an_alloca_keeps_its_address_space():
    source = function("""%a = memref.alloca() : memref<4xf32, 5>
      memref.store %v, %a[%n] : memref<4xf32, 5>""")
    after = lowered(source)
    assert verify_pair(Source(source), Source(after)).status == Status.OK
    wrong = verify_pair(Source(source), Source(after.replace("ptr<5>", "ptr")))
    assert "another address space" in wrong.sites[0].message


def test_a_bare_pointer_that_is_passed_is_the_aligned_one():
    source = Source("""func.func private @use(memref<4xf32>)
    func.func @f() {
      %a = memref.alloc() {alignment = 64} : memref<4xf32>
      call @use(%a) : (memref<4xf32>) -> ()
      return
    }""")

    def bare(text):
        return lowered(text, "--convert-func-to-llvm=use-bare-ptr-memref-call-conv")

    def wrongly(text):
        return re.sub(r"(?s)((%\w+) = llvm.call @malloc.*call @use\()%\w+", r"\1\2", bare(text))

    assert verify_tool(source, FunctionTool(bare)).status == Status.OK
    assert verify_tool(source, FunctionTool(wrongly)).sites[0].subject == "aligned pointer"


def test_files_in_the_wrong_order_are_refused():
    source = function(STORE)
    with pytest.raises(Error, match="are they swapped"):
        verify_pair(Source(lowered(source)), Source(source))
