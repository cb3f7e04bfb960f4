"""What a loop carries from trip to trip: in closed form if it stays, or moves by a fixed step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.lint import arithmetic, flow
from lowering.lint.branches import graph_of
from lowering.lint.program import Block, Node, Program
from lowering.lint.unknowns import terms_in, unknown, width_of
from lowering.lint.world import Kind, Memref
from lowering.semantics import integers
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

_PURE = arithmetic.CONSTANTS | {"affine.apply", "affine.min", "affine.max", "memref.dim"}
_MOST_STEPS = 64


def initial(loop: Node, number: int) -> ir.Value:
    """What an `scf.for` or `affine.for` starts with; those operands come last."""
    operands = loop.op.operands
    return operands[len(operands) - len(loop.op.results) + number]


def is_inside(program: Program, block: Block, head: Block) -> bool:
    if head is head.region[0]:
        return head.owner is not None and any(around.owner is head.owner for around in block.nest())
    around = next((b for b in block.nest() if b.region is head.region), None)
    return around is not None and head in graph_of(program, head).heads_around(around)


def after(
    frame: Frame,
    head: Block,
    carried: ir.Value,
    first: Term | Memref,
    following: Sequence[ir.Value | list[ir.Value] | None],
    done: Term,
    wanted: ir.Value,
) -> Term | Memref:
    """What `carried` is after `done` trips, each of which hands it one of `following`."""
    handed = [value for value in following if isinstance(value, ir.Value)]
    later: Term | Memref | None = None
    if len(handed) == len(following):
        steps = {_step(frame, head, carried, value) for value in handed}
        if steps == {0}:
            return first
        if len(steps) == 1 and (step := steps.pop()) is not None and not isinstance(first, Memref):
            return first + done * step
        if len(set(handed)) == 1 and _is_fixed(frame, head, handed[0]):
            later = frame.value(handed[0])
    if later is None:
        later = unknown(frame, wanted, Kind.OPAQUE, terms_in(first))
        if len(handed) == 1 and _is_scaled(frame, head, carried, handed[0]):
            frame.once(scaled, head).update(smt.leaves(*terms_in(later)))
    return flow.either(smt.eq(done, 0), first, later)


def _step(frame: Frame, head: Block, carried: ir.Value, handed: ir.Value) -> Term | None:
    """`handed - carried`, if each trip adds the same."""
    total: Term = 0
    for _ in range(_MOST_STEPS):
        source = _copy_of(frame.program, handed, carried)
        if source == carried:
            return total
        node = frame.program.definition(source)
        if not isinstance(node, Node) or len(node.op.operands) != 2:
            return None
        handed, other = node.op.operands
        if node.name in arithmetic.ADDS and _is_fixed(frame, head, handed):
            handed, other = other, handed
        sign = (node.name in arithmetic.ADDS) - (node.name in arithmetic.SUBTRACTS)
        if not sign or not _is_fixed(frame, head, other) or width_of(frame, other.type) == 1:
            return None
        total = total + sign * frame.term(other)
    return None


def _copy_of(program: Program, value: ir.Value, carried: ir.Value) -> ir.Value:
    """The one value that `value` is always a copy of, looking no further back than `carried`."""
    ends, seen, pending = set(), {value}, [value]
    while pending and len(seen) < _MOST_STEPS:
        current = pending.pop()
        sources = [] if current == carried else _sources(program, current)
        if not sources:
            ends.add(current)
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return ends.pop() if len(ends) == 1 and not pending else value


def _sources(program: Program, value: ir.Value) -> list[ir.Value]:
    made_by = program.definition(value)
    if isinstance(made_by, Node):
        loop, number = made_by, ir.OpResult(value).result_number
    elif made_by.owner is not None and made_by is made_by.region[0]:
        loop, number = made_by.owner, ir.BlockArgument(value).arg_number - 1
    else:
        return flow.copied(program, value)
    if loop.name in ("scf.for", "affine.for") and number >= 0:
        return [initial(loop, number), loop.regions[0][0].nodes[-1].op.operands[number]]
    return flow.copied(program, value)


def _is_fixed(frame: Frame, head: Block, value: ir.Value, depth: int = 5) -> bool:
    """Whether `value` is the same on every trip."""
    if not is_inside(frame.program, frame.program.home(value), head):
        return True
    node = frame.program.definition(value)
    return (
        depth > 0
        and isinstance(node, Node)
        and (node.name in _PURE or integers.is_modelled(node.name))
        and all(_is_fixed(frame, head, operand, depth - 1) for operand in node.op.operands)
    )


def _is_scaled(frame: Frame, head: Block, carried: ir.Value, handed: ir.Value) -> bool:
    """Whether each trip at least doubles or halves `carried`."""
    node = frame.program.definition(_copy_of(frame.program, handed, carried))
    if not isinstance(node, Node) or len(node.op.operands) != 2:
        return False
    operand, factor = node.op.operands
    if node.name in arithmetic.MULTIPLIES and _is_fixed(frame, head, operand):
        operand, factor = factor, operand
    if node.name in arithmetic.LEFT_SHIFTS | arithmetic.RIGHT_SHIFTS:
        least = 1
    elif node.name in arithmetic.MULTIPLIES or "div" in node.name:
        least = 2
    else:
        return False
    return (
        _copy_of(frame.program, operand, carried) == carried
        and _is_fixed(frame, head, factor)
        and smt.bounds(frame.term(factor))[0] >= least
    )


def scaled(frame: Frame, head: Block) -> set[smt.Atom]:
    """The variables that stand for what a loop doubles or halves, filled in as they are made."""
    return set()
