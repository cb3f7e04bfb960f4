"""Integer ops of the arith, index and llvm dialects, after LLVM's language reference."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from lowering import smt
from lowering.semantics.values import Bits, fits_signed, fits_unsigned, flag
from lowering.smt import Cond, Term
from lowering.smt.operators import bit_and, without_quotients

# A result's term, and when the op makes it poison.
type Rule = Callable[..., tuple[Term, Cond]]
RULES: dict[str, Rule] = {}

# llvm.icmp, arith.cmpi and index.cmp number their predicates alike.
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_ORDERS = {"lt": smt.lt, "le": smt.le, "gt": smt.gt, "ge": smt.ge}
COMPARISONS = frozenset({"llvm.icmp", "arith.cmpi", "index.cmp"})


def is_modelled(name: str) -> bool:
    return name in RULES


def evaluate(name: str, operands: Sequence[Bits], width: int, flags: Collection[str] = ()) -> Bits:
    """The result, `width` bits wide, of an op that `is_modelled`.

    `flags` are among nsw, nuw, exact, disjoint and nneg.
    """
    return _evaluated(name, width, tuple(flags), *operands)


@smt.remembered
def _evaluated(name: str, width: int, flags: tuple[str, ...], *operands: Bits) -> Bits:
    term, poison = RULES[name](*operands, width, flags)
    for operand in operands:
        if operand.poison is not False:
            poison = smt.any_of(operand.poison, poison)
    if isinstance(term, int):
        return Bits(smt.signed(term, width), width, poison)
    widens = RULES[name] is _sign_extend and width > operands[0].width
    return Bits(term, width, poison, widens or ("nsw" in flags and name in _RING))


@smt.remembered
def compare(predicate: int, left: Bits, right: Bits) -> Bits:
    name = PREDICATES[predicate]
    if name in ("eq", "ne"):
        same = smt.congruent(left.term, right.term, left.width)
        cond = same if name == "eq" else smt.negate(same)
    elif name[0] == "s":
        cond = _ORDERS[name[1:]](left.signed, right.signed)
    else:
        cond = _ORDERS[name[1:]](left.unsigned, right.unsigned)
    return flag(cond, smt.any_of(left.poison, right.poison))


@smt.remembered
def with_overflow(name: str, left: Bits, right: Bits) -> tuple[Bits, Bits]:
    """`llvm.intr.smul.with.overflow` and its kin; `name` is such as "smul"."""
    op, width = f"llvm.{name[1:]}", left.width
    result = evaluate(op, (left, right), width)
    _, wraps = RULES[op](left, right, width, (f"n{name[0]}w",))
    return result, flag(wraps, result.poison)


def undefined_when(name: str, operands: Sequence[Bits]) -> Cond:
    """When the op itself is undefined behaviour, whether or not its result is used."""
    if name not in DIVISIONS:
        return False
    left, right = operands
    overflows: Cond = False
    if DIVISIONS[name]:
        overflows = smt.all_of(smt.eq(right.signed, -1), smt.eq(left.signed, -1 << left.width - 1))
    return smt.any_of(right.poison, smt.negate(right.is_true), overflows)


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _ring(
    operator: Callable[[Any, Any], Term], a: Bits, b: Bits, width: int, flags: Collection[str]
) -> tuple[Term, Cond]:
    if "nsw" not in flags and "nuw" not in flags:
        return operator(a.term, b.term), False
    if "nsw" not in flags:
        return operator(a.term, b.term), smt.negate(
            fits_unsigned(operator(a.unsigned, b.unsigned), width)
        )
    exact = operator(a.signed, b.signed)
    holds = [fits_signed(exact, width)]
    if "nuw" in flags:
        # Where nothing is negative, what fits as a signed number fits as an unsigned one.
        plain = smt.all_of(smt.ge(a.signed, 0), smt.ge(b.signed, 0), smt.ge(exact, 0))
        holds.append(
            plain is True
            or smt.any_of(plain, fits_unsigned(operator(a.unsigned, b.unsigned), width))
        )
    return exact, smt.negate(smt.all_of(*holds))


_RING = frozenset(name for op in ("add", "sub", "mul") for name in (f"llvm.{op}", f"arith.{op}i"))
_rule("llvm.add", "arith.addi", "index.add")(functools.partial(_ring, lambda a, b: a + b))
_rule("llvm.sub", "arith.subi", "index.sub")(functools.partial(_ring, lambda a, b: a - b))
_rule("llvm.mul", "arith.muli", "index.mul")(
    functools.partial(_ring, lambda a, b: without_quotients(a * b))
)


def _power_of_two(amount: Bits) -> tuple[Term, Cond]:
    """2**amount, and whether a shift by it is poison."""
    count = amount.unsigned
    low, high = smt.bounds(count)
    power: Term = 1
    for value in range(low, min(high + 1, amount.width)):
        power = smt.ite(smt.eq(count, value), 1 << value, power)
    return power, smt.ge(count, amount.width)


@_rule("llvm.shl", "arith.shli", "index.shl")
def _shift_left(a: Bits, b: Bits, width: int, flags: Collection[str]) -> tuple[Term, Cond]:
    power, too_far = _power_of_two(b)
    _, wraps = _ring(lambda value, _: value * power, a, b, width, flags)
    return without_quotients(a.term * power), smt.any_of(too_far, wraps)


def _shift_right(signed: bool, a: Bits, b: Bits, _: int, flags: Collection[str]) -> Any:
    power, too_far = _power_of_two(b)
    value = a.signed if signed else a.unsigned
    inexact = "exact" in flags and smt.ne(smt.modulo(value, power), 0)
    return smt.floor_div(value, power), smt.any_of(too_far, inexact)


_rule("llvm.ashr", "arith.shrsi", "index.shrs")(functools.partial(_shift_right, True))
_rule("llvm.lshr", "arith.shrui", "index.shru")(functools.partial(_shift_right, False))


def _both(a: Bits, b: Bits) -> Term:
    return bit_and(a.term, b.term, a.width)


@_rule("llvm.and", "arith.andi", "index.and")
def _and(a: Bits, b: Bits, width: int, _: Collection[str]) -> tuple[Term, Cond]:
    return flag(smt.all_of(a.is_true, b.is_true)).term if width == 1 else _both(a, b), False


@_rule("llvm.or", "arith.ori", "index.or")
def _or(a: Bits, b: Bits, width: int, flags: Collection[str]) -> tuple[Term, Cond]:
    overlap = "disjoint" in flags and Bits(_both(a, b), width).is_true
    if width == 1:
        return flag(smt.any_of(a.is_true, b.is_true)).term, overlap
    return a.term + b.term - _both(a, b), overlap


@_rule("llvm.xor", "arith.xori", "index.xor")
def _xor(a: Bits, b: Bits, width: int, _: Collection[str]) -> tuple[Term, Cond]:
    if width == 1:
        return flag(smt.choose(a.is_true, smt.negate(b.is_true), b.is_true)).term, False
    return a.term + b.term - 2 * _both(a, b), False


def _negated_if(cond: Cond, term: Term) -> Term:
    return smt.ite(cond, -term, term)


def _floor(a: Term, b: Term) -> Term:
    negative = smt.lt(b, 0)
    return smt.floor_div(_negated_if(negative, a), _negated_if(negative, b))


def _magnitude(term: Term) -> Term:
    return _negated_if(smt.lt(term, 0), term)


def _truncated(a: Term, b: Term) -> Term:
    quotient = smt.floor_div(_magnitude(a), _magnitude(b))
    return _negated_if(smt.choose(smt.lt(a, 0), smt.ge(b, 0), smt.lt(b, 0)), quotient)


def _remainder(a: Term, b: Term) -> Term:
    return _negated_if(smt.lt(a, 0), smt.modulo(_magnitude(a), _magnitude(b)))


def _ceiling(a: Term, b: Term) -> Term:
    return -_floor(-a, b)


def _on_values(
    operator: Callable[[Term, Term], Term], signed: bool, a: Bits, b: Bits, _: int, flags: Any
) -> tuple[Term, Cond]:
    left, right = (a.signed, b.signed) if signed else (a.unsigned, b.unsigned)
    return operator(left, right), "exact" in flags and smt.ne(_remainder(left, right), 0)


# Each division, and whether it is signed.
DIVISIONS: dict[str, bool] = {}
for _operator, _signed, _names in (
    (_truncated, True, "llvm.sdiv arith.divsi index.divs"),
    (smt.floor_div, False, "llvm.udiv arith.divui index.divu"),
    (_remainder, True, "llvm.srem arith.remsi index.rems"),
    (smt.modulo, False, "llvm.urem arith.remui index.remu"),
    (_floor, True, "arith.floordivsi index.floordivs"),
    (_ceiling, True, "arith.ceildivsi index.ceildivs"),
    (_ceiling, False, "arith.ceildivui index.ceildivu"),
    (smt.maximum, True, "llvm.intr.smax arith.maxsi index.maxs"),
    (smt.maximum, False, "llvm.intr.umax arith.maxui index.maxu"),
    (smt.minimum, True, "llvm.intr.smin arith.minsi index.mins"),
    (smt.minimum, False, "llvm.intr.umin arith.minui index.minu"),
):
    _rule(*_names.split())(functools.partial(_on_values, _operator, _signed))
    if _operator not in (smt.maximum, smt.minimum):
        DIVISIONS.update(dict.fromkeys(_names.split(), _signed))


@_rule("llvm.intr.uadd.sat")
def _saturating_add(a: Bits, b: Bits, width: int, _: Collection[str]) -> tuple[Term, Cond]:
    return smt.minimum(a.unsigned + b.unsigned, (1 << width) - 1), False


@_rule("llvm.intr.usub.sat")
def _saturating_sub(a: Bits, b: Bits, width: int, _: Collection[str]) -> tuple[Term, Cond]:
    return smt.maximum(0, a.unsigned - b.unsigned), False


@_rule("llvm.intr.abs")
def _abs(a: Bits, width: int, flags: Collection[str]) -> tuple[Term, Cond]:
    return _magnitude(a.signed), "nsw" in flags and smt.eq(a.signed, -1 << width - 1)


@_rule("llvm.intr.expect")
def _expect(a: Bits, *_: Any) -> tuple[Term, Cond]:
    return a.term, False


@_rule("llvm.sext", "arith.extsi", "arith.index_cast", "index.casts")
def _sign_extend(a: Bits, width: int, _: Collection[str]) -> tuple[Term, Cond]:
    return a.resized(width).term, False


@_rule(
    "llvm.zext",
    "arith.extui",
    "arith.index_castui",
    "index.castu",
    "llvm.ptrtoint",
    "llvm.inttoptr",
)
def _zero_extend(a: Bits, width: int, flags: Collection[str]) -> tuple[Term, Cond]:
    return a.unsigned if width > a.width else a.term, "nneg" in flags and smt.lt(a.signed, 0)


@_rule("llvm.trunc", "arith.trunci")
def _truncate(a: Bits, width: int, flags: Collection[str]) -> tuple[Term, Cond]:
    return a.term, _ring(lambda value, _: value, a, a, width, flags)[1]
