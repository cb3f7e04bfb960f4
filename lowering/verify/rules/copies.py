"""Copies and fills: each element is written with what it should hold, and nothing else is."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lowering import smt
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, Unranked, as_stated, element_size, row_major
from lowering.semantics.values import Bits, any_poison
from lowering.smt import Cond, Term
from lowering.smt.operators import reduced
from lowering.verify import descriptors
from lowering.verify.machine.events import Carried, Effect, Event, flattened
from lowering.verify.machine.runtime import DEVICE
from lowering.verify.proof import Proof, RankNeeded
from lowering.verify.rules import access, replay
from lowering.verify.rules.moves import WRITES, Counter, Move, Summary, slope
from lowering.verify.rules.registry import checks, is_scratch

_EFFECTS = (*WRITES, Effect.LOAD, Effect.STRIDED_COPY, Effect.LOOP)
_PLANS_TRIED = 12
_MAX_UNROLLED_ELEMENTS = 1024


@checks("memref.copy")
def copy(p: Proof, source: Buffer | Unranked, target: Buffer | Unranked) -> Sequence[Any]:
    events = p.take(*_EFFECTS)
    ranked = next((side for side in (source, target) if isinstance(side, Buffer)), None)
    if ranked is None:
        assert isinstance(source, Unranked) and isinstance(target, Unranked)
        raise RankNeeded(source.rank, target.rank)
    sides = []
    for side in (source, target):
        if isinstance(side, Unranked):
            p.assume(None, functools.partial(smt.eq, side.rank, len(ranked.sizes)))
            side = descriptors.checked_buffer(p, side.with_rank(len(ranked.sizes)))
        sides.append(side)
    _claim_same_shape_copy(p, events, *sides)
    return ()


@checks("gpu.memcpy")
def device_copy(p: Proof, target: Buffer, source: Buffer) -> Sequence[Any]:
    _claim_same_shape_copy(p, _on_device(p), source, target)
    return ()


@checks("gpu.memset")
def device_fill(p: Proof, target: Buffer, _: Any) -> Sequence[Any]:
    descriptors.show(p, target)
    claim_copy(p, _on_device(p), None, target)
    return ()


def _on_device(p: Proof) -> list[Event]:
    events = p.take(*_EFFECTS)
    if any(event.effect is Effect.COPY and event.name != DEVICE for event in events):
        p.give_up("device memory is copied by the host")
    return events


def _claim_same_shape_copy(
    p: Proof, events: Sequence[Event], source: Buffer, target: Buffer
) -> None:
    if len(source.sizes) != len(target.sizes):
        p.is_invalid = True
        return
    pairs = list(zip(source.sizes, target.sizes, strict=True))
    p.assume(
        "both sides of a copy have one shape", lambda: smt.all_of(*itertools.starmap(smt.eq, pairs))
    )
    sizes = tuple(b if isinstance(b, int) else a for a, b in pairs)
    source, target = (side._replace(sizes=sizes) for side in (source, target))
    source, target = (as_stated(s, s.type) if s.type.is_identity else s for s in (source, target))
    for side in (source, target):
        p.assume(None, functools.partial(descriptors.fits, p, side), descriptors.fit_weight(side))
    descriptors.show(p, source, "source ")
    descriptors.show(p, target, "target ")
    if source[2:] != target[2:] or events:
        claim_copy(p, events, source, target)


def claim_copy(p: Proof, events: Sequence[Event], source: Buffer | None, target: Buffer) -> None:
    """That `events` copy `source` to `target`; with no source, that they fill it."""
    events = [_as_loops(p, e) if e.effect is Effect.STRIDED_COPY else e for e in events]
    if p.is_settled:
        return
    known = p.target.storage(target.type.element).alignment
    for event in flattened(events):
        if (
            event.effect in (Effect.LOAD, Effect.STORE)
            and not event.is_private
            and not is_scratch(event)
        ):
            value = event.op.result if event.effect is Effect.LOAD else event.op.operands[0]
            stated = access.claimed_alignment(p, event, value.type, known)
            if stated > known:
                message = "the copy claims an alignment of {actual}, but only {expected} is known"
                blocks = p.machine.memory.blocks_in(event.operands[0].term)
                if blocks:
                    p.give_up("the copy claims more alignment than its elements have")
                p.claim(
                    Kind.MISALIGNED,
                    "alignment",
                    smt.any_of(target.is_empty, smt.negate(p.happens(event))),
                    message,
                    known,
                    stated,
                    event.op,
                )
    summary = Summary(p, events, fills=source is None)
    job = _Job(p, source, target)
    doubts = [lemma for lemma in summary.lemmas if not p.proves(lemma)]
    is_exact = summary.is_complete and not doubts
    if is_exact:
        doubts = job.doubts(summary.moves)
        if not doubts:
            p.claim_defined("address", smt.any_of(*summary.poison))
            return
    replay.refute(p, events, source, target, doubts, summary.moves if is_exact else None)


def _as_loops(p: Proof, call: Event) -> Event:
    """What `memrefCopy` does, after its source in MLIR's CRunnerUtils.cpp."""
    size, *pointers = call.operands
    machine, width, type = (
        p.machine,
        p.target.index_width,
        p.machine.shapes.memref(p.operand_types[0]),
    )
    message = "memrefCopy reads descriptors with fields of {expected} bits, but these have {actual}"
    p.claim(Kind.COPY, "descriptor", width == 64, message, 64, width, call.op)
    assert type
    type = type._replace(ranked=False, shape=(), strides=(), offset=None, is_identity=False)
    slots = machine.shapes.unranked().slots
    stored = []
    for pointer in pointers:
        pair = [machine.memory.read(pointer.term, slot, call.path, call.time) for slot in slots]
        stored.append(descriptors.Stored(machine, pair, type, call.path, call.time))
    rank = stored[0].rank.signed
    if not isinstance(rank, int):
        raise RankNeeded(rank)
    rank = min(max(rank, 0), 256)
    sizes = [stored[0].field(3 + k) for k in range(rank)]
    counters = [machine.unknown("counter", 64) for _ in sizes]
    ends = []
    for side in stored:
        fields = [
            side.field(1),
            side.field(2),
            *(side.field(3 + side.rank.signed + k) for k in range(rank)),
        ]
        steps = (c.term * stride.signed for c, stride in zip(counters, fields[2:], strict=True))
        address = fields[0].term + (fields[1].signed + smt.total(steps)) * size.signed
        ends.append(Bits(address, fields[0].width, any_poison([*fields, *sizes, side.rank])))
    inside = [smt.lt(c.term, n.signed) for c, n in zip(counters, sizes, strict=True)]
    event = Event(
        Effect.COPY,
        call.op,
        call.origin,
        (*call.path, *inside),
        call.time,
        (ends[1], ends[0], size),
    )
    for depth, counter in reversed(list(enumerate(counters))):
        machine.time += 1
        loop = Event(
            Effect.LOOP,
            call.op,
            call.origin,
            (*call.path, *inside[:depth]),
            machine.time,
            body=[event],
        )
        loop.carried = [Carried(counter, Bits(0, 64), Bits(counter.term + 1, 64))]
        loop.repeats, loop.local = inside[depth], smt.leaves(*(c.term for c in counters[depth:]))
        event = loop
    return event


class _Run(NamedTuple):
    """The dimensions that one loop steps through, outermost first."""

    dimensions: tuple[int, ...]
    backwards: bool = False


class _Job:
    """Matches moves with the elements of a copy. The last dimension counts an element's bytes."""

    def __init__(self, p: Proof, source: Buffer | None, target: Buffer) -> None:
        self._p, self._source, self._target = p, source, target
        self._element = element_size(target.type, p.target)
        self._sizes = (*target.sizes, self._element)
        self._steps = (*(stride * self._element for stride in target.strides), 1)
        self._indices = [
            0 if size == 1 else smt.variable(f"element{k}", 0, p.max_bytes)
            for k, size in enumerate(self._sizes)
        ]
        self._nonempty = smt.negate(target.is_empty)
        for side in filter(None, (source, target)):
            access.assume_element(p, side, self._indices[:-1], side.contains(self._indices[:-1]))

    def doubts(self, moves: Sequence[Move]) -> list[Cond]:
        """What could not be proved of the moves; nothing if they are right."""
        p = self._p
        idle = [smt.implies(move.is_made, smt.eq(move.transfer.size.unsigned, 0)) for move in moves]
        doubts = [smt.implies(self._target.is_empty, claim) for claim in idle]
        doubts = [claim for claim in doubts if not p.proves(claim)]
        if doubts or self._nonempty is False or self._is_unrolled(moves):
            return doubts
        guards = [_guard(move) for move in moves]
        if not p.proves(smt.any_of(*guards), self._nonempty):
            return [smt.implies(self._nonempty, smt.any_of(*guards))]
        for move, guard in zip(moves, guards, strict=True):
            with p.when(smt.all_of(self._nonempty, guard)):
                doubts += [smt.implies(p.premise, doubt) for doubt in self._match(move)]
        return doubts

    def _match(self, move: Move) -> list[Cond]:
        """Prove that one move does the whole job, by finding which dimensions each loop takes."""
        p, first = self._p, None
        for plan in itertools.islice(self._plans(move, move.counters, ()), _PLANS_TRIED):
            claims, poison = self._obligations(move, plan)
            if all(p.proves(claim, quick=first is not None) for claim in claims):
                p.claim_defined("address", poison, move.event.op)
                if self._source is None:
                    value = access.as_element(p, move.transfer.value, self._target)
                    access.claim_value(p, p.operands[1], value, move.event, Kind.COPY)
                return []
            first = first or claims
        if p.proves(False):
            return []
        if first is None:
            # No loop has the right count, so show where the counts are wrong.
            moved = smt.product(c.last for c in move.counters) * move.transfer.size.unsigned
            first = [smt.eq(moved, smt.product(self._sizes)), False]
        return first

    def _plans(
        self, move: Move, counters: Sequence[Counter], chosen: tuple[_Run, ...]
    ) -> Iterator[tuple[_Run, ...]]:
        if not counters:
            yield chosen
            return
        counter, taken = counters[0], {k for run in chosen for k in run.dimensions}
        free = [k for k, size in enumerate(self._sizes) if k not in taken and size != 1]
        runs = [
            tuple(free[a : a + n])
            for n in range(1, len(free) + 1)
            for a in range(len(free) - n + 1)
        ]
        step = slope(move.transfer.target.term, counter.trip)[1]

        def goes(run: tuple[int, ...], sign: int) -> bool:
            return bool(run) and reduced(step - sign * self._steps[run[-1]], 1 << 32) == 0

        runs.sort(key=lambda run: not (goes(run, 1) or goes(run, -1)))
        for run in [(), *runs] if counter.last in (0, 1) else [*runs, ()]:
            count = smt.product(self._sizes[k] for k in run)
            counts = [smt.eq(counter.last, count), smt.eq(counter.last + 1, count)]
            if True in counts or any(
                c is not False and self._p.proves(c, quick=True) for c in counts
            ):
                run_backwards = goes(run, -1) and not goes(run, 1)
                yield from self._plans(move, counters[1:], (*chosen, _Run(run, run_backwards)))

    def _number(self, dimensions: Sequence[int]) -> tuple[Term, Term]:
        """The number of an element among those of `dimensions`, and how many they have."""
        sizes = [self._sizes[k] for k in dimensions]
        steps = (
            self._indices[k] * step for k, step in zip(dimensions, row_major(sizes), strict=True)
        )
        return smt.total(steps), smt.product(sizes)

    def _obligations(self, move: Move, plan: Sequence[_Run]) -> tuple[list[Cond], Cond]:
        """That trips and bytes correspond one to one with the elements' bytes; and the poison."""
        trips, no_more = {}, []
        for counter, run in zip(move.counters, plan, strict=True):
            number, count = self._number(run.dimensions)
            atom = smt.as_atom(counter.trip)
            assert atom
            trips[atom] = count - 1 - number if run.backwards else number
            no_more.append(smt.lt(counter.trip, count))
        rest = [k for k in range(len(self._sizes)) if all(k not in run.dimensions for run in plan)]
        steps = [self._steps[k] for k in rest]
        if all(isinstance(step, int) for step in steps):
            rest.sort(key=lambda k: -abs(smt.bounds(self._steps[k])[0]))
        within, length = self._number(rest)
        at, transfer = smt.Substitution(trips), move.transfer
        *indices, byte = self._indices
        holds = [at.cond(move.is_made), smt.eq(at.term(transfer.size.unsigned), length)]
        poison = [transfer.size.poison]
        for end, side in ((transfer.target, self._target), (transfer.source, self._source)):
            if end and side:
                wanted = access.address_of(self._p, side, indices) + byte
                holds.append(smt.congruent(at.term(end.term) + within, wanted, end.width))
                poison.append(end.poison)
            elif end or side:
                holds.append(False)
            else:
                holds.append(smt.eq(transfer.unit, self._element))
        element = smt.all_of(self._target.contains(indices), smt.lt(byte, self._element))
        claims = [smt.implies(element, claim) for claim in holds]
        claims.append(smt.implies(move.is_made, smt.all_of(*no_more)))
        return claims, smt.all_of(element, at.cond(smt.any_of(*poison)))

    def _is_unrolled(self, moves: Sequence[Move]) -> bool:
        """Whether several moves of constant size, in no loop, make up a small copy between them."""
        source, target, element = self._source, self._target, self._element
        count = target.elements
        if (
            len(moves) < 2
            or not source
            or not isinstance(count, int)
            or not isinstance(element, int)
        ):
            return False
        modulus, found = 1 << moves[0].transfer.target.width, set()
        for move in moves:
            end, size, start = move.transfer[:3]
            if (
                move.is_made is not True
                or move.counters
                or not start
                or not isinstance(size.term, int)
            ):
                return False
            if size.term % element or max(count, size.term // element) > _MAX_UNROLLED_ELEMENTS:
                return False
            for shift in range(0, size.term, element):
                found.add(
                    (reduced(start.term + shift, modulus), reduced(end.term + shift, modulus))
                )
        wanted = {
            tuple(
                reduced(access.address_of(self._p, side, indices), modulus)
                for side in (source, target)
            )
            for indices in itertools.product(*(range(smt.bounds(n)[0]) for n in target.sizes))
        }
        if found == wanted:
            self._p.claim_defined("address", any_poison(move.transfer[:3] for move in moves))
        return found == wanted


def _guard(move: Move) -> Cond:
    """The part of a move's condition that is the same on every trip."""
    trips = smt.leaves(*(counter.trip for counter in move.counters))
    return smt.all_of(*[c for c in smt.conjuncts(move.happens) if smt.leaves(c).isdisjoint(trips)])
