"""`empty-access`: a load or store that is reached, on a buffer that is then always empty."""

from __future__ import annotations

from mlir import ir

from lowering import smt
from lowering.lint import memory, tiles
from lowering.lint.certainty import certain
from lowering.lint.frame import Frame
from lowering.lint.program import Node, Program
from lowering.lint.site import Context, Rule, Settings, shape_text
from lowering.lint.world import ALLOCATIONS, is_empty
from lowering.report import Finding, note
from lowering.smt import Cond

# Which operand is the buffer.
_ACCESSES = {
    **dict.fromkeys(["memref.load", "affine.load", "affine.vector_load", "vector.load"], 0),
    **dict.fromkeys(["memref.store", "affine.store", "affine.vector_store", "vector.store"], 1),
    "memref.atomic_rmw": 1,
    "memref.generic_atomic_rmw": 0,
    "vector.transfer_read": 0,
    "vector.transfer_write": 1,
}


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    buffer = node.op.operands[_ACCESSES[node.name]]
    shape = program.shape(buffer.type)
    if shape is None or (node.name.startswith("vector.transfer") and not _is_unmasked(node)):
        return False
    if None in shape or 0 in shape:
        return True
    # A view or a cast can claim elements that its buffer does not have.
    return program.maker(buffer, memory.ALIASES) is not None


def _is_unmasked(transfer: Node) -> bool:
    attributes = transfer.op.attributes
    return (
        "in_bounds" in attributes
        and all(flag.value for flag in attributes["in_bounds"])
        and not transfer.operand_groups()[3]
        and not (transfer.block.owner and transfer.block.owner.name == "vector.mask")
    )


def _emptiness(frame: Frame, buffer: ir.Value) -> Cond:
    return smt.any_of(is_empty(frame.memref(buffer).sizes), _allocated_empty(frame, buffer))


def _allocated_empty(frame: Frame, buffer: ir.Value) -> Cond:
    while (view := tiles.subview(frame.program, buffer)) is not None:
        buffer = view.op.operands[0]
    origins = frame.memref(buffer).origins
    return smt.any_of(
        *[smt.all_of(when, is_empty(o.sizes)) for when, o in origins if o.op_name in ALLOCATIONS]
    )


def _hazard(frame: Frame, settings: Settings, node: Node) -> Cond:
    buffer = node.op.operands[_ACCESSES[node.name]]
    is_swept = tiles.is_swept(frame, node.block, buffer)
    return frame.once(_allocated_empty if is_swept else _emptiness, buffer)


def _check(context: Context, node: Node) -> Finding | None:
    empty = _hazard(context.frame, context.settings, node)
    if empty is False or (witness := certain(context, node, empty)) is None:
        return None
    buffer = node.op.operands[_ACCESSES[node.name]]
    memref, model = context.frame.memref(buffer), witness.model
    sizes = [model.value(size) for size in memref.sizes or ()]
    origin = next((o for when, o in memref.origins if o.node and model.holds(when)), None)
    why = f"its shape is {shape_text(sizes)}" if 0 in sizes else "its allocation has no elements"
    notes = []
    if origin is not None and origin.node is not None and origin.op_name in ALLOCATIONS:
        notes.append(note("the buffer is allocated here", context.position(origin.node)))
    return context.finding(
        node,
        f"{node.name} on {context.names.of(buffer)}, which is empty: {why}{context.when(witness)}",
        "no index is in bounds; test the size first, or loop up to memref.dim",
        *notes,
    )


RULE = Rule(
    "empty-access",
    "A reachable load or store is on a buffer that is provably empty.",
    _ACCESSES,
    _concerns,
    _check,
    _hazard,
)
