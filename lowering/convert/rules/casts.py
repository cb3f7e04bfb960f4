"""Casts between memref types and between memory spaces."""

from __future__ import annotations

from mlir import ir

from lowering.convert import spills
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import lowers


@lowers("memref.cast")
def cast(op: ir.Operation, b: Rewriter) -> Descriptor | Unranked:
    result = op.result
    source, info = b.memref(op.operands[0]), b.info(result)
    if not info.facts.ranked:
        return source if isinstance(source, Unranked) else spills.erase_rank(b, source, result)
    if isinstance(source, Unranked):
        return source.ranked(b, info.facts.rank).retyped(b, info)
    memref = source.retyped(b, info)
    # A dynamic stride of a unit dimension may be anything, but one that a type states is exact.
    pairs = zip(
        (info.facts.offset, *info.facts.strides), (source.offset, *source.strides), strict=True
    )
    if all(stated is None or (isinstance(old, int) and old == stated) for stated, old in pairs):
        memref.struct = source.packed(b)
    return memref


@lowers("memref.memory_space_cast")
def memory_space_cast(op: ir.Operation, b: Rewriter) -> Descriptor | Unranked:
    result = op.result
    source, info = b.memref(op.operands[0]), b.info(result)
    old = b.ranked(op.operands[0])
    moved = old.retyped(b, info)
    moved.allocated = b.into_space(old.allocated, info.element.space)
    moved.aligned = b.into_space(old.aligned, info.element.space)
    if isinstance(source, Descriptor):
        return moved
    if source.known:
        return spills.erase_rank(b, moved, result)
    unranked = spills.of_dynamic_rank(b, moved, source.rank, result)
    size_t, index = b.types.size_t, b.types.index
    array_bytes = 2 * b.types.target.storage(index.type).size
    size = b.mul(b.resize(source.rank, index, size_t), array_bytes, size_t)
    b.memcpy(unranked.integer_address(b, 1), source.integer_address(b, 1), size)
    return unranked
