"""Turning thousands of failures into a few findings, each with a minimal input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lowering.audit.batch import Spoiler
from lowering.audit.bench import ACCESS_OPS, Symptom
from lowering.audit.features import complexity, edges_of, gist
from lowering.audit.grammar import Case, Dialect, Function, write
from lowering.audit.shrink import Search, shrink, triggers_of
from lowering.verify import Site

# One symptom is split into at most this many causes.
_MAX_CAUSES = 4
_REPRODUCTION_TRIES = 8


class Group(NamedTuple):
    """The failures that have one cause."""

    minimal: Function
    site: Site
    triggers: frozenset[str]
    # How many failed, by op.
    ops: Counter[str]
    # The minimal cases of the spoilers that it takes in.
    spoilers: list[Case]
    # Whether the minimal case fails on its own, and not only within its batch.
    reproduces: bool = True


def group_failures(
    dialect: Dialect,
    symptom: Symptom,
    example: Site,
    cases: Sequence[Case],
    spoilers: Sequence[Spoiler],
    *,
    shrinks: bool = True,
) -> Search[list[Group]]:
    """Shrink the simplest failure, take all that have its triggers, and repeat with the rest."""
    functions = [f for case in cases if (f := write(case, dialect))]
    edges = {function: edges_of(function) for function in functions}
    rest = sorted(functions, key=lambda f: (len(f.case.steps), len(edges[f])))
    groups: list[Group] = []

    def explain(group: Group, members: Sequence[Function]) -> None:
        nonlocal rest
        for function in members:
            ops = [step.op for step in function.case.steps]
            group.ops[_op_at_fault(ops, symptom, group)] += 1
        taken = set(members)
        rest = [function for function in rest if function not in taken]

    def start(minimal: Function, site: Site, triggers: frozenset[str]) -> Group:
        groups.append(Group(minimal, site, triggers, Counter(), []))
        explain(groups[-1], [f for f in rest if triggers <= edges[f]])
        return groups[-1]

    minimals = [(f, spoiler) for spoiler in spoilers if (f := write(spoiler.minimal, dialect))]
    for minimal, spoiler in sorted(minimals, key=lambda pair: complexity(pair[0])):
        triggers = gist(spoiler.triggers)
        known = next((group for group in groups if group.triggers <= triggers), None)
        (known or start(minimal, spoiler.site, triggers)).spoilers.append(spoiler.minimal)
    for _ in range(_MAX_CAUSES):
        if not rest or not shrinks:
            break
        simplest = sorted(rest[: 4 * _REPRODUCTION_TRIES], key=complexity)[:_REPRODUCTION_TRIES]
        found = (yield simplest[:1], symptom) or (yield simplest[1:], symptom)
        if found is None:
            break
        causes = [group.triggers for group in groups]
        minimal, site = yield from shrink(found[0], symptom, found[1], causes)
        triggers = edges_of(minimal) if symptom.ops else (yield from triggers_of(minimal, symptom))
        triggers = gist(triggers)
        if symptom.ops == "access":
            triggers -= {step.op for step in minimal.case.steps}
        known = next((group for group in groups if group.triggers <= triggers), None)
        # The shrinker can turn this sort into a known one, though their edges differ.
        sort = edges[found[0]] - ({found[0].case.steps[-1].op} - triggers)
        explain(known or start(minimal, site, triggers), [f for f in rest if sort <= edges[f]])
    if rest and not groups:
        groups.append(Group(rest[0], example, edges[rest[0]], Counter(), [], reproduces=False))
    for function in list(rest):
        nearest = min(groups, key=lambda group: len(group.triggers - edges[function]))
        nearest.ops[_op_at_fault([s.op for s in function.case.steps], symptom, nearest)] += 1
    return [group for group in groups if group.ops]


def _op_at_fault(ops: list[str], symptom: Symptom, group: Group) -> str:
    if symptom.ops not in ("", "access"):
        return symptom.ops
    likely = ACCESS_OPS if symptom.ops else group.triggers
    return next((op for op in ops if op in likely), ops[-1])
