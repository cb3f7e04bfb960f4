"""Judging one batch, without bisecting again for every case that fails for a known reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lowering.audit.bench import Bench, Judged, Symptom, is_hang, symptom_of
from lowering.audit.features import edges_of, traits_of
from lowering.audit.grammar import Case, Function, Step, write
from lowering.audit.shrink import shrink
from lowering.audit.table import NOT_LOWERED, SET_ASIDE, Tally
from lowering.report import Kind
from lowering.verify import Site

# A cause is believed once this many cases have each failed alone for it.
_CONFIRMATIONS = 8
_HANG_CONFIRMATIONS = 3
# How many suspects of one cause may pass, in one batch, before the rest are left to bisection.
_MISSES = 6
# The audit ends early once this many runs of one batch have each settled only a few cases, or
# failed with no case at fault.
_MAX_STALLS, _STALL = 16, 4


@dataclass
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


class Batch:
    def __init__(self, bench: Bench, spoilers: list[Spoiler]) -> None:
        self._bench = bench
        self._outcomes = Outcomes(spoilers=spoilers)
        self._misses: Counter[Case] = Counter()
        self._traits: dict[Function, frozenset[str]] = {}

    def judge(self, functions: Sequence[Function]) -> Outcomes:
        self._bench.conflicts = []
        # Those that the tool should refuse would spoil the others' run.
        for oversize in (False, True):
            pending = [f for f in functions if f.oversize is oversize]
            self._work_through(pending)
        self._outcomes.conflicts = {c[0].kind: c for c in reversed(self._bench.conflicts)}
        return self._outcomes

    def _work_through(self, pending: list[Function]) -> None:
        window, stalls = len(pending), 0
        while pending := [f for f in pending if not self._screen(f)]:
            if stalls == _MAX_STALLS:
                self._outcomes.gave_up = True
                self._outcomes.tally.cases[SET_ASIDE] += len(pending)
                return
            conflicts = len(self._bench.conflicts)
            judged, rest = self._bench.advance(pending[:window])
            pending = rest + pending[window:]
            for one in judged:
                self._record(self._learn_from(one) if one.is_culprit else one)
            if len(self._bench.conflicts) > conflicts:
                # No case was at fault: the tool may manage only so many together.
                window, stalls = max(len(judged) // 2, 1), stalls + 1
            elif judged[-1].is_culprit:
                stalls += len(judged) < _STALL
            else:
                window *= 2

    def _traits_of(self, function: Function) -> frozenset[str]:
        if function not in self._traits:
            self._traits[function] = traits_of(function)
        return self._traits[function]

    def _screen(self, function: Function) -> bool:
        """Deal with a case that looks like a known spoiler, and say whether it was one."""
        for spoiler in self._outcomes.spoilers:
            traits = self._traits_of(function)
            if spoiler.is_believed and spoiler.shared <= traits:
                self._outcomes.set_aside[spoiler.minimal] += 1
                self._outcomes.tally.set_aside(function, spoiler.symptom.kind)
                return True
            if spoiler.triggers <= traits and self._misses[spoiler.minimal] < _MISSES:
                judged = self._bench.alone(function)
                self._misses[spoiler.minimal] += spoiler.symptom not in judged.faults()
                is_spoiler = judged.is_culprit or spoiler.symptom in judged.faults()
                self._record(self._learn_from(judged) if is_spoiler else judged)
                return True
        return False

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
            minimal, site = shrink(self._bench, culprit.function, symptom, site)
            spoiler = next((s for s in spoilers if s.minimal == minimal.case), None)
            if spoiler is None:
                triggers = self._triggers(minimal, symptom)
                spoiler = Spoiler(symptom, site, minimal.case, triggers, traits_of(minimal))
                spoilers.append(spoiler)
            spoiler.triggers &= traits
        spoiler.shared &= traits
        spoiler.confirmed += 1
        return culprit

    def _triggers(self, minimal: Function, symptom: Symptom) -> frozenset[str]:
        """The edges of a minimal case, less its op if the type alone does it."""
        ops = {step.op for step in minimal.case.steps}
        other = Step("memref.alloca" if "memref.rank" in ops else "memref.rank")
        swapped = write(Case(minimal.case.start, (other,)), minimal.dialect)
        if swapped is not None and symptom in self._bench.alone(swapped).faults():
            return edges_of(minimal) - ops
        return edges_of(minimal)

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
