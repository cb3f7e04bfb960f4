"""A memref type together with the run-time values of one buffer that has it.

The values never reach the tool. They are a witness that a case has a valid execution, without
which a proof about it would be empty.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings
from lowering.ir.target import Storage, Target


class Number(NamedTuple):
    """A size, stride, offset or index, which the IR either states or leaves dynamic."""

    value: int
    dynamic: bool = False

    def __str__(self) -> str:
        return "?" if self.dynamic else str(self.value)

    def times(self, other: Number) -> Number:
        """As MLIR infers types: a stated zero makes the product a stated zero."""
        if ZERO in (self, other):
            return ZERO
        return Number(self.value * other.value, self.dynamic or other.dynamic)

    def plus(self, other: Number) -> Number:
        return Number(self.value + other.value, self.dynamic or other.dynamic)


ZERO, ONE = Number(0), Number(1)
type Numbers = tuple[Number, ...]


def product(numbers: Numbers) -> Number:
    return Number(math.prod(n.value for n in numbers), any(n.dynamic for n in numbers))


class Buffer(NamedTuple):
    shape: Numbers
    element: str = "f32"
    # `None` is the identity layout.
    layout: Numbers | None = None
    offset: Number = ZERO
    space: int = 0
    ranked: bool = True

    @functools.lru_cache  # noqa: B019
    def __str__(self) -> str:
        space = f", {self.space}" if self.space else ""
        if not self.ranked:
            return f"memref<*x{self.element}{space}>"
        layout = ""
        if self.layout is not None:
            offset = "" if self.offset == ZERO else f", offset: {self.offset}"
            layout = f", strided<[{listed(self.layout)}]{offset}>"
        sizes = "".join(["?x" if dynamic else f"{value}x" for value, dynamic in self.shape])
        return f"memref<{sizes}{self.element}{layout}{space}>"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod([size.value for size in self.shape])

    @property
    def strides(self) -> Numbers:
        if self.layout is not None:
            return self.layout
        strides, stride = [], ONE
        for size in reversed(self.shape):
            strides.append(stride)
            # The identity layout states no stride outside a zero size.
            unstated = stride.dynamic or size.dynamic or not size.value
            stride = Number(stride.value * size.value, unstated)
        return tuple(reversed(strides))

    @property
    def is_identity(self) -> bool:
        """As MLIR has it, whose test is that the layout's affine map is the identity."""
        return self.layout in (None, (ONE,)) and self.offset == ZERO

    @property
    def is_static(self) -> bool:
        return not any(n.dynamic for n in (*self.shape, *(self.layout or ()), self.offset))

    def reach(self) -> tuple[int, int]:
        """The lowest element address and the end of the highest, were each zero size a one."""
        if self.layout is None:
            return 0, math.prod([size.value or 1 for size in self.shape])
        low = high = self.offset.value
        for size, stride in zip(self.shape, self.layout, strict=True):
            extent = max(size.value - 1, 0) * stride.value
            low, high = low + min(extent, 0), high + max(extent, 0)
        return low, high + 1

    def grounded(self) -> Buffer:
        """With the offset raised until no element lies before the start of the buffer."""
        low = self.reach()[0]
        return self._replace(offset=self.offset.plus(Number(-low))) if low < 0 else self

    def with_shape(self, shape: Iterable[Number]) -> Buffer:
        """The same elements and memory space, in the identity layout."""
        return Buffer(tuple(shape), self.element, space=self.space)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


@functools.cache
def storage_of(element: str, index_width: int) -> Storage:
    return Target(index_width=index_width).storage(ir.Type.parse(element, _context()))


@functools.cache
def _context() -> ir.Context:
    return bindings.make_context(threads=False)
