"""Concrete values for variables: evaluating, searching for, and shrinking counterexamples.

Evaluation shares no code with the simplifier or the solver, so it confirms what they find.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lowering.smt.operators import ADDRESS_PREFIX
from lowering.smt.terms import (
    ALL,
    AND,
    ANY,
    ATOMS,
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
    Term,
    leaves,
)

_PAGE = 4096
_ADDRESS_STEP = 1 << 20
# A comparison that is further than this from holding takes a rare value, as an overflow does.
_NEAR = 1 << 24
_LITERALS_TRIED = 3


class Model:
    """A value for each variable and application. One not given is as near 0 as it can be."""

    def __init__(self, values: Mapping[Atom, int]) -> None:
        self.values = dict(values)
        # By key: the variables that have been read, and those with all else that has.
        self._variables: dict[int, int] = {}
        self._known: dict[Any, int] = {}

    def changed(self, atom: Atom, value: int) -> Model:
        other = Model(self.values)
        other.values[atom] = value
        other._variables = self._variables.copy()
        other._variables.pop(atom.key, None)
        other._known = other._variables.copy()
        return other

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
        op = cond.op
        if op is GE:
            return self.value(cond.args[0]) >= 0
        if op is EQ or op is NE:
            return (self.value(cond.args[0]) == 0) == (op is EQ)
        found = self._known.get(cond)
        if found is None:
            found = self._known[cond] = (all if op is ALL else any)(map(self.holds, cond.args))
        return bool(found)

    def satisfies(self, conds: Iterable[Cond]) -> bool:
        return all(map(self.holds, conds))

    def _atom(self, atom: Atom) -> int:
        if not atom.args:
            value = min(max(self.values.get(atom, 0), atom.low), atom.high)
            return self._variables.setdefault(atom.key, value)
        if atom.op is ITE:
            return self.value(atom.args[1 if self.holds(atom.args[0]) else 2])
        args = [self.value(arg) for arg in atom.args]
        if atom.op is FREE:
            value = min(max(self.values.get(atom, 0), atom.low), atom.high)
            # Equal arguments must give equal results, so the first application decides.
            return self._known.setdefault((atom.name, atom.high, *args), value)
        if atom.op is WRAP:
            return (args[0] - args[2]) % args[1] + args[2]
        if atom.op is RAMP:
            return max(args[0], 0)
        if atom.op is AND:
            return args[0] & args[1]
        return divmod(args[0], args[1])[atom.op is REM] if args[1] > 0 else 0


def is_address(atom: Atom) -> bool:
    return atom.name.startswith(ADDRESS_PREFIX)


def ordered_leaves(conds: Sequence[Cond]) -> list[Atom]:
    return sorted(leaves(*conds), key=lambda atom: (atom.name, atom.key))


def guess(
    conds: Sequence[Cond], ranges: Mapping[int, tuple[int, int]], rounds: int
) -> Model | None:
    """Look for a model by starting from small values and mending one broken condition at a time.

    The first two rounds look for no rare value in the last condition, and so give up early.
    """
    formulas = [cond for cond in conds if not isinstance(cond, bool)]
    variables = ordered_leaves(conds)
    spans = {atom: ranges.get(atom.key, (atom.low, atom.high)) for atom in variables}
    for attempt in range(0 if False in conds else rounds):
        chance = random.Random(attempt) if attempt > 1 else None
        values = {}
        for number, (atom, (low, high)) in enumerate(spans.items(), 1):
            value = chance.randint(-1, 2 + attempt) if chance else 2 - attempt
            if is_address(atom):
                value = number * _ADDRESS_STEP + 16 * value + (attempt % 2 << 40) % (atom.high + 1)
            values[atom] = min(max(value, low), high)
        if model := _mended(Model(values), formulas, spans, chance):
            return model
    return None


def _mended(
    model: Model,
    conds: Sequence[Formula],
    spans: Mapping[Atom, tuple[int, int]],
    chance: random.Random | None,
) -> Model | None:
    """Take the change that leaves the fewest conditions broken, and never undo one."""
    broken = [cond for cond in conds if not model.holds(cond)]
    seen = set(model.values.items())
    for _ in range(4 + len(spans)):
        if not broken:
            break
        limit = _NEAR if broken[-1] is conds[-1] and not chance else None
        tries = []
        for atom, value in _changes(model, broken[-1], spans, seen, limit):
            changed = model.changed(atom, value)
            left = [
                cond
                for cond in conds
                if (not changed.holds(cond) if atom in leaves(cond) else cond in broken)
            ]
            tries.append((len(left), atom, changed, left))
            if not left:
                break
        if not tries:
            return None
        if chance:
            chance.shuffle(tries)
        _, atom, model, broken = min(tries, key=lambda entry: entry[0])
        seen.add((atom, model.values[atom]))
    # Changing one application may change another that has the same arguments.
    return model if not broken and model.satisfies(conds) else None


def _changes(
    model: Model,
    broken: Formula,
    spans: Mapping[Atom, tuple[int, int]],
    seen: set[tuple[Atom, int]],
    limit: int | None,
) -> Iterator[tuple[Atom, int]]:
    """New values of one variable that mend the comparisons in `broken` that are nearest to it."""
    tried = 0
    for distance, literal in sorted(_distances(model, broken), key=lambda entry: entry[0]):
        if tried == _LITERALS_TRIED or (limit and distance > limit):
            return
        term, is_useful = literal.args[0], False
        value = model.value(term)
        for atom in ordered_leaves([literal]):
            start, (low, high) = model.value(atom.term), spans[atom]
            way = 1 if start < high else -1
            if slope := (model.changed(atom, start + way).value(term) - value) * way:
                step = -(value // abs(slope)) * (1 if slope > 0 else -1)
                new = start + (way if literal.op is NE else step)
                if low <= new <= high and (atom, new) not in seen:
                    is_useful = True
                    yield atom, new
        tried += is_useful


def _distances(model: Model, broken: Formula) -> list[tuple[int, Formula]]:
    """The comparisons that could help, each with how far its part of `broken` is from holding."""
    if broken.op is not ALL and broken.op is not ANY:
        return [(abs(model.value(broken.args[0])) or 1, broken)]
    parts = [_distances(model, member) for member in broken.args if not model.holds(member)]
    found = [entry for part in parts for entry in part]
    if broken.op is ANY:
        return found
    furthest = max(min(distance for distance, _ in part) for part in parts)
    return [(max(distance, furthest), literal) for distance, literal in found]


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
