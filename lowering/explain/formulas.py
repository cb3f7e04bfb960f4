"""Python expressions for what a layout leaves to run time."""

from __future__ import annotations

import math
from collections.abc import Sequence

# A number, or a formula in `d0`, `d1`, ... (sizes), `s0`, `s1`, ... (strides) and `offset`.
type Amount = int | str


def product(factors: Sequence[Amount]) -> Amount:
    constant = math.prod(factor for factor in factors if isinstance(factor, int))
    names = [factor for factor in factors if isinstance(factor, str)]
    if not constant or not names:
        return constant
    if constant == 1 and len(names) == 1:
        return names[0]
    words = [name if name.isidentifier() else f"({name})" for name in names]
    return " * ".join(words if constant == 1 else [str(constant), *words])


def span(offset: Amount, sizes: Sequence[Amount], strides: Sequence[Amount]) -> str:
    """From 0 to the highest address of a strided layout that is not wholly static."""
    parts = [offset, 1]
    for size, stride in zip(sizes, strides, strict=True):
        reach = product([size - 1 if isinstance(size, int) else f"{size} - 1", stride])
        if stride == 1:
            parts += [size, -1]
        elif isinstance(stride, str) and reach:
            parts.append(f"max(0, {reach})")
        elif isinstance(stride, int) and stride > 0:
            parts.append(reach)
    constant = sum(part for part in parts if isinstance(part, int))
    highest = " + ".join(part for part in parts if isinstance(part, str)) or "0"
    if constant:
        highest += f" {'+-'[constant < 0]} {abs(constant)}"
    empty = " or ".join(f"{size} == 0" for size in sizes if isinstance(size, str))
    return f"0 if {empty} else {highest}" if empty else highest
