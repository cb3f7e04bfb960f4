"""Whether something can happen at an op, or must. No answer rests on an opaque value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint.frame import Frame
from lowering.lint.paths import START, Path, has_tests
from lowering.lint.program import Node
from lowering.lint.search import Search
from lowering.lint.world import Kind, World
from lowering.smt import Atom, Cond

_ROUNDS = 3
_FEW_FACTS = 32
_MOST_FACTS = 1000


class Witness(NamedTuple):
    """Values under which `conditions` hold: the facts that bear on a hazard, and then itself."""

    model: smt.Model
    conditions: list[Cond]


class Reasoner:
    def __init__(self, world: World, search: Search) -> None:
        self.world, self._search = world, search
        # The facts of one path by variable. Ops are visited in order, so it moves little.
        self._path = START
        self._facts: defaultdict[Atom, list[Path]] = defaultdict(list)

    def can(self, path: Path, hazard: Cond, *, trusting: bool = False) -> Witness | None:
        """A run that meets `hazard` here. If `trusting`, opaque values may be what it needs."""
        if hazard is False or path.is_dead:
            return None
        if path.depth > _FEW_FACTS and self._is_ruled_out(path, hazard):
            return None
        conditions = self._as_sizes([*self.facts(path, hazard), hazard])
        model = self._search.find(conditions) if trusting else self._find_firm(conditions)
        if model is None or not self.is_taken(path, trusting=trusting):
            return None
        return Witness(model, conditions)

    def must(self, frame: Frame, node: Node, hazard: Cond) -> bool:
        """Whether every run that reaches `node` is seen to meet `hazard`."""
        if isinstance(hazard, bool):
            return hazard
        # The bounds of loops push inputs up, not down, so most paths need never be worked out.
        is_spared = not self.world.samples[0].holds(hazard) and not has_tests(frame, node)
        if is_spared and Kind.COUNTER not in self.world.kinds(hazard):
            return False
        path = frame.path(node)
        if any(not run.holds(hazard) and path.is_taken_by(run) for run in self.world.samples):
            return False
        return self._is_ruled_out(path, smt.negate(hazard))

    def _is_ruled_out(self, path: Path, condition: Cond) -> bool:
        conditions = self._as_sizes([*self.facts(path, condition, only_a_few=True), condition])
        is_seen = any(run.satisfies(conditions) for run in self.world.samples)
        return not is_seen and self._search.is_plainly_impossible(conditions)

    def _as_sizes(self, conditions: list[Cond]) -> list[Cond]:
        """Programs that test `n != 0` mean `n > 0`, so inputs to a hazard are not negative."""
        signed = self.world.in_order(atom for atom in smt.leaves(*conditions) if atom.low < 0)
        inputs = (atom for atom in signed if self.world.unknowns[atom].kind is Kind.INPUT)
        return [*[smt.ge(atom.term, 0) for atom in inputs], *conditions]

    def is_plainly_taken(self, path: Path) -> bool:
        """Whether a sample run comes this way, whatever the opaque values are."""
        is_sampled = any(map(path.is_taken_by, self.world.samples))
        return is_sampled and path.all_steps(self._is_firm_step, "firm")

    def _is_firm_step(self, step: Path) -> bool:
        return step.is_inevitable or Kind.OPAQUE not in self.world.kinds(step.condition)

    def is_taken(self, path: Path, *, trusting: bool = False) -> bool:
        """Whether some run is known to come this way."""

        def takes(step: Path) -> bool:
            if step.is_dead:
                return False
            is_plain = trusting or self._is_firm_step(step)
            if is_plain and any(map(step.is_taken_by, self.world.samples)):
                return True
            conditions = self.facts(step, step.condition)
            if is_plain:
                return self._search.find(conditions, small=False) is not None
            return self._find_firm(conditions) is not None

        return path.all_steps(takes, trusting)

    def facts(self, path: Path, *about: Cond | smt.Term, only_a_few: bool = False) -> list[Cond]:
        """The conditions of `path` that share variables with `about`, or with each other."""
        self._move_to(path)
        seen = set(self.world.linked(*about))
        pending = self.world.in_order(seen)
        found: dict[Cond, int] = {}
        for atom in pending:
            steps = self._facts[atom]
            if only_a_few and len(steps) > _FEW_FACTS:
                steps = steps[: _FEW_FACTS // 2] + steps[-_FEW_FACTS // 2 :]
            for step in steps[: _MOST_FACTS + 1]:
                if step.condition not in found:
                    found[step.condition] = step.depth
                    more = self.world.linked(step.condition) - seen
                    seen |= more
                    pending += self.world.in_order(more)
            if only_a_few and len(found) > 2 * _FEW_FACTS:
                break
            if len(found) > _MOST_FACTS or len(steps) > _MOST_FACTS:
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

    def _find_firm(self, conditions: list[Cond]) -> smt.Model | None:
        """A model that holds whatever the opaque values are."""
        leaves = smt.leaves(*conditions)
        opaque = {atom for atom in leaves if self.world.unknowns[atom].kind is Kind.OPAQUE}
        whole, asked = smt.all_of(*conditions), conditions
        for _ in range(_ROUNDS):
            model = self._search.find(asked)
            if model is None or not opaque:
                return model
            spoiler = self._search.find([smt.negate(_given(model, leaves - opaque, whole))])
            if spoiler is None:
                return model
            # The next model must also hold for the opaque values that spoilt this one.
            asked = [_given(spoiler, opaque, whole), *asked]
        return None


def _given(model: smt.Model, atoms: Iterable[Atom], condition: Cond) -> Cond:
    return smt.Substitution({atom: model.value(atom.term) for atom in atoms}).cond(condition)
