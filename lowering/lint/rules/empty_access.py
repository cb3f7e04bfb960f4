"""`empty-access`: a load or store that is reached, on a buffer that is then always empty."""

from __future__ import annotations

from mlir import ir

from lowering import smt
from lowering.lint import loops, memory
from lowering.lint.frame import Frame
from lowering.lint.program import Node, Program
from lowering.lint.reasoning import Witness
from lowering.lint.site import Context, Rule, Settings, shape_text
from lowering.lint.world import ALLOCATIONS, Kind, is_empty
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
    made_by = program.definition(buffer)
    return isinstance(made_by, Node) and made_by.name in memory.ALIASES


def _is_unmasked(transfer: Node) -> bool:
    attributes = transfer.op.attributes
    return (
        "in_bounds" in attributes
        and all(flag.value for flag in attributes["in_bounds"])
        and not transfer.operand_groups()[3]
        and not (transfer.block.owner and transfer.block.owner.name == "vector.mask")
    )


def _emptiness(frame: Frame, buffer: ir.Value) -> Cond:
    memref = frame.memref(buffer)
    allocated_empty = [
        smt.all_of(when, is_empty(origin.sizes))
        for when, origin in memref.origins
        if origin.sizes != memref.sizes and origin.op_name in ALLOCATIONS
    ]
    return smt.any_of(is_empty(memref.sizes), *allocated_empty)


def _witness(context: Context, node: Node, empty: Cond) -> Witness | None:
    frame = context.frame
    if context.must(node, empty):
        return context.can(node, empty)
    if frame.world.kinds(empty) != {Kind.COUNTER} or not _counts_this_op(frame, node, empty):
        return None
    # A size that only the trip decides is as certain as that trip: the first, or any of a
    # loop whose bounds are fixed.
    facts = context.reasoner.facts(frame.path(node), empty)
    is_fixed = frame.world.kinds(*facts) == {Kind.COUNTER}
    return context.can(node, empty) if is_fixed or frame.world.samples[0].holds(empty) else None


def _counts_this_op(frame: Frame, node: Node, empty: Cond) -> bool:
    """After its loop, a counter is the number of trips, which need not take every value."""
    counters = (frame.world.unknowns[atom] for atom in smt.leaves(empty))
    return all(loops.is_within(frame, node.block, c.frame, c.block) for c in counters)


def _check(context: Context, node: Node) -> Finding | None:
    buffer = node.op.operands[_ACCESSES[node.name]]
    empty = context.frame.once(_emptiness, buffer)
    if empty is False or (witness := _witness(context, node, empty)) is None:
        return None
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
)
