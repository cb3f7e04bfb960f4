"""Plain text in aligned columns."""

from __future__ import annotations

from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        indent + "  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows
    )
