"""Where each lane of a vector came from, so that lanes which were overwritten do not matter.

MLIR 19 builds a vector up from zeros and MLIR 22 from poison. The two are equal only once every
lane has been replaced.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering.semantics.values import Bits

# A vector and a position in it, or a scalar and `None`. A poison lane is `None`.
type Lane = tuple[Bits, int | None] | None
# Each move copies the whole list of lanes.
_MOST_LANES = 256


class Lanes:
    def __init__(self) -> None:
        self._known: dict[tuple[Bits, ir.Type], list[Lane]] = {}

    def remember(self, vector: Bits, type: ir.Type, lanes: list[Lane]) -> None:
        self._known[vector, type] = lanes

    def moved_by(self, op: ir.Operation, operands: Sequence[Any]) -> list[Lane] | None:
        """The lanes of the result; `None` unless `op` moves them to constant positions."""
        if op.name not in ("llvm.insertelement", "llvm.shufflevector"):
            return None
        type = op.operands[0].type
        if not isinstance(type, ir.VectorType) or type.scalable or type.shape[0] > _MOST_LANES:
            return None
        if not all(isinstance(value, Bits) for value in operands):
            return None
        lanes = self._of(operands[0], type)
        if op.name == "llvm.shufflevector":
            lanes += self._of(operands[1], type)
            return [lanes[n] if n >= 0 else None for n in op.attributes["mask"]]
        _, scalar, index = operands
        position = index.term
        if index.poison is not False or not isinstance(position, int):
            return None
        if not 0 <= position < len(lanes):
            return None
        lanes[position] = None if scalar.poison is True else (scalar, None)
        return lanes

    def _of(self, vector: Bits, type: ir.VectorType) -> list[Lane]:
        if vector.poison is True:
            return [None] * type.shape[0]
        return [*self._known.get((vector, type), ((vector, n) for n in range(type.shape[0])))]


def as_function(lanes: list[Lane], type: ir.Type) -> tuple[str, list[Bits]]:
    """A name and operands that two vectors share only if their lanes are the same."""
    used = [lane for lane in lanes if lane]
    pattern = [lane and (lane[0].width, lane[1]) for lane in lanes]
    return f"lanes of {type} {pattern}", [value for value, _ in used]
