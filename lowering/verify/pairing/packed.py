"""The descriptors that lowered code builds. They show which site a wrong value comes from."""

from __future__ import annotations

import itertools
from typing import Any

from mlir import ir

from lowering import smt
from lowering.semantics.values import Bits, scalars
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Block, Effect, Event
from lowering.verify.machine.shapes import Shape
from lowering.verify.pairing.windows import Windows
from lowering.verify.sites import SourceSite

_SEARCHED = 16


class Packed:
    """The last value of each chain of insertvalue ops, in order. Each is handed out once."""

    def __init__(self, after: Machine) -> None:
        self._after = after
        inserts = after.packed or []
        continued = {op.operands[0] for op, _ in inserts}
        self._found: dict[ir.Operation, Any] = {
            op: value
            for op, value in inserts
            if op.result not in continued and len(value) in (3, 5) and isinstance(value[1], Bits)
        }

    def of_block(self, block: Block, shape: Shape) -> list[Any] | None:
        for op, value in self._found.items():
            blocks = [b for bits in value[:2] for b in self._after.memory.blocks_in(bits.term)]
            if block in blocks and len(scalars(value)) == len(shape.slots):
                return [self._take(op)]
        return None

    def nearest(self, site: SourceSite, wanted: Any, windows: Windows) -> Any | None:
        """The descriptor at the site's location, or else the next one that differs least."""
        fields = scalars(wanted)
        scored: list[tuple[bool, int, int, ir.Operation]] = []
        for op, value in itertools.islice(self._found.items(), _SEARCHED):
            found = scalars(value)
            if [bits.width for bits in found] == [bits.width for bits in fields]:
                pairs = zip(found, fields, strict=True)
                wrong = sum(smt.congruent(a.term, b.term, a.width) is not True for a, b in pairs)
                elsewhere = not windows.is_at(Event(Effect.FOREIGN, op, op, (), 0), site)
                if not elsewhere or wrong <= max(len(fields) // 2, 2):
                    scored.append((elsewhere, wrong, len(scored), op))
        return self._take(min(scored)[3]) if scored else None

    def _take(self, op: ir.Operation) -> Any:
        return self._found.pop(op)
