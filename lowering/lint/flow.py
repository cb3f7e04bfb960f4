"""Values that are one of several others: selects, results of regions, and block arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering import smt
from lowering.lint import guards, memrefs
from lowering.lint.branches import Edge, graph_of, returning_blocks
from lowering.lint.program import CALLS, CHOOSERS, LAUNCH, WRAPPERS, Block, Node, Program
from lowering.lint.unknowns import terms_in, unknown, width_of
from lowering.lint.world import Kind, Memref, Origin
from lowering.smt import Cond, Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

SELECTS = frozenset({"arith.select", "llvm.select"})
_YIELDING = CHOOSERS | WRAPPERS
_MOST_CHOICES = 32


class Choice(NamedTuple):
    """The first choice whose condition holds is taken, or else the last."""

    condition: Cond
    frame: Frame
    value: ir.Value


def passed(call: Node) -> Sequence[ir.Value]:
    return call.operand_groups()[11] if call.name == LAUNCH else call.op.operands


def choices(frame: Frame, value: ir.Value) -> list[Choice]:
    """What `value` copies; nothing if it is computed, or carried round a loop."""
    made_by = frame.program.definition(value)
    if isinstance(made_by, Block):
        return _argument(frame, made_by, ir.BlockArgument(value).arg_number)
    name, number = made_by.name, ir.OpResult(value).result_number
    if name in SELECTS:
        test, then, otherwise = made_by.op.operands
        if width_of(frame, test.type) == 1:
            return [Choice(frame.holds(test), frame, then), Choice(True, frame, otherwise)]
    elif name in _YIELDING:
        return [
            choice
            for k, region in enumerate(made_by.regions)
            if (taken := guards.takes(frame, made_by, k)) is not False
            for choice in _returned(frame, region, number, taken)
        ]
    elif name == "scf.while":
        return [Choice(True, frame, _forwarded(made_by, number))]
    elif name in CALLS and name != "async.call" and (callee := frame.look_into(made_by)):
        return _returned(callee, callee.function.body, number, True)
    return []


def _returned(frame: Frame, region: list[Block], number: int, taken: Cond) -> list[Choice]:
    blocks = returning_blocks(frame.program, region)
    return [
        Choice(
            smt.all_of(taken, len(blocks) == 1 or guards.between(frame, region[0], block)),
            frame,
            block.nodes[-1].op.operands[number],
        )
        for block in blocks
        if number < len(block.nodes[-1].op.operands)
    ]


def _forwarded(loop: Node, number: int) -> ir.Value:
    return loop.regions[0][0].nodes[-1].op.operands[1 + number]


def _argument(frame: Frame, block: Block, number: int) -> list[Choice]:
    owner = block.owner
    if block is not block.region[0]:
        graph = graph_of(frame.program, block)
        return [] if block in graph.back else arriving(frame, graph.forward[block], number)
    if owner is None and frame.caller is not None and frame.call is not None:
        given = passed(frame.call)
        # A kernel that is lowered already takes other arguments than its launch passes.
        if number < len(given) and given[number].type == block.block.arguments[number].type:
            return [Choice(True, frame.caller, given[number])]
    if owner is not None and owner.name == "scf.while" and block.region is owner.regions[1]:
        return [Choice(True, frame, _forwarded(owner, number))]
    return []


def arriving(frame: Frame, edges: list[Edge], number: int) -> list[Choice]:
    known = [(edge, edge.arguments[number]) for edge in edges if edge.arguments is not None]
    if len(known) < len(edges):
        return []
    return [Choice(len(edges) == 1 or guards.along(frame, e), frame, v) for e, v in known]


def copied(program: Program, value: ir.Value) -> list[ir.Value]:
    """What `value` may be a copy of in any call of its function, loops included."""
    made_by = program.definition(value)
    if isinstance(made_by, Node):
        number = ir.OpResult(value).result_number
        if made_by.name == "scf.while":
            return [_forwarded(made_by, number)]
        if made_by.name in _YIELDING and all(len(region) == 1 for region in made_by.regions):
            return [region[0].nodes[-1].op.operands[number] for region in made_by.regions]
        return []
    number, owner = ir.BlockArgument(value).arg_number, made_by.owner
    if made_by is not made_by.region[0]:
        graph = graph_of(program, made_by)
        edges = graph.forward[made_by] + graph.back.get(made_by, [])
        known = [edge.arguments[number] for edge in edges if edge.arguments is not None]
        return known if len(known) == len(edges) else []
    if owner is not None and owner.name == "scf.while" and made_by.region is owner.regions[1]:
        return [_forwarded(owner, number)]
    return []


def merge(frame: Frame, value: ir.Value, among: list[Choice]) -> Term | Memref:
    options: list[tuple[Cond, Term | Memref]] = []
    for number, choice in enumerate(among, 1):
        if choice.condition is not False or (number == len(among) and not options):
            options.append((choice.condition, choice.frame.value(choice.value)))
        if choice.condition is True:
            break
    if len(options) > _MOST_CHOICES and any(found != options[0][1] for _, found in options):
        return unknown(frame, value, Kind.OPAQUE, [t for _, v in options for t in terms_in(v)])
    merged = options[-1][1]
    for condition, found in reversed(options[:-1]):
        merged = either(condition, found, merged)
    return memrefs.as_stated(frame, merged, value) if isinstance(merged, Memref) else merged


def either(condition: Cond, then: Term | Memref, otherwise: Term | Memref) -> Term | Memref:
    if isinstance(condition, bool) or then == otherwise:
        return otherwise if condition is False else then
    if not isinstance(then, Memref) and not isinstance(otherwise, Memref):
        return smt.ite(condition, then, otherwise)
    assert isinstance(then, Memref) and isinstance(otherwise, Memref)
    sizes = None
    if then.sizes is not None and len(then.sizes) == len(otherwise.sizes or ()):
        pairs = zip(then.sizes, otherwise.sizes or (), strict=True)
        sizes = tuple(smt.ite(condition, a, b) for a, b in pairs)
    origins: dict[Origin, Cond] = {}
    for taken, side in ((condition, then), (smt.negate(condition), otherwise)):
        for when, origin in side.origins:
            origins[origin] = smt.any_of(origins.get(origin, False), smt.all_of(taken, when))
    kept = [(when, origin) for origin, when in origins.items()][:_MOST_CHOICES]
    return Memref(sizes, tuple(kept), then.is_whole and otherwise.is_whole and sizes is not None)
