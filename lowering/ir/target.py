"""The machine that a module is compiled for, and how it stores each type."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from mlir import ir

from lowering.ir import llvm_types, triples
from lowering.ir.data_layout import DataLayout
from lowering.ir.types import MemRef, UnsupportedError, is_memref, memref_of

MODULE_OPS = frozenset({"builtin.module", "gpu.module"})

_TARGET_ATTRIBUTES = "llvm.target_triple", "llvm.data_layout", "targets", "dlti.dl_spec"
# The two builds print a dlti entry as `<KEY, VALUE>` and as `KEY = VALUE`.
_DLTI_INDEX = re.compile(r"[< ]index(?:,| =) (\d+)")
_DLTI_TYPE = re.compile(
    r"[< ](!llvm\.ptr(?:<(\d+)>)?|[if]\d+)(?:,| =) dense<([^>]*)> : vector<(\d+)"
)
_DLTI_ALLOCA_SPACE = re.compile(r'"dlti\.alloca_memory_space"(?:,| =) (\d+)')


class Storage(NamedTuple):
    """LLVM's allocation size and ABI alignment, in bytes. A scalable size is per `vscale`."""

    size: int
    alignment: int
    scalable: bool = False


class Target:
    """A triple, its data layout, and the width that `index` lowers to."""

    def __init__(
        self, triple: str | None = None, layout: str | None = None, index_width: int = 64
    ) -> None:
        self.triple = triple or triples.host_triple()
        layout = triples.layout_of_triple(self.triple) if layout is None else layout
        if layout is None:
            raise UnsupportedError(
                f"the data layout of '{self.triple}' is not known; "
                "give the module an llvm.data_layout attribute"
            )
        self.layout = DataLayout(layout)
        self.index_width = index_width
        self._storage: dict[ir.Type, Storage] = {}

    @classmethod
    def of(cls, op: ir.Operation, index_width: int | None = None) -> Target:
        """The target in force at `op`. An `index_width` overrides what dlti says."""
        target = cls()
        for attributes in cls.attributes_at(op):
            target = target._within(dict(zip(_TARGET_ATTRIBUTES, attributes, strict=True)))
        return target.with_index_width(index_width or target.index_width)

    @staticmethod
    def attributes_at(op: ir.Operation) -> tuple[tuple[str, ...], ...]:
        """All that the target at `op` depends on, from the outermost module in."""
        found = []
        while op is not None:
            if op.name in MODULE_OPS and len(given := op.attributes):
                texts = tuple(str(given[n]) if n in given else "" for n in _TARGET_ATTRIBUTES)
                found += [texts] * any(texts)
            op = op.parent
        return tuple(reversed(found))

    def with_index_width(self, width: int) -> Target:
        return Target(self.triple, self.layout.text, width)

    def _within(self, text: dict[str, str]) -> Target:
        triple = text["llvm.target_triple"].strip('"')
        if "#rocdl.target" in text["targets"]:
            triple = triple or triples.AMDGPU
        elif "#nvvm.target" in text["targets"]:
            triple = triple or triples.NVPTX
        spec = text["dlti.dl_spec"]
        layout = text["llvm.data_layout"].strip('"') or None
        if layout is None:
            inherited = triples.layout_of_triple(triple) if triple else self.layout.text
            layout = "-".join(filter(None, [inherited, *_dlti_as_llvm(spec)])) or None
        index = _DLTI_INDEX.search(spec)
        return Target(triple or self.triple, layout, int(index[1]) if index else self.index_width)

    def address_space(self, memref: MemRef) -> int:
        """The LLVM address space of a memref's pointers."""
        space = memref.memory_space
        if space is None:
            return 0
        if isinstance(space, ir.IntegerAttr):
            if not 0 <= space.value < 1 << 24:
                raise UnsupportedError(f"LLVM has no address space {space.value}")
            return int(space.value)
        known = {
            "#gpu.address_space<global>": 1,
            "#gpu.address_space<workgroup>": 3,
            # MLIR's NVVM lowering leaves it to LLVM to find local memory.
            "#gpu.address_space<private>": 0 if self.triple.startswith("nvptx") else 5,
            "#ptr.generic_space": 0,
            "#amdgpu.address_space<fat_raw_buffer>": 7,
        }
        if str(space) not in known:
            raise UnsupportedError(
                f"memory space {space} has no LLVM address space; map it to an integer first"
            )
        return known[str(space)]

    def storage(self, type: ir.Type) -> Storage:
        """How an LLVM dialect type, or the one that a builtin type lowers to, lies in memory."""
        found = self._storage.get(type)
        if found is None:
            found = self._storage[type] = self._measure(type)
        return found

    def scalar_bits(self, type: ir.Type) -> int | None:
        """The width of an integer, index, float or pointer; `None` for any other type."""
        if isinstance(type, ir.IndexType):
            return self.index_width
        if isinstance(type, ir.IntegerType):
            return type.width or None
        if (space := llvm_types.pointer_space(type)) is not None:
            return self.layout.pointer(space).bits
        return llvm_types.float_width(type)

    def _measure(self, type: ir.Type) -> Storage:
        if bits := self.scalar_bits(type):
            if (space := llvm_types.pointer_space(type)) is not None:
                return _padded(bits, self.layout.pointer(space).alignment)
            # Floats of eight bits or fewer lower to integers.
            if bits > 8 and llvm_types.float_width(type):
                return _padded(bits, self.layout.float_alignment(bits))
            return _padded(bits, self.layout.integer_alignment(bits))
        if isinstance(type, ir.VectorType) and (bits := self.scalar_bits(type.element_type)):
            # Only the last dimension is an LLVM vector; the others are arrays.
            *outer, lanes = type.shape or [1]
            if not any(type.scalable_dims[:-1]):
                row = _padded(bits * lanes, self.layout.vector_alignment(bits * lanes))
                return Storage(row.size * math.prod(outer), row.alignment, type.scalable)
        if isinstance(type, ir.ComplexType):
            return self.struct_storage([self.storage(type.element_type)] * 2)
        if is_memref(type):
            return self._descriptor_storage(memref_of(type))
        if array := llvm_types.array_parts(type):
            element = self.storage(array[1])
            return element._replace(size=element.size * array[0])
        if struct := llvm_types.struct_parts(type):
            return self.struct_storage(map(self.storage, struct[0]), packed=struct[1])
        raise UnsupportedError(f"'{type}' has no LLVM type")

    def _descriptor_storage(self, memref: MemRef) -> Storage:
        index = _padded(self.index_width, self.layout.integer_alignment(self.index_width))
        spec = self.layout.pointer(self.address_space(memref) if memref.ranked else 0)
        pointer = _padded(spec.bits, spec.alignment)
        if not memref.ranked:
            return self.struct_storage([index, pointer])
        return self.struct_storage([pointer, pointer] + [index] * (1 + 2 * memref.rank))

    def field_offsets(self, fields: Iterable[Storage], *, packed: bool = False) -> list[int]:
        """Where each field of a struct starts, and then where the last one ends."""
        offsets, end = [], 0
        for field in fields:
            offsets.append(end if packed else round_up(end, field.alignment))
            end = offsets[-1] + field.size
        return [*offsets, end]

    def struct_storage(self, fields: Iterable[Storage], *, packed: bool = False) -> Storage:
        fields = list(fields)
        end = self.field_offsets(fields, packed=packed)[-1]
        if packed:
            return Storage(end, 1)
        alignment = max([self.layout.aggregate_alignment, *(f.alignment for f in fields)])
        return Storage(round_up(end, alignment), alignment)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _padded(bits: int, alignment: int) -> Storage:
    return Storage(round_up(-(-bits // 8), alignment), alignment)


def _dlti_as_llvm(spec: str) -> Iterable[str]:
    """The entries of a `#dlti.dl_spec` that a data layout string can state."""
    for name, space, numbers, length in _DLTI_TYPE.findall(spec):
        fields = re.findall(r"\d+", numbers)
        key = f"p{space}" if name.startswith("!") else name
        yield ":".join([key, *(fields * int(length) if len(fields) == 1 else fields)])
    if alloca_space := _DLTI_ALLOCA_SPACE.search(spec):
        yield f"A{alloca_space[1]}"
