"""What a rule sees: the builder, and the lowered form of each source value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast

from mlir import ir

from lowering.convert.builder import CAST, Builder, Operand
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.layout import Layout, lay_out
from lowering.convert.options import Options
from lowering.convert.scopes import Scopes, block_of
from lowering.convert.stack import Stack
from lowering.convert.types import MemRefInfo, Targets
from lowering.ir.types import DYNAMIC, is_memref

type Lowered = Operand | Descriptor | Unranked


class Rewriter(Builder):
    def __init__(self, options: Options, targets: Targets) -> None:
        super().__init__()
        self.options = options
        self.scopes = Scopes(options, targets)
        self.stack = Stack()
        self.lowered: dict[ir.Value, Lowered] = {}
        # Whether an allocated pointer is null, where the `null` policy has settled that.
        self.is_null: dict[ir.Value, bool] = {}
        # What the functions being lowered return.
        self.returned: set[ir.Value] = set()
        # The gpu ops of the function, numbered in order.
        self.gpu_order: dict[ir.Operation, int] = {}
        self._static_layouts: dict[tuple[MemRefInfo, int], Layout] = {}
        self._integers: dict[ir.Attribute, list[int]] = {}

    def finish_portion(self) -> None:
        self.stack.release_loops(self)
        self.erase_markers()
        self.scopes.clear()
        self.lowered.clear()
        self.is_null.clear()

    def info(self, value: ir.Value) -> MemRefInfo:
        return self.types.memref(value.type)

    def index(self, value: ir.Value) -> Operand:
        found = self.lowered.get(value)
        if found is None:
            owner = value.owner
            if not isinstance(owner, ir.Block) and owner.name in _CONSTANTS:
                found = self.types.index.wrap(owner.attributes["value"].value)
            else:
                found = self._cast_after(owner, value, self.types.index.type)
            self.lowered[value] = found
        return found

    def integers(self, op: ir.Operation, name: str) -> list[int]:
        attribute = op.attributes[name]
        found = self._integers.get(attribute)
        if found is None:
            found = self._integers[attribute] = list(attribute)
        return found

    def mixed(self, op: ir.Operation, name: str, dynamic: Iterator[ir.Value]) -> list[Operand]:
        """A `static_*` attribute, with the next operand in place of each `?`."""
        return [self.index(next(dynamic)) if n == DYNAMIC else n for n in self.integers(op, name)]

    def sizes(self, info: MemRefInfo, dynamic: Iterator[ir.Value]) -> list[Operand]:
        """A type's shape, with the next operand in place of each `?`."""
        return [self.index(next(dynamic)) if size is None else size for size in info.facts.shape]

    def new_layout(
        self, info: MemRefInfo, operands: Iterable[ir.Value], padding: int = 0
    ) -> Layout:
        """The layout of an allocation whose `operands` are its dynamic sizes and its symbols."""
        layout = self._static_layouts.get((info, padding))
        if layout is None:
            remaining = iter(operands)
            sizes = self.sizes(info, remaining)
            symbols = [] if info.facts.is_identity else [self.index(s) for s in remaining]
            layout = lay_out(self, info, sizes, symbols, padding)
            if info.is_static and not info.element.scalable:
                self._static_layouts[info, padding] = layout
        return layout

    def memref(self, value: ir.Value) -> Descriptor | Unranked:
        found = self.lowered.get(value)
        if found is None:
            info, owner = self.info(value), value.owner
            kind = Descriptor if info.facts.ranked else Unranked
            scope = self.scopes[owner if isinstance(owner, ir.Block) else block_of(owner)]
            struct = self._cast_after(owner, value, info.struct)
            if isinstance(owner, ir.Block) and owner == scope.block:
                ip = self.start_of(scope)
            else:
                marker = self.hold_place(self.ip)
                marker.move_after(struct.owner)
                ip = ir.InsertionPoint(marker)
            site = ip, self.location, scope
            found = self.lowered[value] = self.at(site, kind.unpack, self, info, struct)
        return cast("Descriptor | Unranked", found)

    def ranked(self, value: ir.Value, rank: int | None = None) -> Descriptor:
        """A memref's descriptor; see `Unranked.ranked`."""
        if isinstance(found := self.lowered.get(value), Descriptor):
            return found
        memref = self.memref(value)
        return memref if isinstance(memref, Descriptor) else memref.ranked(self, rank)

    def from_llvm(self, value: ir.Value, source_type: ir.Type) -> Lowered:
        if not is_memref(source_type):
            return value
        info = self.types.memref(source_type)
        return (Descriptor if info.facts.ranked else Unranked).unpack(self, info, value)

    def operand(self, value: ir.Value) -> ir.Value:
        """Any source value, as one LLVM value."""
        type = value.type
        if is_memref(type):
            return self.memref(value).pack(self)
        if isinstance(type, ir.IndexType):
            return self.value(self.index(value))
        converted = self.types.convert(type)
        if converted == type:
            return value
        if value not in self.lowered:
            self.lowered[value] = self.cast_once(value, converted)
        return self.lowered[value]

    def cast_once(self, value: ir.Value, type: ir.Type) -> ir.Value:
        """Cast a value just after its definition, where all users can share it."""
        return self._cast_after(value.owner, value, type)

    def as_index(self, value: ir.Value, index: ir.Type) -> ir.Value:
        """The original, or a cast beside the definition: either stays a valid affine symbol."""
        owner = value.owner
        if not isinstance(owner, ir.Block) and owner.name == CAST and len(owner.operands) == 1:
            original = owner.operands[0]
            if original.type == index:
                return original
        return self._cast_after(owner, value, index)

    def _cast_after(
        self, owner: ir.Block | ir.Operation, value: ir.Value, type: ir.Type
    ) -> ir.Value:
        if not isinstance(owner, ir.Block):
            converted = self.bridge(value, type)
            converted.owner.move_after(owner)
            return converted
        scope = self.scopes[owner]
        is_entry = owner == scope.block
        ip = self.start_of(scope) if is_entry else ir.InsertionPoint.at_block_begin(owner)
        return self.bridge(value, type, ip)


_CONSTANTS = frozenset({"arith.constant", "index.constant"})
