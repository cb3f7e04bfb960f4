"""One call of a function. Values and paths are worked out only when a rule asks for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import paths, values
from lowering.lint.program import Function, Node
from lowering.lint.world import Memref, World
from lowering.smt import Cond, Term

_MAX_DEPTH = 48
# Calls that one question may look into. A call graph can unfold to exponentially many.
_FUEL = 200
_MISSING = object()


class _TooDeepError(Exception):
    """Unwinds Python's stack; its arguments are the question to answer first."""


class Frame:
    """`call` is the op in `caller` that entered it; an entry function has neither."""

    __slots__ = ("_answers", "call", "caller", "function", "program", "world")

    def __init__(
        self,
        world: World,
        function: Function,
        caller: Frame | None = None,
        call: Node | None = None,
    ) -> None:
        self.world, self.function, self.caller, self.call = world, function, caller, call
        self.program = world.program
        self._answers: dict[tuple[Any, Any], Any] = {}

    def once[K, T](self, question: Callable[[Frame, K], T], subject: K) -> T:
        """`question(self, subject)`, remembered. Questions may ask others to any depth."""
        answer: T = self._answers.get((question, subject), _MISSING)
        if answer is _MISSING:
            world = self.world
            if world.depth == 0:
                return self._drive(question, subject)
            if world.depth == _MAX_DEPTH:
                raise _TooDeepError(self, question, subject)
            world.depth += 1
            answer = self._answers[question, subject] = question(self, subject)
            world.depth -= 1
        return answer

    def _drive[K, T](self, question: Callable[[Frame, K], T], subject: K) -> T:
        world = self.world
        world.fuel = _FUEL
        pending: dict[tuple[Any, ...], None] = {(self, question, subject): None}
        try:
            while pending:
                frame, asked, about = next(reversed(pending))
                world.depth = 1
                try:
                    answer: T = frame.once(asked, about)
                    pending.popitem()
                except _TooDeepError as deeper:
                    if deeper.args in pending:
                        raise UnsupportedError("a value depends on itself") from None
                    pending[deeper.args] = None
        finally:
            world.depth = 0
        return answer

    def term(self, value: ir.Value) -> Term:
        """An integer, signed and never wrapped; an `i1` is 0 or 1."""
        found = self.once(values.evaluate, value)
        assert not isinstance(found, Memref)
        return found

    def holds(self, value: ir.Value) -> Cond:
        return smt.ne(self.term(value), 0)

    def memref(self, value: ir.Value) -> Memref:
        found = self.once(values.evaluate, value)
        assert isinstance(found, Memref)
        return found

    def value(self, value: ir.Value) -> Term | Memref:
        return self.once(values.evaluate, value)

    def path(self, node: Node) -> paths.Path:
        """What holds whenever control reaches `node`."""
        return paths.before(self, node)

    def callee(self, call: Node) -> Frame:
        assert call.callee is not None
        key = (Frame, call)
        if key not in self._answers:
            self._answers[key] = Frame(self.world, call.callee, self, call)
        frame: Frame = self._answers[key]
        return frame

    def look_into(self, call: Node) -> Frame | None:
        """The frame of a call, if its body is here and this question may go on."""
        if call.callee is None or not call.callee.body:
            return None
        if (Frame, call) not in self._answers:
            if self.world.fuel == 0:
                return None
            self.world.fuel -= 1
        return self.callee(call)

    def outwards(self, node: Node) -> Iterator[tuple[Frame, Node]]:
        """`node` in this frame, and then each call that led here in its own."""
        frame = self
        yield frame, node
        while frame.caller is not None and frame.call is not None:
            yield frame.caller, frame.call
            frame = frame.caller

    def seen_from(self, outer: Frame, node: Node) -> Node | None:
        """The op of `outer` that is running while `node` is, if there is one."""
        return next((op for frame, op in self.outwards(node) if frame is outer), None)
