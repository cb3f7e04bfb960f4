"""The shape of a symbolic value of each type, and where its scalars lie in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from mlir import ir

from lowering.ir import llvm_types
from lowering.ir.target import Target, round_up
from lowering.ir.types import MemRef, UnsupportedError, is_memref, memref_of
from lowering.semantics.buffers import vscale
from lowering.semantics.values import Bits, scalars, shaped_like
from lowering.smt import Term

# A larger array is one scalar, whose parts are not followed.
_MAX_MEMBERS = 512
# The width given to a type of an unknown dialect.
_OPAQUE_BITS = 64


class Slot(NamedTuple):
    """One scalar of a type."""

    offset: int
    width: int
    is_pointer: bool = False
    # It points to the descriptor of an unranked memref.
    is_descriptor: bool = False


class Shape(NamedTuple):
    # A value of the type with every scalar poison.
    poison: Any
    slots: tuple[Slot, ...]
    # The width of an integer, index or pointer; 0 for any other type.
    integer: int = 0
    memref: MemRef | None = None
    # A pointer's address space.
    space: int | None = None

    def of(self, values: Iterator[Bits]) -> Any:
        return shaped_like(self.poison, values)


class Shapes(dict[ir.Type, Shape]):
    """A memref has the shape of its descriptor, and every type that of the type it lowers to."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._descriptors: dict[tuple[int, int], Shape] = {}

    def __missing__(self, type: ir.Type) -> Shape:
        try:
            shape = self._build(type.maybe_downcast())
        except UnsupportedError:
            shape = _scalar(_OPAQUE_BITS)
        self[type] = shape
        return shape

    def size(self, type: ir.Type) -> Term:
        """The bytes that one of `type` takes in an array."""
        storage = self.target.storage(type.maybe_downcast())
        return storage.size * vscale() if storage.scalable else storage.size

    def stored_size(self, type: ir.Type) -> Term:
        """The bytes that a store of `type` writes, which leaves out padding at its end."""
        end = max((slot.offset + -(-slot.width // 8) for slot in self[type].slots), default=0)
        return end * vscale() if self.target.storage(type.maybe_downcast()).scalable else end

    def memref(self, type: ir.Type) -> MemRef | None:
        """The facts of a memref type. Raises `UnsupportedError` if it has no descriptor."""
        memref = self[type].memref
        if memref is None and is_memref(type):
            self._build(type)
        return memref

    def pointer(self, space: int = 0) -> Shape:
        width = self.target.layout.pointer(space).bits
        return Shape(Bits(0, width, True), (Slot(0, width, True),), width, space=space)

    def unranked(self) -> Shape:
        rank, pointer = _scalar(self.target.index_width), self.pointer()
        start = round_up(-(-rank.slots[0].width // 8), self.target.layout.pointer().alignment)
        slot = pointer.slots[0]._replace(offset=start, is_descriptor=True)
        return Shape((rank.poison, pointer.poison), (rank.slots[0], slot))

    def descriptor(self, space: int, rank: int) -> Shape:
        if (space, rank) not in self._descriptors:
            self._descriptors[space, rank] = self._descriptor(space, rank)
        return self._descriptors[space, rank]

    def _descriptor(self, space: int, rank: int) -> Shape:
        layout, index = self.target.layout, self.target.index_width
        pointer, integer = self.pointer(space), _scalar(index, integer=True)
        start = 2 * max(layout.pointer(space).bits // 8, layout.pointer(space).alignment)
        start += -start % layout.integer_alignment(index)
        step = -(-index // 8)
        slots = (
            pointer.slots[0],
            pointer.slots[0]._replace(offset=start // 2),
            *(Slot(start + k * step, index) for k in range(1 + 2 * rank)),
        )
        arrays = [(integer.poison,) * rank] * 2 if rank else []
        return Shape((pointer.poison, pointer.poison, integer.poison, *arrays), slots)

    def _build(self, type: ir.Type) -> Shape:
        target = self.target
        if isinstance(type, (ir.IntegerType, ir.IndexType)):
            return _scalar(target.scalar_bits(type) or 1, integer=True)
        if is_memref(type):
            memref = memref_of(type)
            if memref.ranked:
                shape = self.descriptor(target.address_space(memref), memref.rank)
            else:
                shape = self.unranked()
            return Shape(shape.poison, shape.slots, memref=memref)
        if (space := llvm_types.pointer_space(type)) is not None:
            return self.pointer(space)
        if isinstance(type, ir.VectorType):
            *outer, lanes = type.shape or [1]
            row = _scalar((target.scalar_bits(type.element_type) or _OPAQUE_BITS) * lanes)
            size = target.storage(type).size // math.prod(outer)
            for length in reversed(outer):
                row, size = _array(row, length, size), size * length
            return row
        if isinstance(type, ir.ComplexType):
            return self.struct([type.element_type] * 2)
        if array := llvm_types.array_parts(type):
            return _array(self[array[1]], array[0], target.storage(array[1]).size)
        if struct := llvm_types.struct_parts(type):
            return self.struct(struct[0], packed=struct[1])
        return _scalar(target.scalar_bits(type) or _OPAQUE_BITS)

    def struct(self, fields: list[ir.Type], *, packed: bool = False) -> Shape:
        offsets = self.target.field_offsets(map(self.target.storage, fields), packed=packed)
        shapes = [self[field] for field in fields]
        slots = [
            slot._replace(offset=slot.offset + offset)
            for shape, offset in zip(shapes, offsets, strict=False)
            for slot in shape.slots
        ]
        if [shape.integer and shape.slots[0].is_pointer for shape in shapes] == [False, True]:
            slots[-1] = slots[-1]._replace(is_descriptor=bool(shapes[0].integer))
        return Shape(tuple(shape.poison for shape in shapes), tuple(slots))


def _scalar(width: int, *, integer: bool = False) -> Shape:
    return Shape(Bits(0, width, True), (Slot(0, width),), width if integer else 0)


def _array(member: Shape, length: int, size: int) -> Shape:
    if length * len(member.slots) > _MAX_MEMBERS:
        return _scalar(length * size * 8)
    slots = (s._replace(offset=s.offset + k * size) for k in range(length) for s in member.slots)
    return Shape((member.poison,) * length, tuple(slots))


def fitted(values: Any, shape: Shape) -> Any | None:
    """The scalars of `values` as a value of `shape`, if there are as many."""
    found = scalars(values)
    if len(found) != len(shape.slots):
        return None
    return shape.of(bits.resized(slot.width) for bits, slot in zip(found, shape.slots, strict=True))
