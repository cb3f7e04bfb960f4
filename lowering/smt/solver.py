"""Deciding whether conditions can all hold: cheap methods first, z3 last."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lowering.smt import terms
from lowering.smt.cases import CaseSearch
from lowering.smt.logic import negate
from lowering.smt.models import Model, guess, shrink
from lowering.smt.ranges import Ranges
from lowering.smt.smtlib import Script
from lowering.smt.terms import ALL, Cond, Formula

_ATOMS_KEPT = 20_000


class Answer(NamedTuple):
    """With no model and not `impossible`, the solver gave up."""

    model: Model | None = None
    impossible: bool = False


_ANSWERS: dict[tuple[object, ...], Answer] = {}


def trim_caches() -> None:
    """Bound the memory of a long process. Call it only while no term is in use."""
    if len(terms.ATOMS) + len(_ANSWERS) > _ATOMS_KEPT:
        terms.forget_atoms()
        _ANSWERS.clear()


class Solver:
    """Answers are cached for the whole process."""

    def __init__(self, timeout: float = 10.0) -> None:
        self.timeout = timeout

    def find(
        self,
        conds: Sequence[Cond],
        *,
        small: bool = True,
        quick: bool = False,
        hint: Model | None = None,
    ) -> Answer:
        """A model of all `conds`, confirmed by evaluation. Put the goal last.

        A `small` model is shrunk. A `quick` search gives up early and never calls z3. A `hint`
        is tried first.
        """
        members = _members(conds)
        if not members:
            return Answer(impossible=True) if members is None else Answer(Model({}))
        hint = hint if hint and hint.satisfies(members) else None
        key = (members, small, quick, self.timeout, hint and frozenset(hint.values.items()))
        answer = _ANSWERS.get(key)
        if answer is None:
            answer = _ANSWERS[key] = self._search(members, small, quick, hint)
        return answer

    def is_possible(self, conds: Sequence[Cond], *, quick: bool = False) -> bool | None:
        """Whether all `conds` can hold; `None` if the solver gave up."""
        answer = self.find(conds, small=False, quick=quick)
        return True if answer.model else False if answer.impossible else None

    def refute(self, assumptions: Sequence[Cond], claim: Cond, *, quick: bool = False) -> Answer:
        """Any model of `assumptions` on which `claim` fails."""
        return self.find([*assumptions, negate(claim)], small=False, quick=quick)

    def proves(self, assumptions: Sequence[Cond], claim: Cond, *, quick: bool = False) -> bool:
        return claim is True or self.refute(assumptions, claim, quick=quick).impossible

    @staticmethod
    def plainly_proves(assumptions: Sequence[Cond], claim: Cond) -> bool:
        """As `proves`, but by ranges alone."""
        members = _members([*assumptions, negate(claim)])
        return members is None or Ranges().rule_out(members)

    def _search(
        self, conds: tuple[Formula, ...], small: bool, quick: bool, hint: Model | None
    ) -> Answer:
        ranges = Ranges()
        if not hint and ranges.rule_out(conds):
            return Answer(impossible=True)
        found: Model | bool | None = hint or guess(conds, ranges.atoms, 1)
        if found is None:
            search = CaseSearch(conds, self.timeout, quick=quick)
            # On a busy machine the search may run out of time on what z3 answers at once.
            with contextlib.suppress(TimeoutError):
                if search.impossible():
                    return Answer(impossible=True)
            found = search.model or quick or Script(conds).solve(self.timeout)
        if isinstance(found, bool) or not found.satisfies(conds):
            return Answer(impossible=found is False)
        return Answer(shrink(found, conds) if small else found)


def _members(conds: Iterable[Cond]) -> tuple[Formula, ...] | None:
    """The conjuncts, each once; `None` if one is false."""
    members: dict[Formula, None] = {}
    for cond in conds:
        if isinstance(cond, bool):
            if not cond:
                return None
        elif cond.op is ALL:
            members.update(dict.fromkeys(cond.args))
        else:
            members[cond] = None
    return tuple(members)
