"""Looking for models with an effort that is bounded, however tangled a program's sizes are."""

from __future__ import annotations

from collections.abc import Sequence

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.smt import Cond, Term
from lowering.smt.models import guess, shrink
from lowering.smt.smtlib import Script
from lowering.smt.terms import ATOMS, Formula, Op

# The solver splits on each choice, quotient and disjunction, so its time doubles with each.
_FEW_BRANCHINGS = 10
_FEW_CONDITIONS = 40
_SECONDS = 0.5
_GUESSES = 4
# After so many failures in one file, hard questions are no longer tried.
_MOST_FAILURES = 5


class Search:
    def __init__(self) -> None:
        self._solver = smt.Solver(_SECONDS)
        self._failures = 0

    def find(self, conditions: Sequence[Cond], *, small: bool = True) -> smt.Model | None:
        """A model, or `None` if there is none. Raises `UnsupportedError` if neither is shown."""
        is_tired = self._failures >= _MOST_FAILURES
        if len(conditions) <= _FEW_CONDITIONS and is_simple(conditions):
            answer = self._solver.find(conditions, small=small, quick=is_tired)
            if answer.model is not None or answer.impossible:
                return answer.model
        elif (model := guess(conditions, {}, _GUESSES)) is not None:
            return shrink(model, conditions) if small else model
        elif self.is_plainly_impossible(conditions):
            return None
        elif not is_tired and (found := Script(conditions).solve(_SECONDS)) is not True:
            if found is False:
                return None
            if found.satisfies(conditions):
                return shrink(found, conditions) if small else found
        self._failures += 1
        raise UnsupportedError("the solver gave up")

    def is_plainly_impossible(self, conditions: Sequence[Cond]) -> bool:
        """Whether the last condition is soon seen to contradict the others."""
        simple = _simple_part(conditions)
        if not simple or simple[-1] is not conditions[-1]:
            return False
        if len(simple) < len(conditions) and guess(simple, {}, _GUESSES) is not None:
            return False
        is_hasty = len(simple) < len(conditions) or self._failures >= _MOST_FAILURES
        answer = self._solver.find(simple, small=False, quick=is_hasty)
        self._failures += not (is_hasty or answer.impossible or answer.model)
        return answer.impossible


def is_simple(nodes: Sequence[Term | Cond]) -> bool:
    branchings: set[object] = set()
    return all(_fits(node, branchings) for node in nodes)


def _simple_part(conditions: Sequence[Cond]) -> list[Cond]:
    """As many of the conditions as are quick to decide together, preferring the later ones."""
    kept: list[Cond] = []
    branchings: set[object] = set()
    for condition in reversed(conditions):
        more = set(branchings)
        if len(kept) < _FEW_CONDITIONS and _fits(condition, more):
            kept.append(condition)
            branchings = more
    return kept[::-1]


def _fits(node: Term | Cond, branchings: set[object]) -> bool:
    """Add the choices in `node` to `branchings`, unless they become too many."""
    if isinstance(node, int):
        return True
    if isinstance(node, Formula):
        if node.op is Op.ANY:
            branchings.add(node)
        inner = node.args
    else:
        atoms = {ATOMS[key] for monomial in node.parts for key in monomial} - branchings
        branchings.update(atom for atom in atoms if atom.args)
        inner = tuple(argument for atom in atoms for argument in atom.args)
    return len(branchings) <= _FEW_BRANCHINGS and all(_fits(part, branchings) for part in inner)
