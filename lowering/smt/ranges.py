"""The cheapest reasoning: the range of each atom and sum, from the comparisons on it alone."""

from __future__ import annotations

from collections.abc import Iterable

from lowering.smt.terms import ALL, ANY, ATOMS, EQ, NE, Formula, Op, Poly, product_bounds

type _Span = tuple[int, int]


class Ranges:
    """What is known so far. Nothing is rewritten, which makes this much quicker than `Facts`."""

    def __init__(self) -> None:
        self.atoms: dict[int, _Span] = {}
        # By `Poly.direction`.
        self._sums: dict[object, _Span] = {}
        self._nonzero: set[Poly] = set()

    def rule_out(self, conds: Iterable[Formula]) -> bool:
        """Assume `conds`, and say whether they are seen to contradict. The goal comes last."""
        choices: list[Formula] = []
        others: list[Formula] = []
        for cond in conds:
            if cond.op is ANY:
                choices.append(cond)
            elif not self._narrow_atom(cond, others):
                return True
        return not all(map(self._narrow_sum, others)) or any(map(self._denies, choices[::-1]))

    def _narrow_atom(self, literal: Formula, others: list[Formula]) -> bool:
        """Whether the comparison may hold. One that is not on a single atom goes to `others`."""
        key, sign, constant = literal.args[0].direction
        if type(key) is not int:
            others.append(literal)
            return True
        span = self.atoms[key] = _narrowed(self._range(key), literal.op, sign, constant)
        return span[0] <= span[1]

    def _narrow_sum(self, literal: Formula) -> bool:
        key, sign, constant = literal.args[0].direction
        if literal.op is NE:
            self._nonzero.add(literal.args[0])
        span = self._sums[key] = _narrowed(self._span(literal.args[0]), literal.op, sign, constant)
        return span[0] <= span[1]

    def _denies(self, cond: Formula) -> bool:
        if cond.op is ANY:
            return all(map(self._denies, cond.args))
        if cond.op is ALL:
            inner = Ranges()
            inner.atoms, inner._sums = self.atoms.copy(), self._sums.copy()
            return inner.rule_out(cond.args)
        if cond.op is EQ and cond.args[0] in self._nonzero:
            return True
        _, sign, constant = cond.args[0].direction
        low, high = _narrowed(self._span(cond.args[0]), cond.op, sign, constant)
        return low > high

    def _range(self, key: int) -> _Span:
        return self.atoms.get(key) or (ATOMS[key].low, ATOMS[key].high)

    def _span(self, poly: Poly) -> _Span:
        """The range of the sum in `poly.direction`."""
        key, sign, _ = poly.direction
        if type(key) is int:
            return self._range(key)
        low = high = 0
        for monomial, factor in poly.parts.items():
            if monomial:
                a, b = product_bounds(map(self._range, monomial))
                factor *= sign
                low += factor * (a if factor > 0 else b)
                high += factor * (b if factor > 0 else a)
        a, b = self._sums.get(key) or (low, high)
        return max(low, a), min(high, b)


def _narrowed(span: _Span, op: Op, sign: int, constant: int) -> _Span:
    """The part of `span` in which `sign * x + constant` compares with zero as `op` says."""
    low, high = span
    edge = -constant * sign
    if op is NE:
        return low + (edge == low), high - (edge == high)
    if edge > low and (sign > 0 or op is EQ):
        low = edge
    if edge < high and (sign < 0 or op is EQ):
        high = edge
    return low, high
