"""Puts a descriptor in memory, for an unranked memref to point to."""

from __future__ import annotations

from mlir import ir

from lowering.convert.builder import Lazy, Operand
from lowering.convert.descriptor import Descriptor, Unranked, integers_start
from lowering.convert.rewriter import Rewriter

# A descriptor of up to this rank reuses one slot on every trip of a loop.
_COMMON_RANK = 16


def erase_rank(b: Rewriter, memref: Descriptor, result: ir.Value) -> Unranked:
    """`result`, the unranked form of `memref`. It is stored only if something reads it."""
    allocate = b.stack.descriptor_slot(b, result)

    def spill() -> ir.Value:
        struct = memref.pack(b)
        slot = allocate(1, struct.type)
        b.store(struct, slot)
        return slot

    return Unranked(b.site, b.info(result), len(memref.sizes), Lazy(b.site, spill), memref)


def of_dynamic_rank(b: Rewriter, base: Descriptor, rank: Operand, result: ir.Value) -> Unranked:
    """`result`, with `base`'s pointers and offset. The caller stores the sizes and strides."""
    info, storage = b.info(result), b.types.target.storage
    word, integer = storage(b.types.size_t.type).size, storage(b.types.index.type).size
    fixed, per_dimension = -(-(integers_start(b, info) + integer) // word), -(-2 * integer // word)
    words = b.add(b.mul(rank, per_dimension), fixed)
    slot = b.stack.dynamic_slot(b, result, words, fixed + _COMMON_RANK * per_dimension)
    unranked = Unranked(b.site, info, rank, slot)
    b.store(b.value(base.allocated), unranked.pointer_address(b, 0))
    b.store(b.value(base.aligned), unranked.pointer_address(b, 1))
    b.store(b.value(base.offset), unranked.integer_address(b, 0))
    return unranked
