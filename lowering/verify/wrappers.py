"""C wrappers, which take each memref by a pointer to its descriptor, and give a struct likewise.

`_mlir_ciface_f` calls a function that the source defines, and is called by one that it declares.
Either way, the caller must pass each value on unchanged, and do nothing else.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir import llvm_types
from lowering.ir.types import UnsupportedError, is_memref
from lowering.semantics.values import Bits, scalars
from lowering.smt import Term
from lowering.smt.models import is_address
from lowering.verify import conventions
from lowering.verify.lowered import Lowered
from lowering.verify.machine import Machine
from lowering.verify.machine.effects import alignment_of, call, callee_of, convention_of
from lowering.verify.machine.events import Block, Effect, Event
from lowering.verify.machine.memory import Write
from lowering.verify.machine.program import Program, has_body, symbol_name
from lowering.verify.machine.shapes import Shapes, Slot
from lowering.verify.proof import discard


class _Wrong(Exception):
    """What a wrapper does wrong, as the rest of a sentence about it."""


class _Pointee(NamedTuple):
    """What C has in memory."""

    slots: Sequence[Slot]
    size: int
    alignment: int

    @staticmethod
    def of(shapes: Shapes, types: list[ir.Type]) -> _Pointee:
        storage = shapes.target.struct_storage(map(shapes.target.storage, types))
        return _Pointee(shapes.struct(types).slots, storage.size, storage.alignment)


def wrapper_faults(lowered: Lowered) -> Iterator[str]:
    """A sentence for each wrapper that is not proved right."""
    for scope, after in lowered.scopes.items():
        for symbol in after.symbols:
            if not symbol.startswith(conventions.WRAPPER) or symbol in scope.symbols:
                continue
            name = symbol.removeprefix(conventions.WRAPPER)
            if name not in scope.symbols or _has_tensors(scope.symbols[name]):
                continue
            if program := lowered.program(scope):
                try:
                    _check(program, scope.symbols[name], after.symbols[symbol])
                except _Wrong as wrong:
                    yield f"the C wrapper of @{name} {wrong}"
                except (UnsupportedError, RecursionError) as error:
                    yield f"the C wrapper of @{name} could not be checked: {error}"
                program.release()


def _has_tensors(function: ir.Operation) -> bool:
    """Which memref a tensor becomes is the tool's choice, so such a signature says too little."""
    return function.name == "func.func" and "tensor<" in str(function.attributes["function_type"])


def _check(program: Program, before: ir.Operation, wrapper: ir.Operation) -> None:
    plain = program.symbols.get(symbol_name(before))
    if plain is None:
        raise UnsupportedError("the function is not in the output")
    if before.name != "func.func" or {plain.name, wrapper.name} != {"llvm.func"}:
        raise UnsupportedError("only that of a func.func, as an llvm.func, is modelled")
    caller, callee = (wrapper, plain) if has_body(before) else (plain, wrapper)
    if not has_body(caller):
        raise _Wrong("has no body")
    for function in (caller, callee):
        conventions.refuse_new_claims(before, function)
    machine = _Forwarder(program, before, symbol_name(callee))
    if convention_of(machine, wrapper) != "ccc":
        raise _Wrong("does not have C's calling convention")
    machine.check(caller)
    discard((), machine)


class _Forwarder(Machine):
    """Runs the one of a function and its wrapper that calls the other."""

    def __init__(self, program: Program, before: ir.Operation, callee: str) -> None:
        super().__init__(copy.copy(program), {})
        # The callee is not followed, even if it is an allocator.
        self.program.is_helper = lambda name: name != callee and program.is_helper(name)
        self.handlers = {**self.handlers, "llvm.call": _call}
        self.callee, self._is_called_by_c = callee, has_body(before)
        type = before.attributes["function_type"].value
        results = list(type.results)
        in_memory = len(results) > 1 or any(map(_is_struct, results))
        self._result = _Pointee.of(self.shapes, results) if in_memory else None
        self._inputs = [
            _Pointee.of(self.shapes, [t]) if is_memref(t) else None for t in type.inputs
        ]
        self._given: list[Bits] = []
        self._call: Event | None = None

    def check(self, caller: ir.Operation) -> None:
        parameters, _ = conventions.enter(self, None, caller)
        if self._is_called_by_c:
            for pointer, pointee in self._with_pointees(parameters):
                if pointee:
                    self._receive(pointer, pointee)
        self._given = self._read(parameters) if self._is_called_by_c else scalars(parameters)
        returned = self.run_function(caller, parameters)
        if self._call is None or self._call.path or returned is None:
            raise _Wrong(f"is not one call of @{self.callee} and a return")
        found, target = scalars(returned), None
        if self._is_called_by_c and self._result:
            found += self._fields(parameters[0], self._result)
            target = parameters[0].term
        for event in self.events:
            # C may have the result replace an argument, so it is written only after the call.
            writable = target if event.time > self._call.time else None
            if event is not self._call and not self._is_harmless(event, writable):
                raise _Wrong(f"has a {event.op.name} that does more than pass values on")
        if found != scalars(self._call.results):
            raise _Wrong("does not pass its results on unchanged")

    def pass_on(self, op: ir.Operation) -> list[Any]:
        """Check the arguments of the call, and give it unknown results."""
        arguments = self.values(op.operands)
        if self._given != (scalars(arguments) if self._is_called_by_c else self._read(arguments)):
            raise _Wrong("does not pass its arguments on unchanged")
        results: list[Any] = call(self, op)
        event = self._call = self.events[-1]
        if convention_of(self, op) != convention_of(self, self.program.symbols[self.callee]):
            raise _Wrong(f"calls @{self.callee} by another convention than its own")
        if self._result and not self._is_called_by_c:
            pointer, *others = arguments
            block = self._block_at(pointer, self._result.size, self._result.alignment)
            if results or any(block in self.memory.blocks_in(b.term) for b in scalars(others)):
                raise _Wrong("does not have its results put in memory of their own")
            event.results = [self.unknown("result", slot.width) for slot in self._result.slots]
            for bits, slot in zip(event.results, self._result.slots, strict=True):
                write = Write(event.time, (), slot.offset, -(-slot.width // 8), bits)
                self.memory.write(pointer.term, write, of_descriptor=True)
        return results

    def _with_pointees(self, arguments: Sequence[Any]) -> list[tuple[Any, _Pointee | None]]:
        pointees = [self._result] * bool(self._result) + self._inputs
        if len(arguments) != len(pointees):
            raise _Wrong(f"has {len(arguments)} arguments, where C has {len(pointees)}")
        return list(zip(arguments, pointees, strict=True))

    def _receive(self, pointer: Any, pointee: _Pointee) -> None:
        atom = smt.as_atom(pointer.term) if isinstance(pointer, Bits) else None
        if not atom or not is_address(atom):
            raise _Wrong("takes a value where C passes a pointer")
        size, alignment = Bits(pointee.size, pointer.width), pointee.alignment
        self.memory.add(Block("argument", pointer.term, size, alignment, holds_descriptor=True))

    def _read(self, arguments: Sequence[Any]) -> list[Bits]:
        """The scalars of the function's own arguments, given C's."""
        pairs = self._with_pointees(arguments)[bool(self._result) :]
        return scalars([self._fields(value, at) if at else value for value, at in pairs])

    def _fields(self, pointer: Any, pointee: _Pointee) -> list[Bits]:
        self._block_at(pointer, pointee.size, pointee.alignment)
        return [self.memory.read(pointer.term, slot, (), self.time + 1) for slot in pointee.slots]

    def _block_at(self, pointer: Any, size: Term, alignment: int) -> Block:
        """The block in which `pointer` surely has this room and alignment."""
        is_defined = isinstance(pointer, Bits) and pointer.poison is False
        block = self.memory.block_of(pointer.term) if is_defined else None
        if block and block.size and not block.released:
            start = pointer.term - block.pointer
            aligned = [smt.eq(smt.modulo(n, alignment), 0) for n in (start, block.alignment)]
            if smt.all_of(smt.within(start, 0, block.size.unsigned - size), *aligned) is True:
                return block
        raise _Wrong("uses memory that may be too small, misaligned or not its own")

    def _is_harmless(self, event: Event, writable: Term | None) -> bool:
        if event.effect not in (Effect.LOAD, Effect.STORE):
            return event.effect is Effect.ALLOCATE and event.name == "stack"
        op, is_load = event.op, event.effect is Effect.LOAD
        type = (op.result if is_load else op.operands[0]).type
        size, alignment = self.shapes.stored_size(type), alignment_of(self, op, type)
        block = self._block_at(event.operands[0], size, alignment)
        return is_load or block.family == "stack" or block.pointer == writable


def _is_struct(type: ir.Type) -> bool:
    is_builtin = is_memref(type) or isinstance(type, ir.ComplexType)
    return is_builtin or llvm_types.struct_parts(type) is not None


def _call(m: Machine, op: ir.Operation) -> Any:
    assert isinstance(m, _Forwarder)
    return m.pass_on(op) if callee_of(m, op) == m.callee else call(m, op)
