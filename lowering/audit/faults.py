"""From a run's failures to its findings: group, shrink, and make a test of each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowering.audit.batch import Outcomes, Spoiler
from lowering.audit.bench import Bench, Symptom, cause_of, is_hang, symptom_of
from lowering.audit.grammar import RULES, SYMBOL, Case, Dialect, Function, write
from lowering.audit.grammar.buffer import Number
from lowering.audit.grouping import Group, group_failures
from lowering.audit.marking import module_of
from lowering.audit.results import NEVER_LOWERED, Fault
from lowering.audit.shrink import search, shrink_together
from lowering.audit.simplify import with_shape
from lowering.audit.suite import Specimen, Test, make_test, with_distinct_names
from lowering.audit.suite.compose import trigger_values
from lowering.audit.workers import Workers
from lowering.report import Kind
from lowering.verify import Site

# These come of a check or a pattern that is missing, whichever op meets the lack.
_SHARED_BY_OPS = (Kind.OVERFLOW, Kind.NOT_LOWERED)
_PRIMES = (7, 3, 11, 5, 13)

# A finding, the site that shows it, and its minimal case if it has one.
type _Found = tuple[Fault, Site, Function | None]


class _Task(NamedTuple):
    dialect: Dialect
    symptom: Symptom
    example: Site
    cases: Sequence[Case]
    spoilers: Sequence[Spoiler]


def explain(
    workers: Workers[Bench], outcomes: Outcomes, dialect: Dialect, *, with_tests: bool
) -> list[Fault]:
    never = outcomes.tally.never_lowered()
    tasks, summed_up = [], []
    for symptom, cases in outcomes.failures.items():
        example = outcomes.examples[symptom]
        if symptom.kind is Kind.NOT_LOWERED:
            ops = [{symptom.ops} if symptom.ops else {s.op for s in c.steps} for c in cases]
            pairs = list(zip(cases, ops, strict=True))
            summed_up += [(op, case, example) for case, of in pairs for op in of & set(never)]
            cases = [case for case, of in pairs if of.isdisjoint(never)]
        spoilers = [spoiler for spoiler in outcomes.spoilers if spoiler.symptom == symptom]
        tasks += [_Task(dialect, symptom, example, cases, spoilers)] * bool(cases)
    tasks.sort(key=lambda task: (-len(task.cases), task.symptom))
    found: list[_Found] = []
    # A case that spoils a run needs runs of its own; the others share theirs.
    parts = [[task] for task in tasks if not task.symptom.ops]
    sharing = [task for task in tasks if task.symptom.ops]
    parts += [sharing[job :: workers.jobs] for job in range(workers.jobs)]
    for group in _groups(workers, parts):
        found.append((_fault_of(group, outcomes), group.site, group.minimal))
    found = _merged(sorted(found, key=_in_order))
    conflicts = list(outcomes.conflicts.values())
    shrunk = workers.map(shrink_together, [functions for _, functions in conflicts])
    for (site, functions), smaller in zip(conflicts, shrunk, strict=True):
        found.append((_conflict(site, smaller or functions), site, None))
    if never:
        case, site = next((case, site) for op, case, site in summed_up if op == never[0])
        function = write(case, dialect)
        assert function is not None
        found.append((_never_lowered(never, outcomes, function), site, None))
    found.sort(key=_in_order)
    faults = [fault for fault, _, _ in found]
    if with_tests:
        tests = with_distinct_names(workers.map(_test, [(*entry, dialect) for entry in found]))
        faults = [fault._replace(test=test) for fault, test in zip(faults, tests, strict=True)]
    return faults


def _in_order(found: _Found) -> tuple[int, str, int, str]:
    fault = found[0]
    return list(Kind).index(fault.kind), fault.op, -fault.count, fault.input


def _merged(entries: Sequence[_Found]) -> list[_Found]:
    """With one finding for those that differ only in an op, or a trigger, that does not matter."""
    merged: list[_Found] = []
    for fault, site, minimal in entries:
        if fault.kind in _SHARED_BY_OPS and site.op:
            fault = fault._replace(cause="")
        place = next((n for n, entry in enumerate(merged) if _is_same(entry[0], fault)), None)
        if place is None:
            merged.append((fault, site, minimal))
            continue
        first, site, minimal = merged[place]
        ops = dict(Counter(first.ops) + Counter(fault.ops))
        # With no trigger at all, it would stand for any finding of its kind in a baseline.
        triggers = tuple(t for t in first.triggers if t in fault.triggers) or first.triggers
        set_aside = first.set_aside + fault.set_aside
        both = first._replace(count=sum(ops.values()), ops=ops, triggers=triggers)
        merged[place] = both._replace(set_aside=set_aside), site, minimal
    return merged


def _is_same(one: Fault, other: Fault) -> bool:
    if (one.kind, one.cause) != (other.kind, other.cause):
        return False
    if not one.cause and set(one.triggers) - RULES.keys() == set(other.triggers) - RULES.keys():
        return True
    # A crash's message says too little to tell one cause from another.
    return one.kind is not Kind.CRASH and (one.op, one.message) == (other.op, other.message)


def _groups(workers: Workers[Bench], parts: list[list[_Task]]) -> Iterator[Group]:
    parts = [part for part in parts if part]
    for part, groups in zip(parts, workers.map(_group, parts), strict=True):
        if groups is not None:
            yield from groups
        elif len(part) > 1:
            yield from _groups(workers, [[task] for task in part])
        else:
            # The checker died on one of the shrinker's candidates.
            yield from search(workers.state, [group_failures(*part[0], shrinks=False)])[0]


def _group(bench: Bench, tasks: Sequence[_Task]) -> list[Group]:
    bench.is_fatal = {}
    found = search(bench, [group_failures(*task) for task in tasks])
    return [group for groups in found for group in groups]


def _fault_of(group: Group, outcomes: Outcomes) -> Fault:
    site, minimal = group.site, group.minimal
    assert site.kind
    op = site.op or minimal.case.steps[-1].op
    message = site.message if site.op or not group.triggers else f"on this {op}, {site.message}"
    return Fault(
        site.kind,
        op,
        message + ("" if group.reproduces else " (in its batch, but not on its own)"),
        minimal.text(),
        site.expected,
        site.actual,
        sum(group.ops.values()),
        dict(sorted(group.ops.items())),
        cause_of(site),
        tuple(sorted(group.triggers)),
        trigger_values(site),
        tuple(re.sub(rf"{SYMBOL}\d+", SYMBOL, line) for line in site.lowered),
        sum(outcomes.set_aside[case] for case in group.spoilers),
    )


def _conflict(site: Site, functions: Sequence[Function]) -> Fault:
    assert site.kind
    op = functions[-1].case.steps[-1].op
    message = f"on these functions together, but on neither part of them, {site.message}"
    text = "".join(module_of(functions))
    return Fault(site.kind, op, message, text, site.expected, site.actual, 1, {op: 1}, site.cause)


def _never_lowered(ops: list[str], outcomes: Outcomes, function: Function) -> Fault:
    counts = {op: outcomes.tally.left[op] for op in ops}
    return Fault(
        Kind.NOT_LOWERED,
        ops[0],
        f"the tool lowers no case of {', '.join(ops)}",
        function.text(),
        "no memref op",
        ops[0],
        sum(counts.values()),
        counts,
        NEVER_LOWERED,
        tuple(ops),
    )


def _test(bench: Bench, task: tuple[Fault, Site, Function | None, Dialect]) -> Test:
    fault, site, minimal, dialect = task
    name = f"@{fault.op.removeprefix('memref.').replace('.', '_')}"

    def specimens() -> Iterator[Specimen]:
        yield Specimen(fault.input.replace(SYMBOL, name), site._replace(op=fault.op))
        for function in _with_telling_sizes(minimal) if minimal and site.op else ():
            if same := bench.alone(function).faults().get(symptom_of(site)):
                yield Specimen(function.text().replace(SYMBOL, name), same)

    tool = bench.hurried(1) if is_hang(site) else bench.tool
    return make_test(specimens(), tool, bench.options, dialect.index_width)


def _with_telling_sizes(minimal: Function) -> Iterator[Function]:
    """Variants in which a wrong number is unlikely to be one that a right lowering also has."""
    case = minimal.case
    shape = case.start.shape
    primes = tuple(
        Number(_PRIMES[d % len(_PRIMES)]) if size == Number(2) else size
        for d, size in enumerate(shape)
    )
    variants = [primes, (Number(5), *primes, Number(3)), (Number(5), *primes)]
    for variant in variants:
        if variant != shape and (function := write(with_shape(case, variant), minimal.dialect)):
            yield function
