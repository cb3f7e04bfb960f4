"""A memref as separate values. They become MLIR's struct only where one is needed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlir import ir

from lowering.convert.builder import Builder, Lazy, Operand, Site
from lowering.convert.types import MemRefInfo
from lowering.ir import bindings

_ALLOCATED, _ALIGNED, _OFFSET, _SIZES, _STRIDES = range(5)
# A function's first few structs read as MLIR's do. In more, sharing constant fields halves the ops.
_PACKED_IN_FULL = 4


class Descriptor:
    """A ranked memref, defined at `site`."""

    __slots__ = (
        "_first", "_last_access", "aligned", "allocated", "info", "offset", "site", "sizes",
        "strides", "struct",
    )  # fmt: skip

    def __init__(
        self,
        site: Site,
        info: MemRefInfo,
        allocated: Operand,
        aligned: Operand,
        offset: Operand,
        sizes: Sequence[Operand],
        strides: Sequence[Operand],
    ) -> None:
        self.site = site
        self.info = info
        self.allocated = allocated
        self.aligned = aligned
        self.offset = offset
        self.sizes = sizes
        self.strides = strides
        self.struct: Operand | None = None
        self._first: ir.Value | None = None
        self._last_access: tuple[ir.Block, bool, Sequence[Operand], ir.Value] | None = None

    def viewed(
        self,
        b: Builder,
        info: MemRefInfo,
        offset: Operand,
        sizes: Sequence[Operand],
        strides: Sequence[Operand],
    ) -> Descriptor:
        """Another view of this buffer. What its type states wins over what is passed."""
        facts = info.facts
        if facts.ranked:
            offset = offset if facts.offset is None else facts.offset
            sizes = _stated(facts.shape, sizes)
            strides = _stated(facts.strides, strides)
        return Descriptor(b.site, info, self.allocated, self.aligned, offset, sizes, strides)

    def retyped(self, b: Builder, info: MemRefInfo) -> Descriptor:
        return self.viewed(b, info, self.offset, self.sizes, self.strides)

    def first(self, b: Builder) -> ir.Value:
        """The address of the element whose indices are all 0."""
        if self._first is None:
            element = self.info.element.type
            self._first = b.at(self.site, b.advance, self.aligned, self.offset, element)
        return self._first

    def address(
        self, b: Builder, indices: Sequence[Operand], *, in_bounds: bool = True
    ) -> ir.Value:
        """The address of an element. Indices that are `in_bounds` earn the no-wrap flags."""
        block, last = b.ip.block, self._last_access
        # A store often follows a load of the same element.
        if last and last[0] == block and last[1] == in_bounds and last[2] == indices:
            return last[3]
        address = self._first or self.first(b)
        # Each partial sum is the distance between two elements, so none wraps as a signed number.
        # As an unsigned one it does, once a stride is negative.
        forward = True
        is_identity = self.info.facts.is_identity
        no_wrap = _NO_WRAP[in_bounds]
        distance: Operand = 0
        for index, stride in zip(indices, self.strides, strict=True):
            if type(index) is int and index == 0:
                continue
            steps_forward = is_identity or (type(stride) is int and stride >= 0)
            forward = forward and steps_forward
            term = b.mul(index, stride, None, no_wrap[steps_forward])
            distance = b.add(distance, term, None, no_wrap[forward])
        if type(distance) is not int or distance:
            step = self.info.element.step(_STEP_FLAGS[in_bounds][forward])
            address = step.create(address, b.value(distance), b.location, b.ip)
        self._last_access = block, in_bounds, indices, address
        return address

    def packed(self, b: Builder) -> Operand:
        """The struct, which is built when it is first needed."""
        if self.struct is None:
            self.struct = Lazy(self.site, self._pack, b)
        return self.struct

    def pack(self, b: Builder) -> ir.Value:
        return b.value(self.packed(b))

    def _pack(self, b: Builder) -> ir.Value:
        fields = self.allocated, self.aligned, self.offset, *self.sizes, *self.strides
        info, rank = self.info, len(self.sizes)
        type = info.struct if info.facts.ranked else b.types.descriptor(info.element.pointer, rank)
        positions = b.types.descriptor_positions(rank)
        b.scope.packed += 1
        if b.scope.packed <= _PACKED_IN_FULL:
            return b.struct(type, list(map(b.value, fields)), positions)
        constants, values, places = [], [], []
        for number in _sharing_order(rank):
            if isinstance(field := fields[number], int):
                constants.append((number, field))
            else:
                values.append(b.value(field))
                places.append(positions[number])
        return b.struct(type, values, places, b.constant_struct(type, constants, positions))

    @classmethod
    def unpack(cls, b: Builder, info: MemRefInfo, struct: ir.Value) -> Descriptor:
        site, facts, extract = b.site, info.facts, b.extract
        pointer, index = info.element.pointer, b.types.index.type

        def fields(stated: Sequence[int | None], array: int) -> list[Operand]:
            return [
                Lazy(site, extract, struct, index, array, dimension) if value is None else value
                for dimension, value in enumerate(stated)
            ]

        descriptor = cls(
            site,
            info,
            Lazy(site, extract, struct, pointer, _ALLOCATED),
            Lazy(site, extract, struct, pointer, _ALIGNED),
            Lazy(site, extract, struct, index, _OFFSET) if facts.offset is None else facts.offset,
            fields(facts.shape, _SIZES),
            fields(facts.strides, _STRIDES),
        )
        descriptor.struct = struct
        return descriptor


# By whether the indices are in bounds, and then by whether every step is forward.
_NO_WRAP = ("", ""), ("nsw", "nsw, nuw")
_STEP_FLAGS = ("", ""), ("inbounds", bindings.INBOUNDS_NUW)


@functools.cache
def _sharing_order(rank: int) -> list[int]:
    """A struct's fields by number, with the innermost dimensions first: those differ least."""
    dimensions = [n for d in reversed(range(rank)) for n in (_SIZES + rank + d, _SIZES + d)]
    return [_ALLOCATED, _ALIGNED, _OFFSET, *dimensions]


def _stated(stated: Sequence[int | None], computed: Sequence[Operand]) -> list[Operand]:
    return [c if s is None else s for s, c in zip(stated, computed, strict=True)]


class Unranked:
    """An unranked memref: a rank and a pointer to a descriptor in memory.

    `known` is that descriptor where we can see it, so that nothing has to go through memory.
    """

    __slots__ = ("info", "known", "pointer", "rank", "site", "struct")

    def __init__(
        self,
        site: Site,
        info: MemRefInfo,
        rank: Operand,
        pointer: Operand,
        known: Descriptor | None = None,
    ) -> None:
        self.site = site
        self.info = info
        self.rank = rank
        self.pointer = pointer
        self.known = known
        self.struct: ir.Value | None = None

    def pack(self, b: Builder) -> ir.Value:
        if self.struct is None:
            positions = [b.types.position(0), b.types.position(1)]
            fields = [b.value(self.rank), b.value(self.pointer)]
            self.struct = b.at(self.site, b.struct, self.info.struct, fields, positions)
        return self.struct

    @classmethod
    def unpack(cls, b: Builder, info: MemRefInfo, struct: ir.Value) -> Unranked:
        rank = Lazy(b.site, b.extract, struct, b.types.index.type, 0)
        pointer = Lazy(b.site, b.extract, struct, b.types.generic_pointer, 1)
        unranked = cls(b.site, info, rank, pointer)
        unranked.struct = struct
        return unranked

    def ranked(self, b: Builder, rank: int | None = None) -> Descriptor:
        """The descriptor, taken to have `rank`. Without one, use only its pointers and offset."""
        if self.known and rank in (None, len(self.known.sizes)):
            return self.known
        pointer, index = self.info.element.pointer, b.types.index.type

        def field(type: ir.Type, address: Callable[[Builder, int], ir.Value], n: int) -> Lazy:
            return Lazy(b.site, lambda: b.load(type, address(b, n)))

        allocated, aligned = (field(pointer, self.pointer_address, n) for n in range(2))
        rank = rank or 0
        offset, *rest = (field(index, self.integer_address, n) for n in range(1 + 2 * rank))
        return Descriptor(b.site, self.info, allocated, aligned, offset, rest[:rank], rest[rank:])

    def pointer_address(self, b: Builder, position: int) -> ir.Value:
        return b.advance(self.pointer, position, self.info.element.pointer)

    def integer_address(self, b: Builder, position: Operand) -> ir.Value:
        """Where the offset (at 0), the sizes and then the strides are stored."""
        offset = b.advance(self.pointer, integers_start(b, self.info), b.types.byte)
        return b.advance(offset, position, b.types.index.type)


def integers_start(b: Builder, info: MemRefInfo) -> int:
    """The byte offset of the first integer in a stored descriptor."""
    target = b.types.target
    fields = [info.element.pointer, info.element.pointer, b.types.index.type]
    return target.field_offsets(map(target.storage, fields))[_OFFSET]
