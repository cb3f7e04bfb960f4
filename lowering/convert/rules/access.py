"""Loads and stores."""

from __future__ import annotations

from typing import NoReturn

from mlir import ir

from lowering.convert.heap import requested_alignment
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules.registry import lowers
from lowering.convert.types import Attributes, Element
from lowering.ir.types import UnsupportedError


def element_address(
    op: ir.Operation, b: Rewriter, position: int, *, in_bounds: bool = True
) -> tuple[ir.Value, Element]:
    """For an op whose operands from `position` on are a memref and its indices."""
    operands = op.operands
    memref, indices = b.ranked(operands[position]), []
    for dimension in range(len(memref.sizes)):
        indices.append(b.index(operands[position + 1 + dimension]))
    return memref.address(b, indices, in_bounds=in_bounds), memref.info.element


def _hints(op: ir.Operation, b: Rewriter) -> Attributes | None:
    attributes = op.attributes
    if not len(attributes):
        return None
    hints = {}
    if "nontemporal" in attributes and attributes["nontemporal"].value:
        hints["nontemporal"] = b.types.attribute("unit")
    if alignment := requested_alignment(op):
        hints["alignment"] = b.types.attribute(f"{alignment} : i64")
    return hints


@lowers("memref.load")
def load(op: ir.Operation, b: Rewriter) -> Lowered:
    address, element = element_address(op, b, 0)
    value = b.load(element.type, address, _hints(op, b))
    return b.from_llvm(value, element.source) if element.is_converted else value


@lowers("memref.store")
def store(op: ir.Operation, b: Rewriter) -> list[Lowered] | None:
    address, element = element_address(op, b, 1)
    value = op.operands[0]
    b.store(b.operand(value) if element.is_converted else value, address, _hints(op, b))
    # Where a memref is stored must stay visible until its definition has been lowered.
    return [] if element.is_converted else None


@lowers("memref.dma_start", "memref.dma_wait")
def dma(op: ir.Operation, b: Rewriter) -> NoReturn:
    raise UnsupportedError(
        "LLVM has no DMA; first run the target's own DMA lowering pass, "
        "or create copies with --affine-data-copy-generate=generate-dma=false"
    )
