"""Lowers a large module on all cores: each takes a run of its functions, and prints them.

The result is byte for byte what one core gives. Where that is in doubt, nothing is returned.
"""

from __future__ import annotations

import bisect
import itertools

from mlir import ir

from lowering.cli.process import keep_until_exit
from lowering.convert.pipeline import Pipeline
from lowering.convert.scopes import RENAMED
from lowering.ir import printing
from lowering.ir.forking import map_forked
from lowering.ir.source import file_location
from lowering.report import Error

# The declarations and helpers that a slice adds, by name, and then its part of the module.
Printed = tuple[dict[str, bytes], bytes, bytes]

_STYLE = printing.Style(local_scope=True)


def lower_in_slices(pipeline: Pipeline, module: ir.Operation, cores: int) -> bytes | None:
    """`module` is used up, whether or not this succeeds."""
    children = list(module.regions[0].blocks[0].operations)
    # A value at the top level could be used in another slice.
    if not children or any(len(op.results) for op in children):
        return None
    slices = _slices(children, pipeline.source.data.count(b"\n"), cores)
    # A detached op is freed with its last reference.
    keep_until_exit(children)
    parts = map_forked(lambda n: _lower_slice(pipeline, module, slices, n), len(slices))
    if parts is None:
        return None
    added: dict[str, bytes] = {}
    for name, text in (item for helpers, _, _ in parts for item in helpers.items()):
        if RENAMED in name or added.setdefault(name, text) != text:
            return None
    return b"".join([parts[0][1], *added.values(), *(body for _, _, body in parts), b"}\n\n"])


def _slices(children: list[ir.Operation], lines: int, count: int) -> list[list[ir.Operation]]:
    """Runs with about the same number of lines or, where locations are foreign, of ops."""

    def line(op: ir.Operation) -> int:
        place = file_location(op.location)
        return place[1] if place and place[0] == "-" else 0

    if line(children[-1]):
        cuts = [bisect.bisect(children, lines * n // count, key=line) for n in range(1, count)]
    else:
        cuts = [len(children) * n // count for n in range(1, count)]
    bounds = sorted({0, *cuts, len(children)})
    return [children[start:end] for start, end in itertools.pairwise(bounds)]


def _lower_slice(
    pipeline: Pipeline, module: ir.Operation, slices: list[list[ir.Operation]], number: int
) -> Printed | None:
    block = module.regions[0].blocks[0]
    top = ir.InsertionPoint.at_block_begin(block)
    divider = ir.Operation.create("builtin.module", regions=1, loc=module.location, ip=top)
    ir.Block.create_at_start(divider.regions[0])
    try:
        pipeline.lower(module, slices[number])
    except Error:
        return None
    added = list(itertools.takewhile(lambda op: op != divider, block.operations))
    helpers = {
        op.attributes["sym_name"].value: _indented(printing.render(op.operation, _STYLE))
        for op in added
    }
    others = (op for n, ops in enumerate(slices) if n != number for op in ops)
    for op in (*added, divider, *others):
        op.detach_from_parent()
    try:
        for op in block.operations:
            pipeline.verify(op.operation)
    except Error:
        return None
    with pipeline.stage("output"):
        text = printing.render(module, _STYLE, len(pipeline.source.data))
    body_start = text.index(b"\n") + 1
    return helpers, text[:body_start], text[body_start : text.rindex(b"}")]


def _indented(text: bytes) -> bytes:
    return b"".join(b"  " + line for line in text.rstrip(b"\n").splitlines(keepends=True)) + b"\n"
