"""Follows a memref through the program, to tell whether it outlives a trip of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlir import ir

from lowering.convert.scopes import TRANSPARENT, Scope, block_of, enclosing
from lowering.ir.types import holds_memrefs, is_memref
from lowering.ir.walk import reached_from

CALLS = frozenset({"func.call", "func.call_indirect"})
# Ops of these dialects that have no results are not terminators, unless their name says so.
_STATEMENT_DIALECTS = ("memref.", "func.", "affine.", "vector.", "linalg.", "gpu.")
_TERMINATOR_ENDINGS = (".yield", ".return")


def buffer_aliases(buffer: ir.Value) -> set[ir.Value] | None:
    """The values that may refer to a buffer; `None` if one is stored in memory.

    A buffer that leaves its trip breaks MLIR's rules, so what a callee does is not guessed at.
    """
    return _aliases(
        buffer, is_memref, lambda user, value: user.name not in CALLS and _stores(user, value)
    )


def descriptor_aliases(unranked: ir.Value, scope: Scope) -> set[ir.Value] | None:
    """The values that may point to a stored descriptor; `None` if we lose sight of it."""

    def loses(user: ir.Operation, value: ir.Value) -> bool:
        # The region of an op such as async.execute may run after the trip has ended.
        *_, (outermost, _) = enclosing(block_of(user))
        return (
            outermost.owner != scope.block.owner
            or _stores(user, value)
            or (user.name in CALLS and scope.unit.has_global_of_memrefs)
        )

    return _aliases(unranked, lambda type: isinstance(type, ir.UnrankedMemRefType), loses)


def _aliases(
    start: ir.Value,
    may_hold: Callable[[ir.Type], bool],
    loses: Callable[[ir.Operation, ir.Value], bool],
) -> set[ir.Value] | None:
    found, pending = {start}, [start]
    while pending:
        value = pending.pop()
        for use in value.uses:
            user = use.owner.operation
            if loses(user, value):
                return None
            # A returned descriptor is always a copy.
            for receiver in () if user.name in CALLS else _receivers(user):
                if receiver not in found and may_hold(receiver.type):
                    found.add(receiver)
                    pending.append(receiver)
    return found


def _stores(user: ir.Operation, value: ir.Value) -> bool:
    """Whether an op has somewhere to put `value`."""
    others = (*user.operands, *(user.results if user.name in CALLS else ()))
    return any(other != value and holds_memrefs(other.type) for other in others)


def _receivers(op: ir.Operation) -> Iterator[ir.Value]:
    """The values to which an op may pass its operands."""
    yield from _results_and_arguments(op)
    for successor in op.successors:
        # The bindings give a successor the branch as its owner, so find the block afresh.
        yield from block_of(successor.operations[0]).arguments
    name = op.name
    may_terminate = name.endswith(_TERMINATOR_ENDINGS) or not name.startswith(_STATEMENT_DIALECTS)
    if may_terminate and not len(op.results) and op.parent.name in TRANSPARENT:
        yield from _results_and_arguments(op.parent)


def _results_and_arguments(op: ir.Operation) -> Iterator[ir.Value]:
    yield from op.results
    for region in op.regions:
        if len(region.blocks):
            yield from region.blocks[0].arguments


def live_when_redefined(values: set[ir.Value], definition: ir.Block) -> bool:
    """Whether one of `values` can still be in use when control comes to `definition` again.

    In SSA form, it would have to be a block argument that dominates the definition.
    """
    around = {owner: block for block, owner in enclosing(definition)}
    blocks = {value.owner for value in values if isinstance(value.owner, ir.Block)}
    return any(
        (inner := around.get(block.owner.operation)) is not None and _dominates(block, inner)
        for block in blocks
    )


def _dominates(block: ir.Block, other: ir.Block) -> bool:
    """True also for the entry of another region of the same op, such as `scf.while`'s."""
    entry = block.region.blocks[0]
    return block in (entry, other) or other not in reached_from(entry, block)
