"""Showing values and formulas by the names that they have in the source."""

from __future__ import annotations

import functools
import re

from mlir import ir

from lowering import smt
from lowering.ir.source import Source
from lowering.lint.program import Node, Program
from lowering.lint.world import Kind, Unknown, World
from lowering.smt import Term

_NAME = re.compile(r"(%[\w$.-]+)(?::(\d+))?")
_LINES_OF_SIGNATURE = 200
_MOST_VALUES = 6


class Names:
    def __init__(self, source: Source, program: Program) -> None:
        self._source, self._program = source, program
        self.of = functools.cache(self._read_back)

    def _read_back(self, value: ir.Value) -> str:
        """MLIR forgets names as it parses, so they are read back from the text."""
        made_by = self._program.definition(value)
        if isinstance(made_by, Node):
            number = ir.OpResult(value).result_number
            before, _ = self._around(made_by.op)
            results = re.search(r"(?:%[\w$.:-]+\s*,\s*)*%[\w$.:-]+\s*=\s*$", before)
            names = [
                f"{name}#{k}" if count else name
                for name, count in _NAME.findall(results[0] if results else "")
                for k in range(int(count or 1))
            ]
            return names[number] if number < len(names) else f"the result of {made_by.name}"
        number = ir.BlockArgument(value).arg_number
        owner = made_by.owner.op if made_by.owner else made_by.function.op
        if made_by is made_by.region[0]:
            _, after = self._around(owner)
            # A loop lists its induction variables first, and a function its arguments.
            listed = re.match(r"[^%]*((?:%[\w$.-]+[\s,]*)*)", after) if made_by.owner else None
            if after.startswith('"'):
                after = after.partition("^")[2]
            elif listed:
                after = listed[1]
            for k, match in enumerate(_NAME.finditer(after)):
                if k == number:
                    return match[1]
        return f"%arg{number}"

    def _around(self, op: ir.Operation) -> tuple[str, str]:
        """The text before an op's name on its line, and the text from there on."""
        position = self._source.position(op.location)
        if position.source_line is None:
            return "", ""
        column = position.character_column - 1
        rest = self._source.lines[position.line : position.line + _LINES_OF_SIGNATURE]
        after = "\n".join([position.source_line[column : column + 100_000], *rest])
        return position.source_line[max(column - 1000, 0) : column], re.sub("//.*", "", after)

    def _name(self, unknown: Unknown) -> str | None:
        if unknown.value is None:
            return None
        name = self.of(unknown.value)
        return name if unknown.dimension is None else f"dim({name}, {unknown.dimension})"

    def values(self, world: World, model: smt.Model, *nodes: smt.Cond | Term) -> str:
        """Such as `%n = 0, %i = 3`: the inputs and induction variables that `nodes` mention."""
        shown = []
        for atom in world.in_order(smt.leaves(*nodes)):
            unknown = world.unknowns[atom]
            if unknown.kind is not Kind.OPAQUE and (name := self._name(unknown)):
                is_position = unknown.kind is Kind.COUNTER and unknown.value is not None
                term = unknown.frame.term(unknown.value) if is_position else atom.term
                shown.append(f"{name} = {model.value(term)}")
                if len(shown) == _MOST_VALUES:
                    break
        return ", ".join(shown)

    def formula(self, world: World, term: Term) -> str:
        atoms = {atom.name: world.unknowns[atom] for atom in smt.leaves(term)}

        def rename(match: re.Match[str]) -> str:
            unknown = atoms[match[0]]
            if unknown.kind is Kind.COUNTER and unknown.value is not None:
                return f"trip({self.of(unknown.value)})"
            first = unknown.block.nodes[0].op
            return (
                self._name(unknown) or f"trips(line {self._source.position(first.location).line})"
            )

        text = re.sub(r"(?:input|counter|opaque)\d+", rename, repr(term))
        return text.replace("ramp(", "max(0, ").replace("*", " * ")
