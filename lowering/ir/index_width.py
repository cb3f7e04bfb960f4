"""The widths that a user may choose for `index`."""

from __future__ import annotations

from lowering.report import Error

INDEX_WIDTHS = range(8, 65)


def check_index_width(width: int | None) -> None:
    """`None` leaves the width to the module."""
    if width is not None and width not in INDEX_WIDTHS:
        raise Error(f"index-bitwidth must be from 8 to 64, not {width}")
