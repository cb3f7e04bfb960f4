"""What a memref type states. Facts only: the pass and the checker share no arithmetic."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from lowering.ir import limits

# MLIR's marker for `?` in shapes, strides and `static_*` attributes.
DYNAMIC = -(1 << 63)


class UnsupportedError(Exception):
    """A type, attribute or op that has no meaning here. Whoever catches it adds the location."""


class MemRef(NamedTuple):
    """A strided or unranked memref type. `None` stands for `?`.

    An unranked type has no shape, no strides and a dynamic offset.
    """

    type: ir.Type
    element: ir.Type
    memory_space: ir.Attribute | None
    ranked: bool
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    offset: int | None
    is_identity: bool

    @property
    def rank(self) -> int:
        return len(self.shape)


def is_memref(type: ir.Type) -> bool:
    return isinstance(type, (ir.MemRefType, ir.UnrankedMemRefType))


def holds_memrefs(type: ir.Type) -> bool:
    return is_memref(type) and is_memref(type.element_type)


def check_rank(rank: int) -> None:
    if rank > limits.MAX_RANK:
        raise UnsupportedError(f"rank {rank} is over the limit of {limits.MAX_RANK}")


def static(value: int) -> int | None:
    return None if value == DYNAMIC else value


def memref_of(type: ir.Type) -> MemRef:
    """Read a memref type. Callers that meet a type often should cache the result."""
    if isinstance(type, ir.UnrankedMemRefType):
        return MemRef(type, type.element_type, type.memory_space, False, (), (), None, False)
    shape = tuple(type.shape)
    check_rank(len(shape))
    if DYNAMIC in shape:
        shape = tuple(map(static, shape))
    layout = type.layout
    is_identity = isinstance(layout, ir.AffineMapAttr) and _is_identity(layout)
    if is_identity:
        strides, offset = _stated_identity_strides(shape), 0
    else:
        try:
            raw_strides, offset = type.get_strides_and_offset()
        except RuntimeError:
            raise UnsupportedError(
                f"the layout of '{type}' is not strided; run --normalize-memrefs first"
            ) from None
        strides = tuple(map(static, raw_strides))
    element, space = type.element_type, type.memory_space
    return MemRef(type, element, space, True, shape, strides, static(offset), is_identity)


def _is_identity(layout: ir.AffineMapAttr) -> bool:
    # As in MLIR, symbols that the map does not use leave it the identity.
    map = layout.value
    identity = ir.AffineMap.get_identity(map.n_dims, layout.context)
    return bool(map == identity or list(map.results) == list(identity.results))


def _stated_identity_strides(shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """What `getStridesAndOffset` states: nothing outside a dynamic or a zero size.

    Asking MLIR would abort on a shape whose product overflows.
    """
    strides: list[int | None] = []
    stride: int | None = 1
    for size in reversed(shape):
        strides.append(stride)
        stride = stride * size if stride and size and stride * size < -DYNAMIC else None
    return tuple(reversed(strides))
