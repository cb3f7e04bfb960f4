"""Lowerings written by hand, right and wrong, in styles that no tool of ours has."""

import pytest

from lowering.ir.source import Source
from lowering.verify import Options, verify_pair

DECLARATIONS = """
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @calloc(i64, i64) -> !llvm.ptr
llvm.func @aligned_alloc(i64, i64) -> !llvm.ptr
llvm.func @realloc(!llvm.ptr, i64) -> !llvm.ptr
llvm.func @pool_take(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @abort()
"""
D1 = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>"
CONSTANTS = "".join(
    f"%c{str(n).replace('-', 'm')} = llvm.mlir.constant({n} : i64) : i64\n"
    for n in (0, 1, 2, 3, 4, 6, 8, 32, 63, 64, 128, -1, -64, 77777)
)


def verdict(before, after, **options):
    """The sites' verdicts, or for those that are refuted their kinds."""
    report = verify_pair(Source(before), Source(DECLARATIONS + after), Options(**options))
    return " ".join((site.kind or site.verdict).value for site in report.sites)


def flat(name, rank):
    fields = ["o", *(f"n{k}" for k in range(rank)), *(f"s{k}" for k in range(rank))]
    return ", ".join(
        [f"%{name}a: !llvm.ptr, %{name}p: !llvm.ptr", *(f"%{name}{f}: i64" for f in fields)]
    )


def returning(allocated="%p", aligned="%q", size="%n"):
    fields = {"4, 0": "%c1", "3, 0": size, "2": "%c0", "1": aligned, "0": allocated}
    lines = [f"%d0 = llvm.mlir.undef : {D1}"]
    for k, (position, value) in enumerate(fields.items()):
        lines.append(f"%d{k + 1} = llvm.insertvalue {value}, %d{k}[{position}] : {D1}")
    return "\n".join([*lines, f"llvm.return %d5 : {D1}"])


ALLOC = """func.func @f(%n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) {alignment = 64} : memref<?xf32>
  return %m : memref<?xf32>
}"""
PADDED = """%b = llvm.shl %n, %c2 : i64
%t = llvm.add %b, %c63 : i64
%p = llvm.call @malloc(%t) : (i64) -> !llvm.ptr
%i = llvm.ptrtoint %p : !llvm.ptr to i64
%j = llvm.add %i, %c63 : i64
"""
TO_POINTER = "\n%q = llvm.inttoptr %k : i64 to !llvm.ptr"
MASK = PADDED + "%k = llvm.and %j, %cm64 : i64" + TO_POINTER
GUARDED = """%b = llvm.mul %n, %c4 : i64
%z = llvm.icmp "eq" %n, %c0 : i64
%null = llvm.mlir.zero : !llvm.ptr
llvm.cond_br %z, ^done(%null : !llvm.ptr), ^call
^call:
%u = llvm.add %b, %c63 : i64
%t = llvm.and %u, %cm64 : i64
%r = llvm.call @aligned_alloc(%c64, %t) : (i64, i64) -> !llvm.ptr
llvm.br ^done(%r : !llvm.ptr)
^done(%p: !llvm.ptr):
%q = llvm.getelementptr %p[0] : (!llvm.ptr) -> !llvm.ptr, i8"""
CHECKED = """
%null = llvm.mlir.zero : !llvm.ptr
%failed = llvm.icmp "eq" %p, %null : !llvm.ptr
llvm.cond_br %failed, ^stop, ^go
^stop:
llvm.call @abort() : () -> ()
llvm.unreachable
^go:"""
ALLOCATIONS = {
    "mask": (MASK, "proved"),
    "divide": (PADDED + "%h = llvm.udiv %j, %c64 : i64\n%k = llvm.mul %h, %c64 : i64" + TO_POINTER, "proved"),
    "shift": (PADDED + "%h = llvm.lshr %j, %c6 : i64\n%k = llvm.shl %h, %c6 : i64" + TO_POINTER, "proved"),
    "or": (PADDED + "%g = llvm.sub %i, %c1 : i64\n%h = llvm.or %g, %c63 : i64\n%k = llvm.add %h, %c1 : i64" + TO_POINTER, "proved"),
    "signed remainder": (PADDED + "%h = llvm.srem %j, %c64 : i64\n%k = llvm.sub %j, %h : i64" + TO_POINTER, "proved"),
    "select": (
        PADDED + '%r = llvm.urem %i, %c64 : i64\n%z = llvm.icmp "eq" %r, %c0 : i64\n%g = llvm.sub %c64, %r : i64\n'
        "%h = llvm.select %z, %c0, %g : i1, i64\n%q = llvm.getelementptr inbounds %p[%h] : (!llvm.ptr, i64) -> !llvm.ptr, i8",
        "proved",
    ),
    "calloc": (MASK.replace("@malloc(%t) : (i64)", "@calloc(%c1, %t) : (i64, i64)"), "proved"),
    "null check": (MASK + CHECKED, "proved"),
    "null when empty": (GUARDED, "proved"),
    "null when one": (GUARDED.replace("%n, %c0", "%n, %c1"), "undersized"),
    "null check reversed": (MASK + CHECKED.replace('"eq"', '"ne"'), "crash"),
    "rounds down": (MASK.replace("and %j", "and %i"), "descriptor"),
    "no padding": (MASK.replace("@malloc(%t)", "@malloc(%b)"), "undersized"),
    "padding not used": (MASK.replace("add %b, %c63", "add %b, %c128"), "oversized"),
    "half the alignment": (GUARDED.replace("(%c64, %t)", "(%c32, %t)").replace("and %u, %cm64", "or %b, %c0"), "misaligned"),
    "one rare size": (
        MASK.replace("%t = llvm.add %b, %c63", '%z = llvm.icmp "eq" %n, %c77777 : i64\n%e = llvm.select %z, %c32, %c63 : i1, i64\n%t = llvm.add %b, %e'),
        "undersized",
    ),
    "through 32 bits": (
        MASK.replace("%t = llvm.add %b,", "%w = llvm.trunc %b : i64 to i32\n%x = llvm.zext %w : i32 to i64\n%t = llvm.add %x,"),
        "undersized",
    ),
    "op not modelled": (MASK.replace("llvm.shl %n, %c2 : i64", "llvm.intr.ctpop(%n) : (i64) -> i64"), "unsupported"),
    "unknown allocator": (MASK.replace("@malloc", "@pool_take"), "unknown"),
}  # fmt: skip


def allocating(body):
    return f"llvm.func @f(%n: i64) -> {D1} {{\n{CONSTANTS}{body}\n{returning()}\n}}"


@pytest.mark.parametrize(("body", "expected"), ALLOCATIONS.values(), ids=ALLOCATIONS)
def test_allocation(body, expected):
    assert verdict(ALLOC, allocating(body)) == expected


def test_users_can_name_an_allocator():
    after = allocating(MASK.replace("@malloc", "@pool_take"))
    assert verdict(ALLOC, after, allocators=("pool_take",)) == "proved"


def test_counterexample_is_the_rare_size():
    after = DECLARATIONS + allocating(ALLOCATIONS["one rare size"][0])
    (site,) = verify_pair(Source(ALLOC), Source(after)).sites
    assert site.counterexample["size0"] == 77777
    assert site.actual == 4 * 77777 + 32 < site.expected


LOAD = """func.func @f(%m: memref<?x?xf32>, %i: index, %j: index) -> f32 {
  %v = memref.load %m[%i, %j] : memref<?x?xf32>
  return %v : f32
}"""
GEP = "llvm.getelementptr {} : (!llvm.ptr, i64) -> !llvm.ptr, {}\n"
HORNER = "%r = llvm.mul %i, %mn1 overflow<nsw, nuw> : i64\n%k = llvm.add %j, %r overflow<nsw, nuw> : i64\n"
ELEMENT = HORNER + "%q = " + GEP.format("inbounds %mp[%k]", "f32")
LOADS = {
    "size as the stride": (ELEMENT, "proved"),
    "bytes": (HORNER + "%b = llvm.shl %k, %c2 overflow<nuw> : i64\n%q = " + GEP.format("inbounds %mp[%b]", "i8"), "proved"),
    "column first": ("%r = llvm.mul %ms0, %i : i64\n%x = " + GEP.format("inbounds %mp[%j]", "i32") + "%q = " + GEP.format("inbounds %x[%r]", "f32"), "proved"),
    "integers": (HORNER + "%b = llvm.mul %k, %c4 : i64\n%x = llvm.ptrtoint %mp : !llvm.ptr to i64\n%y = llvm.add %x, %b overflow<nuw> : i64\n%q = llvm.inttoptr %y : i64 to !llvm.ptr\n", "proved"),
    "out and back": (HORNER + "%x = " + GEP.format("%mp[%cm1]", "f32") + "%l = llvm.add %k, %c1 : i64\n%q = " + GEP.format("%x[%l]", "f32"), "proved"),
    "out and back inbounds": (HORNER + "%x = " + GEP.format("inbounds %mp[%cm1]", "f32") + "%l = llvm.add %k, %c1 : i64\n%q = " + GEP.format("%x[%l]", "f32"), "poison"),
    "allocated pointer": (ELEMENT.replace("%mp[", "%ma["), "address"),
    "wrong size": (ELEMENT.replace("%mn1", "%mn0"), "address"),
    "32-bit index": (HORNER + "%w = llvm.trunc %k : i64 to i32\n%q = llvm.getelementptr %mp[%w] : (!llvm.ptr, i32) -> !llvm.ptr, f32\n", "address"),
}  # fmt: skip


def loading(body, attributes=""):
    load = f"%v = llvm.load %q {attributes} : !llvm.ptr -> f32\nllvm.return %v : f32"
    return f"llvm.func @f({flat('m', 2)}, %i: i64, %j: i64) -> f32 {{\n{CONSTANTS}{body}{load}\n}}"


@pytest.mark.parametrize(("body", "expected"), LOADS.values(), ids=LOADS)
def test_load(body, expected):
    assert verdict(LOAD, loading(body)) == expected


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("{alignment = 2}", "proved"),
        ("{alignment = 16}", "misaligned"),
        ("{frobnicate}", "unknown"),
    ],
)
def test_attributes_of_a_load(attributes, expected):
    assert verdict(LOAD, loading(ELEMENT, attributes)) == expected


STRIDED = "memref<?xi32, strided<[?], offset: ?>>"
COPY = f"""func.func @f(%a: {STRIDED}, %b: memref<?xi32>) {{
  memref.copy %a, %b : {STRIDED} to memref<?xi32>
  return
}}"""
MOVE = (
    "%x = llvm.mul %i, %as0 : i64\n%y = llvm.add %x, %ao : i64\n%from = " + GEP.format("%ap[%y]", "i32")
    + "%to = " + GEP.format("%bp[%i]", "i32")
    + "%v = llvm.load %from : !llvm.ptr -> i32\nllvm.store %v, %to : i32, !llvm.ptr\n"
)  # fmt: skip
WHILE = f"""llvm.br ^head(%c0 : i64)
^head(%i: i64):
%more = llvm.icmp "slt" %i, %an0 : i64
llvm.cond_br %more, ^body, ^end
^body:
{MOVE}%next = llvm.add %i, %c1 overflow<nsw> : i64
llvm.br ^head(%next : i64)
^end:"""
DO_WHILE = f"""%empty = llvm.icmp "eq" %bn0, %c0 : i64
llvm.cond_br %empty, ^end, ^body(%c0 : i64)
^body(%i: i64):
{MOVE}%next = llvm.add %i, %c1 : i64
%done = llvm.icmp "eq" %next, %bn0 : i64
llvm.cond_br %done, ^end, ^body(%next : i64)
^end:"""
BACKWARDS = f"""llvm.br ^head(%an0 : i64)
^head(%left: i64):
%more = llvm.icmp "ne" %left, %c0 : i64
llvm.cond_br %more, ^body, ^end
^body:
%i = llvm.sub %left, %c1 : i64
{MOVE}llvm.br ^head(%i : i64)
^end:"""
POINTERS = f"""%start = {GEP.format("%ap[%ao]", "i32")}%stop = {GEP.format("%bp[%bn0]", "i32")}
llvm.br ^head(%start, %bp : !llvm.ptr, !llvm.ptr)
^head(%from: !llvm.ptr, %to: !llvm.ptr):
%more = llvm.icmp "ult" %to, %stop : !llvm.ptr
llvm.cond_br %more, ^body, ^end
^body:
"llvm.intr.memcpy"(%to, %from, %c4) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
%from2 = {GEP.format("%from[%as0]", "i32")}%to2 = {GEP.format("inbounds %to[%c1]", "i32")}
llvm.br ^head(%from2, %to2 : !llvm.ptr, !llvm.ptr)
^end:"""
FAST_PATH = f"""%dense = llvm.icmp "eq" %as0, %c1 : i64
llvm.cond_br %dense, ^fast, ^slow
^fast:
%start = {GEP.format("%ap[%ao]", "i32")}%bytes = llvm.mul %an0, %c4 : i64
"llvm.intr.memmove"(%bp, %start, %bytes) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
llvm.br ^end
^slow:
{WHILE}"""
COPIES = {
    "while": (WHILE, "proved"),
    "scf.for": (f"scf.for %i = %c0 to %an0 step %c1 : i64 {{\n{MOVE}}}", "proved"),
    "do-while": (DO_WHILE, "proved"),
    "backwards": (BACKWARDS, "proved"),
    "pointers": (POINTERS, "proved"),
    "fast path": (FAST_PATH, "proved"),
    "one too many": (WHILE.replace('"slt"', '"sle"'), "copy"),
    "from one": (WHILE.replace("^head(%c0", "^head(%c1"), "copy"),
    "every other": (WHILE.replace("%i, %c1", "%i, %c2"), "copy"),
    "no offset": (WHILE.replace("%x, %ao", "%x, %c0"), "copy"),
    "do-while on empty": (DO_WHILE.replace('"eq" %bn0, %c0', '"slt" %bn0, %c0'), "copy"),
    "fast path too often": (FAST_PATH.replace('"eq" %as0', '"sle" %as0'), "copy"),
    "nuw": (WHILE.replace("%i, %as0", "%i, %as0 overflow<nuw>"), "poison"),
    "one rare size": (
        '%z = llvm.icmp "eq" %an0, %c77777 : i64\n%e = llvm.zext %z : i1 to i64\n%n = llvm.sub %an0, %e : i64\n' + WHILE.replace("%an0", "%n"),
        "copy",
    ),
    "nothing": ("", "copy"),
}  # fmt: skip


@pytest.mark.parametrize(("body", "expected"), COPIES.values(), ids=COPIES)
def test_copy(body, expected):
    after = f"llvm.func @f({flat('a', 1)}, {flat('b', 1)}) {{\n{CONSTANTS}{body}\nllvm.return\n}}"
    assert verdict(COPY, after) == expected


FREE = "llvm.call @free({}) : (!llvm.ptr) -> ()\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (FREE.format("%ma"), "proved"),
        (FREE.format("%mp"), "free"),
        ("", "free"),
        (FREE.format("%ma") * 2, "free"),
    ],
)
def test_free(body, expected):
    before = "func.func @f(%m: memref<4xf32>) {\n memref.dealloc %m : memref<4xf32>\n return\n}"
    assert verdict(before, f"llvm.func @f({flat('m', 1)}) {{\n{body}llvm.return\n}}") == expected


def test_allocations_are_paired_by_data_flow_and_not_by_order():
    before = """func.func @f(%v: f32) -> memref<8xf32> {
      %c1 = arith.constant 1 : index
      %a = memref.alloca() : memref<2xf32>
      %b = memref.alloca() : memref<8xf32>
      memref.store %v, %a[%c1] : memref<2xf32>
      return %b : memref<8xf32>
    }"""
    after = f"""llvm.func @f(%v: f32) -> {D1} {{ {CONSTANTS}
      %own = llvm.alloca %c3 x i64 : (i64) -> !llvm.ptr
      %b = llvm.alloca %c8 x f32 : (i64) -> !llvm.ptr
      %a = llvm.alloca %c2 x f32 : (i64) -> !llvm.ptr
      %q = {GEP.format("%a[%c1]", "f32")}
      llvm.store %v, %q : f32, !llvm.ptr
      {returning("%b", "%b", "%c8")}
    }}"""
    assert verdict(before, after) == "proved proved proved"
    assert verdict(before, after.replace("alloca %c8", "alloca %c6")) == "proved undersized proved"


def test_a_function_that_is_missing_is_not_proved():
    assert verdict(ALLOC, "") == "unknown"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "%v = llvm.load %from : !llvm.ptr -> i32",
            "%w = llvm.load %from : !llvm.ptr -> i8\n%v = llvm.sext %w : i8 to i32",
            "unknown",
        ),
        ("llvm.store %v, %to", "llvm.store %v, %to {alignment = 64}", "misaligned"),
    ],
)
def test_a_copy_moves_its_data_unchanged_and_claims_no_alignment(old, new, expected):
    body = f"{CONSTANTS}{WHILE.replace(old, new)}\nllvm.return"
    assert verdict(COPY, f"llvm.func @f({flat('a', 1)}, {flat('b', 1)}) {{\n{body}\n}}") == expected
