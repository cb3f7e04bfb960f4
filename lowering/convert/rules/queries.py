"""Ops that read a descriptor."""

from __future__ import annotations

from mlir import ir

from lowering.convert.builder import Operand
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules.registry import lowers


@lowers("memref.dim")
def dim(op: ir.Operation, b: Rewriter) -> Operand:
    operands = op.operands
    memref, wanted = b.memref(operands[0]), b.index(operands[1])
    if isinstance(memref, Unranked):
        if memref.known is None:
            return b.load(b.types.index.type, memref.integer_address(b, b.add(wanted, 1)))
        memref = memref.known
    sizes = memref.sizes
    if isinstance(wanted, int) and 0 <= wanted < len(sizes):
        return sizes[wanted]
    # A dimension that is out of range is undefined behaviour, so any size will do for it.
    size = sizes[-1] if sizes else 0
    for dimension in reversed(range(len(sizes) - 1)):
        size = b.select(b.compare("eq", wanted, dimension), sizes[dimension], size)
    return size


@lowers("memref.rank")
def rank(op: ir.Operation, b: Rewriter) -> Operand:
    memref = b.memref(op.operands[0])
    return len(memref.sizes) if isinstance(memref, Descriptor) else memref.rank


@lowers("memref.extract_strided_metadata")
def extract_strided_metadata(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memref = b.ranked(op.operands[0])
    base = memref.viewed(b, b.info(op.results[0]), 0, [], [])
    return [base, memref.offset, *memref.sizes, *memref.strides]


@lowers("memref.extract_aligned_pointer_as_index")
def extract_aligned_pointer_as_index(op: ir.Operation, b: Rewriter) -> ir.Value:
    aligned = b.value(b.ranked(op.operands[0]).aligned)
    return b.op("llvm.ptrtoint", b.types.index.type, [aligned])
