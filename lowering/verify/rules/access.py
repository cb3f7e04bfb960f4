"""Loads, stores and prefetches: each in-bounds index reaches its element."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, element_size
from lowering.semantics.values import Bits, scalars
from lowering.smt import Cond, Term
from lowering.verify import descriptors
from lowering.verify.machine.effects import alignment_of
from lowering.verify.machine.events import Effect, Event, given
from lowering.verify.proof import HEAVY, PLAIN, Proof
from lowering.verify.rules.registry import checks, is_scratch

ATTRIBUTES = "nontemporal alignment"
ALIGNED = "an element that is accessed is aligned as the op states, or else as its type is"
_PREFETCH_HINTS = {"isWrite": "rw", "localityHint": "hint", "isDataCache": "cache"}


def address_of(p: Proof, buffer: Buffer, indices: Sequence[Term]) -> Term:
    return buffer.aligned + buffer.position(indices) * element_size(buffer.type, p.target)


def assume_element(p: Proof, buffer: Buffer, indices: Sequence[Term], premise: Cond = True) -> None:
    """What follows, for in-bounds `indices`, from the whole buffer lying in one object.

    Zeroing some indices gives other elements, whose positions are the partial sums that lowered
    code computes. These consequences are linear, and so much easier than the assumption itself.
    """
    size = element_size(buffer.type, p.target)

    @functools.cache
    def positions() -> list[Term]:
        steps = [index * stride for index, stride in zip(indices, buffer.strides, strict=True)]
        sums = [0, *steps, *itertools.accumulate(steps)]
        return list(dict.fromkeys(buffer.offset + term for term in sums))

    def consequences(ranges: Sequence[tuple[Term, Term]]) -> Cond:
        return smt.implies(premise, descriptors.reachable(p, buffer, ranges))

    p.addresses.append(lambda: [buffer.aligned + n * size for n in (0, *positions())])
    p.objects.insert(0, lambda: (buffer.aligned, (buffer.reach(indices)[1] + 1) * size))
    p.assume(None, lambda: consequences([(n, n) for n in positions()]))
    p.assume(None, lambda: consequences([buffer.reach(indices)]), HEAVY)


def element_address(p: Proof, buffer: Buffer, operands: Sequence[Bits]) -> Term:
    """The address that an op's indices select. They are assumed to be in bounds."""
    indices = [index.signed for index in operands]
    descriptors.show(p, buffer)
    p.shown.update({f"index{k}": index for k, index in enumerate(indices)})
    p.assume("indices are in bounds", lambda: buffer.contains(indices), PLAIN)
    assume_element(p, buffer, indices)
    p.is_empty_access = 0 in buffer.sizes
    return address_of(p, buffer, indices)


def claim_address(p: Proof, event: Event, address: Term) -> None:
    pointer = event.operands[0]
    if p.is_empty_access:
        # No index is in bounds, so nothing can be assumed: the formula itself must be right.
        pointer = Bits(pointer.term, min(pointer.width, p.target.index_width))
    descriptors.claim_equal(p, Kind.ADDRESS, "address", address, pointer, event.op)
    block = event.block
    if block and block.released and block.released.time < event.time:
        live = smt.negate(given(block.released.path, event.path))
        message = "the stack memory of the buffer has been released"
        p.claim(Kind.ADDRESS, "lifetime", live, message, "live", "released", block.released.op)


def claim_access(p: Proof, event: Event, type: ir.Type, buffer: Buffer, address: Term) -> None:
    """That `event`, which moves a value of `type`, is of one element and overstates nothing."""
    claim_address(p, event, address)
    shapes, element = p.machine.shapes, buffer.type.element
    least, room, moved = shapes.stored_size(element), shapes.size(element), shapes.stored_size(type)
    message = "an element has {expected} bytes, but {actual} are accessed"
    p.claim(Kind.ADDRESS, "width", smt.within(moved, least, room), message, least, moved, event.op)
    space = shapes[event.op.operands[event.effect is Effect.STORE].type].space
    if not isinstance(buffer.type.memory_space, ir.Attribute) or isinstance(
        buffer.type.memory_space, ir.IntegerAttr
    ):
        # A generic pointer reaches every space.
        wanted, message = (
            p.target.address_space(buffer.type),
            "space {expected} is accessed as {actual}",
        )
        p.claim(Kind.ADDRESS, "space", space in (0, wanted), message, wanted, space or 0, event.op)
    known = alignment_of(p.machine, p.op, element)
    stated = claimed_alignment(p, event, type, known)
    is_plain = event.effect in (Effect.LOAD, Effect.STORE)
    if stated > (known if is_plain else max(known, smt.bounds(room)[0])):
        message = "the access claims an alignment of {actual}, but only {expected} is known"
        aligned = smt.eq(smt.modulo(address, stated), 0)
        if event.block and isinstance(boundary := event.block.alignment, int):
            base = event.block.pointer
            p.assume(None, lambda: smt.eq(smt.modulo(base, boundary), 0))
        p.assume(None, lambda: smt.eq(smt.modulo(address, known), 0))
        p.claim(Kind.MISALIGNED, "alignment", aligned, message, known, stated, event.op)


def claimed_alignment(p: Proof, event: Event, type: ir.Type, known: int) -> int:
    """What an access of `type` claims. The element is assumed to have the `known` alignment."""
    stated = alignment_of(p.machine, event.op, type)
    if min(known, stated) > 1:
        p.prover.assumptions[ALIGNED] = None
    return stated


def the_access(p: Proof, effect: Effect) -> Event | None:
    """The one event that accesses the element, claimed to happen."""
    events = p.take(effect)
    p.events += filter(is_scratch, events)
    events = [event for event in events if not is_scratch(event)]
    if len(events) > 1 and effect is Effect.STORE and _are_whole(p, events):
        p.events += events[1:]
    elif len(events) > 1 or (not events and any(e.effect in _ACCESSES for e in p.events)):
        p.give_up(f"the element is not accessed by a single {effect.value}")
    happens = bool(events) and p.happens(events[0])
    message = f"the lowered code makes no {effect.value}"
    p.claim(Kind.ADDRESS, effect.value, happens, message, f"a {effect.value}", "none")
    return events[0] if events else None


_ACCESSES = (Effect.COPY, Effect.UPDATE, Effect.SWAP, Effect.LOOP)


def _are_whole(p: Proof, stores: Sequence[Event]) -> bool:
    """Whether each always stores a whole element, to a different place."""
    size = p.machine.shapes.stored_size
    whole = all(size(e.op.operands[0].type) == size(p.op.operands[0].type) for e in stores)
    places = {store.operands[0].term for store in stores}
    return whole and len(places) == len(stores) and all(p.happens(e) is True for e in stores)


def as_element(p: Proof, value: Any, buffer: Buffer) -> Any:
    """The element in a value that was loaded or stored, which may take in its padding."""
    shape, found = p.machine.shapes[buffer.type.element], scalars(value)
    is_same = [bits.width for bits in found] == [slot.width for slot in shape.slots]
    # A wider integer holds the element in its low bits only on a little-endian target.
    if not is_same and (len(found) != len(shape.slots) or p.target.layout.text.startswith("E")):
        p.give_up("the element is accessed as a type with other parts")
        return shape.poison
    return shape.of(bits.resized(slot.width) for bits, slot in zip(found, shape.slots, strict=True))


def is_global(p: Proof, buffer: Buffer) -> bool:
    return any(block.family == "global" for block in p.machine.memory.blocks_in(buffer.aligned))


@checks("memref.load", attributes=ATTRIBUTES)
def load(p: Proof, buffer: Buffer, *indices: Bits) -> Sequence[Any]:
    address = element_address(p, buffer, indices)
    event = the_access(p, Effect.LOAD)
    if event is None:
        if is_global(p, buffer):
            p.give_up("a load from a global was folded away")
        return p.machine.fresh_results(p.op)
    claim_access(p, event, event.op.result.type, buffer, address)
    return [as_element(p, event.results[0], buffer)]


@checks("memref.store", attributes=ATTRIBUTES)
def store(p: Proof, _: Any, buffer: Buffer, *indices: Bits) -> Sequence[Any]:
    address = element_address(p, buffer, indices)
    if event := the_access(p, Effect.STORE):
        claim_access(p, event, event.op.operands[0].type, buffer, address)
        claim_value(p, p.operands[0], as_element(p, event.operands[1], buffer), event)
    return ()


def claim_value(
    p: Proof, expected: Any, actual: Any, event: Event, kind: Kind = Kind.ADDRESS
) -> None:
    for want, bits in zip(scalars(expected), scalars(actual), strict=True):
        # Poison may be stored as anything.
        if want.poison is not True and want != bits:
            descriptors.claim_equal(p, kind, "stored value", want.signed, bits, event.op)


@checks("memref.prefetch", attributes="isWrite localityHint isDataCache")
def prefetch(p: Proof, buffer: Buffer, *indices: Bits) -> Sequence[Any]:
    address = element_address(p, buffer, indices)
    for event in p.take(Effect.PREFETCH):
        claim_address(p, event, address)
        hints = event.op.attributes
        for ours, theirs in _PREFETCH_HINTS.items():
            # No result depends on a hint, so there is no counterexample to show.
            if theirs in hints and hints[theirs].value != p.op.attributes[ours].value:
                p.give_up(f"the prefetch's '{theirs}' is not the op's '{ours}'")
    return ()
