"""Variables that live in memory: which store, or which loop, gave one the value that it has."""

from __future__ import annotations

import bisect
from collections import defaultdict
from typing import NamedTuple

from mlir import ir

from lowering.lint import memory
from lowering.lint.branches import graph_of
from lowering.lint.program import CHOOSERS, SEQUENTIAL, WRAPPERS, Block, Node, Program
from lowering.lint.world import ALLOCATIONS

_MOST_BRANCHES = 256


class Cell(NamedTuple):
    buffer: ir.Value
    at: tuple[int, ...]


class Held(NamedTuple):
    """What a cell holds as a trip of a loop that writes it starts, or once a `for` has ended."""

    cell: Cell
    head: Block
    is_finished: bool = False


# The moment before the op of that index runs.
type _Point = tuple[Block, int]


class _Stores:
    """Where the stores to one cell are."""

    def __init__(self, program: Program, cell: Cell) -> None:
        # The stores, and the ops around them.
        self.holders = {op for store in stores_to(program, cell) for op in store.ancestors()}
        self.indices: defaultdict[Block, list[int]] = defaultdict(list)
        for holder in sorted(self.holders, key=lambda op: op.index):
            self.indices[holder.block].append(holder.index)
        branched_to = [block for block in self.indices if block is not block.region[0]]
        # The entries of the regions where branches matter, and the loops of branches that write.
        self.entries = {block.region[0] for block in branched_to}
        self.heads = {head for b in branched_to for head in graph_of(program, b).heads_around(b)}

    def last_before(self, block: Block, index: int) -> Node | None:
        indices = self.indices.get(block, [])
        passed = bisect.bisect_left(indices, index)
        return block.nodes[indices[passed - 1]] if passed else None


def stores_to(program: Program, cell: Cell) -> list[Node]:
    """All that write `cell`; none if something else may."""
    written = program.once(memory.writes, cell.buffer)
    return [] if written.has_others else written.at.get(cell.at, [])


def before(program: Program, cell: Cell, node: Node) -> ir.Value | Held | None:
    return _source(program, cell, [(node.block, node.index)])


def read_by(program: Program, load: Node) -> ir.Value | Held | None:
    """What a load straight from an allocation reads, in any call of its function."""
    buffer = memory.uncast(program, load.op.operands[0])
    if program.maker(buffer, ALLOCATIONS | {"llvm.alloca"}) is None:
        return None
    if (index := memory.constant_index(program, load)) is None:
        return None
    cell, type = Cell(buffer, index), load.op.results[0].type
    # A pointer can be read as another type than was written.
    if load.name == "llvm.load" and program.once(_types_stored, cell) != {type}:
        return None
    return before(program, cell, load)


def _types_stored(program: Program, cell: Cell) -> set[ir.Type]:
    return {store.op.operands[0].type for store in stores_to(program, cell)}


def around_loop(
    program: Program, cell: Cell, head: Block
) -> tuple[ir.Value | Held | None, list[ir.Value | None]]:
    """What `cell` holds on the way into a loop, and on each way round it."""
    if head.owner is not None and head is head.region[0]:
        entering, ends = [(head.owner.block, head.owner.index)], [head.owner.regions[-1][0]]
    else:
        graph = graph_of(program, head)
        entering = [_end(edge.source) for edge in graph.forward[head]]
        ends = [edge.source for edge in graph.back[head]]
    following = [_source(program, cell, [_end(block)]) for block in ends]
    return _source(program, cell, entering), [None if isinstance(f, Held) else f for f in following]


def _end(block: Block) -> _Point:
    return block, len(block.nodes)


def _source(program: Program, cell: Cell, pending: list[_Point]) -> ir.Value | Held | None:
    """The one source that every way back from these points comes to, if there is one."""
    if not stores_to(program, cell):
        return None
    stores = program.once(_Stores, cell)
    seen, found, branches = set(pending), set(), 0
    while pending:
        block, index = pending.pop()
        step = _step_back(program, cell, stores, block, index)
        if isinstance(step, list):
            branches += block is not block.region[0]
            pending += [point for point in step if point not in seen]
            seen.update(step)
        else:
            found.add(step)
        if step is None or len(found) > 1 or branches > _MOST_BRANCHES:
            return None
    return next(iter(found), None)


def _step_back(
    program: Program, cell: Cell, stores: _Stores, block: Block, index: int
) -> list[_Point] | ir.Value | Held | None:
    """The points that come before this one, or what settles the cell on the way to them."""
    if (last := stores.last_before(block, index)) is not None:
        if not last.regions:
            return last.op.operands[0]
        if last.name in SEQUENTIAL:
            return Held(cell, last.regions[0][0], is_finished=True)
        is_plain = last.name == "scf.while" or (last.name in WRAPPERS and len(last.regions[0]) == 1)
        return [_end(last.regions[0][0])] if is_plain else None
    entry, owner = block.region[0], block.owner
    if block is not entry:
        if entry not in stores.entries:
            return [_end(entry)]
        graph = graph_of(program, block)
        if not graph.is_reducible:
            return None
        if block in stores.heads:
            return Held(cell, block)
        return [_end(edge.source) for edge in graph.forward[block]]
    if owner is None:
        return None
    if owner not in stores.holders or owner.name in CHOOSERS or owner.name in WRAPPERS:
        return [(owner.block, owner.index)]
    if owner.name == "scf.while" and block.region is owner.regions[1]:
        return [_end(owner.regions[0][0])]
    return Held(cell, block) if owner.name in SEQUENTIAL or owner.name == "scf.while" else None
