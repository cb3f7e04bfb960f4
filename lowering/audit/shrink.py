"""Shrinking a failing case until no simpler one fails in the same way."""

from __future__ import annotations

from collections.abc import Sequence

from lowering.audit.bench import Bench, Symptom
from lowering.audit.grammar import Function
from lowering.audit.simplify import simpler_than
from lowering.verify import Site

_MAX_ROUNDS = 40


def shrink(bench: Bench, function: Function, symptom: Symptom, site: Site) -> tuple[Function, Site]:
    """`site` is how `function` fails; the result is the minimal case and how that fails."""
    passed: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        candidates = [f for f in simpler_than(function) if f.text() not in passed]
        found = first_failing(bench, candidates, symptom)
        if found is None:
            break
        function, site = found
        passed.update(f.text() for f in candidates[: candidates.index(function)])
    return function, site


def first_failing(
    bench: Bench, candidates: Sequence[Function], symptom: Symptom
) -> tuple[Function, Site] | None:
    pending = list(candidates)
    # The simplest often fails, and trying it alone saves a bisection.
    if pending and not symptom.ops:
        first = bench.alone(pending.pop(0))
        if site := first.faults().get(symptom):
            return first.function, site
    while pending:
        judged, pending = bench.advance(pending)
        for one in judged:
            if site := one.faults().get(symptom):
                return one.function, site
    return None
