"""The entry points of verification."""

from __future__ import annotations

from collections.abc import Sequence

from lowering.ir.source import Source
from lowering.report import Error, Verdict
from lowering.smt.solver import trim_caches
from lowering.verify.instrumented import check_run, check_tool
from lowering.verify.lowered import Lowered, parse_lowered
from lowering.verify.options import Options
from lowering.verify.pairing import check_pair
from lowering.verify.results import Report
from lowering.verify.session import Progress, Session
from lowering.verify.sites import find_sites, modules_in
from lowering.verify.tool import Run, Tool


def _start(source: Source, options: Options | None, progress: Progress | None) -> Session:
    trim_caches()
    return Session(source, options or Options(), progress)


def verify_tool(
    source: Source, tool: Tool, options: Options | None = None, progress: Progress | None = None
) -> Report:
    """Run `tool` on `source` and judge how it lowers each memref op.

    Raises `Error` if `source` is not valid MLIR or the tool cannot be started.
    """
    session = _start(source, options, progress)
    check_tool(session, tool)
    return session.report()


def verify_run(
    source: Source, marked: bytes, unmarked: Sequence[int], run: Run, tool: Tool, options: Options
) -> Report:
    """As `verify_tool`, for a caller that has marked `source` itself and seen the tool finish.

    `unmarked` numbers the sites that are all that their function does, and have no markers.
    """
    session = _start(source, options, None)
    check_run(session, tool, marked, run, unmarked)
    report = session.report()
    # This cycle holds a whole MLIR context, and the caller will make many.
    for scope in session.scopes:
        scope.sites.clear()
    return report


def verify_pair(
    before: Source, after: Source, options: Options | None = None, progress: Progress | None = None
) -> Report:
    """Judge how `after` lowers each memref op of `before`. Raises `Error` on invalid MLIR."""
    session = _start(before, options, progress)
    module = parse_lowered(after, session.context)
    if not (session.sites or session.accesses) and find_sites(modules_in(module.operation)):
        raise Error(f"{after.name} has memref ops and {before.name} has none; are they swapped?")
    check_pair(session, Lowered(after, module, session.scopes, session.options))
    return session.report()


def verify_output(
    before: Source, after: Source, tool: Tool, options: Options | None = None
) -> Report:
    """Judge `after`, which `tool` made of `before`; ask the tool about what cannot be paired."""
    paired = verify_pair(before, after, options)
    if all(site.verdict in (Verdict.PROVED, Verdict.REFUTED) for site in paired.sites):
        return paired
    marked = verify_tool(before, tool, options)
    refuted = {site.position: site for site in paired.sites if site.verdict is Verdict.REFUTED}
    return marked._replace(sites=tuple(refuted.get(site.position, site) for site in marked.sites))
