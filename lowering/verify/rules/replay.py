"""Refuting a copy or a fill by running it on concrete sizes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from lowering import smt
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, element_size
from lowering.semantics.values import Bits, scalars
from lowering.smt import Atom, Cond, Model
from lowering.smt.models import is_address, ordered_leaves
from lowering.verify.machine.events import Effect, Event, flattened
from lowering.verify.proof import Claim, Proof
from lowering.verify.rules import access
from lowering.verify.rules.moves import Move, Transfer, Transfers

_MAX_DOUBTS = 24
_MAX_TRIPS = 5000
_MAX_BYTES = 1 << 16
_FAR_APART = 1 << 24
# What a byte holds if it is not from the source: a byte of a fill's value counts down from here.
_FILLED = -2


class _TooLong(Exception):
    pass


class _Endless(Exception):
    pass


def refute(
    p: Proof,
    events: Sequence[Event],
    source: Buffer | None,
    target: Buffer,
    doubts: Sequence[Cond],
    moves: Sequence[Move] | None,
) -> None:
    """Look for an input on which the copy is wrong. `moves` are exact, if they are given."""
    strange = [e for e in flattened(events) if e.effect in (Effect.CALL, Effect.FOREIGN)]
    p.give_up("the copy is not of a form that can be proved")
    for model in () if strange else _inputs(p, events, source, target, doubts):
        replay = _Replay(p, source, target, model)
        try:
            fault = replay.exactly(events)
        except _Endless:
            fault = "the loop of the copy never ends", "an end", "none"
        except _TooLong:
            fault = replay.by_samples(moves) if moves is not None else None
        if fault:
            message, expected, actual = fault
            ops = [event.op for event in flattened(events) if event.effect is not Effect.LOOP]
            depends = smt.all_of(*[smt.eq(term, model.value(term)) for term in replay.used])
            claim = Claim(
                Kind.COPY, "copy", smt.negate(depends), message, expected, actual, ops[-2:]
            )
            p.refuted = p.refuted or (claim, model)
            return


def _inputs(
    p: Proof, events: Sequence[Event], source: Buffer | None, target: Buffer, doubts: Sequence[Cond]
) -> Iterator[Model]:
    sides = [side for side in (source, target) if side]
    dynamic = [size for size in target.sizes if not isinstance(size, int)]
    small = [smt.within(size, 2, 5) for size in dynamic]
    distinct = [smt.ne(a, b) for a, b in itertools.pairwise(dynamic)]
    apart = [c for side in sides for c in _nested(side) if c is not False]
    doubts = doubts[:_MAX_DOUBTS]
    searches = [[*apart, smt.negate(doubt)] for doubt in doubts]
    searches += [[smt.negate(doubt)] for doubt in doubts]
    searches += [
        [*small, *distinct, *apart],
        [smt.eq(size, 1) for size in dynamic],
        [target.is_empty],
    ]
    pointers = [side.aligned for side in sides]
    for conds in searches:
        if model := p.search(*conds).model:
            unset = [a for a in ordered_leaves(pointers) if is_address(a) and a not in model.values]  # type: ignore[arg-type]
            yield Model({**{a: n * _FAR_APART for n, a in enumerate(unset, 1)}, **model.values})


def _nested(buffer: Buffer) -> list[Cond]:
    """That rows have gaps between them and do not overlap, so that a wrong stride shows."""
    inner = [1, *(n * s for n, s in zip(buffer.sizes[:0:-1], buffer.strides[:0:-1], strict=True))]
    pairs = zip(reversed(buffer.strides), inner, strict=False)
    return (
        []
        if buffer.type.is_identity
        else [smt.gt(s, room) for s, room in pairs if not isinstance(s, int)]
    )


type Fault = tuple[str, int | str, int | str]


class _Replay:
    def __init__(self, p: Proof, source: Buffer | None, target: Buffer, model: Model) -> None:
        self._p, self._source, self._target, self._model = p, source, target, model
        self._element = model.value(element_size(target.type, p.target))
        self._stored = model.value(p.machine.shapes.stored_size(target.type.element))
        self._sizes = [model.value(size) for size in target.sizes]
        self._needed = math.prod(self._sizes) * self._element
        self._trips = 0
        # The unknowns that the run depends on.
        self.used: set[smt.Term] = set()

    def _address(self, side: Buffer, indices: Sequence[int]) -> int:
        return self._model.value(access.address_of(self._p, side, indices))

    def _value(self, bits: Bits, model: Model) -> int:
        self.used.update(atom.term for atom in smt.leaves(bits.term))
        return model.value(bits.unsigned)

    def _run(
        self, events: Sequence[Event], reader: Transfers, values: dict[Atom, int]
    ) -> Iterator[tuple[Transfer, Model]]:
        for event in events:
            model, happens = Model(values), self._p.happens(event)
            self.used.update(atom.term for atom in smt.leaves(happens))
            if not model.holds(happens):
                continue
            if transfer := reader.of(event):
                yield transfer, model
            following, states = [carried.first for carried in event.carried], set()
            while event.effect is Effect.LOOP:
                self._trips += 1
                if self._trips > _MAX_TRIPS:
                    raise _TooLong
                for carried, bits in zip(event.carried, following, strict=True):
                    if atom := smt.as_atom(carried.variable.term):
                        values[atom] = model.value(bits.signed if atom.low < 0 else bits.unsigned)
                if (state := tuple(self._value(bits, model) for bits in following)) in states:
                    raise _Endless
                states.add(state)
                yield from self._run(event.body, reader, values)
                model, following = Model(values), [carried.next for carried in event.carried]
                if not model.holds(event.repeats):
                    break

    def exactly(self, events: Sequence[Event]) -> Fault | None:
        """Compare, byte by byte, where what is written comes from."""
        if self._needed > _MAX_BYTES:
            raise _TooLong
        required: dict[tuple[int, int], tuple[int, ...]] = {}
        allowed = set()
        for indices in itertools.product(*map(range, self._sizes)) if self._needed else ():
            target = self._address(self._target, indices)
            source = self._address(self._source, indices) if self._source else _FILLED
            for byte in range(self._element):
                pair = target + byte, source + (byte if self._source else -byte)
                allowed.add(pair)
                if byte < self._stored:
                    required[pair] = indices
        holds: dict[int, int] = {}
        reader = Transfers(self._p, fills=self._source is None)
        for transfer, model in self._run(events, reader, dict(self._model.values)):
            start, size = self._value(transfer.target, model), self._value(transfer.size, model)
            origin = self._value(transfer.source, model) if transfer.source else None
            if origin is None and not self._is_understood(transfer):
                return None
            for byte in range(size):
                if origin is None:
                    held = _FILLED - byte % model.value(transfer.unit)
                else:
                    held = (
                        origin + byte if self._source else holds.get(origin + byte, origin + byte)
                    )
                if (start + byte, held) not in allowed:
                    return self._stray(start + byte, any(start + byte == at for at, _ in allowed))
                holds[start + byte] = held
                required.pop((start + byte, held), None)
        for (target, source), indices in required.items():
            if target != source:
                missed = f"element {list(indices)} is not written"
                return f"{missed}: {{actual}} of {{expected}} bytes are", self._needed, len(holds)
        return None

    def _is_understood(self, transfer: Transfer) -> bool:
        """Whether a stored value is plainly what it is, and not loaded bytes in disguise."""
        if self._source is None:
            return self._model.value(transfer.unit) <= self._element or smt.leaves(
                *(bits.term for bits in scalars(transfer.value))
            ) == smt.leaves(*(bits.term for bits in scalars(self._p.operands[1])))  # fmt: skip
        leaves = smt.leaves(*(bits.term for bits in scalars(transfer.value)))
        return not any(atom.name.startswith(("loaded", "&loaded")) for atom in leaves)

    def _stray(self, address: int, is_element: bool) -> Fault:
        distance = address - self._model.value(self._target.aligned)
        place = f"byte {distance} from the target's aligned pointer"
        if is_element:
            return f"{place} gets the wrong contents", "its own element", "another"
        return f"{place} is written, but is in no element", "only its elements", f"byte {distance}"

    def by_samples(self, moves: Sequence[Move]) -> Fault | None:
        """For a copy too long to run: count its bytes, and look at its first and last."""
        most = 0
        for move in moves:
            ends = [
                (0, max(last - 1, 0), last)
                for c in move.counters
                for last in [self._model.value(c.last)]
            ]
            made = []
            for trips in itertools.product(*ends) if len(ends) < 6 else zip(*ends, strict=True):
                atoms = (smt.as_atom(counter.trip) for counter in move.counters)
                model = Model(
                    {**self._model.values, **dict(zip(filter(None, atoms), trips, strict=True))}
                )
                if model.holds(move.is_made):
                    made.append(trips)
                    if fault := self._sample(move.transfer, model):
                        return fault
            counted = smt.leaves(*(counter.trip for counter in move.counters))
            varies = smt.leaves(move.transfer.size.term, *(c.last for c in move.counters))
            if not counted.isdisjoint(varies) or (
                move.counters and not made and _may_run(move, self._model)
            ):
                return None
            # A trip that was not sampled may have been made.
            counts = [
                last + any(trips[n] == last for trips in made)
                for n, (_, _, last) in enumerate(ends)
            ]
            skipped = len({0, ends[0][1]} - {trips[0] for trips in made}) if len(ends) == 1 else 0
            most += (
                bool(made)
                * (math.prod(counts) - skipped)
                * self._value(move.transfer.size, self._model)
            )
        if most < self._needed and self._indices_at(
            self._address(self._target, [0] * len(self._sizes))
        ):
            return "at most {actual} of {expected} bytes are written", self._needed, most
        return None

    def _sample(self, transfer: Transfer, model: Model) -> Fault | None:
        start, size = self._value(transfer.target, model), self._value(transfer.size, model)
        for byte in (0, size - 1) if size else ():
            found = self._indices_at(start + byte)
            if found == []:
                return self._stray(start + byte, False)
            if found and self._source and transfer.source:
                wanted = self._address(self._source, found[:-1]) + found[-1]
                if self._value(transfer.source, model) + byte != wanted:
                    return self._stray(start + byte, True)
        return None

    def _indices_at(self, address: int) -> list[int] | None:
        """The target's indices and byte at an address: none if outside, `None` if ambiguous."""
        if not self._needed:
            return []
        steps = [self._model.value(stride) * self._element for stride in self._target.strides] + [1]
        sizes = [*self._sizes, self._element]
        lowest = [size - 1 if step < 0 else 0 for size, step in zip(sizes, steps, strict=True)]
        rest, indices = address - self._address(self._target, lowest[:-1]), [0] * len(sizes)
        order = sorted(
            (k for k, size in enumerate(sizes) if size > 1), key=lambda k: -abs(steps[k])
        )
        for n, k in enumerate(order):
            if abs(steps[k]) <= sum(abs(steps[j]) * (sizes[j] - 1) for j in order[n + 1 :]):
                return None
        for k in order:
            count, rest = divmod(rest, abs(steps[k]))
            if not 0 <= count < sizes[k]:
                return []
            indices[k] = abs(lowest[k] - count)
        return [] if rest else indices


def _may_run(move: Move, model: Model) -> bool:
    """Whether a move that no sampled trip makes might be made on another."""
    trips = smt.leaves(*(counter.trip for counter in move.counters))
    fixed = [cond for cond in smt.conjuncts(move.happens) if smt.leaves(cond).isdisjoint(trips)]
    return model.satisfies(fixed) and all(model.value(c.last) > 2 for c in move.counters)
