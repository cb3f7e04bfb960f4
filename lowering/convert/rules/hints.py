"""Ops that only advise the optimiser or the cache."""

from __future__ import annotations

from mlir import ir

from lowering.convert.heap import requested_alignment
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules.access import element_address
from lowering.convert.rules.registry import lowers
from lowering.ir import bindings


@lowers("memref.prefetch")
def prefetch(op: ir.Operation, b: Rewriter) -> None:
    # Prefetching past the end is normal.
    address, _ = element_address(op, b, 0, in_bounds=False)
    names = {"rw": "isWrite", "hint": "localityHint", "cache": "isDataCache"}
    attributes = {
        ours: b.types.attribute(f"{int(op.attributes[theirs].value)} : i32")
        for ours, theirs in names.items()
    }
    b.statement("llvm.intr.prefetch", [address], attributes)


@lowers("memref.assume_alignment")
def assume_alignment(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memref = b.ranked(op.operands[0])
    alignment, size_t = requested_alignment(op) or 1, b.types.size_t
    first = memref.first(b)
    if bindings.HAS_ASSUME_BUNDLES:
        operands = [b.value(True, b.types.bool), first, b.value(alignment, size_t)]
        attributes = {
            "op_bundle_sizes": b.types.attribute("array<i32: 2>"),
            "op_bundle_tags": b.types.attribute('["align"]'),
        }
        b.statement("llvm.intr.assume", operands, attributes)
    else:
        address = b.op("llvm.ptrtoint", size_t.type, [first])
        low_bits = b.binary("llvm.and", address, alignment - 1, size_t)
        b.statement("llvm.intr.assume", [b.compare("eq", low_bits, 0, size_t)])
    # In MLIR 19 the op has no result.
    return [memref] * len(op.results)


@lowers("memref.distinct_objects")
def distinct_objects(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    """LLVM's `separate_storage` would claim too much: the memrefs may be views of one buffer."""
    return [b.memref(operand) for operand in op.operands]
