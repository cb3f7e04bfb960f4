"""Listing the ops within an op."""

from __future__ import annotations

from mlir import ir


def operations_in(root: ir.Operation) -> list[ir.Operation]:
    """`root` and every op inside it, each before those that it contains."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found
