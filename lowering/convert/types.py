"""The LLVM types that one target gives to memrefs and their elements."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable

from mlir import ir

from lowering.ir import llvm_types
from lowering.ir.bindings import Emitter, Template, emitter
from lowering.ir.index_width import INDEX_WIDTHS
from lowering.ir.target import Target
from lowering.ir.types import MemRef, UnsupportedError, is_memref, memref_of
from lowering.ir.uses import UseFinder

type Attributes = dict[str, ir.Attribute]


class IntType:
    """An integer type that the builder computes in."""

    def __init__(self, width: int, context: ir.Context, *, is_index: bool = False) -> None:
        self.width = width
        self.type = ir.IntegerType.get_signless(width, context)
        self.results = [self.type]
        self.max = (1 << (width - 1)) - 1
        self._literal_type = ir.IndexType.get(context) if is_index else self.type
        self.constant = functools.cache(self._constant)
        self.flagged = functools.cache(self._flagged)

    def wrap(self, value: int) -> int:
        if -self.max <= value <= self.max:
            return value
        return (value + self.max + 1) % (1 << self.width) - self.max - 1

    def fits(self, value: int) -> bool:
        return self.wrap(value) == value

    def _constant(self, value: int) -> Emitter:
        literal = ir.IntegerAttr.get(self._literal_type, self.wrap(value))
        return emitter("llvm.mlir.constant", self.type, {"value": literal})

    def _flagged(self, name: str, flags: str) -> Template:
        return Template(f"{name} %a0, %a1 overflow<{flags}> : {self.type}", [self.type] * 2)


class Element:
    """An element type in one address space: what pointers to it need to know."""

    def __init__(self, memref: MemRef, types: Types) -> None:
        self.source = memref.element
        self.type = types.convert(memref.element)
        self.text = str(self.type)
        self.is_converted = self.type != self.source
        self.size, self.alignment, self.scalable = types.target.storage(memref.element)
        # `None` unless it is a scalar.
        self.bits = types.target.scalar_bits(self.type)
        # LLVM's default layout, which applies until a target is set, aligns no integer past 8.
        is_understated = self.alignment > max(8, Target(layout="").storage(self.type).alignment)
        self._stated_alignment = self.alignment if is_understated else None
        self.space = types.target.address_space(memref)
        self.pointer = types.pointer(self.space)
        # The getelementptr to an element, by its flags.
        self.step = functools.cache(
            functools.partial(types.step, self.pointer, self.type, types.index)
        )
        # What tells apart the helpers for different elements.
        self.name = re.sub(r"\W+", "_", self.text).strip("_")
        # Offsets from a pointer are signed, both as index and inside getelementptr.
        offset_bits = types.target.layout.pointer(self.space).index_bits
        self.max_bytes = min(types.index.max, (1 << (offset_bits - 1)) - 1)

    def alignment_to_state(self, requested: int | None) -> int | None:
        """For an alloca or a global: what is asked, but never below the element's own."""
        return max(requested, self.alignment) if requested else self._stated_alignment


class MemRefInfo:
    """A memref type's facts, with its element and its descriptor struct."""

    __slots__ = ("element", "facts", "is_static", "struct")

    def __init__(self, facts: MemRef, element: Element, struct: ir.Type) -> None:
        self.facts = facts
        self.element = element
        self.struct = struct
        stated = () if facts.is_identity else (facts.offset, *facts.strides)
        # Whether the type alone gives the size of a buffer.
        self.is_static = None not in facts.shape and None not in stated


class Types:
    """Converts types for a target, and caches the types and attributes that ops are built from."""

    def __init__(self, target: Target, context: ir.Context) -> None:
        if target.index_width not in INDEX_WIDTHS:
            raise UnsupportedError(f"index must have 8 to 64 bits, not {target.index_width}")
        self.target = target
        self.context = context
        self.parse = functools.cache(lambda text: ir.Type.parse(text, context))
        self.attribute = functools.cache(lambda text: ir.Attribute.parse(text, context))
        self.attributes_of = functools.cache(self._attributes_of)
        self.integer = functools.cache(self._integer)
        self.convert = functools.cache(self._convert)
        self.memref = functools.cache(self._memref)
        self.alloca_attributes = functools.cache(self._alloca_attributes)
        self.step = functools.cache(self._step)
        self.position = functools.cache(self._position)
        self.descriptor = functools.cache(self._descriptor)
        self.descriptor_positions = functools.cache(self._descriptor_positions)
        self.pointer = functools.cache(lambda space: self.parse(f"!llvm.ptr<{space}>"))
        self.index = IntType(target.index_width, context, is_index=True)
        self.size_t = self.integer(target.layout.pointer().index_bits)
        self.bool = self.integer(1)
        self.uses = UseFinder(context)
        self.byte = self.parse("i8")
        self.generic_pointer = self.pointer(0)
        self.functions: dict[Hashable, object] = {}
        # Declarations, and helpers that call nothing, to copy into the next module that needs them.
        self.prototypes: dict[Hashable, ir.Operation] = {}
        self._elements: dict[tuple[ir.Type, ir.Attribute | None], Element] = {}

    def _attributes_of(self, op_text: str) -> Attributes:
        op = ir.Operation.parse(op_text, context=self.context)
        named = (op.attributes[n] for n in range(len(op.attributes)))
        return {attribute.name: attribute.attr for attribute in named}

    def _alloca_attributes(self, element: ir.Type, alignment: int | None) -> Attributes:
        aligned = {"alignment": self.attribute(f"{alignment} : i64")} if alignment else {}
        return {"elem_type": ir.TypeAttr.get(element, self.context), **aligned}

    def _step(self, pointer: ir.Type, element: ir.Type, count: IntType, flags: str) -> Template:
        signature = f"({pointer}, {count.type}) -> {pointer}"
        text = f"llvm.getelementptr {flags} %a0[%a1] : {signature}, {element}"
        return Template(text, [pointer, count.type])

    def _integer(self, width: int) -> IntType:
        return self.index if width == self.index.width else IntType(width, self.context)

    def _position(self, *path: int) -> Attributes:
        return {"position": ir.DenseI64ArrayAttr.get(list(path), self.context)}

    def _descriptor(self, pointer: ir.Type, rank: int) -> ir.Type:
        index = self.index.type
        arrays = f", array<{rank} x {index}>" * 2 if rank else ""
        return self.parse(f"!llvm.struct<({pointer}, {pointer}, {index}{arrays})>")

    def _descriptor_positions(self, rank: int) -> list[Attributes]:
        """Those of the two pointers, the offset, the sizes and the strides."""
        arrays = [self.position(array, n) for array in (3, 4) for n in range(rank)]
        return [self.position(0), self.position(1), self.position(2), *arrays]

    def _memref(self, type: ir.Type) -> MemRefInfo:
        facts = memref_of(type)
        key = facts.element, facts.memory_space
        element = self._elements.get(key)
        if element is None:
            element = self._elements[key] = Element(facts, self)
        if not facts.ranked:
            return MemRefInfo(facts, element, self.parse(f"!llvm.struct<({self.index.type}, ptr)>"))
        if self.index.width < 64:
            self._check_fits_index(facts)
        return MemRefInfo(facts, element, self.descriptor(element.pointer, len(facts.shape)))

    def _check_fits_index(self, facts: MemRef) -> None:
        stated = [("size", size) for size in facts.shape]
        if 0 not in facts.shape and not facts.is_identity:
            # A stride that no index is ever multiplied by may wrap.
            stated += [
                ("stride", s) for s, n in zip(facts.strides, facts.shape, strict=True) if n != 1
            ]
            stated.append(("offset", facts.offset))
        for what, value in stated:
            if value is not None and not self.index.fits(value):
                raise UnsupportedError(
                    f"{what} {value} of '{facts.type}' does not fit a {self.index.width}-bit index"
                )

    def _convert(self, type: ir.Type) -> ir.Type:
        """The type that MLIR's own conversions give, so that their casts and ours cancel."""
        if is_memref(type):
            return self.memref(type).struct
        if isinstance(type, ir.ComplexType):
            part = self.convert(type.element_type)
            return self.parse(f"!llvm.struct<({part}, {part})>")
        if isinstance(type, ir.VectorType):
            self.target.storage(type)
            *outer, lanes = type.shape or [1]
            length = f"[{lanes}]" if type.scalable else lanes
            text = f"vector<{length}x{self.convert(type.element_type)}>"
            for size in reversed(outer):
                text = f"!llvm.array<{size} x {text}>"
            return self.parse(text)
        if (space := llvm_types.pointer_space(type)) is not None:
            return self.pointer(space)
        if str(type).startswith("!llvm."):
            return type
        bits = self.target.scalar_bits(type)
        if bits is None:
            raise UnsupportedError(f"'{type}' has no LLVM type")
        return type if bits > 8 and llvm_types.float_width(type) else self.parse(f"i{bits}")


class Targets:
    """The `Types` of each target met in one context, kept from module to module."""

    def __init__(self) -> None:
        self._types: dict[Hashable, Types] = {}

    def types_at(self, module: ir.Operation, index_width: int | None) -> Types:
        key = index_width, Target.attributes_at(module)
        if key not in self._types:
            self._types[key] = Types(Target.of(module, index_width), module.context)
        return self._types[key]
