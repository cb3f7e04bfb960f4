"""A drawing of which element lies where."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

MAX_SLOTS = 128
_LINE_WIDTH = 88


def draw(offset: int, sizes: Sequence[int], strides: Sequence[int], slots: int, size: int) -> str:
    """Rows of `slots` cells of `size` bytes, each after its byte offset; nothing if too large."""
    if not 0 < max(slots, math.prod(sizes)) <= MAX_SLOTS:
        return ""
    held = defaultdict(list)
    for index in itertools.product(*map(range, sizes)):
        slot = offset + sum(i * stride for i, stride in zip(index, strides, strict=True))
        held[slot].append(f"[{','.join(map(str, index))}]")
    cells = [_cell(held[slot]) for slot in range(slots)]
    width = max(map(len, cells))
    most = max(_LINE_WIDTH // (width + 1), 1)
    # Rows as long as a stride show the shape.
    per_row = max((abs(s) for s in strides if 1 < abs(s) <= most), default=most)
    margin = len(str(slots * size))
    return "\n".join(
        f"{start * size:>{margin}} | "
        + " ".join(cell.ljust(width) for cell in cells[start : start + per_row]).rstrip()
        for start in range(0, slots, per_row)
    )


def _cell(indices: list[str]) -> str:
    if len(indices) > 1:
        return f"{indices[0]}+{len(indices) - 1}"
    return indices[0] if indices else "."
