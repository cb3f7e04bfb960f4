"""Symbolic machine values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lowering import smt
from lowering.smt import Cond, Term


class Bits(NamedTuple):
    """An integer, pointer, float or 1-D vector: `term` modulo 2**width, unless it is poison.

    Wrapping is put off until a value is compared or widened, so sums and products stay
    polynomials. Structs and arrays are plain tuples of values.
    """

    term: Term
    width: int
    poison: Cond = False
    # Unless the value is poison, `term` is its signed value, as after an op with `nsw`.
    is_exact: bool = False

    @property
    def signed(self) -> Term:
        return self.term if self.is_exact else smt.signed(self.term, self.width)

    @property
    def unsigned(self) -> Term:
        return smt.unsigned(self.term, self.width)

    @property
    def is_true(self) -> Cond:
        return smt.ne(self.unsigned, 0)

    def resized(self, width: int) -> Bits:
        """Sign-extended or truncated."""
        if width == self.width:
            return self
        widens = width > self.width
        return Bits(self.signed if widens else self.term, width, self.poison, widens)


def flag(cond: Cond, poison: Cond = False) -> Bits:
    """An i1."""
    return Bits(smt.ite(cond, 1, 0), 1, poison)


def signed_max(width: int) -> int:
    return (1 << width - 1) - 1


def fits_signed(term: Term, width: int) -> Cond:
    return smt.within(term, -1 << width - 1, signed_max(width))


def fits_unsigned(term: Term, width: int) -> Cond:
    return smt.within(term, 0, (1 << width) - 1)


def scalars(value: Any) -> list[Bits]:
    """The scalars of a value, or of a sequence of values, in order."""
    if isinstance(value, Bits):
        return [value]
    found: list[Bits] = []
    for member in value:
        if type(member) is Bits:
            found.append(member)
        else:
            found += scalars(member)
    return found


def shaped_like(model: Any, source: Iterator[Bits]) -> Any:
    """The inverse of `scalars`."""
    if isinstance(model, Bits):
        return next(source)
    return tuple([next(source) if type(m) is Bits else shaped_like(m, source) for m in model])


def any_poison(values: Iterable[Any]) -> Cond:
    conds = [scalar.poison for scalar in scalars(values) if scalar.poison is not False]
    return smt.any_of(*conds) if conds else False


def select(condition: Cond, then: Any, otherwise: Any) -> Any:
    """One of two values of the same type."""
    if isinstance(condition, bool) or then is otherwise:
        return otherwise if condition is False else then
    if not isinstance(then, Bits):
        return tuple(select(condition, a, b) for a, b in zip(then, otherwise, strict=True))
    if then.width == 1:
        term = smt.ite(smt.choose(condition, then.is_true, otherwise.is_true), 1, 0)
    else:
        term = smt.ite(condition, then.term, otherwise.term)
    return Bits(term, then.width, smt.choose(condition, then.poison, otherwise.poison))


def poisoned(value: Any, cond: Cond) -> Any:
    if cond is False:
        return value
    marked = (s._replace(poison=smt.any_of(cond, s.poison)) for s in scalars(value))
    return shaped_like(value, marked)
