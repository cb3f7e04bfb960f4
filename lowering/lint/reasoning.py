"""Whether something can happen at an op, or must. No answer rests on an opaque value."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint.paths import START, Path
from lowering.lint.world import Kind, World
from lowering.smt import Atom, Cond

_MOST_FACTS = 400


class Witness(NamedTuple):
    """Values under which `conditions` hold: the facts that bear on a hazard, and then itself."""

    model: smt.Model
    conditions: list[Cond]


class Reasoner:
    def __init__(self, world: World, solver: smt.Solver) -> None:
        self.world, self._solver = world, solver
        # The facts of one path by variable. Ops are visited in order, so it moves little.
        self._path = START
        self._facts: defaultdict[Atom, list[Path]] = defaultdict(list)

    def can(self, path: Path, hazard: Cond, *, trusting: bool = False) -> Witness | None:
        """A run that meets `hazard` here. If `trusting`, opaque values may be what it needs."""
        if hazard is False or path.is_dead:
            return None
        conditions = [*self.facts(path, hazard), hazard]
        model = self._find(conditions) if trusting else self._find_firm(conditions)
        if model is None or not self.is_taken(path, trusting=trusting):
            return None
        return Witness(model, conditions)

    def must(self, path: Path, hazard: Cond) -> bool:
        """Whether every run that comes here meets `hazard`."""
        if isinstance(hazard, bool):
            return hazard
        if path.is_typical and not self.world.typical.holds(hazard):
            return False
        conditions = [*self.facts(path, hazard), smt.negate(hazard)]
        return not self.world.typical.satisfies(conditions) and not self._find(conditions, False)

    def is_taken(self, path: Path, *, trusting: bool = False) -> bool:
        if trusting:
            return not path.is_dead and (path.is_typical or self._is_possible(path))
        unsettled = []
        while path.is_taken is None and path.parent is not None:
            unsettled.append(path)
            path = path.parent
        is_taken = bool(path.is_taken)
        for step in reversed(unsettled):
            is_taken = step.is_taken = is_taken and self._takes(step)
        return is_taken

    def _takes(self, step: Path) -> bool:
        if step.is_dead:
            return False
        is_plain = step.is_inevitable or Kind.OPAQUE not in self.world.kinds(step.condition)
        if is_plain and step.is_typical:
            return True
        conditions = self.facts(step, step.condition)
        return bool(self._find(conditions, False) if is_plain else self._find_firm(conditions))

    def _is_possible(self, path: Path) -> bool:
        while not (path.is_typical or path.is_taken) and path.parent is not None:
            if not self._find(self.facts(path, path.condition), False):
                return False
            path = path.parent
        return True

    def facts(self, path: Path, *about: Cond | smt.Term) -> list[Cond]:
        """The conditions of `path` that share variables with `about`, or with each other."""
        self._move_to(path)
        seen = set(self.world.linked(*about))
        pending = list(seen)
        found: dict[Cond, int] = {}
        while pending:
            for step in self._facts[pending.pop()]:
                if step.condition not in found:
                    found[step.condition] = step.depth
                    more = self.world.linked(step.condition) - seen
                    seen |= more
                    pending += more
            if len(found) > _MOST_FACTS:
                raise UnsupportedError(f"over {_MOST_FACTS} conditions bear on this op")
        return sorted(found, key=found.__getitem__)

    def _move_to(self, target: Path) -> None:
        here, there, entered = self._path, target, []
        while here is not there:
            if here.depth >= there.depth and here.parent is not None:
                for atom in self.world.linked(here.condition):
                    if self._facts[atom][-1] is here:
                        self._facts[atom].pop()
                here = here.parent
            elif there.parent is not None:
                entered.append(there)
                there = there.parent
        for step in reversed(entered):
            for atom in self.world.linked(step.condition):
                facts = self._facts[atom]
                # Generated code asserts the same thing over and over.
                if not any(known.condition == step.condition for known in facts[:8]):
                    facts.append(step)
        self._path = target

    def _find(self, conditions: list[Cond], small: bool = True) -> smt.Model | None:
        answer = self._solver.find(conditions, small=small)
        if answer.model is None and not answer.impossible:
            raise UnsupportedError("the solver gave up")
        return answer.model

    def _find_firm(self, conditions: list[Cond]) -> smt.Model | None:
        """A model that holds whatever the opaque values are."""
        model = self._find(conditions)
        if model is None or Kind.OPAQUE not in self.world.kinds(*conditions):
            return model
        kinds = {atom: self.world.unknowns[atom].kind for atom in smt.leaves(*conditions)}
        if not self._is_firm(model, conditions, kinds):
            # What a loop carries is known at least on its first trip.
            counters = sorted((a for a in kinds if kinds[a] is Kind.COUNTER), key=lambda a: a.key)
            model = self._find([*[smt.eq(atom.term, 1) for atom in counters], *conditions])
            if model is None or not self._is_firm(model, conditions, kinds):
                return None
        return model

    def _is_firm(self, model: smt.Model, conditions: list[Cond], kinds: dict[Atom, Kind]) -> bool:
        fixed = {a: model.value(a.term) for a, kind in kinds.items() if kind is not Kind.OPAQUE}
        remainder = smt.Substitution(fixed).cond(smt.all_of(*conditions))
        return self._solver.proves([], remainder)
