"""Freeing and reallocating: the allocated pointer is freed once, after what it holds is saved."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

from lowering import smt
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, Unranked
from lowering.semantics.values import Bits
from lowering.smt import Cond
from lowering.verify import descriptors
from lowering.verify.machine.events import Block, Effect, Event
from lowering.verify.machine.runtime import DEVICE, NAMED
from lowering.verify.proof import Habit, Proof
from lowering.verify.rules import copies
from lowering.verify.rules.allocation import bytes_of, claim_allocations, new_buffer
from lowering.verify.rules.registry import checks


@checks("memref.dealloc", "gpu.dealloc")
def deallocate(p: Proof, buffer: Buffer | Unranked) -> Sequence[Any]:
    _claim_freed(p, buffer, p.take(Effect.FREE))
    return ()


def _claim_freed(p: Proof, buffer: Buffer | Unranked, frees: Sequence[Event]) -> None:
    """That the allocated pointer is freed once, unless it is null."""
    owners = p.machine.memory.blocks_in(buffer.allocated)
    freed: Cond = False
    for event in frees:
        with p.when(happens := p.happens(event)):
            pointer = event.operands[0]
            narrow = pointer._replace(width=min(pointer.width, _pointer_width(p, buffer)))
            descriptors.claim_equal(
                p, Kind.FREE, "freed pointer", buffer.allocated, narrow, event.op
            )
            message = "the buffer is freed twice"
            p.claim(Kind.FREE, "free", smt.negate(freed), message, "once", "twice", event.op)
            _claim_family(p, event, owners)
        freed = smt.any_of(freed, happens)
    needless = smt.eq(buffer.allocated, 0)
    if not owners and isinstance(buffer, Buffer):
        # A lowering that never allocates an empty buffer need not free one.
        is_done = smt.any_of(freed, needless)
        needless = smt.any_of(needless, buffer.is_empty)
        if not p.proves(is_done) and p.proves(smt.any_of(freed, needless)):
            p.prover.habits.add((Habit.KEEPS_EMPTY, p.op.name.partition(".")[0]))
    p.claim(
        Kind.FREE, "free", smt.any_of(freed, needless), "the buffer is not freed", "a free", "none"
    )


def doubt_across_functions(habits: Set[tuple[Habit, str]], name: str) -> str | None:
    """Why ops called `name` may not free what other functions of the same output allocate."""
    if name not in ("memref.dealloc", "memref.realloc", "gpu.dealloc"):
        return None
    dialect = name.partition(".")[0]
    if {(Habit.ALLOCATES_EMPTY, dialect), (Habit.KEEPS_EMPTY, dialect)} <= habits:
        return "the output allocates empty buffers, but does not free those from other functions"
    makes, frees = (
        {family for habit, family in habits if habit is wanted}
        for wanted in (Habit.ALLOCATES_WITH, Habit.FREES_WITH)
    )
    if dialect == "memref" and makes and NAMED not in makes | frees and frees - makes:
        other = min(frees - makes)
        return (
            f"the output takes memory from the {min(makes)} allocator and frees to the {other} one"
        )
    return None


def _pointer_width(p: Proof, buffer: Buffer | Unranked) -> int:
    return p.target.layout.pointer(p.target.address_space(buffer.type)).bits


def _claim_family(p: Proof, free: Event, owners: Sequence[Block]) -> None:
    families = {block.family for block in owners if block.event and block.family != "stack"}
    if p.op.name == "gpu.dealloc":
        families = {DEVICE}
    elif not families and free.name == DEVICE:
        p.give_up("a host buffer is given to the device's allocator")
    elif not families:
        p.prover.habits.add((Habit.FREES_WITH, free.name))
    if len(families) == 1 and NAMED not in (wanted := families.pop(), free.name):
        message = "memory from the {expected} allocator is given to the {actual} one"
        p.claim(Kind.FREE, "allocator", wanted == free.name, message, wanted, free.name, free.op)


@checks("memref.realloc", attributes="alignment")
def reallocate(p: Proof, old: Buffer, *size: Bits) -> Sequence[Any]:
    """Either the buffer moves, with what both sizes hold, or it shrinks where it is."""
    new = new_buffer(p, size)
    if new is None:
        p.take(Effect.FREE, Effect.COPY, Effect.LOOP)
        return p.machine.fresh_results(p.op)
    p.shown["old size"] = old.sizes[0]
    frees = p.take(Effect.FREE)
    freed = smt.any_of(*map(p.happens, frees))
    stays = old._replace(
        allocated=smt.ite(freed, 0, old.allocated), aligned=smt.ite(freed, 0, old.aligned)
    )
    new, made = claim_allocations(p, new, stays)
    moves = p.take(Effect.COPY, Effect.STRIDED_COPY, Effect.LOOP)
    width = _pointer_width(p, old)
    if any(block.replaces for block in p.blocks):
        _claim_c_realloc(p, old, new)
        p.events += [*frees, *moves]
    else:
        kept = (smt.minimum(old.sizes[0], new.sizes[0]),)
        with p.when(made):
            copies.claim_copy(p, moves, old._replace(sizes=kept), new._replace(sizes=kept))
        with p.when(smt.any_of(made, freed)):
            _claim_freed(p, old, frees)
        for move in moves:
            early = smt.any_of(*[p.happens(free) for free in frees if free.time < move.time])
            message = "the old buffer is freed before it is copied"
            safe = smt.negate(smt.all_of(early, p.happens(move)))
            p.claim(Kind.FREE, "order", safe, message, "copy, free", "free, copy", move.op)
            if not p.proves(smt.any_of(made, smt.negate(p.happens(move)), new.is_empty)):
                p.give_up("something is copied though the buffer does not move")
    with p.when(smt.all_of(smt.negate(made), smt.negate(new.is_empty))):
        room = smt.ite(freed, 0, bytes_of(p, old))
        message = "the buffer needs {expected} bytes, but stays where it has {actual}"
        needed = bytes_of(p, new)
        p.claim(Kind.UNDERSIZED, "bytes", smt.le(needed, room), message, needed, room)
        aligned = Bits(new.aligned, width)
        descriptors.claim_equal(p, Kind.DESCRIPTOR, "aligned pointer", old.aligned, aligned)
    return [new]


def _claim_c_realloc(p: Proof, old: Buffer, new: Buffer) -> None:
    """C's realloc keeps each byte's distance from the allocated pointer."""
    for block in p.blocks:
        assert block.event
        with p.when(p.happens(block.event)):
            replaced = block.replaces or Bits(0, _pointer_width(p, old))
            descriptors.claim_equal(p, Kind.FREE, "freed pointer", old.allocated, replaced)
            gaps = old.aligned - old.allocated, new.aligned - new.allocated
            same = smt.any_of(old.is_empty, new.is_empty, smt.congruent(*gaps, replaced.width))
            message = (
                "the elements lay {expected} bytes into the block, but are looked for at {actual}"
            )
            p.claim(Kind.COPY, "gap", same, message, *gaps, block.event.op)
