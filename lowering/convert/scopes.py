"""Where an op stands: its module, and the region whose entry block can hold shared values."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator

from mlir import ir

from lowering.convert.options import Options
from lowering.convert.types import IntType, Types
from lowering.ir.bindings import Template
from lowering.ir.target import MODULE_OPS, Target

PARALLEL_LOOPS = frozenset({"scf.parallel", "scf.forall", "affine.parallel"})
# MLIR's AutomaticAllocationScope ops that become plain branches, which release nothing.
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
        self.body = module.regions[0].blocks[0]
        # Read before any global is lowered, since for a while two ops then share its name.
        self.symbols = ir.SymbolTable(module)
        self.added: dict[Hashable, object] = {}
        self.added_names: set[str] = set()
        self.start = ir.InsertionPoint.at_block_begin(self.body)
        self.templates: dict[Hashable, Template] = {}

    @functools.cached_property
    def returns_unranked(self) -> bool:
        """Whether a function returns an unranked memref, which MLIR will copy to the heap."""
        functions = (op for op in self.body.operations if op.operation.name == "func.func")
        results = (
            type for op in functions for type in op.attributes["function_type"].value.results
        )
        return any(isinstance(type, ir.UnrankedMemRefType) for type in results)

    def fresh_name(self, stem: str) -> str:
        name, attempt = stem, 0
        while name in self.added_names or name in self.symbols:
            attempt = max(attempt + 1, len(self.added_names))
            name = f"{stem}_{attempt}"
        self.added_names.add(name)
        return name


class Scope:
    """A region that may be isolated. Its entry block holds the constants that its ops share."""

    __slots__ = ("_start", "block", "constants", "unit")

    def __init__(self, entry: ir.Block, unit: Unit) -> None:
        self.block = entry
        self.unit = unit
        self.constants: dict[tuple[int, IntType], ir.Value] = {}
        self._start: ir.InsertionPoint | None = None

    @property
    def start(self) -> ir.InsertionPoint:
        """Ops inserted here stay in the order of their creation."""
        if self._start is None:
            self._start = ir.InsertionPoint.at_block_begin(self.block)
        return self._start


class Scopes:
    """Finds the scope of a block."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._scopes: dict[ir.Block, Scope] = {}
        self._units: dict[ir.Operation, Unit] = {}
        self._types: dict[Hashable, Types] = {}

    def of(self, block: ir.Block) -> Scope:
        scope = self._scopes.get(block)
        if scope is not None:
            return scope
        unseen = []
        for outer, owner in enclosing(block):  # noqa: B007
            if (scope := self._scopes.get(outer)) is not None:
                break
            unseen.append(outer)
        else:
            entry = outer.region.blocks[0]
            scope = self._scopes.get(entry) or Scope(entry, self.unit_of(owner))
            self._scopes[entry] = scope
        for inner in unseen:
            self._scopes[inner] = scope
        return scope

    def unit_of(self, op: ir.Operation) -> Unit:
        while op.name not in MODULE_OPS:
            op = op.parent
        unit = self._units.get(op)
        if unit is None:
            target = Target.of(op, self._options.index_bitwidth)
            key = target.triple, target.layout.text, target.index_width
            if key not in self._types:
                self._types[key] = Types(target, op.context)
            unit = self._units[op] = Unit(op, self._types[key], self._options)
        return unit
