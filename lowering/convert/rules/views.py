"""Views that place a new offset, sizes and strides over a buffer."""

from __future__ import annotations

from mlir import ir

from lowering.convert.builder import Operand
from lowering.convert.descriptor import Descriptor
from lowering.convert.layout import row_major
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import lowers
from lowering.ir.types import static


def _slice_of(op: ir.Operation, b: Rewriter) -> tuple[Descriptor, list[list[Operand]]]:
    """The source, and the offsets, sizes and strides."""
    operands = iter(op.operands)
    source = b.ranked(next(operands))
    names = "static_offsets", "static_sizes", "static_strides"
    return source, [b.mixed(op, name, operands) for name in names]


@lowers("memref.reinterpret_cast")
def reinterpret_cast(op: ir.Operation, b: Rewriter) -> Descriptor:
    source, ((offset,), sizes, strides) = _slice_of(op, b)
    return source.viewed(b, b.info(op.result), offset, sizes, strides)


@lowers("memref.subview")
def subview(op: ir.Operation, b: Rewriter) -> Descriptor:
    source, (starts, sizes, steps) = _slice_of(op, b)
    info = b.info(op.result)
    offset = source.offset
    for start, stride in zip(starts, source.strides, strict=True):
        offset = b.add(offset, b.mul(start, stride))
    kept = _kept_dimensions(b.integers(op, "static_sizes"), info.facts.shape)
    strides = [b.mul(source.strides[d], steps[d]) for d in kept]
    return source.viewed(b, info, offset, [sizes[d] for d in kept], strides)


def _kept_dimensions(static_sizes: list[int], shape: tuple[int | None, ...]) -> list[int]:
    """Which dimensions survive rank reduction: only static ones of size 1 can go.

    Among unit dimensions in a row the choice is free, since no index steps along them.
    """
    kept: list[int] = []
    for dimension, size in enumerate(static_sizes):
        if len(kept) < len(shape) and static(size) == shape[len(kept)]:
            kept.append(dimension)
    return kept


@lowers("memref.transpose")
def transpose(op: ir.Operation, b: Rewriter) -> Descriptor:
    source = b.ranked(op.operands[0])
    order = [ir.AffineDimExpr(d).position for d in op.attributes["permutation"].value.results]
    sizes, strides = [source.sizes[d] for d in order], [source.strides[d] for d in order]
    return source.viewed(b, b.info(op.result), source.offset, sizes, strides)


@lowers("memref.view")
def view(op: ir.Operation, b: Rewriter) -> Descriptor:
    operands = iter(op.operands)
    source, shift, info = b.ranked(next(operands)), b.index(next(operands)), b.info(op.result)
    sizes = b.sizes(info, operands)
    memref = source.viewed(b, info, 0, sizes, row_major(b, sizes))
    memref.aligned = b.advance(source.aligned, shift, b.types.byte)
    return memref
