"""Shrinking a failing case until no simpler one fails in the same way."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Sequence

from lowering.audit.bench import Bench, Judged, Symptom
from lowering.audit.features import edges_of, signatures_of
from lowering.audit.grammar import RULES, Case, Function, Step, write
from lowering.audit.simplify import simpler_than
from lowering.verify import Site

_MAX_ROUNDS = 40
_MAX_COMPANY = 3
_TRIED_FIRST = 8
_TRIED_ALONE, _GROWTH = 2, 3


type Failing = tuple[Function, Site]
# It yields cases and a symptom, and is sent the first of them that has it, if any has.
type Search[T] = Generator[tuple[Sequence[Function], Symptom], Failing | None, T]


def shrink(
    function: Function, symptom: Symptom, site: Site, known: Sequence[frozenset[str]] = ()
) -> Search[Failing]:
    """`site` is how `function` fails; the result is the minimal case and how that fails.

    It stops short at a case that has the triggers of a `known` cause.
    """
    passed: set[str] = set()
    # What the fault seems to need: at first the ops' own edges, and then what passing cases lack.
    needed = {frozenset([e]) for step in signatures_of(function) for e in step - RULES.keys()}
    for _ in range(_MAX_ROUNDS):
        edges = edges_of(function)
        if any(triggers <= edges for triggers in known):
            break
        lost = {f: edges - edges_of(f) for f in simpler_than(function) if f.text() not in passed}
        likely = [f for f, lack in lost.items() if not any(map(lack.issuperset, needed))]
        # Cases that share a run are all judged, and one of the simplest usually fails.
        candidates = [*dict.fromkeys([*likely, *lost])]
        found, cut = None, min(len(likely), _TRIED_FIRST)
        for part in filter(None, (candidates[:cut], candidates[cut:])):
            found = found or (yield part, symptom)
        if found is None:
            break
        function, site = found
        for f in candidates[: candidates.index(function)]:
            passed.add(f.text())
            needed.add(lost[f])
        needed.discard(frozenset())
    return function, site


def triggers_of(minimal: Function, symptom: Symptom) -> Search[frozenset[str]]:
    """The edges of a minimal case that spoils a run, less its op if the type alone does it."""
    ops = {step.op for step in minimal.case.steps}
    other = Step("memref.alloca" if "memref.rank" in ops else "memref.rank")
    swapped = write(Case(minimal.case.start, (other,)), minimal.dialect)
    if swapped is not None and (yield [swapped], symptom):
        return edges_of(minimal) - ops
    return edges_of(minimal)


def search[T](bench: Bench, searches: Sequence[Search[T]]) -> list[T]:
    """The result of each. They go in step and share runs, since a tool is slow to start."""
    results: dict[int, T] = {}
    answers: dict[int, Failing | None] = dict.fromkeys(range(len(searches)))
    while answers:
        questions = {}
        for number, answer in answers.items():
            try:
                questions[number] = searches[number].send(answer)
            except StopIteration as stop:
                results[number] = stop.value
        judged: dict[Function, Judged] = {}
        pending = [f for cases, symptom in questions.values() if symptom.ops for f in cases]
        while pending:
            some, pending = bench.advance(pending)
            judged.update((one.function, one) for one in some)
        answers = {n: _first_failing(bench, *asked, judged) for n, asked in questions.items()}
    return [results[number] for number in range(len(searches))]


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


def _first_failing(
    bench: Bench, candidates: Sequence[Function], symptom: Symptom, judged: dict[Function, Judged]
) -> Failing | None:
    """Cases that are not yet `judged` are run only as far as need be, and added."""
    size = 1
    for place, function in enumerate(candidates):
        while function not in judged:
            unknown = itertools.takewhile(lambda f: f not in judged, candidates[place:])
            pending = list(unknown)[:size]
            some, _ = bench.advance(pending)
            judged.update((one.function, one) for one in some)
            # One of the simplest usually fails, and trying those first saves a bisection.
            size = 1 if place < _TRIED_ALONE - 1 else _GROWTH * (place + 1)
            if any(one.is_culprit for one in some):
                # Where cases spoil runs in another way, the next is likely to be as near.
                size = len(some)
        if site := judged[function].faults().get(symptom):
            return function, site
    return None
