"""The operators on terms that are not sums or products, and substitution."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from lowering.smt.logic import all_of, any_of, conjuncts, eq, ge, ne, negate
from lowering.smt.terms import (
    ALL,
    AND,
    ANY,
    ATOMS,
    DIV,
    EQ,
    FREE,
    GE,
    ITE,
    NE,
    RAMP,
    REM,
    WRAP,
    Atom,
    Cond,
    Formula,
    Monomial,
    Op,
    Poly,
    Term,
    as_atom,
    atom,
    bounds,
    from_parts,
    leaves,
    parts_of,
    product,
    remembered,
    total,
)

# Variables with this prefix are addresses; counterexamples give them plausible values.
ADDRESS_PREFIX = "&"


def variable(name: str, low: int, high: int) -> Term:
    """The same name and bounds give the same variable."""
    return atom(FREE, (), low, high, name)


def apply(name: str, args: tuple[Term, ...], low: int, high: int) -> Term:
    """An uninterpreted function: only equal arguments are known to give equal results."""
    return atom(FREE, args, low, high, name)


@remembered
def ite(condition: Cond, then: Term, otherwise: Term) -> Term:
    if isinstance(condition, bool) or then == otherwise:
        return otherwise if condition is False else then
    if condition.op is GE:
        test, excess = condition.args[0], then - otherwise
        rising, falling = _as_ramp(test, excess), _as_ramp(-1 - test, -excess)
        if rising is not None and falling is not None:
            return min(otherwise + rising, then + falling, key=lambda term: len(parts_of(term)))
    (a, b), (c, d) = bounds(then), bounds(otherwise)
    return atom(ITE, (condition, then, otherwise), min(a, c), max(b, d))


def _as_ramp(test: Poly, excess: Term) -> Term | None:
    """`excess` if `test >= 0` and else 0, in the form that `maximum` gives, if it has one."""
    for pivot in (test, test + 1) if isinstance(excess, Poly) else ():
        if excess in (pivot, -pivot):
            return maximum(0, pivot) * (1 if excess == pivot else -1)
        for sign in (1, -1):
            factor = as_atom(pivot * sign)
            if factor and all(factor.key in monomial for monomial in parts_of(excess)):
                rest = {_without(m, factor.key): c * sign for m, c in parts_of(excess).items()}
                return from_parts(rest) * maximum(0, pivot)
    return None


def _without(monomial: Monomial, key: int) -> Monomial:
    position = monomial.index(key)
    return monomial[:position] + monomial[position + 1 :]


@remembered
def maximum(left: Term, right: Term) -> Term:
    excess = right - left
    low, high = bounds(excess)
    if low >= 0 or high <= 0:
        return right if low >= 0 else left
    return left + atom(RAMP, (excess,), 0, high)


def minimum(left: Term, right: Term) -> Term:
    return left - maximum(0, left - right)


def wrap(term: Term, modulus: int, low: int) -> Term:
    """The value in [low, low + modulus) that is congruent to `term`."""
    if isinstance(term, Poly):
        a, b = bounds(term)
        if low <= a and b < low + modulus:
            return term
        term = reduced(term, modulus)
    if isinstance(term, int):
        return (term - low) % modulus + low
    a, b = bounds(term)
    if (turns := (a - low) // modulus) == (b - low) // modulus:
        return term - turns * modulus
    return atom(WRAP, (term, modulus, low), low, low + modulus - 1)


def reduced(term: Term, modulus: int) -> Term:
    """A normal form modulo `modulus`: small coefficients, and no wrap that makes no difference."""
    if isinstance(term, Poly):
        for monomial, factor in term.parts.items():
            for key in monomial:
                inner = ATOMS[key]
                if inner.op in (WRAP, REM) and _is_multiple(inner.args[1] * factor, modulus, inner):
                    rest = from_parts({_without(monomial, key): factor})
                    return reduced(term + rest * (inner.args[0] - inner.term), modulus)
    half = modulus // 2
    if isinstance(term, int):
        return (term + half) % modulus - half
    if all(-half < factor <= half for factor in term.parts.values()):
        return term
    return from_parts({m: half - (half - factor) % modulus for m, factor in term.parts.items()})


def _is_multiple(step: Term, modulus: int, remainder: Atom) -> bool:
    """Whether taking `remainder` changes its dividend only by multiples of `modulus`."""
    if isinstance(step, int):
        return step % modulus == 0
    return bounds(remainder.args[1])[0] > 0 and not any(f % modulus for f in step.parts.values())


@remembered
def signed(term: Term, width: int) -> Term:
    return wrap(term, 1 << width, -1 << width - 1)


@remembered
def unsigned(term: Term, width: int) -> Term:
    return wrap(term, 1 << width, 0)


@remembered
def congruent(left: Term, right: Term, width: int) -> Cond:
    """Whether two terms are the same bits."""
    if left == right:
        return True
    difference = reduced(left - right, 1 << width)
    low, high = bounds(difference)
    if low > -1 << width and high < 1 << width:
        return eq(difference, 0)
    assert isinstance(difference, Poly)
    if difference.parts[max(difference.parts)] < 0:
        difference = -difference
    return eq(signed(difference, width), 0)


def floor_div(dividend: Term, divisor: Term) -> Term:
    """Rounds down. The result is 0 unless the divisor is positive."""
    low, high = bounds(dividend)
    if isinstance(divisor, Poly):
        return atom(DIV, (dividend, divisor), min(low, 0), max(high, 0))
    if divisor <= 0 or isinstance(dividend, int):
        return low // divisor if divisor > 0 else 0
    whole = {m: factor // divisor for m, factor in dividend.parts.items() if factor % divisor == 0}
    rest = dividend - from_parts(whole) * divisor
    low, high = bounds(rest)
    return from_parts(whole) + atom(DIV, (rest, divisor), low // divisor, high // divisor)


def modulo(dividend: Term, divisor: Term) -> Term:
    """What `floor_div` leaves. The result is 0 unless the divisor is positive."""
    if isinstance(divisor, int):
        return wrap(dividend, divisor, 0) if divisor > 0 else 0
    return 0 if dividend == 0 else atom(REM, (dividend, divisor), 0, max(bounds(divisor)[1], 0))


def without_quotients(term: Term) -> Term:
    """Rewrite `c * (x / c)` as `x - x % c`, so that all ways to round share one form."""
    if isinstance(term, Poly):
        for monomial, factor in term.parts.items():
            if len(monomial) == 1 and (inner := ATOMS[monomial[0]]).op is DIV:
                dividend, divisor = inner.args
                if isinstance(divisor, int) and factor % divisor == 0:
                    rounded = (dividend - modulo(dividend, divisor)) * (factor // divisor)
                    return without_quotients(term - inner.term * factor + rounded)
    return term


def bit_and(left: Term, right: Term, width: int) -> Term:
    """Bitwise and of two `width`-bit values, up to a multiple of 2**width."""
    if isinstance(left, int):
        left, right = right, left
    if isinstance(right, Poly):
        left, right = sorted((unsigned(left, width), unsigned(right, width)), key=hash)
        limit = min(bounds(left)[1], bounds(right)[1])
        return left if left == right else atom(AND, (left, right, width), 0, limit)
    # Each run of ones in a mask is a difference of two remainders.
    mask, result = right % (1 << width), []
    while mask:
        start = mask & -mask
        end = (mask + start) & ~mask
        result += [left if end >> width else modulo(left, end), -modulo(left, start)]
        mask -= end - start
    return total(result)


_BUILDERS: dict[Op, Callable[..., Any]] = {
    WRAP: wrap,
    ITE: ite,
    RAMP: lambda term: maximum(0, term),
    DIV: floor_div,
    REM: modulo,
    AND: lambda left, right, width: unsigned(bit_and(left, right, width), width),
    GE: lambda term: ge(term, 0),
    EQ: lambda term: eq(term, 0),
    NE: lambda term: ne(term, 0),
    ALL: all_of,
    ANY: any_of,
}


class Rewriter:
    """Rebuilds terms and conditions from the bottom up. Subclasses say what changes."""

    def __init__(self) -> None:
        self.done: dict[Any, Any] = {}

    def term(self, term: Term) -> Term:
        if isinstance(term, int):
            return term
        done, changed = self.done, set()
        for monomial in term.parts:
            for key in monomial:
                if key not in done:
                    done[key] = self.atom(ATOMS[key])
                if done[key] is not ATOMS[key].term:
                    changed.add(key)
        if not changed:
            return term
        if as_atom(term):
            return done[changed.pop()]  # type: ignore[no-any-return]
        parts: dict[Monomial, int] = {}
        for monomial, factor in term.parts.items():
            is_same = changed.isdisjoint(monomial)
            new = {monomial: 1} if is_same else parts_of(product([done[key] for key in monomial]))
            for part, times in new.items():
                parts[part] = parts.get(part, 0) + times * factor
        return from_parts(parts)

    def cond(self, cond: Cond) -> Cond:
        if isinstance(cond, bool):
            return cond
        result: Cond | None = self.done.get(cond)
        if result is None:
            result = self.done[cond] = self.formula(cond)
        return result

    def formula(self, formula: Formula) -> Cond:
        op, args = formula.op, formula.args
        if op is ALL or op is ANY:
            members = list(map(self.cond, args))
            return formula if all(map(operator.is_, args, members)) else _BUILDERS[op](*members)
        term = self.term(args[0])
        return formula if term is args[0] else _BUILDERS[op](term)

    def atom(self, atom: Atom) -> Term:
        if not atom.args:
            return atom.term
        if atom.op is ITE and isinstance(condition := self.cond(atom.args[0]), bool):
            return self.term(atom.args[1 if condition else 2])
        args: Any = [self.cond(a) if type(a) is Formula else self.term(a) for a in atom.args]
        if all(map(operator.is_, atom.args, args)):
            return atom.term
        if atom.op is FREE:
            return apply(atom.name, tuple(args), atom.low, atom.high)
        return _BUILDERS[atom.op](*args)  # type: ignore[no-any-return]


class Assuming(Rewriter):
    """Resolves the choices that turn on a condition which is known to hold."""

    def __init__(self, known: Cond) -> None:
        super().__init__()
        for cond in (known, *conjuncts(known)):
            self.done.update({cond: True, negate(cond): False} if isinstance(cond, Formula) else {})


class Substitution(Rewriter):
    """Replaces variables and applications."""

    def __init__(self, values: Mapping[Atom, Term]) -> None:
        super().__init__()
        self._values = values

    def formula(self, formula: Formula) -> Cond:
        return formula if leaves(formula).isdisjoint(self._values) else super().formula(formula)

    def atom(self, atom: Atom) -> Term:
        if atom in self._values:
            return self._values[atom]
        return atom.term if atom.leaves.isdisjoint(self._values) else super().atom(atom)
