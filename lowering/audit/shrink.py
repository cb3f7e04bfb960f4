"""Shrinking a failing case until no simpler one fails in the same way."""

from __future__ import annotations

from collections.abc import Sequence

from lowering.audit.bench import Bench, Symptom
from lowering.audit.grammar import Function
from lowering.audit.simplify import simpler_than
from lowering.verify import Site

_MAX_ROUNDS = 40
_MAX_COMPANY = 3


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


def shrink_together(bench: Bench, functions: Sequence[Function]) -> list[Function]:
    """Shrink each of a few cases that spoil a batch only in each other's company."""
    company = list(functions)
    for place in range(len(company) * (len(company) <= _MAX_COMPANY)):
        for _ in range(_MAX_ROUNDS):
            candidates = simpler_than(company[place])
            trials = ([*company[:place], f, *company[place + 1 :]] for f in candidates)
            smaller = next((trial for trial in trials if bench.attempt(trial).failure), None)
            if smaller is None:
                break
            company = smaller
    return company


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
