"""Ops that only advise the optimiser or the cache."""

from __future__ import annotations

import itertools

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


def _assume(b: Rewriter, tag: str, *operands: ir.Value) -> None:
    attributes = {
        "op_bundle_sizes": b.types.attribute(f"array<i32: {len(operands)}>"),
        "op_bundle_tags": b.types.attribute(f'["{tag}"]'),
    }
    b.statement("llvm.intr.assume", [b.value(True, b.types.bool), *operands], attributes)


@lowers("memref.assume_alignment")
def assume_alignment(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memref = b.ranked(op.operands[0])
    alignment, size_t = requested_alignment(op) or 1, b.types.size_t
    first = memref.first(b)
    if bindings.HAS_ASSUME_BUNDLES:
        _assume(b, "align", first, b.value(alignment, size_t))
    else:
        address = b.op("llvm.ptrtoint", size_t.type, [first])
        low_bits = b.binary("llvm.and", address, alignment - 1, size_t)
        b.statement("llvm.intr.assume", [b.compare("eq", low_bits, 0, size_t)])
    # In MLIR 19 the op has no result.
    return [memref] * len(op.results)


@lowers("memref.distinct_objects")
def distinct_objects(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memrefs = [b.ranked(operand) for operand in op.operands]
    for one, other in itertools.combinations(memrefs, 2):
        _assume(b, "separate_storage", b.value(one.aligned), b.value(other.aligned))
    return list(memrefs)
