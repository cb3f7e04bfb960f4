"""Putting cases through the tool in batches, and finding the one that makes a batch fail."""

from __future__ import annotations

import bisect
import copy
import gc
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lowering.audit.features import oddest_step
from lowering.audit.grammar import Function
from lowering.audit.marking import marked_module_of, module_of
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Error, Kind, Position, Verdict
from lowering.verify import FunctionTool, Options, Outcome, Run, Site, Tool
from lowering.verify.driver import verify_run

# A batch that takes this long is suspected of hanging. Only the user's timeout confirms it.
_PATIENCE_SECONDS, _PATIENCE_PER_CASE = 1.0, 0.004
_LOCATED_ERROR = re.compile(r":(\d{1,12}):\d+: error: (.*)")
_VERIFIER_ERROR = re.compile(r"'(?!memref|gpu)[\w.]+' op |offset \d+ is out|expected result type")
# How many new sorts of error, in one run, are tried on their case alone.
_ERRORS_TRIED = 4
# One stray access can end in any of these, from one run to the next.
MEMORY_ERROR = re.compile(
    r"died \((Segmentation fault|Bus error)[^)]*\): "
    r"|died \(Abort[^)]*\): (LLVM ERROR: out of memory|(free|malloc)\(\): .*)"
)
MEMORY_ERROR_CAUSE = "died (Segmentation fault): "
_HANDED_BACK = "nothing is lowered"
# Each op that reaches an element computes its address in the same way.
ACCESS_OPS = frozenset(
    f"memref.{op}" for op in ("load", "store", "atomic_rmw", "generic_atomic_rmw", "prefetch")
)


class Symptom(NamedTuple):
    """How a case fails, whatever its numbers. `ops` is empty if the whole run failed."""

    kind: Kind
    ops: str
    cause: str


class Judged(NamedTuple):
    function: Function
    sites: Sequence[Site]
    # Whether it spoils any batch that it is in.
    is_culprit: bool = False

    @property
    def is_left(self) -> bool:
        return all(site.kind is Kind.NOT_LOWERED for site in self.sites)

    @property
    def is_lowered(self) -> bool:
        return not self.is_culprit and not self.is_left

    def faults(self) -> dict[Symptom, Site]:
        faults: dict[Symptom, Site] = {}
        for site in self.sites:
            if site.kind:
                faults.setdefault(symptom_of(site), site)
            # The ops that use one that was left are often left for that reason.
            if site.kind is Kind.NOT_LOWERED:
                break
        return faults


class Attempt(NamedTuple):
    """One run of the tool. `sites` has a list for each case, and counts only with no `failure`."""

    sites: list[list[Site]]
    failure: Site | None = None
    # The cases at which the tool's errors point, each with its own error.
    blamed: Mapping[int, Site] = {}


def cause_of(site: Site) -> str:
    """The site's cause, with the widths of its integer types left out."""
    return re.sub(r"\bi\d+\b", "iN", site.cause)


def symptom_of(site: Site) -> Symptom:
    assert site.kind
    is_access = site.op in ACCESS_OPS and site.kind is not Kind.NOT_LOWERED
    return Symptom(site.kind, "access" if is_access else site.op, cause_of(site))


def is_hang(site: Site) -> bool:
    return site.cause == Outcome.TIMED_OUT.value


class Bench:
    def __init__(self, tool: Tool, options: Options) -> None:
        self.tool = tool
        self.options = options._replace(isolate_failures=False, jobs=1, require_device_ops=True)
        # A case that the tool lowers. If it comes back as it was, so did the whole batch.
        self.canary: Function | None = None
        # Ops that the tool leaves to other passes.
        self.left: list[str] = []
        # Whether even a case of one op needs markers, as when the tool changes what is returned.
        self.marks_all = False
        self.patience = _PATIENCE_SECONDS
        # Cases that fail only in company, and how.
        self.conflicts: list[tuple[Site, list[Function]]] = []
        # Whether a case that an error points at fails alone. A tool may carry on after some.
        self.is_fatal: dict[Symptom, bool] = {}

    def hurried(self, cases: int) -> Tool:
        tool = copy.copy(self.tool)
        tool.timeout = min(tool.timeout, self.patience + cases * _PATIENCE_PER_CASE)
        return tool

    def attempt(self, functions: Sequence[Function], *, patient: bool = False) -> Attempt:
        canary = [self.canary] if self.canary and len(functions) > 1 else []
        cases = [*functions, *canary]
        tool = self.tool if patient else self.hurried(len(cases))
        marked, unmarked = marked_module_of(cases, marks_all=self.marks_all)
        texts = module_of(cases)
        text, source = "".join(marked).encode(), Source("".join(texts))
        run = tool.run(text)
        if isinstance(tool, FunctionTool):
            # Workers seldom collect, and a few objects in a cycle can hold a whole MLIR context.
            gc.collect(0)
        if run.outcome is not Outcome.FINISHED:
            if len(cases) == 1:
                # A case that is not valid is our fault, and no finding.
                source.parse(bindings.make_context(threads=False))
            return Attempt([], _failure_of(run), _blamed(run, marked, len(functions)))
        report = verify_run(source, text, unmarked, run, tool, self.options)
        sites: list[list[Site]] = [[] for _ in texts]
        first_lines = _first_lines(texts)
        for site in report.sites:
            sites[bisect.bisect(first_lines, site.position.line) - 1].append(site)
        # With no subject, it is the module that is invalid, and not one op's lowering.
        if report.sites and all(
            s.kind is Kind.INVALID_OUTPUT and not s.subject for s in report.sites
        ):
            first = report.sites[0]
            return Attempt([], first._replace(op="", cause=_without_specifics(first.message)))
        if canary and any(site.kind is Kind.NOT_LOWERED for site in sites[-1]):
            return Attempt([], sites[-1][0]._replace(op="", cause=_HANDED_BACK))
        return Attempt(sites[: len(functions)])

    def alone(self, function: Function, *, patient: bool = False) -> Judged:
        return self._judge_alone(function, self.attempt([function], patient=patient))

    def advance(
        self, pending: Sequence[Function], *, in_any_order: bool = False
    ) -> tuple[list[Judged], list[Function]]:
        """Judge the cases that the tool's errors point at, or else all up to the first culprit.

        The others are still pending.
        """
        whole = self.attempt(pending)
        if whole.failure is None:
            return list(map(Judged, pending, whole.sites)), []
        if len(pending) > 1 and (refused := self._refused(pending, whole)):
            return list(refused.values()), [f for n, f in enumerate(pending) if n not in refused]
        judged: list[Judged] = []
        given = pending
        pending, shares = _by_kind(pending) if in_any_order else (pending, range(len(pending) + 1))
        # The shortest stretch that was seen to fail, and the part of it not yet seen to pass.
        failed, first, start, end = whole, 0, 0, len(pending)
        while end - start > 1:
            half = (shares[start] + shares[end]) / 2
            middle = max(bisect.bisect(shares, half, start, end) - 1, start + 1)
            attempt = self.attempt(pending[start:middle])
            if attempt.failure is not None:
                failed, first, end = attempt, start, middle
                continue
            judged += map(Judged, pending[start:middle], attempt.sites)
            start = middle
            if len(attempt.sites) == 1 and _was_handed_back(judged[-1], whole):
                return [*judged[:-1], judged[-1]._replace(is_culprit=True)], list(pending[start:])
        last = (
            self._judge_alone(pending[start], failed)
            if first == start
            else self.alone(pending[start])
        )
        if _was_handed_back(last, whole):
            last = last._replace(is_culprit=True)
        if not last.is_culprit and not last.function.oversize and failed.failure:
            self._note_conflict(failed.failure, given if failed is whole else pending[first:end])
        return [*judged, last], list(pending[start + 1 :])

    def _refused(self, pending: Sequence[Function], attempt: Attempt) -> dict[int, Judged]:
        symptoms = {n: symptom_of(error) for n, error in sorted(attempt.blamed.items())}
        if refused := {n: _rightly_refused(pending[n]) for n in symptoms if pending[n].oversize}:
            return refused
        if not any(map(self.is_fatal.get, symptoms.values())):
            new = {s: n for n, s in reversed(symptoms.items()) if s not in self.is_fatal}
            for symptom, n in list(new.items())[-_ERRORS_TRIED:]:
                self.is_fatal[symptom] = symptom in self.alone(pending[n]).faults()
        return {
            n: Judged(pending[n], [attempt.blamed[n]], is_culprit=True)
            for n, symptom in symptoms.items()
            if self.is_fatal.get(symptom)
        }

    def _judge_alone(self, function: Function, attempt: Attempt) -> Judged:
        if attempt.failure is None:
            return Judged(function, attempt.sites[0])
        if function.oversize and attempt.blamed:
            return _rightly_refused(function)
        return Judged(function, [attempt.failure], is_culprit=True)

    def _note_conflict(self, failure: Site, functions: Sequence[Function]) -> None:
        """Each part of a batch passed, yet the whole failed."""
        if is_hang(failure):
            # The batch was only slow.
            self.patience *= 2
            return
        if any(known.kind is failure.kind for known, _ in self.conflicts):
            # Only the first of a kind is reported, so only that is worth reducing.
            self.conflicts.append((failure, []))
            return

        def fails(part: Sequence[Function]) -> bool:
            return self.attempt(part).failure is not None

        part = _shortest_prefix(list(functions), fails)
        part = _shortest_prefix(part[::-1], lambda suffix: fails(suffix[::-1]))[::-1]
        if len(part) > 2 and fails([part[0], part[-1]]):
            part = [part[0], part[-1]]
        self.conflicts.append((self.attempt(part, patient=True).failure or failure, part))


def failure_on_anything(run: Run) -> Site | None:
    """What is wrong with the tool's run on a function that has no memrefs, if anything is."""
    if run.outcome is not Outcome.FINISHED:
        site = _failure_of(run)
        return site._replace(message=f"even with no memref in its input, {site.message}")
    try:
        module = Source(run.output).parse(bindings.make_context(allow_unregistered=True))
        problem = "" if len(module.body.operations) else "it is empty"
    except Error as error:
        problem = error.findings[0].message
    if not problem:
        return None
    message = f"even with no memref in its input, the tool prints no lowered module: {problem}"
    fields = (message, Kind.INVALID_OUTPUT, "a lowered module", problem)
    return Site("", "", Position(""), Verdict.REFUTED, *fields, cause="no module")


def _by_kind(functions: Sequence[Function]) -> tuple[Sequence[Function], Sequence[float]]:
    """The cases with the rarest kinds first, and how much of the suspicion lies before each.

    Each kind has an equal share, since a fault that is found this late is one of a rare kind.
    """
    kinds: dict[frozenset[str], list[Function]] = {}
    for function in functions:
        kinds.setdefault(oddest_step(function), []).append(function)
    groups = sorted(kinds.values(), key=len)
    shares = itertools.accumulate((1 / len(group) for group in groups for _ in group), initial=0)
    return [function for group in groups for function in group], list(shares)


def _was_handed_back(alone: Judged, batch: Attempt) -> bool:
    """A lone case has no canary beside it, so only its batch shows that it stops all lowering."""
    return batch.failure is not None and batch.failure.cause == _HANDED_BACK and alone.is_left


def _shortest_prefix(
    functions: list[Function], fails: Callable[[Sequence[Function]], bool]
) -> list[Function]:
    lengths = range(1, len(functions))
    return functions[: 1 + bisect.bisect_left(lengths, True, key=lambda n: fails(functions[:n]))]


def _rightly_refused(function: Function) -> Judged:
    op = function.case.steps[0].op
    return Judged(function, [Site("", op, Position(""), Verdict.PROVED)])


def _first_lines(texts: Sequence[str]) -> list[int]:
    return list(itertools.accumulate((text.count("\n") for text in texts), initial=1))


def _blamed(run: Run, marked: Sequence[str], count: int) -> dict[int, Site]:
    """The first error in each of the first `count` cases, as if it were the run's only one."""
    if run.outcome is not Outcome.REFUSED:
        return {}
    if count == 1:
        return {0: _failure_of(run)}
    blamed, first_lines = {}, _first_lines(marked)[1:]
    for error in _LOCATED_ERROR.finditer(run.diagnostics):
        number = bisect.bisect(first_lines, int(error[1])) - 1
        if 0 <= number < count and number not in blamed:
            blamed[number] = _failure_of(run._replace(diagnostics=error[0]))
    return blamed


def _failure_of(run: Run) -> Site:
    """A run that did not finish, as a site of no op."""
    kind, said = Kind.CRASH, _last_words(run.diagnostics)
    happened = run.summary
    if run.outcome is Outcome.REFUSED and (error := _LOCATED_ERROR.search(run.diagnostics)):
        kind, happened, said = Kind.NOT_LOWERED, "refuses valid input", error[2]
        if _VERIFIER_ERROR.match(said):
            kind, happened = Kind.INVALID_OUTPUT, "makes IR that its own verifier rejects"
    cause = _without_specifics(f"{happened}: {said}")
    actual = run.summary
    if MEMORY_ERROR.fullmatch(cause):
        said, cause = "", MEMORY_ERROR_CAUSE
        happened = actual = "died (Segmentation fault or other memory error)"
    if run.outcome in (Outcome.TIMED_OUT, Outcome.FLOODED):
        said, cause = "", run.outcome.value
        happened = "hangs" if run.outcome is Outcome.TIMED_OUT else "floods its output"
    message = f"the tool {happened}{': ' * bool(said)}{said[:300]}"
    # The time limit that it ran into depends on the machine's load.
    actual = "no end" if run.outcome is Outcome.TIMED_OUT else actual
    fields = (message, kind, "a lowered module", actual)
    return Site("", "", Position(""), Verdict.REFUTED, *fields, cause=cause)


def _last_words(diagnostics: str) -> str:
    """The line before any stack dump that says most: an assertion, an exception, or the first."""
    lines = diagnostics.partition("PLEASE submit a bug report")[0].strip().splitlines()
    telling = [line for line in lines if re.search("Assertion|Error|ERROR", line)]
    return next(iter(telling[-1:] or lines), "").strip()


def _without_specifics(message: str) -> str:
    return re.sub(r"<.*>|\S*/\S+|-?\d\w*", "_", message)[:200]
