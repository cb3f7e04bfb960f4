"""Runs a function: dispatches each op, and stands in for those that are not modelled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.semantics.values import Bits, any_poison, scalars
from lowering.verify.machine import opaque
from lowering.verify.machine.events import Effect
from lowering.verify.machine.flow import Flow
from lowering.verify.machine.lanes import Lanes, as_function
from lowering.verify.machine.memory import unknown_integer
from lowering.verify.machine.program import Program
from lowering.verify.machine.state import Origin

# Gives an op's one result, a list of its results, or `NotImplemented`.
type Handler = Callable[[Machine, ir.Operation], Any]
HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def unknown_attribute(op: ir.Operation, known: frozenset[str]) -> str | None:
    """An attribute that may change what `op` means. One that names its dialect cannot."""
    attributes = op.attributes
    for number in range(len(attributes)):
        name = attributes[number].name
        if name not in known and "." not in name:
            return str(name)
    return None


class Machine(Flow):
    def __init__(self, program: Program, pins: Mapping[Origin, int]) -> None:
        super().__init__(program, pins)
        self.handlers = HANDLERS
        # What the function that was run returns; `None` if it never does.
        self.returned: Sequence[Any] | None = None
        # The helpers being run, each with its arguments.
        self.frames: list[tuple[str, Sequence[Any]]] = []
        self.has_released = False
        self._lanes = Lanes()
        self.stack_saves: dict[smt.Term, int] = {}
        # If it is a list, each insertvalue is added to it with its result.
        self.packed: list[tuple[ir.Operation, Any]] | None = None

    def run_function(
        self, function: ir.Operation, arguments: Sequence[Any]
    ) -> Sequence[Any] | None:
        return self.run_region(function.regions[0], arguments)

    def execute(self, ops: Sequence[ir.Operation]) -> None:
        env, handlers = self.env, self.handlers
        for op in ops:
            handler = handlers.get(op.name)
            try:
                value = handler(self, op) if handler else NotImplemented
            except UnsupportedError as error:
                if len(op.regions):
                    raise
                value = self.foreign(op, str(error))
            if value is NotImplemented:
                value = self._stand_in(op)
            if type(value) is not list:
                if value is not None:
                    env[op.result] = value
            elif value:
                env.update(zip(op.results, value, strict=True))

    def checked(self, op: ir.Operation, known: frozenset[str]) -> None:
        if name := unknown_attribute(op, known):
            raise UnsupportedError(f"the attribute '{name}' of '{op.name}' is not modelled")

    def _stand_in(self, op: ir.Operation) -> list[Any]:
        operands = self.values(op.operands)
        name = opaque.function_name(op, self.shapes)
        if name is None:
            return self.foreign(op)
        if lanes := self._lanes.moved_by(op, operands):
            name, operands = as_function(lanes, op.result.type)
        elif op.name in opaque.LANE_MOVES:
            # The lanes are not known, and these ops are how a poison vector gets its values.
            blank = [n for n, value in enumerate(operands) if any_poison([value]) is True]
            operands = [value for n, value in enumerate(operands) if n not in blank]
            name += f" without {blank}"
        self.fast_math += [(self.time, flag) for flag in opaque.fast_math_flags(op)]
        results = [
            self.uninterpreted(f"{name}.{number}" if number else name, operands, result.type)
            for number, result in enumerate(op.results)
        ]
        if lanes:
            self._lanes.remember(results[0], op.result.type, lanes)
        # A tool may fold an op on a constant, and we cannot.
        atoms = [smt.as_atom(bits.term) for bits in scalars(operands)]
        if name not in opaque.DISTINCT or any(
            not a or a.name.startswith("constant") for a in atoms
        ):
            for atom in filter(None, (smt.as_atom(bits.term) for bits in scalars(results))):
                self.approximations[atom] = f"'{op.name}', which is not modelled"
        return results

    def uninterpreted(self, name: str, operands: Sequence[Any], type: ir.Type) -> Any:
        """A value of `type` that depends on nothing but `name` and `operands`."""
        shape, poison = self.shapes[type], any_poison(operands)
        args = [bits.signed for bits in scalars(operands)]
        if name in opaque.COMMUTATIVE:
            args.sort(key=hash)
        return shape.of(
            Bits(
                unknown_integer(f"{name}:{n}:{slot.width}", slot.width, 0, *args),
                slot.width,
                poison,
            )
            for n, slot in enumerate(shape.slots)
        )

    def foreign(self, op: ir.Operation, reason: str = "") -> list[Any]:
        """An op that may do anything. Its regions run once, on unknown arguments."""
        event = self.emit(Effect.FOREIGN, op, self.values(op.operands))
        event.name = reason
        outer, path, self.events = self.events, self.path, event.body
        for region in op.regions:
            if len(region.blocks) and len(region.blocks[0].operations):
                entry = self.emit(Effect.ENTER, op)
                entry.results = [self.fresh(value) for value in region.blocks[0].arguments]
                yielded = self.run_region(region, entry.results)
                self.path = path
                self.emit(Effect.LEAVE, op, yielded or ())
        self.events = outer
        event.results = results = self.fresh_results(op)
        return results
