"""The code around the sites: what a tool may rightly do there, and what it may not."""

import re

import pytest
from support.tools import FINISH, MEMREF_OPT, need, run

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Kind, Status, Verdict
from lowering.verify import FunctionTool, Tool, verify_pair, verify_tool

M = "memref<4xf32>"
ARGUMENTS = f"%a: {M}, %b: {M}, %n: index, %v: f32, %c: i1"
STORE = f"memref.store %v, %a[%n] : {M}"
CLEAN_UP = ("--inline", "--canonicalize")


def use(name):
    return f"func.call @use({name}) : ({M}) -> ()\n"


def program(body, others=""):
    """Another function has a site, so that `body` need not."""
    return f"""func.func private @use({M})
    func.func @f({ARGUMENTS}) {{\n%c1 = arith.constant 1 : index\n{body}\nreturn\n}}
    func.func @other({ARGUMENTS}) {{\n{STORE}\nreturn\n}}\n{others}"""


def lowering(*first, edits=None, last=()):
    passes = "--lower-affine", "--convert-scf-to-cf", "--finalize-memref-to-llvm"
    tool = Tool([need("mlir-opt-19"), *first, *passes, *FINISH, *last])

    def lower(text):
        text = tool.run(text.encode()).output.decode()
        for old, new in (edits or {}).items():
            text = re.sub(old, new, text, count=1)
        return text

    return lower


def by_tool(source, lower):
    return verify_tool(Source(source), FunctionTool(lower))


def by_files(source, lower):
    return verify_pair(Source(source), Source(lower(source)))


LOADED = f"%x = memref.load %a[%n] : {M}\n"
MEAN = f"""%c0 = arith.constant 0 : index
%size = memref.dim %a, %c0 : {M}
%count = arith.index_cast %size : index to i32
%divisor = arith.sitofp %count : i32 to f32
{LOADED}%y = arith.divf %x, %divisor : f32"""
RIGHT = {
    "a folded float": (
        f"""{MEAN}
        memref.store %y, %b[%n] : {M}""",
        ["--canonicalize"],
    ),
    "a branch on a folded float": (
        f"""{MEAN}
        %p = arith.cmpf ogt, %y, %v : f32
        scf.if %p {{ {STORE} }}""",
        ["--canonicalize"],
    ),
    "an expanded division": (
        f"""%d = memref.dim %a, %n : {M}
        %q = arith.ceildivsi %d, %n : index
        %r = arith.floordivsi %q, %n : index
        memref.store %v, %a[%r] : {M}""",
        ["--arith-expand"],
    ),
    "an indirect call": (
        f"""%m = memref.alloca() : {M}
        %g = func.constant @use : ({M}) -> ()
        func.call_indirect %g(%m) : ({M}) -> ()""",
        [],
    ),
    "a removed loop": (
        f"""scf.for %i = %c1 to %n step %c1 iter_args(%s = %v) -> f32 {{
          %t = arith.addf %s, %v : f32
          scf.yield %t : f32
        }}\n{STORE}""",
        ["--canonicalize"],
    ),
    "an unrolled loop": (
        f"affine.for %i = 0 to %n {{ memref.store %v, %a[%i] : {M} }}",
        ["--affine-loop-unroll"],
    ),
    "a forwarded affine store": (
        f"""affine.for %i = 0 to 4 {{
          affine.store %v, %a[%i] : {M}
          %x = affine.load %a[%i] : {M}
          affine.store %x, %b[%i] : {M}
        }}""",
        ["--affine-scalrep"],
    ),
    "an affine access that is never reached": (
        f"%never = arith.constant false\nscf.if %never {{ affine.store %v, %a[1] : {M} }}",
        [],
    ),
    "a call of a library": (
        f"{LOADED}%y = math.tanh %x : f32\nmemref.store %y, %b[%n] : {M}",
        ["--convert-math-to-libm"],
    ),
    "a helper that loops": (
        """%m = memref.alloca() : memref<i32>
        %x = memref.load %m[] : memref<i32>
        %y = math.ipowi %x, %x : i32
        memref.store %y, %m[] : memref<i32>""",
        ["--convert-math-to-funcs"],
    ),
    "merged cases of a switch": (
        f"""%k = arith.index_cast %n : index to i32
        cf.switch %k : i32, [default: ^end, 0: ^x, 1: ^y, 2: ^z]
        ^x: {use("%a")}return
        ^y: {use("%b")}return
        ^z: {use("%a")}return
        ^end:""",
        ["--canonicalize"],
    ),
    "a tiled loop of affine accesses": (
        f"affine.for %i = 0 to 4 {{ affine.store %v, %a[%i] : {M} }}",
        ["--affine-loop-tile=tile-size=2"],
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_other_dialects_may_be_rewritten(name):
    body, passes = RIGHT[name]
    report = by_tool(program(body), lowering(*passes))
    assert report.status == Status.OK, str(report)


def test_an_access_that_is_never_valid_casts_no_doubt_on_its_buffer():
    body = "%m = memref.alloc(%n) : memref<?xf32>\nmemref.store %v, %m[%n] : memref<?xf32>"
    run(MEMREF_OPT, "--check", stdin=program(body))


def test_the_report_says_what_was_not_followed():
    def notes(body):
        return " ".join(by_tool(program(body), lowering("--affine-loop-unroll")).notes)

    assert "could not be checked" in notes(RIGHT["an unrolled loop"][0])
    assert "could not be checked" not in notes(STORE)


PASSING = program(use("%a"))
CALL = r"llvm.call @use\(.*"
OTHER_BUFFER = {r"(llvm.call @use\(%\w+), %\w+": r"\1, %arg6"}
MERGED = program(f"scf.if %c {{ {use('%a') * 2} }} else {{ {use('%b')}{use('%a')} }}")
IDENTITY = f"func.func private @same(%m: {M}) -> {M} {{ return %m : {M} }}"
WRONG = {
    "call dropped": (PASSING, {CALL: ""}),
    "call doubled": (PASSING, {CALL: r"\g<0>\n\g<0>"}),
    "wrong buffer behind a stray load": (
        PASSING,
        {CALL: r"%z = llvm.load %arg6 : !llvm.ptr -> f32\n\g<0>", **OTHER_BUFFER},
    ),
    "wrong buffer in a module with no site": (
        program("", f"module {{ {program(use('%a')).replace(STORE, '')} }}"),
        OTHER_BUFFER,
    ),
    "wrong buffer after inlining": (
        program(f"%m = call @same(%a) : ({M}) -> {M}\n{use('%m')}", IDENTITY),
        OTHER_BUFFER,
    ),
    "wrong buffer in a merged call": (MERGED, OTHER_BUFFER),
    "merged call dropped": (MERGED, {CALL: ""}),
    "one branch's call made on both": (
        program(f"scf.if %c {{ {use('%a')} }}"),
        {r"llvm.cond_br %\w+, (\^\w+), \^\w+": r"llvm.br \1"},
    ),
    "store after a vector store": (
        program(
            f"%w = vector.broadcast %v : f32 to vector<2xf32>\nvector.store %w, %a[%n] : {M}, vector<2xf32>"
        ),
        {"llvm.return": r"llvm.store %arg11, %arg6 : f32, !llvm.ptr\n\g<0>"},
    ),
    "wrong buffer in an affine loop": (
        program(f"affine.for %i = 0 to %n {{ {use('%a')} }}"),
        OTHER_BUFFER,
    ),
    "call dropped after an affine loop": (
        program(f"affine.for %i = 0 to %n {{ {STORE} }}\n{use('%a')}"),
        {CALL: ""},
    ),
    "free before a call": (
        program(f"{use('%a')}memref.dealloc %a : {M}"),
        {rf"({CALL})((?s:.*?))(llvm.call @free.*)": r"\2\3\n\1"},
    ),
    "affine loop that never runs": (
        program(f"affine.for %i = 0 to %n {{ memref.store %v, %a[%i] : {M} }}"),
        {r'"slt" (%\w+), %\w+': r'"slt" \1, \1'},
    ),
}


@pytest.mark.parametrize("check", [by_tool, by_files])
@pytest.mark.parametrize("name", WRONG)
def test_a_fault_outside_the_sites_is_not_proved(name, check):
    source, edits = WRONG[name]
    right = check(source, lowering(*CLEAN_UP, last=["--canonicalize"]))
    assert right.status == Status.OK, str(right)
    wrong = check(source, lowering(*CLEAN_UP, last=["--canonicalize"], edits=edits))
    assert {site.verdict for site in wrong.sites if site.kind is not Kind.INVALID_OUTPUT} - {
        Verdict.PROVED
    }


def test_a_trap_after_an_access_that_a_pass_made_is_not_proved():
    source = program(f"""affine.for %i = 0 to %n {{ {STORE} }}
    linalg.fill ins(%v : f32) outs(%b : {M})""")
    trap = {r"(?s)llvm.store.*?llvm.store[^\n]*": r'\g<0> "llvm.intr.trap"() : () -> ()'}
    assert by_files(source, lowering("--convert-linalg-to-loops")).status == Status.OK
    assert by_files(source, lowering("--convert-linalg-to-loops", edits=trap)).status != Status.OK


def test_a_function_that_loses_its_body_is_not_dead_code():
    source = program("", f"func.func private @g({ARGUMENTS}) {{\n{STORE}\nreturn\n}}")
    emptied = lowering(edits={r"(llvm.func @g\(.*i1\).*) \{\n(?s:.*?)\n  \}": r"\1"})
    assert by_tool(source, emptied).status == Status.UNDECIDED


def test_a_call_that_ends_a_block_is_invalid_output():
    report = by_tool(PASSING, lowering(edits={"llvm.return": ""}))
    assert report.sites[0].kind is Kind.INVALID_OUTPUT


def test_a_global_may_be_viewed_under_bare_pointers():
    source = f"""memref.global "private" constant @g : {M} = dense<1.0>
    func.func @f(%n: index) {{
      %a = memref.get_global @g : {M}
      %m = memref.cast %a : {M} to memref<?xf32>
      %half = affine.apply affine_map<(i) -> (i floordiv 2)>(%n)
      %x = memref.load %m[%half] : memref<?xf32>
      return
    }}"""
    bare = "--convert-func-to-llvm=use-bare-ptr-memref-call-conv"
    tool = Tool([need("mlir-opt-19"), "--lower-affine", bare, "--finalize-memref-to-llvm"])
    assert verify_tool(Source(source), tool).status == Status.OK


@pytest.mark.parametrize("check", [by_tool, by_files])
def test_vector_constants_are_compared_by_their_lanes(check):
    body = """%m = memref.alloc() : memref<vector<2x3xi1>>
    %mask = vector.constant_mask [1, 3] : vector<2x3xi1>
    memref.store %mask, %m[] : memref<vector<2x3xi1>>"""
    assert check(program(body), lowering(last=["--canonicalize"])).status == Status.OK
    literal = body.replace("vector.constant_mask [1, 3]", "arith.constant dense<true>")
    changed = lowering(edits={"dense<true>": "dense<[[true, true, true], [true, false, true]]>"})
    assert check(program(literal), changed).status == Status.FINDINGS


def test_a_wrong_buffer_is_seen_beside_an_affine_access_that_is_left():
    source = program(f"affine.store %v, %a[1] : {M}\n{use('%a')}")
    tool = Tool([need("mlir-opt-19"), "--finalize-memref-to-llvm", *FINISH[-3:]])
    ((old, new),) = OTHER_BUFFER.items()
    report = by_tool(source, lambda text: re.sub(old, new, tool.run(text.encode()).output.decode()))
    assert "@f passes on a memref" in str(report)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        (f"affine.store %v, %a[symbol(%i)] : {M}", "affine accesses could not be followed"),
        (f'%x = memref.load %a[%i] : {M}\ngpu.printf "%f", %x : f32', "could not be checked"),
    ],
)
@pytest.mark.skipif(bindings.VERSION < 22, reason="needs MLIR 22's syntax")
def test_what_a_kernel_does_in_other_dialects_gets_a_note(body, note):
    source = f"""gpu.module @m {{ gpu.func @k(%a: {M}, %v: f32) kernel {{
      %i = gpu.thread_id x\n{body}\n{STORE.replace("%n", "%i")}\ngpu.return }} }}"""
    tool = Tool([need("mlir-opt-22"), "--lower-affine", "--convert-gpu-to-nvvm"])
    report = verify_tool(Source(source), tool)
    assert (report.status, note in str(report)) == (Status.OK, True), str(report)


def test_the_wrapper_of_a_function_of_tensors_is_passed_over():
    source = """func.func @f(%t: tensor<4xf32>) attributes {llvm.emit_c_interface} { return }"""
    bufferized = lowering("--one-shot-bufferize=bufferize-function-boundaries")
    assert by_tool(source, bufferized).status == Status.OK


def with_allocas(sizes, *allocated):
    """The report on a function of allocas, where the output has those of `allocated` types."""
    source = "".join(f"%{n} = memref.alloca() : memref<{n}xf32>\n" for n in sizes)
    after = "%one = llvm.mlir.constant(1 : i64) : i64\n" + "".join(
        f"%{n} = llvm.alloca %one x {type} : (i64) -> !llvm.ptr\n"
        for n, type in enumerate(allocated)
    )
    return verify_pair(*(Source(f"func.func @f() {{\n{t}return\n}}") for t in (source, after)))


def test_a_removed_alloca_is_not_refuted_by_the_next_one():
    assert with_allocas([0, 1], "f32").status == Status.UNDECIDED
    assert with_allocas([0, 1], "f32", "f32").status == Status.FINDINGS


def test_an_unwritten_descriptor_slot_is_no_buffer():
    assert with_allocas([1], "!llvm.struct<(ptr, ptr, i64)>", "f32").status == Status.OK


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19 reads its own syntax")
def test_an_older_vector_of_pointers_is_read():
    body = f"""%i = vector.broadcast %n : index to vector<2xindex>
    %k = vector.broadcast %c : i1 to vector<2xi1>
    %w = vector.broadcast %v : f32 to vector<2xf32>
    vector.scatter %a[%n][%i], %k, %w : {M}, vector<2xindex>, vector<2xi1>, vector<2xf32>"""
    assert by_tool(program(body), lowering()).status == Status.OK
