"""Affine maps over terms."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.smt import Term

_BINARY: dict[Any, Callable[[Term, Term], Term]] = {
    ir.AffineAddExpr: lambda a, b: a + b,
    ir.AffineMulExpr: lambda a, b: a * b,
    ir.AffineModExpr: smt.modulo,
    ir.AffineFloorDivExpr: smt.floor_div,
    ir.AffineCeilDivExpr: lambda a, b: -smt.floor_div(-a, b),
}


def apply_map(map: ir.AffineMap, operands: Sequence[Term]) -> list[Term]:
    """The results of a map, given its dimensions and then its symbols."""
    return [_value(expr, operands, map.n_dims) for expr in map.results]


def _value(expr: ir.AffineExpr, operands: Sequence[Term], dimensions: int) -> Term:
    text = str(expr)
    if text.lstrip("-").isdigit():
        return int(text)
    if text[1:].isdigit():
        return operands[int(text[1:]) + (dimensions if text[0] == "s" else 0)]
    for kind, operator in _BINARY.items():
        # Casting is the one test of an expression's kind that both builds have.
        with contextlib.suppress(ValueError):
            binary = kind(expr)
            left, right = (_value(side, operands, dimensions) for side in (binary.lhs, binary.rhs))
            return operator(left, right)
    raise UnsupportedError(f"the affine expression '{text}' is not modelled")
