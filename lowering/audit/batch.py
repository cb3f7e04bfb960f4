"""Judging one batch, without bisecting again for every case that fails for a known reason."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lowering.audit.bench import Bench, Judged, Symptom, is_hang, symptom_of
from lowering.audit.features import oddest_step, signatures_of, traits_of
from lowering.audit.grammar import RULES, Case, Function
from lowering.audit.shrink import search, shrink, triggers_of
from lowering.audit.table import NOT_LOWERED, SET_ASIDE, Tally
from lowering.report import Kind
from lowering.verify import Site

# A cause is believed once this many cases have each failed alone for it.
_CONFIRMATIONS = 8
_HANG_CONFIRMATIONS = 3
# A culprit takes about this many runs to shrink, so this many of a batch wait for the end of the
# audit. In the first round none waits, since what it learns serves all the other batches.
_RARE_CULPRITS = 24
# Cases that are like a spoiler are run alone at first, and then this many times more at once.
_SUSPECT_GROWTH = 4
# The audit ends early once this many runs of one batch have each settled only a few cases, or
# failed with no case at fault.
_MAX_STALLS, _STALL = 16, 4


@dataclass(eq=False)
class Spoiler:
    """A reason for which the tool fails on any batch, and the cases that have it."""

    symptom: Symptom
    site: Site
    minimal: Case
    # Every case that fails for this reason has these.
    triggers: frozenset[str]
    # Every case that has failed for it so far had these.
    shared: frozenset[str]
    confirmed: int = 0

    @property
    def is_believed(self) -> bool:
        return self.confirmed >= (_HANG_CONFIRMATIONS if is_hang(self.site) else _CONFIRMATIONS)


# Why a case is kept out of the main run: it is like a crash, it is like a case that is refused, or
# it has a step like that of a culprit that is not yet understood.
type _Pool = Spoiler | str | frozenset[str] | None
_REFUSED = "refused"


@dataclass
class Outcomes:
    """What some batches gave. Adding those of each batch in order gives the whole run's."""

    tally: Tally = field(default_factory=Tally)
    failures: dict[Symptom, list[Case]] = field(default_factory=dict)
    examples: dict[Symptom, Site] = field(default_factory=dict)
    spoilers: list[Spoiler] = field(default_factory=list)
    # How many cases were not run, by the minimal case that they are like.
    set_aside: Counter[Case] = field(default_factory=Counter)
    conflicts: dict[Kind | None, tuple[Site, list[Function]]] = field(default_factory=dict)
    gave_up: bool = False

    def add(self, other: Outcomes) -> None:
        self.gave_up |= other.gave_up
        self.tally.add(other.tally)
        for symptom, cases in other.failures.items():
            self.failures.setdefault(symptom, []).extend(cases)
        self.examples = other.examples | self.examples
        self.conflicts = other.conflicts | self.conflicts
        self.set_aside += other.set_aside
        for spoiler in other.spoilers:
            known = next((s for s in self.spoilers if s.minimal == spoiler.minimal), None)
            if known is None:
                self.spoilers.append(spoiler)
            else:
                known.shared &= spoiler.shared
                known.confirmed = max(known.confirmed, spoiler.confirmed)


def spoiled_by_anything(function: Function, failure: Site) -> Outcomes:
    """For a tool that does not work at all: one case stands for the run, and needs no shrinking."""
    symptom, nothing = symptom_of(failure), frozenset[str]()
    spoiler = Spoiler(symptom, failure, function.case, nothing, nothing)
    outcomes = Outcomes(Tally(), {symptom: [function.case]}, {symptom: failure}, [spoiler])
    outcomes.tally.count(function, [failure])
    return outcomes


@functools.lru_cache
def _ops_in(traits: frozenset[str]) -> list[str]:
    return [trait for trait in traits if trait in RULES]


class Batch:
    """Takes the cases in order, so that the outcomes do not depend on how they were run."""

    def __init__(self, bench: Bench, spoilers: list[Spoiler], *, is_first: bool) -> None:
        self._bench = bench
        self._outcomes = Outcomes(spoilers=spoilers)
        self._traits: dict[Function, frozenset[str]] = {}
        # Cases that have been run ahead of their turn.
        self._ahead: dict[Function, Judged] = {}
        # How many cases go to the tool at once, from each pool.
        self._windows: dict[_Pool, int] = {}
        self._suspect_steps: list[frozenset[str]] = []
        self._stalls = 0
        self._may_wait = 0 if is_first else _RARE_CULPRITS

    def judge(self, functions: Sequence[Function]) -> Outcomes:
        self._bench.conflicts = []
        self._bench.is_fatal = {spoiler.symptom: True for spoiler in self._outcomes.spoilers}
        # Those that the tool should refuse would spoil the others' run.
        for oversize in (False, True):
            self._work_through([f for f in functions if f.oversize is oversize])
        self._outcomes.conflicts = {c[0].kind: c for c in reversed(self._bench.conflicts)}
        return self._outcomes

    def _work_through(self, functions: Sequence[Function]) -> None:
        self._windows, self._stalls = {}, 0
        for place, function in enumerate(functions):
            if spoiler := self._spoiler_of(function):
                self._outcomes.set_aside[spoiler.minimal] += 1
                self._outcomes.tally.set_aside(function, spoiler.symptom.kind)
                continue
            while function not in self._ahead:
                if self._stalls == _MAX_STALLS:
                    self._outcomes.gave_up = True
                    self._outcomes.tally.cases[SET_ASIDE] += len(functions) - place
                    return
                self._run(functions[place:])
            judged = self._ahead.pop(function)
            is_spoiler = judged.is_culprit or (
                (suspected := self._suspicion(function)) and suspected.symptom in judged.faults()
            )
            self._record(self._learn_from(judged) if is_spoiler else judged)

    def _run(self, functions: Sequence[Function]) -> None:
        """Run the first case, with those that are as likely as it is to spoil the run."""
        pool = self._pool_of(functions[0])
        waiting = (f for f in functions if f not in self._ahead and not self._spoiler_of(f))
        window = self._windows.get(pool, 1 if isinstance(pool, Spoiler) else len(functions))
        alike = list(itertools.islice((f for f in waiting if self._pool_of(f) == pool), window))
        conflicts = len(self._bench.conflicts)
        some, _ = self._bench.advance(alike, in_any_order=pool is None)
        self._ahead.update((judged.function, judged) for judged in some)
        culprits = [judged.function for judged in some if judged.is_culprit]
        if len(self._bench.conflicts) > conflicts:
            # No case was at fault: the tool may manage only so many together.
            self._windows[pool] = max(len(some) // 2, 1)
            self._stalls += 1
        elif not culprits:
            self._windows[pool] = min(window * (_SUSPECT_GROWTH if pool else 2), len(functions))
        elif not pool:
            self._suspect_steps += map(oddest_step, culprits)
        elif len(culprits) == 1:
            # The next culprit is likely to be about as far off as this one was.
            distance = alike.index(culprits[0])
            self._windows[pool] = max(distance * 3 // 4, 1)
            self._stalls += distance < _STALL and pool in self._suspect_steps and not self._may_wait

    def _pool_of(self, function: Function) -> _Pool:
        if self._outcomes.spoilers and (spoiler := self._suspicion(function)):
            return spoiler if spoiler.symptom.kind is Kind.CRASH else _REFUSED
        steps = signatures_of(function) if self._suspect_steps else ()
        return next((like for like in self._suspect_steps if any(map(like.issubset, steps))), None)

    def _traits_of(self, function: Function) -> frozenset[str]:
        if function not in self._traits:
            self._traits[function] = traits_of(function)
        return self._traits[function]

    def _suspicion(self, function: Function) -> Spoiler | None:
        """The first spoiler whose triggers the case has."""
        spoilers = self._outcomes.spoilers
        return next((s for s in spoilers if self._has(function, s.triggers)), None)

    def _spoiler_of(self, function: Function) -> Spoiler | None:
        """A spoiler that the case is too like to be worth running."""
        believed = (s for s in self._outcomes.spoilers if s.is_believed)
        return next((s for s in believed if self._has(function, s.shared)), None)

    def _has(self, function: Function, traits: frozenset[str]) -> bool:
        # The ops alone rule out most cases, and are quick to compare.
        ops = [step.op for step in function.case.steps]
        return all(op in ops for op in _ops_in(traits)) and traits <= self._traits_of(function)

    def _learn_from(self, culprit: Judged) -> Judged:
        traits = self._traits_of(culprit.function)
        faults = culprit.faults()
        spoilers = self._outcomes.spoilers
        spoiler = next((s for s in spoilers if s.symptom in faults and s.triggers <= traits), None)
        if spoiler is None:
            symptom, site = next(iter(faults.items()))
            if is_hang(site) and not any(is_hang(known.site) for known in spoilers):
                culprit = self._bench.alone(culprit.function, patient=True)
                if symptom not in culprit.faults():
                    # The tool is only slow.
                    self._bench.patience = self._bench.tool.timeout
                    return culprit
            elif not is_hang(site) and self._may_wait:
                self._may_wait -= 1
                return culprit
            spoiler = self._spoiler_like(culprit.function, symptom, site)
            spoiler.triggers &= traits
        spoiler.shared &= traits
        spoiler.confirmed += 1
        return culprit

    def _spoiler_like(self, function: Function, symptom: Symptom, site: Site) -> Spoiler:
        ((minimal, site),) = search(self._bench, [shrink(function, symptom, site)])
        spoilers = self._outcomes.spoilers
        spoiler = next((s for s in spoilers if s.minimal == minimal.case), None)
        if spoiler is None:
            (triggers,) = search(self._bench, [triggers_of(minimal, symptom)])
            spoiler = Spoiler(symptom, site, minimal.case, triggers, traits_of(minimal))
            spoilers.append(spoiler)
            self._suspect_steps.clear()
        return spoiler

    def _record(self, judged: Judged) -> None:
        # Of an op that is left, a few cases are folded away. They say nothing of its lowering.
        kinds = {site.kind for site in judged.sites} - {None, Kind.NOT_LOWERED}
        if judged.function.case.steps[0].op in self._bench.left and not kinds:
            self._outcomes.tally.cases[NOT_LOWERED] += 1
            return
        self._outcomes.tally.count(judged.function, judged.sites)
        for symptom, site in judged.faults().items():
            self._outcomes.failures.setdefault(symptom, []).append(judged.function.case)
            self._outcomes.examples.setdefault(symptom, site)
