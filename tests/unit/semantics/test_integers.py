"""The meaning of integer ops is compared with LLVM's own constant folder, poison included."""

import itertools
import re

import pytest
from support.tools import need, run

from lowering import smt
from lowering.semantics import integers
from lowering.semantics.values import Bits

WIDTH = 4
VALUES = range(-8, 8)
A, B = (smt.variable(name, -8, 7) for name in "ab")
PAIRS = list(itertools.product(VALUES, VALUES))


def folded(lines):
    """What LLVM makes of each instruction: a signed value, or `None` for poison."""
    body = "".join(f"%v{n} = {line}\ncall void @use(i4 %v{n})\n" for n, line in enumerate(lines))
    text = f"declare void @use(i4)\ndefine void @f() {{\n{body}ret void\n}}"
    output = run(need("opt-22"), "-S", "-passes=instsimplify", stdin=text).stdout
    return [
        None if v == "poison" else int(v) for v in re.findall(r"call void @use\(i4 (\S+)\)", output)
    ]


def ours(name, flags=()):
    """The symbolic result on unknown operands, then evaluated on each pair."""
    operands = Bits(A, WIDTH), Bits(B, WIDTH)
    result = integers.evaluate(name, operands, WIDTH, flags)
    bad = smt.any_of(result.poison, integers.undefined_when(name, operands))
    models = (smt.Model({smt.as_atom(A): a, smt.as_atom(B): b}) for a, b in PAIRS)
    return [None if model.holds(bad) else model.value(result.signed) for model in models]


@pytest.mark.parametrize(
    "op",
    [
        "add",
        "sub",
        "mul",
        "shl",
        "lshr",
        "ashr",
        "and",
        "or",
        "xor",
        "sdiv",
        "udiv",
        "srem",
        "urem",
    ],
)
def test_instructions(op):
    assert ours(f"llvm.{op}") == folded(f"{op} i4 {a}, {b}" for a, b in PAIRS)


@pytest.mark.parametrize("op", ["smax", "smin", "umax", "umin", "uadd.sat", "usub.sat"])
def test_intrinsics(op):
    assert ours(f"llvm.intr.{op}") == folded(
        f"call i4 @llvm.{op}.i4(i4 {a}, i4 {b})" for a, b in PAIRS
    )


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
@pytest.mark.parametrize("flags", [["nsw"], ["nuw"], ["nsw", "nuw"]])
def test_no_wrap_flags(op, flags):
    exact = {"add": lambda a, b: a + b, "sub": lambda a, b: a - b, "mul": lambda a, b: a * b}[op]
    expected = [
        None
        if ("nsw" in flags and exact(a, b) not in VALUES)
        or ("nuw" in flags and exact(a % 16, b % 16) not in range(16))
        else (exact(a, b) + 8) % 16 - 8
        for a, b in PAIRS
    ]
    assert ours(f"llvm.{op}", flags) == expected


def test_masks_agree_with_python():
    for mask, value in PAIRS:
        result = integers.evaluate("llvm.and", (Bits(A, WIDTH), Bits(mask, WIDTH)), WIDTH)
        assert smt.Model({smt.as_atom(A): value}).value(result.signed) == value & mask
