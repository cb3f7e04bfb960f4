"""Plain text in aligned columns."""

from __future__ import annotations

from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    widths = [max(map(len, map(str, column))) for column in zip(*rows, strict=True)]
    line = indent + "  ".join([f"%-{width}s" for width in widths])
    return "\n".join([(line % tuple(row)).rstrip() for row in rows])
