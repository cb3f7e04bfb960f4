"""A memref as a symbolic value: where its elements lie, and what its type requires."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lowering import smt
from lowering.ir.target import Target
from lowering.ir.types import MemRef
from lowering.semantics.affine import apply_map
from lowering.smt import Cond, Term

_MAX_VSCALE = 1 << 10


class Buffer(NamedTuple):
    """A memref of known rank. Fields are true integers, not bits; the pointers count bytes."""

    type: MemRef
    allocated: Term
    aligned: Term
    offset: Term
    sizes: tuple[Term, ...]
    strides: tuple[Term, ...]

    @property
    def elements(self) -> Term:
        return smt.product(self.sizes)

    @property
    def is_empty(self) -> Cond:
        return smt.any_of(*[smt.eq(size, 0) for size in self.sizes])

    def position(self, indices: Sequence[Term]) -> Term:
        """How many elements past the aligned pointer an element lies."""
        return self.offset + smt.total(i * s for i, s in zip(indices, self.strides, strict=True))

    def contains(self, indices: Sequence[Term]) -> Cond:
        pairs = zip(indices, self.sizes, strict=True)
        return smt.all_of(*[smt.within(index, 0, size - 1) for index, size in pairs])

    def reach(self, indices: Sequence[Term] | None = None) -> tuple[Term, Term]:
        """The lowest and highest position of any element up to `indices`, or of any at all."""
        last = [size - 1 for size in self.sizes] if indices is None else indices
        if self.type.is_identity:
            return self.offset, self.position(last)
        # Indices are not negative, so a stride's sign is its step's.
        pairs = list(zip(last, self.strides, strict=True))
        down = smt.total(index * smt.minimum(0, stride) for index, stride in pairs)
        up = smt.total(index * smt.maximum(0, stride) for index, stride in pairs)
        return self.offset + down, self.offset + up

    @property
    def span(self) -> Term:
        """The elements from position 0 to the highest; none if the buffer is empty."""
        if self.type.is_identity:
            return self.elements
        return smt.ite(self.is_empty, 0, self.reach()[1] + 1)


class Unranked(NamedTuple):
    """A memref whose rank is known only at run time. `size` and `stride` take a dimension."""

    type: MemRef
    allocated: Term
    aligned: Term
    offset: Term
    rank: Term
    size: Callable[[Term], Term]
    stride: Callable[[Term], Term]

    def with_rank(self, rank: int) -> Buffer:
        sizes, strides = (tuple(map(field, range(rank))) for field in (self.size, self.stride))
        return Buffer(self.type, self.allocated, self.aligned, self.offset, sizes, strides)


def element_size(type: MemRef, target: Target) -> Term:
    storage = target.storage(type.element)
    return storage.size * vscale() if storage.scalable else storage.size


def vscale() -> Term:
    return smt.variable("vscale", 1, _MAX_VSCALE)


def row_major(sizes: Sequence[Term], innermost: Term = 1) -> tuple[Term, ...]:
    """The strides of a contiguous buffer. Zero is no special case."""
    strides = []
    for size in reversed(sizes):
        strides.append(innermost)
        innermost = innermost * size
    return tuple(reversed(strides))


def filled(static: Iterable[int | None], dynamic: Iterable[Term]) -> tuple[Term, ...]:
    """Each `None` replaced by the next dynamic value."""
    values = iter(dynamic)
    return tuple([next(values) if entry is None else entry for entry in static])


def laid_out(type: MemRef, sizes: Iterable[Term], symbols: Sequence[Term] = ()) -> Buffer:
    """A new buffer with null pointers, given its dynamic sizes and the symbols of its layout."""
    shape = filled(type.shape, sizes)
    if type.is_identity:
        return Buffer(type, 0, 0, 0, shape, row_major(shape))
    if type.offset is not None and None not in type.strides:
        return Buffer(type, 0, 0, type.offset, shape, filled(type.strides, ()))
    map = type.type.affine_map
    units = [[int(d == one) for d in range(type.rank)] for one in range(-1, type.rank)]
    offset, *ends = (apply_map(map, [*unit, *symbols])[0] for unit in units)
    return Buffer(type, 0, 0, offset, shape, tuple(end - offset for end in ends))


def as_stated(buffer: Buffer, type: MemRef) -> Buffer:
    """`buffer` under a type of its rank: what the type states replaces what was computed."""
    if not type.ranked:
        return buffer._replace(type=type)
    sizes = _stated(type.shape, buffer.sizes)
    if type.is_identity:
        return Buffer(type, buffer.allocated, buffer.aligned, 0, sizes, row_major(sizes))
    offset = buffer.offset if type.offset is None else type.offset
    strides = _stated(type.strides, buffer.strides)
    return Buffer(type, buffer.allocated, buffer.aligned, offset, sizes, strides)


def _stated(static: Sequence[int | None], values: Sequence[Term]) -> tuple[Term, ...]:
    return tuple([v if s is None else s for s, v in zip(static, values, strict=True)])


def conforms(buffer: Buffer, type: MemRef) -> Cond:
    """Whether `buffer` is a value of `type`."""
    stated = as_stated(buffer, type)
    conds = [smt.eq(a, b) for a, b in zip(buffer.sizes, stated.sizes, strict=True)]
    conds.append(smt.eq(buffer.offset, stated.offset))
    for k, (stride, wanted) in enumerate(zip(buffer.strides, stated.strides, strict=True)):
        if stride != wanted:
            exact = type.strides[k] is not None
            conds.append(smt.implies(exact or steps_along(stated, k), smt.eq(stride, wanted)))
    return smt.all_of(*conds, *[smt.ge(size, 0) for size in stated.sizes])


def steps_along(buffer: Buffer, dimension: int) -> Cond:
    """Whether a stride is used by any in-bounds index."""
    return smt.all_of(smt.gt(buffer.sizes[dimension], 1), smt.negate(buffer.is_empty))
