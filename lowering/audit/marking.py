"""Cases with verify's markers already in them, so that a run which fails costs no parsing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lowering.audit.grammar import SYMBOL, Function
from lowering.verify.instrument import BEGIN, PREFIX, YIELD

_SITE = re.compile(r" *(?:(%[^=]*) = )?((?:memref\.|gpu\.(?!wait)).*)", re.DOTALL)
_VALUE = re.compile(r"%[\w-]+")
_WITH_HIDDEN_VALUES = ("gpu.", "memref.alloca_scope", "memref.distinct_objects")


def module_of(functions: Sequence[Function]) -> list[str]:
    """The text of each case, under names that no other has."""
    return [_numbered(function.text(), n) for n, function in enumerate(functions)]


class Marked(NamedTuple):
    # A declaration, each case, and the other declarations.
    parts: list[str]
    # The numbers of the sites that have no markers.
    unmarked: list[int]


def marked_module_of(functions: Sequence[Function], *, marks_all: bool) -> Marked:
    """What `verify` would give a tool. Markers double that, and a case of one op can do without."""
    marker = _Marker()
    texts = [_numbered(marker.marked(f, marks_all), n) for n, f in enumerate(functions)]
    parts = [f"func.func private @{BEGIN}()\n", *texts, "".join(marker.declarations)]
    return Marked(parts, marker.unmarked)


def _numbered(text: str, number: int) -> str:
    return text.replace(SYMBOL, f"{SYMBOL}{number}")


def _is_one_op(function: Function) -> bool:
    """Whether its arguments and what it returns show all the values of its one site."""
    step, *others = function.case.steps
    # Returning an unranked memref copies its descriptor.
    is_ranked = function.type.ranked or not function.returns_buffer
    return not others and is_ranked and not step.op.startswith(_WITH_HIDDEN_VALUES)


class _Marker:
    def __init__(self) -> None:
        self.declarations: list[str] = []
        self.unmarked: list[int] = []
        self._sites = 0
        self._types: dict[str, str] = {}

    def marked(self, function: Function, marks_all: bool) -> str:
        # A global is a site, but has no marker.
        self._sites += len(function.symbols)
        if not marks_all and _is_one_op(function):
            self.unmarked.append(self._sites)
            self._sites += 1
            return function.text()
        self._types = function.types
        return function.text_with([self._op(op) for op in function.ops])

    def _op(self, op: str) -> str:
        if (site := _SITE.match(op)) is None:
            return op
        name, results, operands = f"{PREFIX}{self._sites}", site[1] or "", site[2]
        self._sites += 1
        if operands.startswith("memref.alloca_scope"):
            header, alloca, *end = op.split("\n")
            body = [self._op(alloca), self._call(name + YIELD, end[0])]
            op, operands = "\n".join([header, *body, *end]), ""
        return f"func.call @{BEGIN}() : () -> ()\n{op}\n{self._call(name, f'{operands} {results}')}"

    def _call(self, name: str, text: str) -> str:
        """A call on the values in `text`. Tokens and those within a body have no listed type."""
        values = [value for value in _VALUE.findall(text) if value in self._types]
        types = ", ".join([self._types[value] for value in values])
        self.declarations.append(f"func.func private @{name}({types})\n")
        return f"func.call @{name}({', '.join(values)}) : ({types}) -> ()"
