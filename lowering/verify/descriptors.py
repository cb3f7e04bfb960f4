"""Between descriptors, which are bits, and buffers, which are what they mean."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir import limits
from lowering.ir.types import MemRef
from lowering.report import Kind
from lowering.semantics.buffers import (
    Buffer,
    Unranked,
    as_stated,
    conforms,
    element_size,
    steps_along,
)
from lowering.semantics.values import Bits, scalars
from lowering.smt import Cond, Term
from lowering.smt.terms import Op
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Path
from lowering.verify.machine.shapes import Shape
from lowering.verify.proof import HEAVY, LIGHT, PLAIN, Proof, Weight

# An allocated pointer with this name may be anything.
ANY_POINTER = "&any"
FITS = "a buffer's bytes, from its aligned pointer to its last element, fit index"


class Stored:
    """The descriptor that an unranked memref points to, as it is at one time."""

    def __init__(self, machine: Machine, value: Any, type: MemRef, path: Path, time: int) -> None:
        self.rank, self.pointer = value
        self._read = functools.partial(machine.memory.read, path=path, time=time)
        self._slots = machine.shapes.descriptor(machine.shapes.target.address_space(type), 1).slots
        self._type = type

    def field(self, number: Term) -> Bits:
        """Fields count the two pointers, the offset, the sizes and then the strides."""
        if isinstance(number, int) and number < 2:
            return self._read(self.pointer.term, self._slots[number])
        first, step = self._slots[2], self._slots[3].offset - self._slots[2].offset
        return self._read(self.pointer.term + (number - 2) * step, first)

    def fields(self, rank: int) -> list[Bits]:
        return [self.field(number) for number in range(3 + 2 * rank)]

    def meaning(self) -> Unranked:
        allocated, aligned, offset = self.fields(0)
        rank = self.rank.signed
        return Unranked(
            self._type,
            allocated.unsigned,
            aligned.unsigned,
            offset.signed,
            rank,
            lambda dimension: self.field(3 + dimension).signed,
            lambda dimension: self.field(3 + rank + dimension).signed,
        )


def buffer_of(fields: Sequence[Bits], type: MemRef) -> Buffer:
    allocated, aligned, *integers = fields
    offset, *rest = [bits.signed for bits in integers]
    sizes, strides = tuple(rest[: len(rest) // 2]), tuple(rest[len(rest) // 2 :])
    return Buffer(type, allocated.unsigned, aligned.unsigned, offset, sizes, strides)


def operand(p: Proof, value: Any, type: MemRef) -> Buffer | Unranked:
    """What a memref operand means. It is assumed to be a valid value of its type."""
    if type.ranked:
        raw = buffer_of(scalars(value), type)
        buffer = as_stated(raw, type)
        p.assume("a memref operand is a value of its type", lambda: _is_value(raw, buffer))
        return checked_buffer(p, buffer)
    unranked = Stored(p.machine, value, type, p.path, p.start).meaning()
    rank = unranked.rank
    if isinstance(rank, int) and 0 <= rank <= limits.MAX_RANK:
        return checked_buffer(p, unranked.with_rank(rank))
    p.shown["rank"] = rank
    text = f"an unranked memref points to a valid descriptor, of rank {limits.MAX_RANK} or less"
    p.assume(text, lambda: smt.within(rank, 0, limits.MAX_RANK))
    return unranked


def _is_value(raw: Buffer, buffer: Buffer) -> Cond:
    # Of an unknown stride that the layout implies, nothing is lost by taking the implied one.
    pairs = zip(raw.strides, buffer.strides, strict=True)
    implied = [smt.eq(a, b) for a, b in pairs if (atom := smt.as_atom(a)) and atom.op is Op.FREE]
    return smt.all_of(*implied, conforms(raw, buffer.type))


def assume_sizes(p: Proof, buffer: Buffer) -> None:
    text = "sizes are not negative"
    p.assume(text, lambda: smt.all_of(*[smt.ge(size, 0) for size in buffer.sizes]), PLAIN)


def checked_buffer(p: Proof, buffer: Buffer) -> Buffer:
    """Assume that `buffer` lies within one object."""
    for block in p.machine.memory.blocks_in(buffer.aligned):
        block.is_data = block.is_data or block.family == "stack"
    stated = buffer.type.strides or [None] * len(buffer.sizes)
    dynamic = [s for s, static in zip(buffer.strides, stated, strict=True) if static is None]
    assume_sizes(p, buffer)
    if "nonnegative-strides" in p.prover.options.assume:
        # A stride that is known to be negative stays so: assuming otherwise would prove anything.
        signs = [smt.ge(stride, 0) for stride in dynamic]
        text = "dynamic strides are not negative (--assume=nonnegative-strides)"
        p.assume(text, lambda: smt.all_of(*[sign for sign in signs if sign is not False]))
    p.assume(FITS, lambda: fits(p, buffer), fit_weight(buffer))
    p.objects.append(lambda: (buffer.aligned, buffer.span * element_size(buffer.type, p.target)))
    return buffer


def fit_weight(buffer: Buffer) -> Weight:
    return LIGHT if buffer.type.is_identity else HEAVY


def fits(p: Proof, buffer: Buffer) -> Cond:
    """That every element lies where an index can reach."""
    if buffer.type.is_identity:
        return smt.le(buffer.elements * element_size(buffer.type, p.target), p.max_bytes)
    return smt.any_of(buffer.is_empty, reachable(p, buffer, [buffer.reach()]))


def reachable(p: Proof, buffer: Buffer, ranges: Sequence[tuple[Term, Term]]) -> Cond:
    """That these lowest and highest positions of elements lie where an index can reach."""
    size = element_size(buffer.type, p.target)
    # Only a view that says so itself reaches back before its aligned pointer.
    steps = ((n - 1) * s for n, s in zip(buffer.sizes, buffer.strides, strict=True))
    lowest = buffer.offset + sum(step for step in steps if isinstance(step, int) and step < 0)
    floor = -p.max_bytes if smt.bounds(lowest)[1] < 0 else 0
    least = smt.bounds(size)[0]
    conds: list[Cond] = []
    for low, high in ranges:
        conds.append(smt.ge(low * size, floor) if floor else smt.ge(low, 0))
        # For a scalable element, the first follows from the second and is easier to use.
        conds += [smt.le((high + 1) * factor, p.max_bytes) for factor in (least, size)]
    return smt.all_of(*conds)


def show(p: Proof, buffer: Buffer, prefix: str = "") -> None:
    """Have a counterexample give this buffer's sizes, and its layout unless that is implied."""
    for k, size in enumerate(buffer.sizes):
        p.shown[f"{prefix}size{k}"] = size
    if not buffer.type.is_identity:
        p.shown.update({f"{prefix}stride{k}": stride for k, stride in enumerate(buffer.strides)})
        p.shown[f"{prefix}offset"] = buffer.offset


def compare(p: Proof, expected: Any, actual: Any, shape: Shape, subject: str = "result") -> None:
    """Claim that `actual`, of `shape`, is `expected`: a buffer, an index or plain bits."""
    if isinstance(expected, (Buffer, Unranked)):
        assert shape.memref
        if shape.memref.ranked:
            assert isinstance(expected, Buffer)
            compare_fields(p, expected, scalars(actual))
        else:
            _compare_stored(p, expected, Stored(p.machine, actual, shape.memref, p.path, p.end))
    elif isinstance(expected, tuple):
        for want, bits in zip(scalars(expected), scalars(actual), strict=True):
            claim_equal(p, Kind.ADDRESS, subject, want.term, bits)
    else:
        claim_equal(p, Kind.DESCRIPTOR, subject, expected, actual)


def claim_equal(
    p: Proof, kind: Kind, subject: str, expected: Term, actual: Bits, *ops: ir.Operation
) -> None:
    if actual.term == expected and actual.poison is False:
        return
    if actual.poison is not True:
        same = smt.congruent(actual.term, expected, actual.width)
        if same is not True:
            value = (
                actual.unsigned if "pointer" in subject or "address" in subject else actual.signed
            )
            message = f"the {subject} should be {{expected}}, but is {{actual}}"
            p.claim(kind, subject, same, message, expected, value, *ops)
    p.claim_defined(subject, actual.poison, *ops)


def compare_fields(p: Proof, expected: Buffer, fields: Sequence[Bits]) -> None:
    """What a type states is exact. The rest need only give each element its address."""
    rank, type = len(expected.sizes), expected.type
    _compare_pointers(p, expected, fields)
    for k, size in enumerate(expected.sizes):
        claim_equal(p, Kind.DESCRIPTOR, f"size {k}", size, fields[3 + k])
    stated = [type.offset, *(type.strides or [None] * rank)]
    values, found = [expected.offset, *expected.strides], [fields[2], *fields[3 + rank :]]
    for k, (static, value, bits) in enumerate(zip(stated, values, found, strict=True), -1):
        if bits.term == value and bits.poison is False:
            continue
        subject = f"stride {k}" if k >= 0 else "offset"
        with p.when(static is not None or smt.negate(expected.is_empty)):
            with p.when(static is not None or k < 0 or steps_along(expected, k)):
                claim_equal(p, Kind.DESCRIPTOR, subject, value, bits._replace(poison=False))
            # Zero times poison is poison, so even a unit dimension's stride must have a value.
            p.claim_defined(subject, bits.poison)


def _compare_pointers(p: Proof, expected: Buffer | Unranked, fields: Sequence[Bits]) -> None:
    is_free = any(atom.name == ANY_POINTER for atom in smt.leaves(expected.allocated))
    if not is_free and not (fields[0].poison is True and _operand_lacks_pointer(p)):
        claim_equal(p, Kind.DESCRIPTOR, "allocated pointer", expected.allocated, fields[0])
    claim_equal(p, Kind.DESCRIPTOR, "aligned pointer", expected.aligned, fields[1])


def _operand_lacks_pointer(p: Proof) -> bool:
    """A global's allocated pointer may be left poison, and a view then passes that on."""
    return any(bits.poison is True for bits in scalars(p.operands[:1])[:1])


def _compare_stored(p: Proof, expected: Buffer | Unranked, stored: Stored) -> None:
    p.claim_defined("descriptor pointer", stored.pointer.poison)
    if isinstance(expected, Buffer):
        claim_equal(p, Kind.DESCRIPTOR, "rank", len(expected.sizes), stored.rank)
        compare_fields(p, expected, stored.fields(len(expected.sizes)))
        return
    claim_equal(p, Kind.DESCRIPTOR, "rank", expected.rank, stored.rank)
    _compare_pointers(p, expected, stored.fields(0))
    claim_equal(p, Kind.DESCRIPTOR, "offset", expected.offset, stored.field(2))
    k = p.shown["dimension"] = smt.variable("dimension", 0, limits.MAX_RANK)
    with p.when(smt.lt(k, expected.rank)):
        claim_equal(p, Kind.DESCRIPTOR, "size", expected.size(k), stored.field(3 + k))
        stride = stored.field(3 + expected.rank + k)
        claim_equal(p, Kind.DESCRIPTOR, "stride", expected.stride(k), stride)
