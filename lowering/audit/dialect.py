"""Asking a tool whether it works, which memref dialect it reads, and how wide its index is."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from lowering.audit.bench import Bench, Judged, is_hang
from lowering.audit.grammar import Dialect
from lowering.audit.plan import plainest
from lowering.ir import bindings
from lowering.report import Verdict
from lowering.verify import Outcome, Run, Site

# Syntax that each version was the first to read.
_NOVELTIES = {
    22: "%1 = memref.distinct_objects %0 : memref<?xf32>",
    21: "%1 = memref.assume_alignment %0, 4 : memref<?xf32>",
    20: "%1 = memref.alloca() : memref<f4E2M1FN>",
    19: "%1 = memref.expand_shape %0 [[0, 1]] output_shape [%n, 1]"
    " : memref<?xf32> into memref<?x1xf32>",
    17: "",
}
# MLIR's own conversion leaves these to other passes, so a tool may too.
_LEFT_TO_OTHER_PASSES = frozenset(
    [f"memref.{op}" for op in ("subview", "expand_shape", "collapse_shape", "realloc")]
    + [f"gpu.{op}" for op in ("alloc", "dealloc", "memcpy", "memset")]
)
_CANARIES = ("memref.alloca", "memref.load", "memref.dim", "memref.alloc")
_PROBE = """func.func @probe(%n: index) -> memref<?xf32> {{
  %0 = memref.alloc(%n) : memref<?xf32>
  {}
  return %0 : memref<?xf32>
}}
"""
_NO_MEMREFS = b"func.func @probe() {\n  return\n}\n"
_ERROR_AT_NOVELTY = re.compile(r":3:\d+: error:")
_DESCRIPTOR = re.compile(rb"struct<\(ptr, ptr, i(\d+)")
# A batch is suspected of hanging after this many times what the tool takes to start.
_PATIENCE_FACTOR = 5


def first_contact(bench: Bench) -> Run:
    """Run the tool on a function with no memrefs, and learn how long that takes."""
    start = time.monotonic()
    run = bench.tool.run(_NO_MEMREFS)
    bench.patience = max(bench.patience, _PATIENCE_FACTOR * (time.monotonic() - start))
    return run


def dialect_of(bench: Bench, *, ask: bool = True) -> Dialect:
    """Syntax that the tool rejects is left out of the audit; syntax that it dies on is not."""
    version, output = _ask(bench) if ask else (bindings.VERSION, b"")
    descriptor = _DESCRIPTOR.search(output)
    width = bench.options.index_width or (int(descriptor[1]) if descriptor else 64)
    return Dialect(version, width, "nonnegative-strides" not in bench.options.assume)


def survey(bench: Bench, dialect: Dialect, ops: Sequence[str]) -> Site | None:
    """Pick the bench's canary, and note which of `ops` the tool leaves to other passes.

    If the tool fails on each of the plainest cases, return how: an audit would show no more.
    """
    canaries = [f for op in _CANARIES if (f := plainest(op, dialect))]
    doubtful = [f for op in ops if op in _LEFT_TO_OTHER_PASSES and (f := plainest(op, dialect))]
    pending = order = canaries + doubtful
    judged: list[Judged] = []
    while pending:
        some, pending = bench.advance(pending)
        judged = sorted(judged + some, key=lambda one: order.index(one.function))
        if [one.function for one in judged if one.is_culprit][: len(canaries)] == canaries:
            site = judged[0].sites[0]
            if is_hang(site) and not bench.alone(canaries[0], patient=True).is_culprit:
                # The tool is only slow.
                bench.patience = bench.tool.timeout
                return survey(bench, dialect, ops)
            return site._replace(message=f"even on the plainest cases, {site.message}")
    sites = (site for one in judged if one.is_lowered for site in one.sites)
    if not bench.marks_all and any(site.verdict is not Verdict.PROVED for site in sites):
        bench.marks_all = True
        return survey(bench, dialect, ops)
    bench.canary = next((one.function for one in judged if one.is_lowered), None)
    if bench.canary is None:
        # The tool may have handed the whole batch back for the sake of one case.
        alone = map(bench.alone, canaries)
        bench.canary = next((one.function for one in alone if one.is_lowered), None)
    left = [one.function.case.steps[0].op for one in judged[len(canaries) :] if one.is_left]
    # With nothing else to audit, or nothing lowered, leaving them is a finding.
    if len(left) < len(ops) and any(one.is_lowered for one in judged):
        bench.left = left
    return None


def _ask(bench: Bench) -> tuple[int, bytes]:
    tool = bench.tool
    for version in [version for version in _NOVELTIES if version <= bindings.VERSION]:
        run = tool.run(_PROBE.format(_NOVELTIES[version]).encode())
        if run.outcome is Outcome.CRASHED or not _ERROR_AT_NOVELTY.search(run.diagnostics):
            break
    if run.outcome is not Outcome.TIMED_OUT and not _DESCRIPTOR.search(run.output):
        run = tool.run(_PROBE.format("").encode())
    return version, run.output
