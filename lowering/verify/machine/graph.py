"""The order in which to run the blocks of a region, and its natural loops."""

from __future__ import annotations

from mlir import ir

from lowering.ir.types import UnsupportedError
from lowering.ir.walk import listed


class Graph:
    """Blocks are numbered in reverse postorder, with a branch's first target first."""

    def __init__(self, region: ir.Region) -> None:
        blocks = listed(region.blocks)
        self.ops = [[op.operation for op in listed(block.operations)] for block in blocks]
        self.arguments = [list(block.arguments) for block in blocks]
        # The blocks of the loop at each header.
        self.loops: dict[int, set[int]] = {}
        self.successors: list[list[int]] = [[]]
        self.order = [0]
        if len(blocks) > 1:
            self._connect()

    def _connect(self) -> None:
        # Blocks are not hashable in every build, but their first ops are.
        number = {ops[0]: n for n, ops in enumerate(self.ops)}
        self.successors = [
            [number[target.operations[0].operation] for target in ops[-1].successors]
            for ops in self.ops
        ]
        self.order, back_edges = self._search()
        self.rank = {block: n for n, block in enumerate(self.order)}
        predecessors: dict[int, list[int]] = {block: [] for block in self.order}
        for block in self.order:
            for target in self.successors[block]:
                predecessors[target].append(block)
        for latch, header in back_edges:
            members, pending = self.loops.setdefault(header, {header}), [latch]
            while pending:
                if (block := pending.pop()) not in members:
                    if block == 0:
                        raise UnsupportedError("a loop has more than one entry")
                    members.add(block)
                    pending += predecessors[block]

    def _search(self) -> tuple[list[int], list[tuple[int, int]]]:
        finished, back_edges = [], []
        open_, seen = {0}, {0}
        stack = [(0, list(self.successors[0]))]
        while stack:
            block, targets = stack[-1]
            if not targets:
                finished.append(stack.pop()[0])
                open_.remove(block)
            elif (target := targets.pop()) in open_:
                back_edges.append((block, target))
            elif target not in seen:
                seen.add(target)
                open_.add(target)
                stack.append((target, list(self.successors[target])))
        return finished[::-1], back_edges

    def is_dead_end(self, block: int) -> bool:
        return bool(self.ops[block][-1].name == "llvm.unreachable")
