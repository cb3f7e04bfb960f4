"""The widths that a user may choose for `index`."""

from __future__ import annotations

from lowering.report import Error

MAX_INDEX_WIDTH = 128


def check_index_width(width: int | None) -> None:
    """`None` leaves the width to the module."""
    if width is not None and not 2 <= width <= MAX_INDEX_WIDTH:
        raise Error(f"the index width must be from 2 to {MAX_INDEX_WIDTH} bits, not {width}")
