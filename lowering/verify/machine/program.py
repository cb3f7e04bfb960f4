"""One module's symbols and target, and the facts about its ops that are slow to read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from mlir import ir

from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError
from lowering.verify.machine.flags import Flags
from lowering.verify.machine.graph import Graph
from lowering.verify.machine.runtime import Routine
from lowering.verify.machine.shapes import Shapes

FUNCTIONS = frozenset({"func.func", "llvm.func", "gpu.func"})

_PROMISE = re.compile(r"llvm\.(align|range|read\w+|writeonly|dereferenceable\w*|nonnull)")


def symbol_name(op: ir.Operation) -> str:
    attributes = op.attributes
    return text_of(attributes["sym_name"]) if "sym_name" in attributes else ""


def text_of(string: ir.Attribute) -> str:
    return str(ir.StringAttr(string).value_bytes.decode(errors="replace"))


def has_body(function: ir.Operation) -> bool:
    regions = function.regions
    return len(regions) > 0 and len(regions[0].blocks) > 0


def claims_of(function: ir.Operation) -> str:
    """An attribute of a function's arguments or results that promises something, if it has one."""
    attributes = function.attributes
    text = "".join(str(attributes[n]) for n in ("arg_attrs", "res_attrs") if n in attributes)
    match = _PROMISE.search(text)
    return match[0] if match else ""


class Program:
    """`helpers` says which defined functions to run when they are called."""

    def __init__(
        self,
        symbols: Mapping[str, ir.Operation],
        target: Target,
        routines: Mapping[str, Routine],
        is_helper: Callable[[str], bool],
        flags: Flags,
    ) -> None:
        self.symbols = symbols
        self.shapes = Shapes(target)
        self.routines = routines
        self.is_helper = is_helper
        # What has been made of an attribute, or of a tuple of attributes and types.
        self.decoded: dict[Any, Any] = {}
        self._graphs: dict[ir.Operation, Graph] = {}
        self.flags = flags

    def of_source(self, symbols: Mapping[str, ir.Operation]) -> Program:
        """The module that this one was lowered from, under the same target."""
        source = Program(symbols, self.shapes.target, self.routines, self.is_helper, Flags())
        source.shapes = self.shapes
        return source

    def graph(self, region: ir.Region) -> Graph:
        first = region.blocks[0].operations
        if not len(first):
            raise UnsupportedError("a region has an empty block")
        key = first[0].operation
        graph = self._graphs.get(key)
        if graph is None:
            graph = self._graphs[key] = Graph(region)
        return graph

    def release(self) -> None:
        """Let go of what was read for the last function; memory would grow with the module."""
        if len(self._graphs) > 200:
            self._graphs.clear()
            self.flags.release()

    @staticmethod
    def case_values(op: ir.Operation, name: str) -> list[int]:
        if name not in op.attributes:
            return []
        cases = op.attributes[name]
        return [int(cases[n]) for n in range(len(cases))]
