"""Listing the ops within an op."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from mlir import ir

from lowering.ir.target import MODULE_OPS


def body_of(op: ir.Operation) -> ir.Block:
    return op.regions[0].blocks[0]


def listed(items: Any) -> list[Any]:
    """A region's blocks or a block's ops. Iterating to their end would throw a C++ exception."""
    return list(itertools.islice(items, len(items)))


def operations_in(root: ir.Operation) -> list[ir.Operation]:
    """`root` and every op inside it, each before those that it contains."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def reached_from(entry: ir.Block, *barriers: ir.Block) -> set[ir.Block]:
    """`barriers`, and the blocks that control can reach without leaving one of those."""
    reached, pending = {entry, *barriers}, [entry]
    while pending:
        operations = pending.pop().operations
        successors = set(operations[len(operations) - 1].successors) - reached
        reached |= successors
        pending += successors
    return reached


def top_level_ops(roots: Iterable[ir.Operation]) -> Iterator[ir.Operation]:
    """`roots`, with each module replaced by the ops in it, at any depth."""
    pending = list(roots)[::-1]
    while pending:
        op = pending.pop().operation
        if op.name in MODULE_OPS:
            pending += list(body_of(op).operations)[::-1]
        else:
            yield op
