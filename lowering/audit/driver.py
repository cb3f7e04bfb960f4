"""An audit from start to finish: probe the tool, judge the cases, and explain the failures."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lowering.audit import faults
from lowering.audit.batch import Batch, Outcomes, Spoiler, spoiled_by_anything
from lowering.audit.bench import Bench, failure_on_anything
from lowering.audit.dialect import dialect_of, first_contact, survey
from lowering.audit.grammar import RULES, Function
from lowering.audit.plan import Plan
from lowering.audit.results import Audit, Doubt
from lowering.audit.suite import prepare_directory, write_suite
from lowering.audit.table import CASE_VERDICTS, SET_ASIDE
from lowering.audit.workers import Workers
from lowering.ir.forking import core_count
from lowering.report import Error, Position, Verdict
from lowering.verify import Options, Site, Tool

DEFAULT_CASES = 10_000
# Large batches spread the cost of starting the tool; many batches keep every core busy.
_SMALL_BATCH, _LARGE_BATCH, _BATCHES_WANTED = 500, 1000, 12
# Batches run in rounds of growing length, and each round knows what spoiled those before it. The
# rounds do not depend on the number of jobs, and so neither does the report.
_FIRST_ROUND, _ROUND_GROWTH, _LONGEST_ROUND = 2, 8, 512
# While the first round runs, this many cases are made ahead.
_CASES_KEPT = 10_000
_ALIASES = {"memref.global": "memref.get_global"}


class Settings(NamedTuple):
    """What to audit. The same settings give the same report, whatever `jobs` is."""

    # Such as `alloca` or `gpu.alloc`; `None` is every op.
    ops: Sequence[str] | None = None
    cases: int = DEFAULT_CASES
    seed: int = 0
    # `None` is one for each core.
    jobs: int | None = None
    # `(K, N)` runs the Kth of N parts of the cases; K counts from 1.
    shard: tuple[int, int] = (1, 1)
    # A directory for the lit suite.
    out: str | os.PathLike[str] | None = None


class _Run(NamedTuple):
    bench: Bench
    plan: Plan


def audit(
    tool: Tool,
    settings: Settings | None = None,
    options: Options | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Generate cases, prove or refute the tool's lowering of each, and explain the failures."""
    settings = settings or Settings()
    ops = _checked_ops(settings)
    if settings.out is not None:
        prepare_directory(settings.out)
    bench = Bench(tool, options or Options())
    broken = failure_on_anything(first_contact(bench))
    dialect = dialect_of(bench, ask=broken is None)
    bench.options = bench.options._replace(index_width=dialect.index_width)
    broken = broken or survey(bench, dialect, ops)
    plan = Plan(ops, 1 if broken else settings.cases, settings.seed, dialect, bench.left)
    jobs = settings.jobs or core_count()
    if broken and plan.count:
        outcomes = spoiled_by_anything(plan[0], broken)
    else:
        part, parts = settings.shard
        with Workers(_Run(bench, plan), jobs) as judges:
            outcomes = _judge_all(judges, range(part - 1, plan.count, parts), progress)
    with Workers(bench, jobs) as shrinkers:
        with_tests = settings.out is not None
        findings = faults.explain(shrinkers, outcomes, dialect, with_tests=with_tests)
    if settings.out is not None:
        write_suite(settings.out, [fault.test for fault in findings if fault.test], tool)
    tally = outcomes.tally
    doubts = [Doubt(*why, count, tally.examples[why]) for why, count in tally.reasons.most_common()]
    if outcomes.gave_up:
        reason = "the tool fails so often that these were not run"
        doubts.insert(0, Doubt("any op", reason, tally.cases[SET_ASIDE], ""))
    return Audit(
        str(tool),
        dialect,
        settings.seed,
        settings.shard,
        findings,
        doubts,
        bench.left,
        [op for op in ops if op not in plan.ops],
        {verdict: tally.cases[verdict] for verdict in CASE_VERDICTS},
        tally.table(),
    )


def _checked_ops(settings: Settings) -> list[str]:
    part, parts = settings.shard
    if not 1 <= part <= parts:
        raise Error(f"a shard is K/N with K from 1 to N, not {part}/{parts}")
    for name, value in (("cases", settings.cases), ("jobs", settings.jobs)):
        if value is not None and value < 1:
            raise Error(f"the number of {name} must be at least 1, not {value}")
    if settings.ops is None:
        return list(RULES)
    names = {name if "." in name else f"memref.{name}" for name in settings.ops}
    wanted = {_ALIASES.get(name, name) for name in names}
    if not wanted or not wanted <= RULES.keys():
        unknown = ", ".join(f"'{name}'" for name in sorted(wanted - RULES.keys()))
        known = ", ".join(op.removeprefix("memref.") for op in [*RULES, *_ALIASES])
        raise Error(f"no op is called {unknown or 'that'}; choose from {known}")
    return [op for op in RULES if op in wanted]


def _judge_all(
    workers: Workers[_Run], numbers: range, progress: Callable[[int, int], None] | None
) -> Outcomes:
    plan, outcomes, done = workers.state.plan, Outcomes(), 0
    for round_, batches in enumerate(_rounds(plan, numbers)):
        if round_ == 1:
            # New workers inherit the cases that were made during the first round.
            workers.stop()
        if outcomes.gave_up:
            outcomes.tally.cases[SET_ASIDE] += len(numbers) - done
            break
        while batches:
            results: dict[int, Outcomes] = {}
            halves = []
            tasks = [(batch, outcomes.spoilers, round_ == 0) for batch in batches]
            for index, result in workers.run(
                _judge, tasks, lambda: plan.keep(numbers[:_CASES_KEPT])
            ):
                batch = batches[index]
                if result is None and len(batch) > 1:
                    halves += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                    continue
                results[index] = result or _lost(plan[batch[0]])
                done += len(batch)
                if progress:
                    progress(done, len(numbers))
            for index in sorted(results):
                outcomes.add(results[index])
            batches = sorted(halves, key=lambda batch: batch[0])
    return outcomes


def _rounds(plan: Plan, numbers: range) -> Iterator[list[Sequence[int]]]:
    size = min(max(-(-len(numbers) // _BATCHES_WANTED), _SMALL_BATCH), _LARGE_BATCH)
    size = min(size, -(-len(numbers) // _FIRST_ROUND))
    length = _FIRST_ROUND
    while numbers:
        # With the cases of an op together, what spoils them is learnt only once.
        now, numbers = sorted(numbers[: length * size], key=plan.place), numbers[length * size :]
        yield list(itertools.batched(now, size))
        length = min(length * _ROUND_GROWTH, _LONGEST_ROUND)


def _judge(run: _Run, task: tuple[Sequence[int], list[Spoiler], bool]) -> Outcomes:
    numbers, spoilers, is_first = task
    return Batch(run.bench, spoilers, is_first=is_first).judge([run.plan[n] for n in numbers])


def _lost(function: Function) -> Outcomes:
    outcomes = Outcomes()
    message = "the checker died on the tool's output"
    outcomes.tally.count(function, [Site("", "", Position(""), Verdict.UNKNOWN, message)])
    return outcomes
