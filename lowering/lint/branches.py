"""The branches between a region's blocks, and the loops that they form."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import NamedTuple

from mlir import ir

from lowering.lint.graph import dominators, postorder
from lowering.lint.program import STOPS, Block, Program

JUMPS = frozenset({"cf.br", "llvm.br"})
FORKS = frozenset({"cf.cond_br", "llvm.cond_br"})
SWITCHES = frozenset({"cf.switch", "llvm.switch"})


class Edge(NamedTuple):
    """The `number`th way out of `source`. `arguments` is `None` for an unknown terminator."""

    source: Block
    number: int
    target: Block
    arguments: list[ir.Value] | None


class Graph:
    """The blocks that can be reached. A back edge's target is a loop's head."""

    def __init__(self, program: Program, entry: Block) -> None:
        self.leaving: dict[Block, list[Edge]] = {}

        def successors(block: Block) -> list[Block]:
            self.leaving[block] = _edges(program, block)
            return [edge.target for edge in self.leaving[block]]

        self.order = postorder([entry], successors)[::-1]
        self.rank = {block: number for number, block in enumerate(self.order)}
        self.forward: defaultdict[Block, list[Edge]] = defaultdict(list)
        self.back: dict[Block, list[Edge]] = {}
        for block in self.order:
            for edge in self.leaving[block]:
                if self.rank[edge.target] > self.rank[block]:
                    self.forward[edge.target].append(edge)
                else:
                    self.back.setdefault(edge.target, []).append(edge)
        self.dominator = dominators(self.order, lambda b: (e.source for e in self.forward[b]))
        # The head of the innermost loop around a block; for a head, around its own loop.
        self._enclosing: dict[Block, Block] = {}
        self.exits: defaultdict[Block, list[Edge]] = defaultdict(list)
        self.is_reducible = True
        for head in sorted(self.back, key=self.rank.__getitem__, reverse=True):
            self._claim_loop(head)
        for edge in itertools.chain.from_iterable(self.leaving.values() if self.back else ()):
            if head_ := self.innermost(edge.source):
                self._note_exit(edge, head_)

    def _claim_loop(self, head: Block) -> None:
        pending = [edge.source for edge in self.back[head]]
        while pending:
            block = pending.pop()
            while block in self._enclosing:
                block = self._enclosing[block]
            if self.rank[block] < self.rank[head]:
                self.is_reducible = False
            elif block is not head:
                self._enclosing[block] = head
                pending += [edge.source for edge in self.forward[block]]

    def _note_exit(self, edge: Edge, head: Block | None) -> None:
        while head is not None and head not in self.heads_around(edge.target):
            self.exits[head].append(edge)
            head = self._enclosing.get(head)

    def innermost(self, block: Block) -> Block | None:
        return block if block in self.back else self._enclosing.get(block)

    def heads_around(self, block: Block) -> list[Block]:
        """The heads of the loops that `block` is in, innermost first."""
        heads, head = [], self.innermost(block)
        while head is not None:
            heads.append(head)
            head = self._enclosing.get(head)
        return heads

    def dominates(self, above: Block, block: Block) -> bool:
        while self.rank[block] > self.rank[above]:
            block = self.dominator[block]
        return block is above


def graph_of(program: Program, block: Block) -> Graph:
    return program.once(Graph, block.region[0])


def dominates(program: Program, above: Block, block: Block) -> bool:
    """Whether `above` is entered on every way to `block`, which may be nested more deeply."""
    around = next((b for b in block.nest() if b.region is above.region), None)
    if around is None or around is above:
        return around is above
    graph = graph_of(program, above)
    return above in graph.rank and around in graph.rank and graph.dominates(above, around)


def is_inside(program: Program, block: Block, head: Block) -> bool:
    """Whether `block` is in the loop that starts at `head`."""
    if head is head.region[0]:
        return head.owner is not None and any(around.owner is head.owner for around in block.nest())
    around = next((b for b in block.nest() if b.region is head.region), None)
    return around is not None and head in graph_of(program, head).heads_around(around)


def returning_blocks(program: Program, region: list[Block]) -> list[Block]:
    """The blocks that hand control back to the op around them."""
    if len(region) < 2:
        return region
    graph = graph_of(program, region[0])
    return [b for b in graph.order if not graph.leaving[b] and b.nodes[-1].name not in STOPS]


def _edges(program: Program, block: Block) -> list[Edge]:
    last = block.nodes[-1]
    targets = [program.blocks[successor] for successor in last.op.successors]
    if last.name not in JUMPS | FORKS | SWITCHES:
        return [Edge(block, number, target, None) for number, target in enumerate(targets)]
    # After the operand that it tests, a branch lists each target's arguments in turn.
    operands = iter(list(last.op.operands)[last.name not in JUMPS :])
    return [
        Edge(block, number, target, list(itertools.islice(operands, len(target.block.arguments))))
        for number, target in enumerate(targets)
    ]
