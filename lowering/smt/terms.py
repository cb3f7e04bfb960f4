"""Integer terms in polynomial normal form, and conditions on them.

Terms are mathematical integers. A constant is a plain `int` and a decided condition a plain
`bool`, so code with static sizes never builds a formula. Whatever is not a sum or a product is an
`Atom`; `operators` builds those.
"""

from __future__ import annotations

import enum
import functools
import math
import zlib
from collections.abc import Callable, Iterable
from typing import Any, cast

# The keys of the atoms that are multiplied, in order; `()` is the constant term.
type Monomial = tuple[int, ...]
type Term = int | Poly
type Cond = bool | Formula


class Op(enum.IntEnum):
    FREE = enum.auto()  # An uninterpreted function of `args`; a variable has none.
    WRAP = enum.auto()  # (term, modulus, low): the congruent value in [low, low + modulus).
    ITE = enum.auto()
    RAMP = enum.auto()  # max(0, term)
    DIV = enum.auto()  # Rounds down; 0 unless the divisor is positive.
    REM = enum.auto()
    AND = enum.auto()  # (term, term, width), bitwise on unsigned values.
    GE = enum.auto()  # This and the next two compare a term with zero.
    EQ = enum.auto()
    NE = enum.auto()
    ALL = enum.auto()
    ANY = enum.auto()


# A member takes several times as long to look up in its enum.
FREE, WRAP, ITE, RAMP, DIV, REM, AND, GE, EQ, NE, ALL, ANY = Op


class Atom:
    """A factor that is not a polynomial, with bounds that always hold."""

    __slots__ = ("args", "high", "key", "leaves", "low", "name", "op", "term")

    def __init__(self, op: Op, name: str, args: tuple[Any, ...], low: int, high: int) -> None:
        self.op, self.name, self.args, self.low, self.high = op, name, args, low, high
        # Keys order monomials. They come from content, so results never depend on history.
        self.key = hash((int(op), zlib.crc32(name.encode()), args, low, high))
        while ATOMS.setdefault(self.key, self) is not self:
            self.key += 1
        self.term = Poly({(self.key,): 1}, (low, high))
        self.leaves: frozenset[Atom] = leaves(*args) if args else frozenset()
        if op is FREE:
            self.leaves |= {self}

    def __repr__(self) -> str:
        name = self.name or self.op.name.lower()
        return f"{name}({', '.join(map(str, self.args))})" if self.args else name


ATOMS: dict[int, Atom] = {}
_BY_CONTENT: dict[tuple[Any, ...], Atom] = {}
_REMEMBERED: list[Any] = []
_RESULTS_KEPT = 1 << 12
_NO_ATOMS: frozenset[Atom] = frozenset()


def atom(op: Op, args: tuple[Any, ...], low: int, high: int, name: str = "") -> Term:
    if low == high:
        return low
    content = (op, name, args, low, high)
    found = _BY_CONTENT.get(content)
    if found is None:
        found = _BY_CONTENT[content] = Atom(op, name, args, low, high)
    return found.term


def forget_atoms() -> None:
    """Free memory. Every term made so far becomes invalid."""
    ATOMS.clear()
    _BY_CONTENT.clear()
    for function in _REMEMBERED:
        function.cache_clear()


def remembered[Pure: Callable[..., Any]](function: Pure) -> Pure:
    """Keep recent results of a function of terms, which must depend on its arguments alone.

    Unknowns are named by their place in a function, so the same terms come up again and again.
    """
    _REMEMBERED.append(functools.lru_cache(_RESULTS_KEPT)(function))
    return cast(Pure, _REMEMBERED[-1])


class Poly:
    """A sum of monomials, at least one of which is not constant. Never changed once built."""

    __slots__ = ("_bounds", "_direction", "_hash", "_leaves", "parts")

    def __init__(self, parts: dict[Monomial, int], bounds: tuple[int, int] | None = None) -> None:
        self.parts = parts
        self._bounds = bounds
        self._hash: int | None = None
        self._leaves: frozenset[Atom] | None = None
        self._direction: tuple[object, int, int] | None = None

    @property
    def direction(self) -> tuple[object, int, int]:
        """A key for a sum `x`, and the numbers that make this `sign * x + constant`.

        If `x` is one atom, the key is the atom's.
        """
        if self._direction is None:
            parts = self.parts.copy()
            constant, lead = parts.pop((), 0), max(parts)
            sign = 1 if parts[lead] > 0 else -1
            key: object = lead[0]
            if len(parts) > 1 or len(lead) > 1 or parts[lead] != sign:
                key = frozenset(parts.items() if sign > 0 else [(m, -f) for m, f in parts.items()])
            self._direction = key, sign, constant
        return self._direction

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.parts.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Poly) and self.parts == other.parts)

    def __add__(self, other: Term) -> Term:
        return _add(self, other, 1)

    __radd__ = __add__

    def __sub__(self, other: Term) -> Term:
        return _add(self, other, -1)

    def __rsub__(self, other: int) -> Term:
        return _add(-self, other, 1)

    def __neg__(self) -> Poly:
        return Poly({monomial: -factor for monomial, factor in self.parts.items()})

    def __mul__(self, other: Term) -> Term:
        if isinstance(other, int):
            if 0 <= other <= 1:
                return self if other else 0
            return Poly({monomial: factor * other for monomial, factor in self.parts.items()})
        parts: dict[Monomial, int] = {}
        for left, a in self.parts.items():
            for right, b in other.parts.items():
                monomial = tuple(sorted(left + right))
                parts[monomial] = parts.get(monomial, 0) + a * b
        return from_parts(parts)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        words = []
        for monomial, factor in sorted(self.parts.items(), key=lambda part: -len(part[0])):
            names = sorted(repr(ATOMS[key]) for key in monomial)
            if abs(factor) != 1 or not names:
                names.insert(0, str(abs(factor)))
            words.append(("- " if factor < 0 else "+ ") + "*".join(names))
        return " ".join(words).removeprefix("+ ")


def _add(left: Poly, right: Term, sign: int) -> Term:
    if isinstance(right, int):
        if not right:
            return left
        parts = left.parts.copy()
        if constant := parts.pop((), 0) + sign * right:
            parts[()] = constant
        return Poly(parts)
    parts = left.parts.copy()
    for monomial, factor in right.parts.items():
        if total := parts.get(monomial, 0) + sign * factor:
            parts[monomial] = total
        else:
            del parts[monomial]
    return Poly(parts) if len(parts) > (() in parts) else parts.get((), 0)


def parts_of(term: Term) -> dict[Monomial, int]:
    return term.parts if isinstance(term, Poly) else {(): term} if term else {}


def from_parts(parts: dict[Monomial, int]) -> Term:
    if not all(parts.values()):
        parts = {monomial: factor for monomial, factor in parts.items() if factor}
    return Poly(parts) if len(parts) > (() in parts) else parts.get((), 0)


def as_atom(term: Term) -> Atom | None:
    """The atom that `term` is, if it is exactly one."""
    if isinstance(term, Poly) and len(term.parts) == 1:
        ((monomial, factor),) = term.parts.items()
        if factor == 1 and len(monomial) == 1:
            return ATOMS[monomial[0]]
    return None


def product(factors: Iterable[Term]) -> Term:
    result: Term = 1
    for factor in factors:
        result = result * factor
    return result


def total(terms: Iterable[Term]) -> Term:
    parts: dict[Monomial, int] = {}
    for term in terms:
        for monomial, factor in parts_of(term).items():
            parts[monomial] = parts.get(monomial, 0) + factor
    return from_parts(parts)


def product_bounds(factors: Iterable[tuple[int, int]]) -> tuple[int, int]:
    low = high = 1
    for a, b in factors:
        if low >= 0 and a >= 0:
            low, high = low * a, high * b
        else:
            corners = (low * a, low * b, high * a, high * b)
            low, high = min(corners), max(corners)
    return low, high


def sum_bounds(poly: Poly, of: Callable[[Monomial], tuple[int, int]]) -> tuple[int, int]:
    low = high = 0
    for monomial, factor in poly.parts.items():
        a, b = of(monomial)
        low += factor * (a if factor > 0 else b)
        high += factor * (b if factor > 0 else a)
    return low, high


@remembered
def _monomial_bounds(monomial: Monomial) -> tuple[int, int]:
    return product_bounds([(ATOMS[key].low, ATOMS[key].high) for key in monomial])


def bounds(term: Term) -> tuple[int, int]:
    """Bounds that hold with no assumption."""
    if isinstance(term, int):
        return term, term
    if term._bounds is None:
        term._bounds = sum_bounds(term, _monomial_bounds)
    return term._bounds


class Formula:
    """A comparison of one polynomial with zero, or a conjunction or disjunction."""

    __slots__ = ("_hash", "_leaves", "args", "negation", "op")

    def __init__(self, op: Op, args: tuple[Any, ...]) -> None:
        self.op, self.args = op, args
        self._hash = hash((int(op), args))
        self._leaves: frozenset[Atom] | None = None
        self.negation: Formula | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Formula)
            and self._hash == other._hash
            and (self.op, self.args) == (other.op, other.args)
        )

    def __bool__(self) -> bool:
        raise TypeError("a formula has no truth value; compare it with `is True`")

    def __repr__(self) -> str:
        if self.op in (ALL, ANY):
            return "(" + (" and " if self.op is ALL else " or ").join(map(str, self.args)) + ")"
        return f"{self.args[0]} {_SIGNS[self.op]} 0"


_SIGNS = {GE: ">=", EQ: "==", NE: "!="}


def leaves(*nodes: Term | Cond) -> frozenset[Atom]:
    """The variables and uninterpreted applications in terms and conditions."""
    found = _NO_ATOMS
    for node in nodes:
        if isinstance(node, int):
            continue
        if node._leaves is None:
            if isinstance(node, Formula):
                node._leaves = leaves(*node.args)
            else:
                inner = [ATOMS[key].leaves for monomial in node.parts for key in monomial]
                node._leaves = inner[0].union(*inner[1:]) if len(inner) > 1 else inner[0]
        found = found | node._leaves if found else node._leaves
    return found


def common_factor(poly: Poly) -> int:
    """The greatest common divisor of the coefficients, leaving out the constant."""
    divisor = 0
    for monomial, factor in poly.parts.items():
        if monomial and (divisor := math.gcd(divisor, factor)) == 1:
            break
    return divisor
