"""What it means when a tool does not finish: which sites it blames, and whether it is right to."""

from __future__ import annotations

import re

from mlir import ir

from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError, check_rank, is_memref, memref_of
from lowering.report import Kind, Verdict
from lowering.verify.decide import Judgement, fault
from lowering.verify.instrument import PREFIX
from lowering.verify.rules import RULES
from lowering.verify.rules.allocation import ALLOCATIONS, static_excess
from lowering.verify.sites import SourceSite
from lowering.verify.tool import Outcome, Run

_ERROR = re.compile(r"^.*?:(\d+):\d+: error: (.*)", re.MULTILINE)
_MARKER = re.compile(rf"call @{PREFIX}(begin|\d+)\(".encode())
_GLOBAL = re.compile(rb"\s*memref\.global ")
_LONGEST_MESSAGE = 200


def blamed_sites(run: Run, text: bytes, sites: list[SourceSite]) -> dict[int, str]:
    """The sites at which the errors of a run on instrumented `text` point, each with its error."""
    lines, blamed = text.split(b"\n"), {}
    errors = _ERROR.findall(run.diagnostics)
    globals_ = [site for site in sites if site.name == "memref.global"]
    global_lines = [n for n, line in enumerate(lines, 1) if _GLOBAL.match(line)] if errors else []
    for number, message in errors:
        line = int(number)
        if line in global_lines and len(global_lines) == len(globals_):
            blamed[globals_[global_lines.index(line)].number] = message
        elif 1 < line < len(lines) and f"{PREFIX}begin(".encode() in lines[line - 2]:
            markers = (_MARKER.search(following) for following in lines[line : line + 1000])
            found = next(filter(None, markers), None)
            if found and found[1] != b"begin":
                blamed[int(found[1])] = message
    return blamed


def past_rank_limit(sites: list[SourceSite]) -> dict[int, Judgement]:
    """The verdicts on the sites that have a type of too high a rank."""
    verdicts = {}
    for site in sites:
        for type in _memref_types(site):
            try:
                if isinstance(type, ir.MemRefType):
                    check_rank(type.rank)
            except UnsupportedError as error:
                verdicts[site.number] = Judgement(Verdict.UNSUPPORTED, str(error))
    return verdicts


def _memref_types(site: SourceSite) -> list[ir.Type]:
    if site.name == "memref.global":
        return [site.op.attributes["type"].value]
    types = [value.type for value in (*site.op.operands, *site.op.results)]
    return list(filter(is_memref, types))


def crashed(run: Run) -> Judgement:
    lines = [line for line in run.diagnostics.splitlines() if line.strip()]
    said = next(
        (line for line in lines if re.search("error|ERROR|Assertion", line)),
        lines[0] if lines else "",
    )
    said = "".join(c if c.isprintable() else "?" for c in said[:_LONGEST_MESSAGE])
    message = f"the tool {run.summary}" + (f": {said}" if said else "")
    return fault(Kind.CRASH, message, "a lowered module", run.summary, run.outcome.value)


def refused(site: SourceSite, run: Run, error: str | None, index_width: int | None) -> Judgement:
    """The verdict on a site on which the tool failed. `error` is what it said at the site."""
    try:
        target = Target.of(site.scope.module, index_width)
        memrefs = [memref_of(type) for type in _memref_types(site)]
        for memref in memrefs:
            target.storage(memref.type)
        if site.name not in RULES:
            raise UnsupportedError(f"{site.name} is not modelled")
        if run.outcome is Outcome.REFUSED:
            attributes, padding = site.op.attributes, 0
            if site.name in ALLOCATIONS:
                padding = target.storage(memrefs[-1].element).alignment
                padding = max(
                    padding, 16, attributes["alignment"].value if "alignment" in attributes else 0
                )
            for memref in memrefs:
                if memref.ranked and (excess := static_excess(memref, target, padding)):
                    return Judgement(Verdict.PROVED, f"rightly refused: {excess}")
    except UnsupportedError as reason:
        if run.outcome is Outcome.REFUSED:
            return Judgement(Verdict.UNSUPPORTED, f"the tool refuses it, and {reason}")
    if error is None or run.outcome is not Outcome.REFUSED:
        return crashed(run)
    message = f"the tool refuses it: {error[:_LONGEST_MESSAGE]}"
    return fault(Kind.NOT_LOWERED, message, "ops of the LLVM dialect", "an error", site.name)
