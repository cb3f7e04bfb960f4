"""The calls in which to check each function: every one that differs from those seen before."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError, is_memref
from lowering.lint import launches
from lowering.lint.frame import Frame
from lowering.lint.program import Function, Node, Program
from lowering.lint.reasoning import Reasoner
from lowering.lint.unknowns import width_of
from lowering.lint.world import Memref, World
from lowering.smt.terms import Formula


class Contexts:
    """Only calls that lead to one of `checked` are followed. `skipped` are those that were not."""

    def __init__(self, program: Program, checked: set[Function], solver: smt.Solver) -> None:
        self._program, self._solver = program, solver
        self._leading = set(checked)
        for function in program.functions:
            if any(call.callee in self._leading for call in function.calls):
                self._leading.add(function)
        self._seen: set[Hashable] = set()
        # Calls that all differ can unfold to exponentially many, so the work is bounded.
        self._budget = 200_000 + 20 * len(program.nodes)
        self.skipped: dict[Node, str] = {}

    def __iter__(self) -> Iterator[tuple[Frame, Reasoner]]:
        for function in self._program.functions:
            if function in self._leading and function.is_entry:
                world = World(self._program)
                reasoner, entry = Reasoner(world, self._solver), Frame(world, function)
                if function.is_called:
                    self._seen.add(_likeness(entry, reasoner))
                yield entry, reasoner
                yield from self._callees(entry, reasoner)

    def _callees(self, entry: Frame, reasoner: Reasoner) -> Iterator[tuple[Frame, Reasoner]]:
        pending = [(entry, call) for call in reversed(entry.function.calls)]
        while pending:
            caller, call = pending.pop()
            if call.callee is None or call.callee not in self._leading:
                continue
            try:
                if caller.path(call).is_dead:
                    continue
                frame = caller.callee(call)
                likeness = _likeness(frame, reasoner)
                if likeness in self._seen:
                    continue
                self._budget -= 20 + len(frame.function.sites) + 20 * len(frame.function.calls)
                if self._budget < 0:
                    raise UnsupportedError("there are too many different calls to follow")
            except UnsupportedError as error:
                self.skipped[call] = str(error)
                continue
            self._seen.add(likeness)
            yield frame, reasoner
            pending += [(frame, inner) for inner in reversed(frame.function.calls)]


def _likeness(frame: Frame, reasoner: Reasoner) -> Hashable:
    """All that a function can learn from its caller, whatever the variables are called."""
    fixed: list[object] = [frame.function]
    parts: list[Any] = []
    origins: dict[object, int] = {}
    body = frame.function.body[0]
    for argument in body.block.arguments:
        type = argument.type
        if not is_memref(type):
            if width_of(frame, type):
                parts.append(frame.term(argument))
            continue
        memref: Memref = frame.memref(argument)
        parts += memref.sizes or ()
        holds_integers = isinstance(type.element_type, (ir.IndexType, ir.IntegerType))
        fixed.append((len(memref.sizes or ()), memref.is_whole, len(memref.origins)))
        for when, origin in memref.origins:
            parts += [when, *(origin.sizes or ())]
            number = origins.setdefault(origin, len(origins))
            fixed.append((number, origin.node if holds_integers else origin.op_name))
    path = frame.path(body.nodes[0])
    if frame.call and (started := launches.threads_around(frame, body.nodes[0])):
        parts += [*started.sizes, *started.ids]
    parts += reasoner.facts(path, *parts)
    fixed.append(reasoner.is_taken(path) or (reasoner.is_taken(path, trusting=True), "maybe"))

    unknowns = frame.world.unknowns
    renamed: dict[smt.Atom, smt.Term] = {}
    for part in parts:
        for atom in sorted(smt.leaves(part) - renamed.keys(), key=lambda a: unknowns[a].number):
            name = f"{unknowns[atom].kind.value}{len(renamed)}"
            renamed[atom] = smt.variable(name, atom.low, atom.high)
    if renamed:
        rename = smt.Substitution(renamed)
        parts = [rename.cond(p) if isinstance(p, Formula) else rename.term(p) for p in parts]
    return (*fixed, *parts)
