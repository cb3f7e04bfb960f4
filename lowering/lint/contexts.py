"""The calls in which to check each function: every one that differs from those seen before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError, is_memref
from lowering.lint import launches
from lowering.lint.frame import Frame
from lowering.lint.program import Function, Node, Program
from lowering.lint.reasoning import Reasoner
from lowering.lint.screens import Hazards, Screen
from lowering.lint.search import Search, is_simple
from lowering.lint.unknowns import width_of
from lowering.lint.world import Memref, World
from lowering.smt.terms import Formula

# Calls that all differ can unfold to exponentially many. Each call op is followed this often,
# and beyond that they share an allowance.
_ALWAYS_FOLLOWED = 2
_SPARE_VISITS = 5000
_TOO_MANY = "there are too many different calls to follow"
_CHECKS_BEFORE_A_SCREEN = 16


class Contexts:
    """Follows the calls that lead to `checked`. `skipped` has, by reason, the first left out."""

    def __init__(self, program: Program, checked: set[Function], hazards: Hazards) -> None:
        self._program, self._search, self._hazards = program, Search(), hazards
        self._leading = set(checked)
        self._calling: set[Function] = set()
        for function in program.functions:
            if any(call.callee in self._leading for call in function.calls):
                self._leading.add(function)
                self._calling.add(function)
        self._checks: Counter[Function] = Counter()
        self._screens: dict[Function, Screen] = {}
        self._seen: set[Hashable] = set()
        self._visits: Counter[Node] = Counter()
        self._spare = _SPARE_VISITS
        self.skipped: dict[str, Node] = {}

    def __iter__(self) -> Iterator[tuple[Frame, Reasoner]]:
        for function in self._program.functions:
            if function in self._leading and function.is_entry:
                world = World(self._program)
                reasoner, entry = Reasoner(world, self._search), Frame(world, function)
                yield entry, reasoner
                yield from self._callees(entry, reasoner)

    def _callees(self, entry: Frame, reasoner: Reasoner) -> Iterator[tuple[Frame, Reasoner]]:
        pending = [(entry, call) for call in reversed(entry.function.calls)]
        while pending:
            caller, call = pending.pop()
            if call.callee is None or call.callee not in self._leading:
                continue
            is_extra = self._visits[call] >= _ALWAYS_FOLLOWED
            if is_extra and _TOO_MANY in self.skipped:
                continue
            try:
                if caller.path(call).is_dead:
                    continue
                screen = self._screens.get(call.callee)
                is_cleared = screen is not None and screen.clears(caller, call)
                if is_cleared and call.callee not in self._calling:
                    continue
                frame = caller.callee(call)
                likeness = _likeness(frame, reasoner)
                if likeness in self._seen:
                    continue
                self._visits[call] += 1
                self._spare -= is_extra
                if is_extra and self._spare < 0:
                    raise UnsupportedError(_TOO_MANY)
            except UnsupportedError as error:
                self.skipped.setdefault(str(error), call)
                continue
            self._seen.add(likeness)
            if not is_cleared:
                yield frame, reasoner
                self._count_check(frame.function)
            pending += [(frame, inner) for inner in reversed(frame.function.calls)]

    def _count_check(self, function: Function) -> None:
        self._checks[function] += 1
        if self._checks[function] == _CHECKS_BEFORE_A_SCREEN:
            self._screens[function] = Screen(self._program, function, self._hazards)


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
    if started := frame.once(launches.threads_around, body):
        parts += [*started.sizes, *started.ids]
    parts += reasoner.facts(path, *parts, only_a_few=True)
    if not is_simple(parts):
        return frame
    # A call that no sample run makes may never be made, so it can stand for no other.
    fixed.append(reasoner.is_plainly_taken(path) or frame.call)

    unknowns = frame.world.unknowns
    renamed: dict[smt.Atom, smt.Term] = {}
    for part in parts:
        for atom in frame.world.in_order(smt.leaves(part) - renamed.keys()):
            name = f"{unknowns[atom].kind.value}{len(renamed)}"
            renamed[atom] = smt.variable(name, atom.low, atom.high)
    if renamed:
        rename = smt.Substitution(renamed)
        parts = [rename.cond(p) if isinstance(p, Formula) else rename.term(p) for p in parts]
    return (*fixed, *parts)
