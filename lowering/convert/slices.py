"""Lowers a large module on all cores: each parses, lowers and prints a run of its functions.

The result is byte for byte what one core gives. Where that is in doubt, or on any error, nothing
is returned, and the caller lowers the whole.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from mlir import ir

from lowering.convert.pipeline import Pipeline
from lowering.convert.scopes import RENAMED
from lowering.ir import aliases, pieces, printing
from lowering.ir.forking import map_forked
from lowering.ir.walk import body_of
from lowering.report import Error

_LOCAL = printing.Style(local_scope=True)


class _Printed(NamedTuple):
    # The declarations and helpers that the slice adds, by name.
    added: dict[str, bytes]
    alias_definitions: bytes
    module_line: bytes
    # Where the module's body is in the printed file.
    body: slice
    # The top-level ops of the source that are in the slice, and those that it saw in all.
    own_ops: int
    all_ops: int
    seconds: dict[str, float]


def lower_in_slices(
    pipeline: Pipeline, context: ir.Context, style: printing.Style, cores: int
) -> bytes | None:
    """The lowered module's text. Its only aliases must be affine, and `context` have no threads."""
    data = pipeline.source.data
    # Each generic atomic has a helper of its own, and those are numbered through the module.
    if data.count(b"generic_atomic_rmw") > 1 or len(cuts := pieces.cuts(data, cores)) < 3:
        return None

    with printing.scratch_files(len(cuts) - 1) as paths:

        def lower_slice(number: int) -> _Printed | None:
            piece = pieces.Piece(data, *cuts[number : number + 2])
            try:
                return _lower(pipeline, context, piece, style, paths[number])
            except Error:
                return None

        # A child need not free its IR.
        if (parts := map_forked(lower_slice, len(paths), here=0)) is None:
            return None
        texts = [memoryview(printing.mapped(path)) for path in paths]
    # A slice that missed an op took it for part of a function's body.
    if {part.all_ops for part in parts} != {sum(part.own_ops for part in parts)}:
        return None
    added: dict[str, bytes] = {}
    for name, text in (item for part in parts for item in part.added.items()):
        if RENAMED in name or aliases.may_be_affine(text) or added.setdefault(name, text) != text:
            return None
    pipeline.seconds = parts[0].seconds
    definitions, bodies = aliases.merged(
        (part.alias_definitions, text[part.body]) for part, text in zip(parts, texts, strict=True)
    )
    return b"".join([definitions, parts[0].module_line, *added.values(), *bodies, b"}\n\n"])


def _lower(
    pipeline: Pipeline, context: ir.Context, piece: pieces.Piece, style: printing.Style, path: str
) -> _Printed | None:
    module = pipeline.parse(context, piece.source)
    block = body_of(module)
    own, others, all_ops = piece.split(module)
    # A value at the top level could be used in another slice.
    if not own or any(len(op.results) for op in (*own, *others)):
        return None
    top = ir.InsertionPoint.at_block_begin(block)
    divider = ir.Operation.create("builtin.module", regions=1, loc=module.location, ip=top)
    elsewhere = ir.Block.create_at_start(divider.regions[0])
    pipeline.lower(module, own)
    added = list(itertools.takewhile(lambda op: op != divider, block.operations))
    # These are the constants of an op at the top level.
    if any(len(op.results) for op in added):
        return None
    helpers = {
        op.attributes["sym_name"].value: _indented(printing.render(op.operation, _LOCAL))
        for op in added
    }
    # The source defines it, and only the whole module can say what that means.
    if not piece.left_out.isdisjoint(map(str.encode, helpers)):
        return None
    for op in (*added, *others):
        elsewhere.append(op)
    # Erasing it would take time that a process which is about to exit can save.
    pipeline.set_aside = divider.detach_from_parent()
    # The module as a whole lacks the symbols of the other slices.
    pipeline.verify(*block.operations)
    with pipeline.stage("output"):
        printing.print_to(path, module, style)
    text = printing.mapped(path)
    start = text.find(b"\nmodule") + 1 if text[:1] in b"#!" else 0
    body_start = text.find(b"\n", start) + 1
    if not aliases.are_affine(text[:start]) or (start and b"#" in text[start:body_start]):
        return None
    body = slice(body_start, text.rfind(b"}"))
    return _Printed(
        helpers, text[:start], text[start:body_start], body, len(own), all_ops, pipeline.seconds
    )


def _indented(text: bytes) -> bytes:
    return b"".join(b"  " + line for line in text.rstrip(b"\n").splitlines(keepends=True)) + b"\n"
