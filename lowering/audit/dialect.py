"""Asking a tool whether it works, which memref dialect it reads, and how wide its index is."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from lowering.audit.bench import Bench
from lowering.audit.grammar import Dialect, Function
from lowering.audit.plan import plainest
from lowering.ir import bindings
from lowering.report import Kind
from lowering.verify import Outcome, Run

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
_CANARIES = ("memref.alloca", "memref.load", "memref.dim")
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


def survey(bench: Bench, dialect: Dialect, ops: Sequence[str]) -> None:
    """Pick the bench's canary, and note which of `ops` the tool leaves to other passes."""
    doubtful = [op for op in ops if op in _LEFT_TO_OTHER_PASSES]
    pending = [f for op in (*_CANARIES, *doubtful) if (f := plainest(op, dialect))]
    left: list[str] = []
    canaries: list[Function] = []
    while pending:
        judged, pending = bench.advance(pending)
        canaries += [one.function for one in judged if one.is_lowered]
        left += [one.function.case.steps[0].op for one in judged if one.is_left]
    bench.canary = next(iter(canaries), None)
    if bench.canary is None:
        # The tool may have handed the whole batch back for the sake of one case.
        alone = (bench.alone(f) for op in _CANARIES if (f := plainest(op, dialect)))
        bench.canary = next((judged.function for judged in alone if judged.is_lowered), None)
        return
    # With nothing else to audit, that is the finding.
    left = [op for op in doubtful if op in left]
    bench.left = left if len(left) < len(ops) else []


def _ask(bench: Bench) -> tuple[int, bytes]:
    tool = bench.hurried(0)
    for version in [version for version in _NOVELTIES if version <= bindings.VERSION]:
        run = tool.run(_PROBE.format(_NOVELTIES[version]).encode())
        if run.outcome is not Outcome.REFUSED or not _ERROR_AT_NOVELTY.search(run.diagnostics):
            break
    if not _DESCRIPTOR.search(run.output):
        run = tool.run(_PROBE.format("").encode())
    return version, run.output
