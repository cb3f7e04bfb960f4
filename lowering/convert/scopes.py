"""Where an op stands: its module, and the region whose entry block can hold shared values."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mlir import ir

from lowering.convert.options import Options
from lowering.convert.types import IntType, Targets, Types
from lowering.ir.target import MODULE_OPS
from lowering.ir.types import holds_memrefs
from lowering.ir.walk import body_of

# What joins a number to the name of a symbol that we add, when the plain name is taken.
RENAMED = ".v"

PARALLEL_LOOPS = frozenset(
    {
        "scf.parallel",
        "scf.forall",
        "affine.parallel",
        "linalg.generic",
        "linalg.map",
        "linalg.reduce",
    }
)
# Ops whose allocas end with their body, but which become plain branches that release nothing.
STACK_FRAMES = PARALLEL_LOOPS | {"scf.for", "affine.for", "memref.alloca_scope"}
# Ops whose regions see the values around them. The bindings cannot ask an op for its traits,
# so every other op is taken to be isolated, which is always safe.
TRANSPARENT = STACK_FRAMES | {
    "scf.if",
    "scf.while",
    "scf.index_switch",
    "scf.execute_region",
    "affine.if",
}

# Ops whose body must be one loop or one more of these, and nothing else.
_LOOP_WRAPPERS = frozenset(
    f"omp.{name}"
    for name in ("wsloop", "simd", "distribute", "taskloop", "loop", "workshare.loop_wrapper")
)


def top_of(block: ir.Block) -> ir.InsertionPoint:
    """The first place where an op can use a block's arguments."""
    while block.owner.operation.name in _LOOP_WRAPPERS:
        block = body_of(block.operations[0])
    return ir.InsertionPoint.at_block_begin(block)


def block_of(op: ir.Operation) -> ir.Block:
    return ir.InsertionPoint(op).block


def enclosing(block: ir.Block) -> Iterator[tuple[ir.Block, ir.Operation]]:
    """A block and those around it, each with its owner, up to the first that may be isolated."""
    while True:
        owner = block.owner.operation
        yield block, owner
        if owner.name not in TRANSPARENT:
            return
        block = block_of(owner)


class Unit:
    """A module being lowered: its target and the symbols that we add to it."""

    def __init__(self, module: ir.Operation, types: Types, options: Options) -> None:
        self.types = types
        self.options = options
        self.block = body_of(module)
        self.is_on_device = module.name == "gpu.module"
        # Read before any global is lowered, since for a while two ops then share its name.
        self._symbols = ir.SymbolTable(module)
        # The table still lists the ops that these replaced.
        self.lowered_globals: dict[str, tuple[ir.Operation, ir.Type]] = {}
        self.added: dict[Hashable, object] = {}
        self.added_names: set[str] = set()
        self.start: ir.InsertionPoint | None = None

    def lookup(self, name: str) -> ir.Operation | None:
        """A symbol of the source."""
        if name in self.lowered_globals:
            return self.lowered_globals[name][0]
        return self._symbols[name].operation if name in self._symbols else None

    @functools.cached_property
    def has_global_of_memrefs(self) -> bool:
        types = [type for _, type in self.lowered_globals.values()]
        waiting = (op for op in self.block.operations if op.operation.name == "memref.global")
        return any(map(holds_memrefs, types + [op.attributes["type"].value for op in waiting]))

    @functools.cached_property
    def returns_unranked(self) -> bool:
        """Whether a function returns an unranked memref, which MLIR will copy to the heap."""
        functions = (op for op in self.block.operations if op.operation.name == "func.func")
        results = (t for op in functions for t in op.attributes["function_type"].value.results)
        return any(isinstance(type, ir.UnrankedMemRefType) for type in results)

    def fresh_name(self, stem: str) -> str:
        name, attempt = stem, 0
        while name in self.added_names or name in self._symbols:
            attempt = max(attempt + 1, len(self.added_names))
            name = f"{stem}{RENAMED}{attempt}"
        self.added_names.add(name)
        return name


class ConstantStruct(NamedTuple):
    value: ir.Value
    # Those with one more field, by its number and value.
    further: dict[Hashable, ConstantStruct]


class Scope:
    """A region that may be isolated. Its entry block holds the constants that its ops share."""

    __slots__ = (
        "block", "constants", "hides_symbols", "is_on_device", "packed", "start", "structs", "unit",
    )  # fmt: skip

    def __init__(
        self, entry: ir.Block, unit: Unit, hides_symbols: bool = False, is_on_device: bool = False
    ) -> None:
        self.block = entry
        self.is_on_device = is_on_device
        self.unit = unit
        # Whether a call from here would not find the module's functions by name.
        self.hides_symbols = hides_symbols
        self.constants: dict[tuple[int, IntType], ir.Value] = {}
        # How many descriptors were packed, and by type the constant structs that they start from.
        self.packed = 0
        self.structs: dict[Hashable, ConstantStruct] = {}
        self.start: ir.InsertionPoint | None = None


class Scopes(dict[ir.Block, Scope]):
    """The scope of each block, found on first use."""

    def __init__(self, options: Options, targets: Targets) -> None:
        self._options = options
        self._targets = targets
        self._units: dict[ir.Block, Unit] = {}

    def __missing__(self, block: ir.Block) -> Scope:
        scope, unseen = None, []
        while scope is None:
            unseen.append(block)
            owner = block.owner.operation
            if owner.name in TRANSPARENT:
                block = block_of(owner)
                scope = self.get(block)
            elif (entry := block.region.blocks[0]) == block:
                scope = self._new_scope(block, owner)
            else:
                scope = self[entry]
        for inner in unseen:
            self[inner] = scope
        return scope

    def _new_scope(self, entry: ir.Block, op: ir.Operation) -> Scope:
        hides_symbols = is_on_device = False
        body, unit = entry, None
        while (name := op.name) not in MODULE_OPS:
            # MLIR must assume that an unknown op with one region has a symbol table of its own.
            if name != "func.func" and len(op.regions) == 1:
                hides_symbols |= not op.context.is_registered_operation(name)
                is_on_device |= name == "gpu.launch"
            if unit := self._units.get(body := block_of(op)):
                break
            op = body.owner.operation
        if (unit := unit or self._units.get(body)) is None:
            types = self._targets.types_at(op, self._options.index_bitwidth)
            unit = self._units[body] = Unit(op, types, self._options)
        return Scope(entry, unit, hides_symbols, is_on_device or unit.is_on_device)
