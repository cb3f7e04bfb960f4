"""Verifying a tool: run it on instrumented input, and fall back when that cannot work."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence

from mlir import ir

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError, memref_of
from lowering.report import Error, Kind, Verdict
from lowering.verify import failures, instrument, marked, pairing
from lowering.verify.between import check_between_sites
from lowering.verify.cases import Verdicts
from lowering.verify.decide import Judgement, fault
from lowering.verify.isolate import can_isolate, isolated
from lowering.verify.lowered import Lowered, parse_lowered
from lowering.verify.machine.program import Program
from lowering.verify.session import Session
from lowering.verify.sites import Scope, SourceSite
from lowering.verify.tool import Outcome, Run, Tool

_BEGIN = instrument.BEGIN.encode()
_BEGIN_CALL = b"call @%s(" % _BEGIN
_MAX_ISOLATED_RUNS = 64
_PROBE = """func.func @width(%m: memref<?xi8>, %i: index) -> i8 {
  %v = memref.load %m[%i] : memref<?xi8>
  return %v : i8
}
"""
_NEWER_SYNTAX = re.compile(rb"inbounds\||\bnuw %|\bnusw\b|llvm\.intr\.assume %|= memref\.assume_al")


def check_tool(session: Session, tool: Tool) -> None:
    if excessive := failures.past_rank_limit(session.sites):
        # A tool's time grows with the square of the rank, so it is not given these.
        session.verdicts = excessive
        if others := [s for s in session.sites if s.number not in excessive and can_isolate(s)]:
            session.verdicts = _in_isolation(session, tool, others)[1] | excessive
            session.note("a rank is over the limit, so ops were checked in functions of their own")
        return
    run, text = _attempt(session, tool)
    if run.outcome is Outcome.FINISHED:
        _second_chance(session, tool)
        return
    blamed = failures.blamed_sites(run, text, session.sites)
    session.failure = run
    session.blamed_lines = tuple(session.position(session.sites[n]).line for n in blamed)
    may_rerun = session.options.isolate_failures and run.outcome in (
        Outcome.REFUSED,
        Outcome.CRASHED,
    )
    if may_rerun and not blamed and _works_without_markers(session, tool):
        return
    session.fail_all(failures.crashed(run))
    if run.outcome is Outcome.REFUSED:
        session.index_width = session.index_width or _probe_index_width(session, tool)
    for number, error in blamed.items():
        session.verdicts[number] = failures.refused(
            session.sites[number], run, error, session.index_width
        )
    if may_rerun:
        _find_culprits(session, tool, blamed)


def check_run(
    session: Session, tool: Tool, text: bytes, run: Run, unmarked: Iterable[int] = ()
) -> None:
    """As `check_tool`, given the marked source and a run on it that finished."""
    session.instrumented = True
    session.unmarked = {session.sites[n].function: session.sites[n] for n in unmarked}
    _judge_run(session, tool, text, run, None)
    _second_chance(session, tool)


def _attempt(
    session: Session, tool: Tool, disguise: instrument.Disguise | None = None
) -> tuple[Run, bytes]:
    """Run the tool on the marked source, and judge its output if it finishes."""
    session.unmarked = {}
    session.instrumented |= any(site.function for site in session.sites)
    text = session.marked(disguise)
    return _judge_run(session, tool, text, tool.run(text), disguise)


def _judge_run(
    session: Session, tool: Tool, text: bytes, run: Run, disguise: instrument.Disguise | None
) -> tuple[Run, bytes]:
    if run.outcome is Outcome.FINISHED and (lowered := _read(session, run)):
        if session.instrumented and _BEGIN_CALL in text and _BEGIN not in run.output:
            _without_markers(session, tool.run(session.source.data))
            return run, text
        try:
            _judge(session, lowered)
        except marked.BarePointers:
            if disguise is None:
                session.note("memrefs are passed as bare pointers")
                return _attempt(session, tool, _as_descriptors(session, lowered))
        check_between_sites(session, text, lowered)
        if session.instrumented:
            session.note("the input was instrumented: calls around each op show its values")
    return run, text


def _read(session: Session, run: Run) -> Lowered | None:
    source = Source(run.output, "<output>")
    try:
        if not run.output.strip():
            raise Error("the tool printed nothing")
        module = parse_lowered(source, session.context)
    except Error as error:
        if (
            source.is_bytecode
            or b"operand_segment_sizes" in run.output
            or (b"operandSegmentSizes" in run.output and "operandSegmentSizes" in str(error))
        ):
            hint = "another version's generic form or bytecode cannot be read; print custom syntax"
            raise Error(*error.findings, hint) from None
        if _NEWER_SYNTAX.search(run.output):
            bindings.require_22("reading the output of MLIR 20 or later")
        first = error.findings[0]
        message = f"the tool's output is not valid MLIR: {first.position}: {first.message}"
        message = message if first.position else first.message
        judgement = fault(Kind.INVALID_OUTPUT, message, "a valid module", first.message)
        shown = first.position.excerpt()[:1] if first.position else []
        session.fail_all(judgement._replace(lowered=tuple(line.strip() for line in shown)))
        return None
    return Lowered(source, module, session.scopes, session.options)


def _judge(session: Session, lowered: Lowered) -> None:
    @functools.cache
    def source_of(scope: Scope, program: Program) -> Program | None:
        return program.of_source(scope.symbols) if session.checks_between else None

    def judge(scope: Scope, program: Program, name: str) -> Verdicts:
        try:
            sites, unmarked = session.sites, session.unmarked.get(name)
            return marked.judge_function(
                session.prover, program, scope, name, sites, unmarked, source_of(scope, program)
            )
        except (UnsupportedError, RecursionError) as error:
            reason = Judgement(Verdict.UNSUPPORTED, f"in @{name}, {error}")
            return {site.number: reason for site in scope.sites if site.function == name}

    functions = lowered.functions()
    owners = {(site.scope, site.function) for site in session.sites if site.function}
    own = [entry for entry in functions if entry[::2] in owners]
    # A function with no site of its own has no marker, unless the tool has inlined some.
    opened = lowered.source.data.count(_BEGIN_CALL) + len(session.unmarked)
    is_inlined = len(own) < len(owners) or opened != sum(bool(s.function) for s in session.sites)
    if session.checks_between:
        session.prover.in_step = set()
    wanted = functions if is_inlined or session.checks_between else own
    session.judge_functions(lowered, judge, wanted)


def _as_descriptors(session: Session, lowered: Lowered | None) -> instrument.Disguise:
    """Markers that take a descriptor's struct see all of it under any calling convention."""
    width = next(iter(lowered.index_widths), None) if lowered else session.index_width
    target = Target.of(session.module.operation, width)

    def disguise(type: ir.Type) -> ir.Type:
        try:
            memref = memref_of(type)
            pointer = f"ptr<{target.address_space(memref)}>"
        except UnsupportedError:
            return type
        index = f"i{target.index_width}"
        arrays = [f"array<{memref.rank} x {index}>"] * (2 if memref.rank else 0)
        fields = [pointer, pointer, index, *arrays] if memref.ranked else [index, "ptr"]
        return ir.Type.parse(f"!llvm.struct<({', '.join(fields)})>", session.context)

    return disguise


def _works_without_markers(session: Session, tool: Tool) -> bool:
    """The markers may be what the tool fails on, as under the bare-pointer convention."""
    plain = tool.run(session.source.data) if session.instrumented else None
    if plain is None or plain.outcome is not Outcome.FINISHED:
        return False
    session.failure = None
    lowered = _read(session, plain)
    if lowered:
        lowered.program(session.scopes[0])
        if (
            _attempt(session, tool, _as_descriptors(session, lowered))[0].outcome
            is not Outcome.FINISHED
        ):
            _without_markers(session, plain)
    return True


def _without_markers(session: Session, run: Run) -> None:
    session.instrumented = False
    session.note("the tool does not keep markers, so its output was paired with the plain input")
    if run.outcome is not Outcome.FINISHED:
        session.fail_all(failures.crashed(run))
    elif lowered := _read(session, run):
        pairing.check_pair(session, lowered)


def _probe_index_width(session: Session, tool: Tool) -> int | None:
    """A tool that refuses its input shows nothing, so give it one that it cannot refuse."""
    probe = Session(Source(_PROBE), session.options._replace(isolate_failures=False), None)
    _attempt(probe, tool)
    return probe.index_width if probe.index_width != 64 else None


def _in_isolation(
    session: Session, tool: Tool, sites: Sequence[SourceSite]
) -> tuple[Run, dict[int, Judgement]]:
    """Verdicts on the sites alone. If the run fails, they are on those that it blames."""
    source, originals = isolated(sites, session.module.operation)
    alone = Session(source, session.options, None, session)
    run, text = _attempt(alone, tool)
    session.lowers_device_ops |= alone.lowers_device_ops
    for number, error in failures.blamed_sites(run, text, alone.sites).items():
        if run.outcome is not Outcome.FINISHED:
            alone.verdicts[number] = failures.refused(
                alone.sites[number], run, error, session.index_width
            )
    pairs = zip(originals, map(alone.verdicts.get, range(len(alone.sites))), strict=False)
    return run, {site.number: verdict for site, verdict in pairs if site and verdict}


def _second_chance(session: Session, tool: Tool) -> None:
    """Code that the tool found dead, or that no valid input reaches, is checked by itself."""

    def is_open(site: SourceSite) -> bool:
        if (judgement := session.verdicts.get(site.number)) is not None:
            return judgement.verdict is Verdict.UNKNOWN and judgement.subject == "context"
        if (site.scope, site.function) in session.emptied:
            return False
        attributes = site.scope.symbols[site.function].attributes if site.function else {}
        return "sym_visibility" in attributes or site.function in session.surviving

    sites = [site for site in session.sites if can_isolate(site) and is_open(site)]
    if sites and session.instrumented:
        for number, judgement in _in_isolation(session, tool, sites)[1].items():
            if judgement.verdict is Verdict.PROVED:
                judgement = judgement._replace(message="checked in a function of its own")
            if judgement.kind not in (Kind.NOT_LOWERED, Kind.INVALID_OUTPUT):
                session.verdicts[number] = judgement


def _find_culprits(session: Session, tool: Tool, blamed: dict[int, str]) -> None:
    """Bisect the sites, so that one on which the tool fails hides no other."""
    verdicts: dict[int, Judgement] = {}
    pending = [[site for site in session.sites if can_isolate(site) and site.number not in blamed]]
    failed = bool(blamed)
    if not blamed and tool.run(b"").outcome is not Outcome.FINISHED:
        return
    for _ in range(_MAX_ISOLATED_RUNS):
        if not (sites := pending.pop() if pending else None):
            break
        run, found = _in_isolation(session, tool, sites)
        verdicts.update(found)
        failed = failed or run.outcome is not Outcome.FINISHED
        if run.outcome is Outcome.FINISHED:
            continue
        if found:
            pending += filter(None, [[site for site in sites if site.number not in found]])
        elif len(sites) == 1:
            verdicts[sites[0].number] = failures.refused(sites[0], run, None, session.index_width)
        elif run.outcome in (Outcome.REFUSED, Outcome.CRASHED):
            pending += [sites[len(sites) // 2 :], sites[: len(sites) // 2]]
    # If no op fails alone, the failure still stands against the input as a whole.
    if failed:
        session.verdicts.update(verdicts)
        session.note(
            "the tool failed on the whole input, so ops were checked in functions of their own"
        )
