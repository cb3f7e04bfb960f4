"""The sizes of the tensors that are left at the edges of bufferized code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlir import ir

from lowering.ir.types import static
from lowering.lint import flow
from lowering.lint.arithmetic import Rule
from lowering.lint.program import Block, Node
from lowering.lint.unknowns import unknown_size
from lowering.lint.world import Kind, Memref
from lowering.semantics.buffers import filled
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


def sizes(frame: Frame, tensor: ir.Value) -> tuple[Term, ...] | None:
    """`None` if the rank is unknown."""
    if not isinstance(tensor.type, ir.RankedTensorType):
        return None
    shape, made_by = tuple(map(static, tensor.type.shape)), frame.program.definition(tensor)
    kind = Kind.OPAQUE
    if isinstance(made_by, Block):
        if made_by is frame.function.body[0] and frame.call is None:
            kind = Kind.INPUT
        elif made_by is frame.function.body[0] and (given := flow.choices(frame, tensor)):
            return given[0].frame.once(sizes, given[0].value)
    elif made_by.name == "tensor.empty":
        return filled(shape, map(frame.term, made_by.op.operands))
    elif made_by.name == "bufferization.to_tensor":
        return frame.memref(made_by.op.operands[0]).sizes
    return tuple(
        unknown_size(frame, tensor, d, kind) if size is None else size
        for d, size in enumerate(shape)
    )


def _dim(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    operands = node.op.operands
    known, index = frame.once(sizes, operands[0]), frame.term(operands[1])
    return known[index] if known and isinstance(index, int) and 0 <= index < len(known) else None


def _buffer(frame: Frame, node: Node, value: ir.Value) -> Memref | None:
    known = frame.once(sizes, node.op.operands[0])
    is_alike = known is not None and len(known) == len(frame.program.shape(value.type) or ())
    return Memref(known, ()) if is_alike else None


OPS: dict[str, Rule] = {
    "tensor.dim": _dim,
    # MLIR 21 renamed the op.
    **dict.fromkeys(["bufferization.to_memref", "bufferization.to_buffer"], _buffer),
}
