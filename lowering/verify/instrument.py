"""Putting calls around each site, so that the tool's output shows the site's values.

A call of an external function survives inlining, clean-up and the loss of locations, and no
effect moves across it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from mlir import ir

from lowering.ir.printing import Style, render
from lowering.ir.types import is_memref
from lowering.ir.walk import body_of
from lowering.verify.sites import Scope, SourceSite

PREFIX = "__memref_check_"
BEGIN = f"{PREFIX}begin"
# A marker's name is the prefix, the site's number, and this if it shows what a body yields.
YIELD = "_yield"
MARKER = re.compile(rf"{PREFIX}(?:begin|\d+{YIELD}|(\d+))")
# MLIR 22 prints a result that older versions do not have.
_UNUSED_ASSUMPTION = re.compile(rb"(%\w+) = (?=memref\.assume_alignment )")

# The type under which a marker takes a memref.
type Disguise = Callable[[ir.Type], ir.Type]


def shown_results(site: SourceSite) -> list[ir.Value]:
    if site.name == "memref.assume_alignment":
        return [result for result in site.results if _is_used(result)]
    return site.results


def _is_used(value: ir.Value) -> bool:
    owners = (use.owner.operation for use in value.uses)
    return any(
        o.name != "func.call" or not MARKER.fullmatch(o.attributes["callee"].value) for o in owners
    )


def yielded(site: SourceSite) -> ir.Operation:
    ops = body_of(site.op).operations
    return ops[len(ops) - 1].operation


class Markers:
    """Adds markers to the source's module, and takes them out again."""

    def __init__(self, context: ir.Context, disguise: Disguise | None = None) -> None:
        self._context, self._disguise = context, disguise
        self._added: list[ir.Operation] = []
        self._private = ir.StringAttr.get("private", context)
        self._nowhere = ir.Location.unknown(context)

    def add(self, scope: Scope, sites: Iterable[SourceSite]) -> None:
        block = body_of(scope.module)
        # Tools look symbols up from the top, and want their own declarations found quickly.
        self._declarations = ir.InsertionPoint(block)
        last = block.operations[len(block.operations) - 1]
        if last.operation.name == "gpu.module_end":
            self._declarations = ir.InsertionPoint(last)
        begin = {"callee": ir.FlatSymbolRefAttr.get(BEGIN, self._context)}
        self._declare(BEGIN, [], ir.InsertionPoint.at_block_begin(block))
        for site in sites:
            name, before = f"{PREFIX}{site.number}", ir.InsertionPoint(site.op)
            self._create("func.call", before, [], begin)
            if site.name == "memref.alloca_scope":
                end = yielded(site)
                self._call(name + YIELD, list(end.operands), ir.InsertionPoint(end))
            count = len(self._added)
            self._call(name, [*site.operands, *shown_results(site)], before)
            for op in reversed(self._added[count + 1 :]):
                op.move_after(site.op)

    def remove(self) -> None:
        while self._added:
            self._added.pop().erase()

    def _call(self, name: str, values: Sequence[ir.Value], place: ir.InsertionPoint) -> None:
        types = [value.type for value in values]
        wanted = types
        if self._disguise:
            wanted = [self._disguise(type) if is_memref(type) else type for type in types]
        self._declare(name, wanted, self._declarations)
        arguments = [
            value if type is new else self._create(_CAST, place, [value], None, [new]).result
            for value, type, new in zip(values, types, wanted, strict=True)
        ]
        callee = {"callee": ir.FlatSymbolRefAttr.get(name, self._context)}
        self._create("func.call", place, arguments, callee)

    def _declare(self, name: str, types: list[ir.Type], place: ir.InsertionPoint) -> None:
        attributes = {
            "sym_name": ir.StringAttr.get(name, self._context),
            "function_type": ir.TypeAttr.get(
                ir.FunctionType.get(types, [], self._context), self._context
            ),
            "sym_visibility": self._private,
        }
        self._create("func.func", place, [], attributes, regions=1)

    def _create(
        self,
        name: str,
        place: ir.InsertionPoint,
        operands: list[ir.Value],
        attributes: dict[str, ir.Attribute] | None,
        results: list[ir.Type] | None = None,
        regions: int = 0,
    ) -> ir.Operation:
        op = ir.Operation.create(
            name, results, operands, attributes, None, regions, self._nowhere, place
        )
        self._added.append(op.operation)
        return self._added[-1]


_CAST = "builtin.unrealized_conversion_cast"


def undisguised(value: ir.Value) -> ir.Value:
    """The memref that a marker's operand stands for, if it is one in disguise."""
    owner = value.owner
    if isinstance(owner, ir.Block) or owner.name != _CAST or len(owner.operands) != 1:
        return value
    return owner.operands[0] if is_memref(owner.operands[0].type) else value


def as_tool_input(module: ir.Operation, size_hint: int) -> bytes:
    text = render(module, Style(), size_hint)
    if b"memref.assume_alignment" not in text:
        return text

    def without_unused_result(match: re.Match[bytes]) -> bytes:
        end = text.find(b"func.func", match.end())
        used = re.compile(re.escape(match[1]) + rb"\b(?! = )").search(
            text, match.end(), end % (len(text) + 1)
        )
        return match[0] if used else b""

    return _UNUSED_ASSUMPTION.sub(without_unused_result, text)
