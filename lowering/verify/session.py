"""One source file being verified: its sites, their verdicts so far, and the final report."""

from __future__ import annotations

import bisect
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from lowering.ir import bindings
from lowering.ir.forking import core_count, spread
from lowering.ir.source import PARSED_NAME, Source, file_location
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of
from lowering.report import Kind, Position, Verdict
from lowering.verify import affine
from lowering.verify.cases import Verdicts
from lowering.verify.decide import (
    NOT_REACHED,
    UNFOLLOWED,
    Judgement,
    decide,
    not_lowered,
    unknown,
    worse,
)
from lowering.verify.instrument import Disguise, Markers, as_tool_input
from lowering.verify.lowered import Lowered
from lowering.verify.machine import Machine
from lowering.verify.machine.program import Program, symbol_name
from lowering.verify.options import Options
from lowering.verify.proof import Habit, Name, Proof, Prover
from lowering.verify.results import Report, Site
from lowering.verify.rules import apply_rule
from lowering.verify.rules.release import doubt_across_functions
from lowering.verify.sites import DEVICE_OPS, Scope, SourceSite, find_sites, modules_in
from lowering.verify.tool import Run
from lowering.verify.wrappers import wrapper_faults

type Progress = Callable[[int, int], None]
# What a process finds: verdicts, assumptions, queries, habits, and the functions in step.
type _Share = tuple[Verdicts, list[str], list[str], set[tuple[Habit, str]], set[Name]]
# Printing one op costs as much as printing its function.
_OPS_PRINTED = 50
_LONGEST_LINE = 300
# With fewer functions or sites for each process, forking costs more than it saves.
_ITEMS_PER_JOB = 400
# Each process copies the pages that it touches, and memory is bounded.
_MAX_JOBS = 4
# A site takes about as long as this many more ops.
_SITE_COST = 2
# What a function that has no site may do wrong.
WITHOUT_SITE = {
    Habit.PASSES_WRONG: "passes on a memref that differs from the source's",
    Habit.STRAYS: "changes memory where the source does not",
    Habit.DEPARTS: "has memrefs, and does not do what its source does",
}


class Session:
    def __init__(
        self,
        source: Source,
        options: Options,
        progress: Progress | None,
        parent: Session | None = None,
    ) -> None:
        self.source, self.options = source, options
        self.progress = progress or (lambda done, total: None)
        self.context: ir.Context = (
            parent.context
            if parent
            else bindings.make_context(allow_unregistered=True, threads=False)
        )
        self.prover: Prover = parent.prover if parent else Prover(options)
        self._is_root = parent is None
        self.checks_between = options.isolate_failures and self._is_root
        self.module = source.parse(self.context)
        self.scopes = modules_in(self.module.operation)
        self.sites = find_sites(self.scopes)
        self.accesses = [access for scope in self.scopes for access in scope.accesses]
        self._leaves_accesses = False
        self.verdicts: dict[int, Judgement] = {}
        # What is wrong with the tool as a whole, where no site is to blame.
        self.overall: Judgement | None = None
        self.notes: dict[str, None] = {}
        self.instrumented = False
        # By function, the sites that were given no markers.
        self.unmarked: dict[str, SourceSite] = {}
        self.failure: Run | None = None
        self.blamed_lines: tuple[int, ...] = ()
        self.index_width = options.index_width
        self.lowers_device_ops = options.require_device_ops
        # The functions that are still in the output.
        self.surviving: set[str] = set()
        # Those of which it has only a declaration.
        self.emptied: set[tuple[Scope, str]] = set()
        self._printed = 0

    def note(self, text: str) -> None:
        self.notes[text] = None

    def position(self, site: SourceSite) -> Position:
        return self.source.position(site.op.location)

    def marked(self, disguise: Disguise | None) -> bytes:
        """The source with markers around its sites."""
        markers = Markers(self.context, disguise)
        for scope in self.scopes:
            if sites := [site for site in scope.sites if site.function]:
                markers.add(scope, sites)
        text = as_tool_input(self.module.operation, len(self.source.data))
        markers.remove()
        return text

    def fail_all(self, judgement: Judgement) -> None:
        if self.sites:
            self.verdicts.update(dict.fromkeys(range(len(self.sites)), judgement))
        else:
            self.overall = judgement

    def judge_functions(
        self,
        lowered: Lowered,
        judge: Callable[[Scope, Program, str], Verdicts],
        functions: Sequence[tuple[Scope, Program, str]],
    ) -> None:
        """Keep the verdicts of `judge` on each function. Of several on a site, the worst wins."""
        prover, starts = self.prover, self._starts(functions)
        known, jobs = len(prover.queries), len(starts) - 1

        def work(job: int) -> _Share:
            verdicts: Verdicts = {}
            share = functions[starts[job] : starts[job + 1]]
            for done, (scope, program, name) in enumerate(share, 1):
                for number, judgement in judge(scope, program, name).items():
                    verdicts[number] = worse(
                        verdicts.get(number), self._as_text(judgement, lowered)
                    )
                program.release()
                if job == 0:
                    self.progress(done * len(functions) // len(share), len(functions))
            queries, prover.queries[known:] = prover.queries[known:], []
            return verdicts, list(prover.assumptions), queries, prover.habits, prover.in_step

        self.verdicts = {}
        for verdicts, assumptions, queries, habits, in_step in spread(work, jobs, jobs):
            self.verdicts.update({n: worse(self.verdicts.get(n), j) for n, j in verdicts.items()})
            prover.assumptions.update(dict.fromkeys(assumptions))
            prover.queries += queries
            prover.habits |= habits
            prover.in_step |= in_step
            known = len(prover.queries)
        self._finish_reading(lowered)

    def _job_count(self, functions: int) -> int:
        # A fork copies locks, but not the threads that would release them.
        if threading.active_count() > 1:
            return 1
        wanted = self.options.jobs or min(core_count(), _MAX_JOBS)
        return max(min(wanted, functions, max(functions, len(self.sites)) // _ITEMS_PER_JOB), 1)

    def _starts(self, functions: Sequence[tuple[Scope, Program, str]]) -> list[int]:
        """Where each process's run of functions starts, so that all have about as much to do."""
        if (jobs := self._job_count(len(functions))) == 1:
            return [0, len(functions)]
        sites = Counter((site.scope, site.function) for site in self.sites)
        costs = (
            len(body_of(scope.symbols[name]).operations) + _SITE_COST * sites[scope, name]
            for scope, _, name in functions
        )
        totals = list(itertools.accumulate(costs))
        ends = (bisect.bisect(totals, totals[-1] * job // jobs) for job in range(1, jobs + 1))
        # A function that is larger than a share would leave a process with nothing.
        return list(dict.fromkeys([0, *ends]))

    def _as_text(self, judgement: Judgement, lowered: Lowered) -> Judgement:
        if not judgement.ops:
            return judgement
        texts = filter(None, (self._text_of(op, lowered.source) for op in judgement.ops))
        return judgement._replace(ops=(), lowered=tuple(texts))

    def _text_of(self, op: ir.Operation, source: Source) -> str:
        place = file_location(op.location)
        text = source.at(*place[1:]).source_line if place and place[0] == PARSED_NAME else None
        if not text or op.name not in text:
            self._printed += 1
            if self._printed > _OPS_PRINTED:
                return ""
            text = op.get_asm(binary=True, assume_verified=True, large_elements_limit=16)
            text = text.decode(errors="replace").partition("\n")[0]
        text = text.strip()
        return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "..."

    def _finish_reading(self, lowered: Lowered) -> None:
        """Judge the globals, which need no pairing, and note what the tool chose."""
        for site in self.sites:
            if site.name == "memref.global":
                self.verdicts[site.number] = self._as_text(
                    self._judge_global(site, lowered), lowered
                )
        self.surviving = {name for scope in lowered.scopes.values() for name in scope.symbols}
        unjudged = (site for site in self.sites if site.number not in self.verdicts)
        self.emptied = {(s.scope, s.function) for s in unjudged if lowered.only_declares(s)}
        widths = list(lowered.index_widths)
        self.index_width = self.index_width or next(iter(widths), None)
        if widths and widths != [64]:
            self.note(f"index is {' or '.join(map(str, widths))} bits wide")
        self.lowers_device_ops |= b"mgpu" in lowered.source.data
        if self.accesses:
            self._leaves_accesses = affine.has_accesses(modules_in(lowered.module.operation))
        if self._is_root and (fault := next(wrapper_faults(lowered), None)):
            self.overall = self.overall or unknown(fault)

    def _judge_global(self, site: SourceSite, lowered: Lowered) -> Judgement:
        program = lowered.program(site.scope)
        name = symbol_name(site.op)
        found = program.symbols.get(name) if program else None
        if program is None or found is None:
            return unknown("the global is not in the output")
        if found.name != "llvm.mlir.global":
            return not_lowered(site.name, found.name)
        proof = Proof(self.prover, site.op, Machine(program, {}), (), (), ())
        try:
            apply_rule(proof, (), ())
        except UnsupportedError as error:
            return Judgement(Verdict.UNSUPPORTED, str(error))
        return decide(proof)

    def _our_sites(self) -> list[SourceSite]:
        """A memref conversion is not at fault for leaving another dialect alone."""
        sites = self.sites
        if self.lowers_device_ops or all(site.name in DEVICE_OPS for site in sites):
            return sites
        return [
            s for s in sites if s.name not in DEVICE_OPS or self._kind(s) is not Kind.NOT_LOWERED
        ]

    def has_findings(self) -> bool:
        return any(map(self._kind, self._our_sites()))

    def report(self) -> Report:
        sites = self._our_sites()
        if len(sites) < len(self.sites):
            self.note(f"{len(self.sites) - len(sites)} gpu memory ops are left, and not checked")
        missing = unknown("it could not be found in the output")
        habits = self.prover.habits
        doubts = {name: doubt_across_functions(habits, name) for name in {s.name for s in sites}}
        for site in sites:
            if (doubt := doubts[site.name]) and site.number in self.verdicts:
                self.verdicts[site.number] = worse(self.verdicts[site.number], unknown(doubt))
        if wrong := [f"@{name} {WITHOUT_SITE[h]}" for h, name in habits if h in WITHOUT_SITE]:
            self.overall = self.overall or unknown(min(wrong))
        results = [
            _site(
                site.function,
                site.name,
                self.position(site),
                self.verdicts.get(site.number, missing),
            )
            for site in sites
        ]
        results += self._doubted_accesses()
        if self.overall:
            results.append(_site("", "builtin.module", Position(self.source.name), self.overall))
        return Report(
            tuple(results),
            tuple(self.prover.assumptions),
            tuple(self.notes),
            self.instrumented,
            self.failure,
            tuple(self.prover.queries),
            self.index_width,
            self.blamed_lines,
        )

    def _doubted_accesses(self) -> Iterator[Site]:
        """An affine access is in the report only if it is lowered and not proved."""
        for access in self.accesses:
            judgement = self.verdicts.get(access.number, NOT_REACHED)
            if self._leaves_accesses or judgement.kind is Kind.NOT_LOWERED:
                self.note(affine.LEFT)
            elif judgement.subject == UNFOLLOWED or judgement == NOT_REACHED:
                self.note(affine.SKIPPED)
            elif judgement.verdict is Verdict.PROVED:
                self.note(affine.CHECKED)
            else:
                doubt = affine.as_doubt(access, judgement)
                yield _site(access.function, access.name, self.position(access), doubt)

    def _kind(self, site: SourceSite) -> Kind | None:
        return self.verdicts[site.number].kind if site.number in self.verdicts else None


def _site(function: str, op: str, position: Position, j: Judgement) -> Site:
    return Site(
        function, op, position, j.verdict, j.message, j.kind, j.expected, j.actual,
        j.counterexample, j.cause, j.lowered, j.subject, j.is_always_wrong,
    )  # fmt: skip
