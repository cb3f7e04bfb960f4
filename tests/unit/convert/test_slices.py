"""A large module gives the same bytes on any number of cores."""

import re

import pytest
from support.tools import INPUTS, MEMREF_OPT, run

import lowering
from lowering.convert import api, slices
from lowering.ir import pieces


def repeated(extra="", copies=2):
    bodies = [
        re.search(r"^module \{\n(.*)^\}", path.read_text(), re.DOTALL | re.MULTILINE)
        for path in sorted((INPUTS / "corpus").glob("*.mlir"))
    ]
    parts = [body[1] + extra for body in bodies if body] * copies
    return [
        re.sub(r"@(\w+)", rf"@\1_{n}", part).replace("NUMBER", str(n * n % 7))
        for n, part in enumerate(parts)
    ]


def copy(space):
    type = f"memref<?xi8, strided<[?]>{space}>"
    body = f"memref.copy %m, %m : {type} to {type} return"
    return f"  func.func @copy{len(space)}(%m: {type}) {{ {body} }}\n"


PLAIN = "".join(repeated())
ATOMIC = """  func.func @atomic(%m: memref<f32>) {
    %0 = memref.generic_atomic_rmw %m[] : memref<f32> { ^b(%x: f32): memref.atomic_yield %x : f32 }
    return
  }
"""
AFFINE = """  func.func private @mapped() attributes {
    a = affine_set<(i) : (i - NUMBER >= 0)>, b = affine_map<(i) -> (i + NUMBER)>, c = "\\"#map1"}
"""
LOCATED = '  func.func private @located() attributes {at = loc("a":1:1)}\n'
CALLER = """  func.func @caller(%n: index) {
    call @callee(%n) : (index) -> ()
    return
  }
"""
CALLEE = "  func.func @callee(%n: index) {\n    return\n  }\n"
# To the eye, and to the cutter, the declaration is within the function.
HIDDEN = """  func.func @f() {
    return }
    llvm.func @malloc(i64) -> !llvm.ptr
    llvm.func @g() { llvm.return
  }
"""


@pytest.fixture
def outputs(monkeypatch):
    """What each attempt to slice gives, on input of any size."""
    given, lower_in_slices = [], slices.lower_in_slices
    monkeypatch.setattr(api, "_BYTES_WORTH_A_CORE", 1)
    monkeypatch.setattr(
        slices, "lower_in_slices", lambda *a: given.append(lower_in_slices(*a)) or given[-1]
    )
    return given


SLICED = {
    "plain": PLAIN,
    "in a module": f"module @m attributes {{gpu.container_module}} {{\n{PLAIN}}}\n",
    "crlf": PLAIN.replace("\n", "\r\n"),
    "not indented": re.sub(r"(?m)^ +", "", PLAIN),
    "a module each": "".join(f"module {{\n{part}}}\n" for part in repeated()),
    "aliases": "".join(repeated(AFFINE)),
    "a call across": CALLER + PLAIN + CALLEE,
    "a quoted call across": CALLER.replace("@callee", '@"\\63allee"') + PLAIN + CALLEE,
    "a call from what is not emptied": CALLER.replace("\n", " ") + f"\n{PLAIN}{CALLEE}",
    "its own free, with a body": PLAIN + "  func.func @free(%p: !llvm.ptr) {\n    return\n  }\n",
    "its own malloc": PLAIN + "  func.func private @malloc(index) -> !llvm.ptr\n",
}
WHOLE = {
    "an atomic at each end": ATOMIC + PLAIN + ATOMIC.replace("@atomic", "@other"),
    "helpers of one name": copy("") + PLAIN + copy(", 1"),
    "a location as an attribute": f"{''.join(repeated(AFFINE))}{LOCATED}",
    "an op at the top level": f"scf.execute_region {{ memref.alloc() : memref<i8> scf.yield }}{PLAIN}",
    "a value across": f"%c = arith.constant 1 : index\n{PLAIN}%m = memref.alloc(%c) : memref<?xi8>",
    "a value ahead": f"memref.dealloc %m : memref<i8>\n{PLAIN}%m = memref.alloc() : memref<i8>",
    "one nested module": f"module {{\nmodule {{\n{PLAIN}}}\n}}",
    "a long comment first": f"// {'x' * 4 * len(PLAIN)}\nmodule {{\n{PLAIN}}}",
    "a helper's name": PLAIN + CALLEE.replace("@callee", "@__memref_check_size_1"),
    "a hidden symbol": PLAIN + HIDDEN,
    "a map on the module": f"module attributes {{a.b = affine_map<() -> (9)>}} {{\n{PLAIN}}}",
    "one line": PLAIN.replace("\n", " "),
}


@pytest.mark.parametrize("name", [*SLICED, *WHOLE])
def test_same_output(name, outputs):
    text = (SLICED | WHOLE)[name]
    assert lowering.lower(text, jobs=3) == lowering.lower(text)
    assert [output is not None for output in outputs] == [name in SLICED]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("", "func.func @last() {\n  %0 = memref.alloca() : memref<tf32>\n  return\n}"),
        ("", "func.func @last() {\n  %0 = memref.what\n}"),
        (CALLER, CALLEE.replace("index", "i32")),
        (CALLEE, CALLEE),
    ],
    ids=["not lowered", "not parsed", "a wrong call across", "a symbol twice"],
)
def test_same_error(first, last, outputs):
    messages = []
    for jobs in (1, 3):
        with pytest.raises(lowering.Error) as error:
            lowering.lower(first + PLAIN + last, jobs=jobs)
        messages.append(str(error.value))
    assert (messages[0], outputs) == (messages[1], [None])


@pytest.mark.parametrize("first", ["", "%k: i32 {\n    a.b}, ", "// ) {\n"])
def test_an_unranked_result_in_another_slice_decides_what_malloc_takes(first, outputs):
    type, narrow = "memref<*xf32>", lowering.Options(index_bitwidth=32)
    last = f"  func.func @last({first}%m: {type}) -> {type} {{\n    return %m : {type}\n  }}\n"
    allocates = CALLEE.replace("return", "memref.alloc() : memref<i8>\n    return")
    others = "".join(CALLEE.replace("@callee", f"@other{n}") for n in range(9))
    output = lowering.lower(allocates + others + last, narrow, jobs=2)
    assert re.findall(r"func @malloc\(\w+", output) == ["func @malloc(i32"]
    assert first or outputs[0]


def test_a_piece_has_only_the_functions_that_it_names():
    unnamed = CALLEE.replace("@callee", "@unnamed")
    piece = pieces.Piece((CALLER + unnamed + CALLEE).encode(), 0, len(CALLER) - 1)
    assert re.findall(rb"func.func (@\w+)", piece.source.data) == [b"@caller", b"@callee"]


def test_the_command():
    text = "".join(repeated(AFFINE, copies=10))
    alone = run(MEMREF_OPT, "--mlir-disable-threading", stdin=text)
    assert run(MEMREF_OPT, stdin=text).stdout == alone.stdout
    done = run(MEMREF_OPT, stdin=f"{text}func.func @last() {{\n  what\n}}", status=1)
    assert (done.stdout, done.stderr.count("error: ")) == ("", 1)
    assert done.stderr.startswith(f"<stdin>:{text.count(chr(10)) + 2}:3: error: ")


def test_the_parts_of_a_split_file():
    parts = repeated(copies=10)
    parts[3] = parts[-2] = "\nwhat\n"
    text, flag = "// -----\n".join(parts), "--split-input-file"
    alone = run(MEMREF_OPT, flag, "--mlir-disable-threading", stdin=text, status=1)
    shared = run(MEMREF_OPT, flag, stdin=text, status=1)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert (shared.stdout.count("module {"), shared.stderr.count("error: ")) == (len(parts) - 2, 2)
