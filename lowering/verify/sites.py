"""The ops of the source that get a verdict."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from mlir import ir

from lowering.ir.source import file_location
from lowering.ir.target import MODULE_OPS
from lowering.ir.walk import operations_in
from lowering.verify.machine.program import FUNCTIONS, symbol_name

DEVICE_OPS = frozenset({"gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset"})
_AFFINE_ACCESSES = frozenset({"affine.load", "affine.store"})
# Sites are numbered from 0 up. This is any memref op that one of MLIR's passes makes for us, and
# affine accesses are numbered from here down.
MADE = -1
_TERMINATORS = frozenset({"memref.alloca_scope.return", "memref.atomic_yield"})


def is_token(value: ir.Value) -> bool:
    return str(value.type) == "!gpu.async.token"


def is_site(name: str) -> bool:
    return (name.startswith("memref.") and name not in _TERMINATORS) or name in DEVICE_OPS


@dataclass(slots=True, eq=False)
class Scope:
    """A module of the source. `path` names it: each enclosing module's symbol or position."""

    module: ir.Operation
    path: tuple[str, ...]
    symbols: dict[str, ir.Operation] = field(default_factory=dict)
    sites: list[SourceSite] = field(default_factory=list)
    accesses: list[SourceSite] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class SourceSite:
    number: int
    op: ir.Operation
    name: str
    # Empty for an op that is in no function.
    function: str
    scope: Scope

    @property
    def place(self) -> tuple[int, int] | None:
        found = file_location(self.op.location)
        return found[1:] if found else None

    @property
    def captured(self) -> list[ir.Value]:
        """The values from outside that the body of a generic_atomic_rmw uses."""
        if self.name != "memref.generic_atomic_rmw":
            return []
        ops = operations_in(self.op)
        blocks = [block for op in ops for region in op.regions for block in region.blocks]
        inside = {value for block in blocks for value in block.arguments}
        inside.update(result for op in ops for result in op.results)
        used = (value for op in ops[1:] for value in op.operands)
        return list(dict.fromkeys(value for value in used if value not in inside))

    @property
    def operands(self) -> list[ir.Value]:
        """What the op's rule takes: no tokens, and whatever its body uses."""
        return self._without_tokens(list(self.op.operands)) + self.captured

    @property
    def results(self) -> list[ir.Value]:
        return self._without_tokens(list(self.op.results))

    def _without_tokens(self, values: list[ir.Value]) -> list[ir.Value]:
        if self.name not in DEVICE_OPS:
            return values
        return [value for value in values if not is_token(value)]


def modules_in(module: ir.Operation, path: tuple[str, ...] = ()) -> list[Scope]:
    """`module` and those within it, each with its symbols."""
    scope = Scope(module, path)
    scopes, unnamed = [scope], 0
    for block in module.regions[0].blocks:
        for child in block.operations:
            op = child.operation
            name = symbol_name(op)
            if op.name in MODULE_OPS:
                unnamed += not name
                scopes += modules_in(op, (*path, name or f"#{unnamed}"))
            else:
                scope.symbols[name or f"#{len(scope.symbols)}"] = op
    return scopes


def find_sites(scopes: list[Scope]) -> list[SourceSite]:
    sites: list[SourceSite] = []
    below = itertools.count(MADE - 1, -1)
    for scope in scopes:
        for symbol, top in scope.symbols.items():
            function = symbol if len(top.regions) and symbol[0] != "#" else ""
            for op in operations_in(top) if len(top.regions) else [top]:
                if is_site(name := op.name):
                    scope.sites.append(SourceSite(len(sites), op, name, function, scope))
                    sites.append(scope.sites[-1])
                elif name in _AFFINE_ACCESSES:
                    scope.accesses.append(SourceSite(next(below), op, name, function, scope))
    return sites


def is_function(op: ir.Operation) -> bool:
    return op.name in FUNCTIONS or "function_type" in op.attributes
