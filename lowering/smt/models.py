"""Concrete values for variables: evaluating, searching for, and shrinking counterexamples.

Evaluation shares no code with the simplifier or the solver, so it confirms what they find.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lowering.smt.operators import ADDRESS_PREFIX
from lowering.smt.terms import ATOMS, Atom, Cond, Formula, Op, Term, leaves

_PAGE = 4096
_ADDRESS_STEP = 1 << 20


class Model:
    """A value for each variable and application. One not given is as near 0 as it can be."""

    def __init__(self, values: Mapping[Atom, int]) -> None:
        self.values = dict(values)
        self._known: dict[Any, int] = {}

    def changed(self, atom: Atom, value: int) -> Model:
        return Model({**self.values, atom: value})

    def value(self, term: Term) -> int:
        if isinstance(term, int):
            return term
        result, known = 0, self._known
        for monomial, factor in term.parts.items():
            for key in monomial:
                if key not in known:
                    known[key] = self._atom(ATOMS[key])
                factor *= known[key]
            result += factor
        return result

    def holds(self, cond: Cond) -> bool:
        if isinstance(cond, bool):
            return cond
        if cond.op is Op.ALL or cond.op is Op.ANY:
            if cond not in self._known:
                members = map(self.holds, cond.args)
                self._known[cond] = all(members) if cond.op is Op.ALL else any(members)
            return bool(self._known[cond])
        value = self.value(cond.args[0])
        return value >= 0 if cond.op is Op.GE else (value == 0) == (cond.op is Op.EQ)

    def satisfies(self, conds: Iterable[Cond]) -> bool:
        return all(map(self.holds, conds))

    def _atom(self, atom: Atom) -> int:
        if atom.op is Op.ITE:
            return self.value(atom.args[1 if self.holds(atom.args[0]) else 2])
        args = [self.value(arg) for arg in atom.args]
        if atom.op is Op.FREE:
            value = min(max(self.values.get(atom, 0), atom.low), atom.high)
            # Equal arguments must give equal results, so the first application decides.
            return self._known.setdefault((atom.name, atom.high, *args), value) if args else value
        if atom.op is Op.WRAP:
            return (args[0] - args[2]) % args[1] + args[2]
        if atom.op is Op.RAMP:
            return max(args[0], 0)
        if atom.op is Op.AND:
            return args[0] & args[1]
        return divmod(args[0], args[1])[atom.op is Op.REM] if args[1] > 0 else 0


def is_address(atom: Atom) -> bool:
    return atom.name.startswith(ADDRESS_PREFIX)


def ordered_leaves(conds: Sequence[Cond]) -> list[Atom]:
    return sorted(leaves(*conds), key=lambda atom: (atom.name, atom.key))


def guess(
    conds: Sequence[Cond], ranges: Mapping[int, tuple[int, int]], rounds: int
) -> Model | None:
    """Look for a model by starting from small values and mending one broken condition at a time."""
    chance = random.Random(0)
    variables = ordered_leaves(conds)
    for attempt in range(rounds):
        values = {}
        for number, atom in enumerate(variables, 1):
            low, high = ranges.get(atom.key, (atom.low, atom.high))
            value = chance.randint(-1, 2 + attempt) if attempt > 1 else 2 - attempt
            if is_address(atom):
                value = number * _ADDRESS_STEP + 16 * value + (attempt % 2 << 40) % (atom.high + 1)
            values[atom] = min(max(value, low), high)
        model: Model | None = Model(values)
        for _ in range(4 + len(variables)):
            assert model is not None
            broken = next((cond for cond in conds if not model.holds(cond)), None)
            if broken is None:
                return model
            if isinstance(broken, bool) or (model := _mend(model, broken, chance)) is None:
                break
    return None


def _mend(model: Model, broken: Formula, chance: random.Random) -> Model | None:
    while broken.op in (Op.ALL, Op.ANY):
        broken = chance.choice([member for member in broken.args if not model.holds(member)])
    term = broken.args[0]
    value = model.value(term)
    candidates = ordered_leaves([broken])
    for atom in chance.sample(candidates, len(candidates)):
        start = model.value(atom.term)
        slope = model.changed(atom, start + 1).value(term) - value
        if slope:
            step = 1 if broken.op is Op.NE else -(value // abs(slope)) * (1 if slope > 0 else -1)
            if atom.low <= start + step <= atom.high:
                return model.changed(atom, start + step)
    return None


def shrink(model: Model, conds: Sequence[Cond]) -> Model:
    """Move each value towards zero, and each address to a round one, while `conds` hold."""
    variables = ordered_leaves(conds)
    for _ in range(3):
        before = model.values
        for number, atom in enumerate(variables, 1):
            model = _shrink_one(model, atom, number, [c for c in conds if atom in leaves(c)], conds)
        if model.values == before:
            break
    return model


def _shrink_one(
    model: Model, atom: Atom, number: int, near: Sequence[Cond], conds: Sequence[Cond]
) -> Model:
    def attempt(value: int) -> Model | None:
        smaller = model.changed(atom, value)
        return smaller if smaller.satisfies(conds if atom.args else near) else None

    value = model.value(atom.term)
    if is_address(atom):
        pages = [number * _ADDRESS_STEP, (1 << 32) + number * _ADDRESS_STEP]
        simple = [page + rest for page in pages for rest in (0, 16, value % _PAGE)]
        return next(filter(None, map(attempt, simple)), model)
    for small in (0, 1, -1, 2, -2, 3):
        if abs(small) >= abs(value):
            return model
        if smaller := attempt(small):
            return smaller
    sign, failing, passing = int(math.copysign(1, value)), 3, abs(value)
    while passing - failing > 1:
        middle = (passing + failing) // 2
        failing, passing = (failing, middle) if attempt(sign * middle) else (middle, passing)
    return model.changed(atom, sign * passing)
