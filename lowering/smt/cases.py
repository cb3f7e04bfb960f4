"""Deciding a conjunction without the solver, by simplifying and splitting into cases."""

from __future__ import annotations

import time
from collections.abc import Sequence

from lowering.smt.facts import Facts
from lowering.smt.logic import conjuncts, eq, ge, negate
from lowering.smt.models import Model, guess, ordered_leaves
from lowering.smt.terms import (
    ALL,
    ANY,
    ATOMS,
    EQ,
    FREE,
    ITE,
    NE,
    RAMP,
    WRAP,
    Cond,
    Formula,
    Poly,
)

_CASES, _QUICK_CASES = 400, 24


class CaseSearch:
    """One attempt. If `impossible` says no, `model` may say why; it may raise `TimeoutError`."""

    def __init__(self, conds: Sequence[Cond], seconds: float, *, quick: bool = False) -> None:
        # An equality removes an unknown only from what is assumed after it.
        self._conds = [*sorted(conds[:-1], key=lambda cond: not _is_equality(cond)), *conds[-1:]]
        self._cases = _QUICK_CASES if quick else _CASES
        self._deadline = time.monotonic() + seconds
        self._guessed = False
        self.model: Model | None = None

    def impossible(self) -> bool:
        # Most goals are plainly false, and then the assumptions need no searching simplification.
        facts, *others, goal = Facts(self._deadline), *self._conds
        facts.searches_literals = False
        if (open_ := _absorb(facts, list(others))) is not None:
            facts.searches_literals = True
            facts.done.clear()
            open_ = _absorb(facts, [goal, *open_])
        return open_ is None or self._closes(Facts(self._deadline), list(self._conds))

    def _closes(self, facts: Facts, pending: list[Cond]) -> bool:
        """Whether `pending` contradicts `facts`, which this changes."""
        self._cases -= 1
        open_ = _absorb(facts, pending)
        if open_ is None:
            return True
        earlier = [cond for cond in facts.literals if cond.op is NE or _may_simplify(cond)]
        if any(map(facts.denies_again, earlier)):
            return True
        split = _split(facts, open_) if self._cases > 0 else None
        # The first case is tried for a model before any split: most faults need no rare value.
        if split is None or not self._guessed:
            self._guess(facts, open_, 3 if split else 7)
        if split is None or self.model:
            return False
        # A case is assumed first, so that it simplifies all that was known before.
        known = sorted([*facts.literals, *open_], key=_may_simplify)
        return all(self._closes(Facts(self._deadline), [case, *known]) for case in split)

    def _guess(self, facts: Facts, open_: list[Formula], rounds: int) -> None:
        self._guessed = True
        conds = [*facts.literals, *open_]
        if (model := guess(conds, facts.ranges, rounds)) is not None:
            values = {
                atom: model.value(facts.term(atom.term)) for atom in ordered_leaves(self._conds)
            }
            for candidate in (Model(values), model):
                if candidate.satisfies(self._conds):
                    self.model = candidate
                    return


def _may_simplify(cond: Formula) -> bool:
    """Whether it is a comparison with a wrap or a choice, which other facts may yet remove."""
    if cond.op is ANY:
        return False
    return any(ATOMS[key].op in (WRAP, ITE) for part in cond.args[0].parts for key in part)


def _is_equality(cond: Cond) -> bool:
    return isinstance(cond, Formula) and cond.op is EQ


def _absorb(facts: Facts, pending: list[Cond]) -> list[Formula] | None:
    """Assume every comparison, and return the disjunctions left; `None` on a contradiction."""
    has_tightened = False
    while True:
        open_: list[Formula] = []
        stale = False
        work = [member for cond in reversed(pending) for member in reversed(conjuncts(cond))]
        while work:
            cond = facts.cond(work.pop())
            if isinstance(cond, bool):
                if not cond:
                    return None
            elif cond.op is ALL:
                work += reversed(cond.args)
            elif cond.op is ANY:
                open_.append(cond)
            else:
                facts.assume(cond)
                if facts.is_contradictory:
                    return None
                stale = bool(open_)
        if not stale:
            if has_tightened or not open_ or not facts.tighten():
                return open_
            has_tightened = True
        pending = list(open_)


def _split(facts: Facts, open_: list[Formula]) -> Sequence[Cond] | None:
    """Cases that cover everything, chosen to simplify what was assumed last: the goal."""
    literals = list(reversed(facts.literals))
    for formula in [*filter(_may_simplify, literals[:1]), *open_[-1:], *literals, *open_[::-1]]:
        if (cond := _undecided_in(facts, formula, set())) is not None:
            return cond, negate(cond)
        if formula.op is ANY:
            return formula.args
    return None


def _undecided_in(facts: Facts, node: Formula | Poly, seen: set[int]) -> Cond | None:
    """The condition of a choice in `node`, or else that a factor of a product is zero."""
    if isinstance(node, Formula):
        inner = (_undecided_in(facts, arg, seen) for arg in node.args)
        return next((cond for cond in inner if cond is not None), None)
    for monomial in sorted(node.parts):
        for key in monomial:
            atom = ATOMS[key]
            candidates: list[Cond | None] = []
            if key not in seen and atom.op is not FREE:
                seen.add(key)
                if atom.op is ITE:
                    candidates.append(_first_literal(atom.args[0]))
                else:
                    polys = (arg for arg in atom.args if isinstance(arg, Poly))
                    candidates += [_undecided_in(facts, poly, seen) for poly in polys]
                if atom.op is RAMP:
                    candidates.append(ge(atom.args[0], 0))
            if len(monomial) > 1 and facts.bounds(atom.term)[0] == 0:
                candidates.append(eq(atom.term, 0))
            for cond in candidates:
                if cond is not None and isinstance(facts.cond(cond), Formula):
                    return cond
    return None


def _first_literal(formula: Formula) -> Formula:
    while formula.op in (ALL, ANY):
        formula = formula.args[0]
    return formula
