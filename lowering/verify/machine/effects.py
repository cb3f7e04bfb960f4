"""Handlers for ops that touch memory, call, trap or hold regions."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir import bindings
from lowering.ir.types import UnsupportedError
from lowering.semantics.values import Bits, any_poison, poisoned, scalars
from lowering.verify.machine.events import Effect, Event, given
from lowering.verify.machine.machine import HANDLERS, Machine, handles
from lowering.verify.machine.memory import Write
from lowering.verify.machine.program import claims_of, has_body
from lowering.verify.machine.runtime import DEVICE, NAMED, Routine

# Hints, and stricter orderings, change nothing that one thread can see.
_ACCESS = frozenset({"alignment", "nontemporal", "ordering", "volatile_", "syncscope"})
_ATOMIC = _ACCESS | {"bin_op", "success_ordering", "failure_ordering", "weak"}
_ALLOCA = frozenset({"alignment", "elem_type"})
_CALL = frozenset(
    [
        "callee",
        "CConv",
        "TailCallKind",
        "fastmathFlags",
        "op_bundle_sizes",
        "operandSegmentSizes",
        "var_callee_type",
        "callee_type",
        "no_inline",
        "always_inline",
        "no_unwind",
        "will_return",
    ]
)
_INTEGERS = re.compile(r"!llvm\.array<\d+ x i\d+>")
# How many attributes every llvm.call has.
_CALL_DEFAULTS = 6 if bindings.VERSION >= 22 else 4
_MAX_CALL_DEPTH = 24
# What CUDA and HIP give.
_DEVICE_ALIGNMENT = 256

HANDLERS["scf.for"] = lambda m, op: list(m.run_for(op))
HANDLERS["scf.while"] = lambda m, op: list(m.run_while(op))
HANDLERS["scf.execute_region"] = lambda m, op: list(m.run_branches(op, [True]))
HANDLERS.update(
    dict.fromkeys(
        (f"llvm.intr.{n}" for n in ("dbg.value", "dbg.declare")),
        lambda m, op: None,
    )
)


@handles("scf.if")
def _if(m: Machine, op: ir.Operation) -> list[Any]:
    (condition,) = m.values(op.operands)
    m.undefined_if(condition.poison, op, "a branch on poison")
    return list(m.run_branches(op, [condition.is_true, smt.negate(condition.is_true)]))


@handles("llvm.intr.trap", "llvm.intr.ubsantrap", "llvm.intr.debugtrap")
def _trap(m: Machine, op: ir.Operation) -> None:
    m.emit(Effect.TRAP, op)


@handles("cf.assert")
def _assert(m: Machine, op: ir.Operation) -> None:
    (holds,) = m.values(op.operands)
    m.undefined_if(holds.poison, op, "a branch on poison")
    if holds.is_true is not True:
        m.emit(Effect.TRAP, op).path = (*m.path, smt.negate(holds.is_true))


@handles("llvm.intr.assume")
def _assume(m: Machine, op: ir.Operation) -> None:
    tags = op.attributes["op_bundle_tags"] if len(op.operands) > 1 else ()
    m.emit(Effect.ASSUME, op, m.values(op.operands)).name = " ".join(tag.value for tag in tags)


def alignment_of(m: Machine, op: ir.Operation, type: ir.Type) -> int:
    """What an op's attribute says, or else the type's own."""
    attributes = op.attributes
    stated = attributes["alignment"].value if "alignment" in attributes else 0
    return int(stated or m.shapes.target.storage(type).alignment)


@handles("llvm.alloca")
def _alloca(m: Machine, op: ir.Operation) -> Bits:
    attributes = op.attributes
    if len(attributes) > 1:
        m.checked(op, _ALLOCA)
    type, count = attributes["elem_type"].value, m.env[op.operands[0]]
    width = m.shapes[op.result.type].integer
    # The count is unsigned, which makes a difference only if it is narrower than a pointer.
    elements = count.term if count.width == width else count.unsigned
    size = Bits(elements * m.shapes.size(type), width, count.poison)
    event = _allocate(m, op, "stack", "alloca", size)
    assert event.block
    event.block.is_array = count.term != 1 and len(m.shapes[type].slots) > 2
    event.block.alignment = alignment_of(m, op, type)
    return Bits(event.block.pointer, width)


def _allocate(m: Machine, op: ir.Operation, family: str, hint: str, size: Bits) -> Event:
    event = m.emit(Effect.ALLOCATE, op)
    event.block = m.new_block(family, hint, m.shapes[op.result.type].integer)
    event.block.size, event.block.event, event.name = size, event, family
    return event


@handles("llvm.intr.stacksave")
def _save_stack(m: Machine, op: ir.Operation) -> Any:
    event = m.emit(Effect.SAVE_STACK, op)
    event.results = m.fresh_results(op)
    m.stack_saves[event.results[0].term] = len(m.memory.blocks)
    return event.results


@handles("llvm.intr.stackrestore")
def _restore_stack(m: Machine, op: ir.Operation) -> None:
    event = m.emit(Effect.RESTORE_STACK, op, m.values(op.operands))
    older = m.stack_saves.get(event.operands[0].term)
    if older is None:
        raise UnsupportedError("the stack is restored to an unknown point")
    blocks = m.memory.blocks
    for block in itertools.islice(reversed(blocks.values()), len(blocks) - older):
        if block.family == "stack" and block.released is None:
            block.released, m.has_released = event, True


@handles("llvm.intr.lifetime.start", "llvm.intr.lifetime.end")
def _lifetime(m: Machine, op: ir.Operation) -> None:
    if block := m.memory.block_of(m.env[op.operands[0]].term):
        block.released = m.emit(Effect.RESTORE_STACK, op) if op.name.endswith("end") else None
        m.has_released = True


def _access(m: Machine, effect: Effect, op: ir.Operation, operands: Sequence[Any]) -> Event:
    event = m.emit(effect, op, operands)
    event.block = m.memory.block_of(operands[0].term)
    return event


@handles("llvm.load")
def _load(m: Machine, op: ir.Operation) -> Any:
    if len(op.attributes) > 1:
        m.checked(op, _ACCESS)
    pointer = m.env[op.operands[0]]
    if m.memory.holds_descriptor(pointer.term):
        shape = m.shapes[op.result.type]
        fields = (m.memory.read(pointer.term, slot, m.path, m.time + 1) for slot in shape.slots)
        value = poisoned(shape.of(fields), pointer.poison)
        if m.memory.block_of(pointer.term) is None:
            return value
    else:
        value = m.fresh(op.result, "loaded")
    event = _access(m, Effect.LOAD, op, [pointer])
    event.results = [value]
    _check_alignment(m, event, op.result.type)
    return value


def _check_alignment(m: Machine, event: Event, type: ir.Type) -> None:
    """An access must not claim more alignment than the alloca that it is in has."""
    block = event.block
    if block is None or block.family != "stack" or block.event is None:
        return
    stated = alignment_of(m, event.op, type)
    if stated <= smt.bounds(block.alignment)[0]:
        return
    # MLIR keeps unranked descriptors in plain bytes, and relies on the stack's own alignment.
    alloca = block.event.op.attributes
    if str(alloca["elem_type"].value) != "i8" or "alignment" in alloca:
        is_off = smt.negate(smt.eq(smt.modulo(event.operands[0].unsigned, stated), 0))
        reason = f"an access aligned to {stated} bytes in an alloca aligned to {block.alignment}"
        m.undefined_if(is_off, event.op, reason, block)


@handles("llvm.store")
def _store(m: Machine, op: ir.Operation) -> None:
    if len(op.attributes) > 1:
        m.checked(op, _ACCESS)
    value, pointer = m.values(op.operands)
    event = _access(m, Effect.STORE, op, [pointer, value])
    slots = m.shapes[op.operands[0].type].slots
    # To read a size by a dynamic index, MLIR first stores the descriptor's array of them.
    is_descriptor = any(slot.is_pointer for slot in slots) or (
        len(slots) > 0
        and type(value) is tuple
        and bool(_INTEGERS.fullmatch(str(op.operands[0].type)))
    )
    for bits, slot in zip(scalars(value), slots, strict=True):
        write = Write(event.time, m.path, slot.offset, -(-slot.width // 8), bits)
        _write(m, event, write, is_descriptor)
        for block in m.memory.blocks_in(bits.term) if slot.is_pointer else ():
            block.escapes.append(event)
    _check_alignment(m, event, op.operands[0].type)


def _write(m: Machine, event: Event, write: Write, of_descriptor: bool) -> None:
    pointer = event.operands[0]
    overruns = m.memory.write(pointer.term, write, of_descriptor=of_descriptor)
    if m.memory.holds_descriptor(pointer.term):
        event.block = m.memory.blocks_in(pointer.term)[0]
        m.undefined_if(overruns, event.op, "a write past the memory of a descriptor", event.block)


@handles("llvm.atomicrmw", "llvm.cmpxchg")
def _atomic(m: Machine, op: ir.Operation) -> Any:
    # A narrower scope of synchronisation is no longer atomic for every thread.
    m.checked(op, _ATOMIC - {"syncscope"})
    effect = Effect.SWAP if op.name == "llvm.cmpxchg" else Effect.UPDATE
    event = _access(m, effect, op, m.values(op.operands))
    event.results = m.fresh_results(op)
    return event.results


@handles("llvm.intr.prefetch")
def _prefetch(m: Machine, op: ir.Operation) -> None:
    _access(m, Effect.PREFETCH, op, m.values(op.operands))


@handles("llvm.intr.memcpy", "llvm.intr.memmove")
def _copy_intrinsic(m: Machine, op: ir.Operation) -> None:
    m.checked(op, frozenset({"isVolatile"}))
    _copy(m, op, m.values(op.operands))


def _copy(m: Machine, op: ir.Operation, operands: Sequence[Bits]) -> Event:
    _, source, size = operands
    event = _access(m, Effect.COPY, op, operands)
    if m.memory.holds_descriptor(source.term):
        _write(m, event, Write(event.time, m.path, 0, size.unsigned, None, source.term), True)
    elif m.memory.holds_descriptor(operands[0].term):
        _write(m, event, Write(event.time, m.path), False)
    return event


def callee_of(m: Machine, op: ir.Operation) -> str:
    """The name of the function that a call calls; empty if the call is indirect."""
    attributes = op.attributes
    if "callee" not in attributes:
        return ""
    return str(attributes["callee"].value)


def _keyword(m: Machine, op: ir.Operation, name: str) -> str:
    """The value of an enumerated attribute; empty if `op` lacks it."""
    attributes, decoded = op.attributes, m.program.decoded
    if name not in attributes:
        return ""
    if (attribute := attributes[name]) not in decoded:
        decoded[attribute] = str(attribute).partition("<")[2].rstrip(">").strip()
    return str(decoded[attribute])


def convention_of(m: Machine, op: ir.Operation) -> str:
    """The calling convention of a function or a call."""
    return _keyword(m, op, "CConv") or "ccc"


@handles("llvm.call", "func.call")
def call(m: Machine, op: ir.Operation) -> Any:
    name, arguments, program = callee_of(m, op), m.values(op.operands), m.program
    if op.name == "llvm.call" and _keyword(m, op, "TailCallKind") in ("tail", "musttail"):
        blocks = (block for bits in scalars(arguments) for block in m.memory.blocks_in(bits.term))
        is_local = any(block.family == "stack" for block in blocks)
        m.undefined_if(is_local, op, "a tail call that is given stack memory")
    if program.is_helper(name):
        routine, function = program.routines.get(name), program.symbols.get(name)
        convention = convention_of(m, op)
        if function is not None and convention != convention_of(m, function):
            m.undefined_if(True, op, f"a call of @{name} by another convention than its own")
        elif routine and routine.family != NAMED and convention != "ccc":
            raise UnsupportedError(f"calling @{name} by {convention} is not modelled")
        if routine and function is not None and routine.family != NAMED:
            if has_body(function):
                routine = None
            elif claims := claims_of(function):
                raise UnsupportedError(f"'{claims}' on @{name} is not modelled")
        if routine and len(arguments) > max(routine.arguments, default=-1):
            if op.name != "llvm.call" or len(op.attributes) > _CALL_DEFAULTS:
                m.checked(op, _CALL)
            return _call_routine(m, op, name, routine, arguments)
        if function is not None and has_body(function) and _may_enter(m, name, arguments):
            # Attributes such as noundef or range would change what the arguments mean.
            if "arg_attrs" in function.attributes or "res_attrs" in function.attributes:
                raise UnsupportedError(f"the attributes of @{name}'s arguments are not modelled")
            return run_callee(m, op, name, function, arguments)
    event = hand_over(m, op, arguments)
    event.name, event.results = name, m.fresh_results(op)
    return event.results


def hand_over(m: Machine, op: ir.Operation, arguments: Sequence[Any]) -> Event:
    """Give values to code that is not followed."""
    if m.has_released:
        for block in {
            b: None for bits in scalars(arguments) for b in m.memory.blocks_in(bits.term)
        }:
            if block.released:
                m.undefined_if(
                    given(block.released.path, m.path), op, "a use of released stack memory"
                )
    return m.emit(Effect.CALL, op, arguments)


def _may_enter(m: Machine, name: str, arguments: Sequence[Any]) -> bool:
    """Recursion is followed only while a constant argument changes, as a known rank does."""
    outer = next((values for callee, values in reversed(m.frames) if callee == name), None)
    if outer is None or len(m.frames) >= _MAX_CALL_DEPTH:
        return len(m.frames) < _MAX_CALL_DEPTH
    pairs = zip(scalars(outer), scalars(arguments), strict=True)
    return any(isinstance(new.term, int) and new.term != old.term for old, new in pairs)


def run_callee(
    m: Machine, op: ir.Operation, name: str, function: ir.Operation, arguments: Sequence[Any]
) -> list[Any]:
    env, origin, path, older = m.env, m.origin, m.path, len(m.memory.blocks)
    m.env, m.origin = {}, origin or op
    m.frames.append((name, arguments))
    try:
        results = m.run_function(function, arguments)
    finally:
        m.frames.pop()
        m.env, m.origin, m.path = env, origin, path
    blocks = m.memory.blocks
    for block in itertools.islice(reversed(blocks.values()), len(blocks) - older):
        if block.family == "stack" and block.released is None:
            m.time += 1
            block.released = Event(Effect.RESTORE_STACK, op, origin or op, path, m.time)
    return m.fresh_results(op) if results is None else list(results)


def _call_routine(
    m: Machine, op: ir.Operation, name: str, routine: Routine, arguments: Sequence[Bits]
) -> Any:
    operands = [arguments[position] for position in routine.arguments]
    if routine.effect is None:
        return m.fresh_results(op)
    if routine.effect is Effect.ALLOCATE:
        return _call_allocator(m, op, name, routine, arguments)
    if routine.effect is Effect.COPY:
        event = _copy(m, op, operands)
    elif routine.effect in (Effect.FREE, Effect.FILL):
        event = _access(m, routine.effect, op, operands)
    else:
        event = m.emit(routine.effect, op, operands)
    event.name = routine.family
    return m.fresh_results(op)


def _call_allocator(
    m: Machine, op: ir.Operation, name: str, routine: Routine, arguments: Sequence[Bits]
) -> Bits:
    if len(op.results) != 1 or not m.shapes[op.result.type].integer:
        raise UnsupportedError(f"'{name}' does not return a pointer")
    factors = [arguments[position] for position in routine.arguments]
    size = factors[0]
    if len(factors) > 1:
        size = Bits(smt.product(f.unsigned for f in factors), 2 * size.width, any_poison(factors))
    event = _allocate(m, op, routine.family, name, size)
    assert event.block
    width = m.shapes[op.result.type].integer
    # C's allocators suit every scalar type, which on the targets we know takes two words.
    event.block.alignment = _DEVICE_ALIGNMENT if routine.family == DEVICE else width // 4
    event.operands = arguments
    if routine.alignment is not None:
        event.block.alignment = arguments[routine.alignment].unsigned
        event.block.rounds_size = True
    if routine.replaces is not None:
        event.block.replaces = arguments[routine.replaces]
    return Bits(event.block.pointer, width)
