"""What takes stack space, and the loops that repeat it without giving it back."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import loops
from lowering.lint.branches import graph_of
from lowering.lint.frame import Frame
from lowering.lint.program import Block, Function, Node, Program
from lowering.lint.unknowns import is_unwieldy, product, size_limit
from lowering.lint.world import Kind
from lowering.semantics.buffers import laid_out
from lowering.smt import Term

# Those but for the alloca take stack only for an unranked result, whose descriptor lies there.
USERS = frozenset(
    {"memref.alloca", "memref.cast", "memref.memory_space_cast", "memref.reshape", "func.call"}
)
RESTORE = "llvm.intr.stackrestore"
# Their regions release the stack, or run on another.
SCOPES = frozenset(
    {"memref.alloca_scope", "gpu.launch", "async.execute", "omp.parallel", "omp.task"}
)
_MOST_SUMMED = 4096


class Repeat(NamedTuple):
    """One dimension of a loop around an op."""

    counter: Term
    trips: Term
    head: Block


def uses_stack(node: Node) -> bool:
    return node.name == "memref.alloca" or (
        node.name in USERS
        and any(isinstance(result.type, ir.UnrankedMemRefType) for result in node.op.results)
        and (node.name != "memref.cast" or isinstance(node.op.operands[0].type, ir.MemRefType))
    )


def bytes_taken(frame: Frame, node: Node) -> Term:
    module, result = frame.function.module, node.op.results[0]
    if node.name == "memref.cast":
        return module.target.storage(node.op.operands[0].type).size
    if node.name != "memref.alloca":
        # Where a rank is unknown, this is the least that its descriptor takes.
        unranked = (r for r in node.op.results if isinstance(r.type, ir.UnrankedMemRefType))
        ranks = [len(frame.memref(r).sizes or ()) for r in unranked]
        pointer, index = module.target.layout.pointer().bits, module.target.index_width
        return sum(2 * pointer + index * (1 + 2 * rank) for rank in ranks) // 8
    elements = product(frame.memref(result).sizes or ())
    try:
        facts = frame.program.facts(result.type)
        storage = module.target.storage(facts.element)
    except UnsupportedError:
        # It must be rewritten before it can be lowered; each element takes a byte at least.
        return elements
    if not facts.is_identity:
        dynamic, symbols = ([frame.term(v) for v in group] for group in node.operand_groups())
        elements = laid_out(facts, dynamic, symbols).span
    return elements * storage.size * (frame.world.vscale(frame) if storage.scalable else 1)


def loop_heads(program: Program, node: Node) -> Iterator[Block]:
    """The loops around `node`, innermost first, out to where its stack is released."""
    restoring = program.once(_restoring_loops, node.block.function)
    return itertools.takewhile(lambda head: head not in restoring, _heads(program, node))


def _restoring_loops(program: Program, function: Function) -> set[Block | None]:
    return {next(_heads(program, node), None) for node in function.sites if node.name == RESTORE}


def _heads(program: Program, node: Node) -> Iterator[Block]:
    for block in node.block.nest():
        if len(block.region) > 1:
            yield from graph_of(program, block).heads_around(block)
        owner = block.owner
        if owner is None or owner.name in SCOPES:
            break
        if owner.name in loops.COUNTED or owner.name == "scf.while":
            yield owner.regions[0][0]


def repeats(frame: Frame, node: Node) -> Iterator[Repeat]:
    for head in loop_heads(frame.program, node):
        owner = head.owner
        if head is head.region[0] and owner is not None and owner.name in loops.COUNTED:
            yield from frame.once(_counted_repeats, owner)
            continue
        trips = frame.once(loops.repeats, head)
        if trips is None:
            trips = frame.once(_unknown_trips, head)
        elif _comes_before_the_test(frame.program, node, head):
            trips += 1
        yield Repeat(frame.once(loops.counter, head), trips, head)


def _counted_repeats(frame: Frame, loop: Node) -> list[Repeat]:
    body = loop.regions[0][0]
    return [Repeat(r.counter, r.trips, body) for r in frame.once(loops.counted, loop).ranges]


def _comes_before_the_test(program: Program, node: Node, head: Block) -> bool:
    if head is head.region[0]:
        return any(block is head for block in node.block.nest())
    graph = graph_of(program, head)
    block = next(block for block in node.block.nest() if block.region is head.region)
    return block in graph.rank and all(graph.dominates(block, e.source) for e in graph.exits[head])


def _unknown_trips(frame: Frame, head: Block) -> Term:
    return frame.world.variable(Kind.OPAQUE, (0, size_limit(frame)), frame, head)


def total(frame: Frame, node: Node, each: Term) -> Term:
    """The most that `node` holds at once, if each trip takes `each` bytes."""
    found = each
    for counter, trips, _ in repeats(frame, node):
        (atom,) = smt.leaves(counter)
        if atom not in smt.leaves(found):
            found = found * trips
        elif smt.leaves(found) == {atom} and isinstance(trips, int) and trips <= _MOST_SUMMED:
            found = sum(smt.Model({atom: trip}).value(found) for trip in range(1, trips + 1))
        else:
            first, last = (loops.at_trip(counter, number).term(found) for number in (1, trips))
            found = smt.maximum(first, last) * trips
        if is_unwieldy(frame, found):
            raise UnsupportedError("the stack's size is too large a formula")
    return found
