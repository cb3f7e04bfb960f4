"""What a site's code moves, with each loop summed up by induction on its trips."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lowering import smt
from lowering.semantics.values import Bits, any_poison, scalars
from lowering.smt import Atom, Cond, Term
from lowering.smt.operators import Rewriter, reduced
from lowering.smt.terms import Formula, Op, as_atom
from lowering.verify.machine.events import Effect, Event, given
from lowering.verify.proof import Proof
from lowering.verify.rules.registry import is_scratch

WRITES = (Effect.STORE, Effect.COPY, Effect.FILL)


class Transfer(NamedTuple):
    """What one event writes: bytes from `source`, or else `value` every `unit` bytes."""

    target: Bits
    size: Bits
    source: Bits | None = None
    value: Any = None
    unit: Term = 0


class Counter(NamedTuple):
    """A loop whose trips are numbered from 0 to `last`, by `trip`."""

    loop: Event
    trip: Term
    last: Term

    @property
    def in_range(self) -> Cond:
        return smt.within(self.trip, 0, self.last)


class Move(NamedTuple):
    """A transfer that is made on each trip of `counters` where `happens`, in terms of the trips."""

    event: Event
    transfer: Transfer
    counters: tuple[Counter, ...]
    happens: Cond

    @property
    def is_made(self) -> Cond:
        return smt.all_of(*[counter.in_range for counter in self.counters], self.happens)


class Unwrapped(Rewriter):
    """Drops the wraps around some variables. This is for guesses, which are then proved."""

    def __init__(self, *variables: Term) -> None:
        super().__init__()
        self._variables = smt.leaves(*variables)

    def atom(self, atom: Atom) -> Term:
        if atom.op is Op.WRAP and atom.leaves & self._variables:
            return self.term(atom.args[0])
        return atom.term


def slope(term: Term, variable: Term) -> tuple[Term, Term]:
    """A guess at `term` as `start + step * variable`."""
    plain, atom = Unwrapped(variable).term(term), as_atom(variable)
    assert atom
    start, second = (smt.Substitution({atom: value}).term(plain) for value in (0, 1))
    return start, second - start


class Transfers:
    """Reads the events of a site in order, and says what each one writes."""

    def __init__(self, p: Proof, *, fills: bool) -> None:
        self._p, self._fills = p, fills
        self._loaded: dict[tuple[Term, ...], Event] = {}
        self._staged: dict[Term, Event] = {}
        # Loads whose value is not stored as it is, so that nothing vouches for their address.
        self.idle_loads: set[Event] = set()

    def of(self, event: Event) -> Transfer | None:
        shapes, operands = self._p.machine.shapes, event.operands
        if event.effect is Effect.LOAD:
            self._loaded[_terms(event.results)] = event
            if not event.is_private and not is_scratch(event):
                self.idle_loads.add(event)
        if event.effect not in WRITES or event.is_private:
            return None
        if is_scratch(event):
            self._staged[operands[0].term] = event
            return None
        if event.effect is Effect.FILL:
            target, value, count = operands
            unit = value.width // 8
            return Transfer(
                target,
                Bits(count.unsigned * unit, 2 * count.width, count.poison),
                None,
                value,
                unit,
            )
        if event.effect is Effect.COPY:
            target, source, size = operands
            store = self._staged.get(source.term)
            if store and store.effect is Effect.STORE and given(store.path, event.path) is True:
                unit = shapes.size(store.op.operands[0].type)
                if size.term == unit:
                    return Transfer(target, size, None, store.operands[1], unit)
            return Transfer(target, size, source)
        target, value = operands
        type = event.op.operands[0].type
        # A store of a whole element stands for its padding too, which holds nothing.
        element = shapes.memref(self._p.operand_types[0]).element  # type: ignore[union-attr]
        is_element = shapes.stored_size(type) == shapes.stored_size(element)
        size = Bits(shapes.size(element) if is_element else shapes.stored_size(type), target.width)
        load = None if self._fills else self._loaded.get(_terms([value]))
        if (
            load is None
            or shapes.stored_size(load.op.result.type) != shapes.stored_size(type)
            or [bits.width for bits in scalars(load.results)]
            != [bits.width for bits in scalars(value)]
        ):
            return Transfer(target, size, None, value, size.term)
        self.idle_loads.discard(load)
        source = load.operands[0]
        return Transfer(target, size, source._replace(poison=any_poison([source, value])))


def _terms(values: Sequence[Any]) -> tuple[Term, ...]:
    return tuple(bits.term for bits in scalars(values))


class Summary:
    """The moves of a site. They are exactly what it does if all of `lemmas` hold."""

    def __init__(self, p: Proof, events: Sequence[Event], *, fills: bool) -> None:
        self._p, self._transfers = p, Transfers(p, fills=fills)
        self.moves: list[Move] = []
        self.lemmas: list[Cond] = []
        # When a value that a loop carries, or branches on, is poison.
        self.poison: list[Cond] = []
        self.is_complete = True
        self._solved: dict[Event, tuple[dict[Atom, Term], Term, Term] | None] = {}
        self._visit(events, (), {})
        self.is_complete = self.is_complete and not self._transfers.idle_loads

    def _visit(
        self, events: Sequence[Event], counters: tuple[Counter, ...], values: dict[Atom, Term]
    ) -> None:
        for event in events:
            now = smt.Substitution(values)
            happens = now.cond(self._p.happens(event))
            here = smt.all_of(*[counter.in_range for counter in counters], happens)
            if event.effect is Effect.LOOP:
                if not self._doubles(event, now, here):
                    self._visit_loop(event, counters, values, here)
            elif transfer := self._transfers.of(event):
                target, size, source = transfer[:3]
                transfer = transfer._replace(
                    target=_rewritten(now, target),
                    size=_rewritten(now, size),
                    source=source and _rewritten(now, source),
                )
                self.moves.append(Move(event, transfer, counters, happens))
            elif event.effect is Effect.UNDEFINED:
                self.poison.append(here)
            elif event.effect is Effect.TRAP:
                self.lemmas.append(smt.negate(here))
            elif event.effect not in _PASSIVE and not event.is_private and not is_scratch(event):
                self.is_complete = False

    def _visit_loop(
        self, loop: Event, counters: tuple[Counter, ...], values: dict[Atom, Term], entered: Cond
    ) -> None:
        solved = self._solve(loop)
        if solved is None:
            self.is_complete = False
            return
        outer = smt.Substitution(values)
        closed, trip, last = solved
        counter = Counter(loop, trip, outer.term(last))
        inner = {**values, **{atom: outer.term(term) for atom, term in closed.items()}}
        self._visit(loop.body, (*counters, counter), inner)
        now = smt.Substitution(inner)
        repeats, on_trip = now.cond(loop.repeats), smt.all_of(entered, counter.in_range)
        at_end = _at(trip, counter.last)
        self.lemmas += [
            smt.implies(entered, smt.ge(counter.last, 0)),
            smt.implies(smt.all_of(on_trip, smt.lt(trip, counter.last)), repeats),
            smt.implies(entered, smt.negate(at_end.cond(repeats))),
        ]
        tested = smt.leaves(loop.repeats)
        tests_first = all(given(event.path, loop.path) is not True for event in loop.body)
        for carried in loop.carried:
            # The value that only the last test of the loop would use may be anything.
            is_idle = tests_first and smt.leaves(carried.variable.term).isdisjoint(tested)
            used = smt.lt(trip, counter.last - is_idle)
            self.poison.append(smt.all_of(on_trip, used, now.cond(carried.next.poison)))
            used = smt.ge(counter.last, is_idle)
            self.poison.append(smt.all_of(entered, used, outer.cond(carried.first.poison)))
        values.update(
            {atom: at_end.term(term) for atom, term in inner.items() if atom not in values}
        )

    def _solve(self, loop: Event) -> tuple[dict[Atom, Term], Term, Term] | None:
        """Each carried value in terms of the trip; the trip; and a guess at the last one."""
        if loop not in self._solved:
            self._solved[loop] = self._induct(loop)
        return self._solved[loop]

    def _induct(self, loop: Event) -> tuple[dict[Atom, Term], Term, Term] | None:
        finals: dict[Atom, Term] = {}
        for inner in loop.body:
            if inner.effect is Effect.LOOP and (solved := self._solve(inner)):
                at_end, before = _at(solved[1], solved[2]), smt.Substitution(dict(finals))
                finals.update({a: before.term(at_end.term(t)) for a, t in solved[0].items()})
        after_inner = smt.Substitution(finals)
        trip = smt.variable(f"trip#{loop.time}", 0, self._p.max_bytes)
        closed: dict[Atom, Term] = {}
        for variable, first, following in loop.carried:
            step = reduced(after_inner.term(following.term) - variable.term, 1 << variable.width)
            if (atom := as_atom(variable.term)) is None:
                continue
            if not smt.leaves(step).isdisjoint(loop.local):
                return None
            view = smt.signed if atom.low < 0 else smt.unsigned
            closed[atom] = view(first.term + step * trip, variable.width)
        last = _guess_last(smt.Substitution(closed).cond(after_inner.cond(loop.repeats)), trip)
        return None if last is None else (closed, trip, last)

    def _doubles(self, loop: Event, now: smt.Substitution, entered: Cond) -> bool:
        """Recognise a fill that grows by copying what is filled so far, and sum it up as one."""
        copies = [event for event in loop.body if event.effect is Effect.COPY]
        seed = self.moves[-1] if self.moves else None
        if not seed or seed.transfer.source or len(loop.body) != 1 or len(copies) != 1:
            return False
        if len(loop.carried) != 1 or not isinstance(loop.repeats, Formula):
            return False
        filled, first, following = (_rewritten(now, bits) for bits in loop.carried[0])
        target, source, size = (_rewritten(now, bits) for bits in copies[0].operands)
        repeats, unit, base = now.cond(loop.repeats), seed.transfer.unit, seed.transfer.target.term
        count = _guess_last(repeats, filled.term)
        if count is None or smt.congruent(source.term, base, source.width) is not True:
            return False
        done, grown = filled.signed, following.signed
        invariant = smt.all_of(entered, smt.within(done, 1, count))
        step = smt.all_of(
            now.cond(given(copies[0].path, loop.path)),
            smt.within(grown, done + 1, smt.minimum(2 * done, count)),
            smt.congruent(target.term, base + done * unit, target.width),
            smt.eq(size.unsigned, (grown - done) * unit),
        )
        stops = smt.negate(smt.any_of(repeats, now.cond(given(copies[0].path, loop.path))))
        starts = smt.all_of(smt.eq(first.signed, 1), smt.ge(count, 1), seed.is_made)
        self.lemmas += [
            smt.implies(
                seed.is_made, smt.all_of(entered, smt.eq(seed.transfer.size.unsigned, unit))
            ),
            smt.implies(entered, starts),
            smt.implies(smt.all_of(invariant, smt.lt(done, count)), smt.all_of(repeats, step)),
            smt.implies(smt.all_of(invariant, smt.eq(done, count)), stops),
        ]
        poison = smt.any_of(target.poison, size.poison, following.poison)
        self.poison.append(smt.all_of(invariant, repeats, poison))
        whole = seed.transfer._replace(size=Bits(count * unit, 2 * size.width))
        self.moves[-1] = seed._replace(transfer=whole)
        return True


_PASSIVE = (Effect.LOAD, Effect.PREFETCH, Effect.SAVE_STACK, Effect.RESTORE_STACK)


def _at(variable: Term, value: Term) -> smt.Substitution:
    atom = as_atom(variable)
    assert atom
    return smt.Substitution({atom: value})


def _rewritten(substitution: smt.Substitution, bits: Bits) -> Bits:
    return Bits(substitution.term(bits.term), bits.width, substitution.cond(bits.poison))


def _guess_last(repeats: Cond, trip: Term) -> Term | None:
    """The first value of `trip` for which `repeats` fails."""
    if repeats is False:
        return 0
    for test in smt.conjuncts(repeats):
        if isinstance(test, Formula) and test.op in (Op.GE, Op.NE):
            start, step = slope(test.args[0], trip)
            if isinstance(step, int) and step and smt.leaves(start).isdisjoint(smt.leaves(trip)):
                if test.op is Op.NE:
                    wrap = as_atom(test.args[0])
                    distance = start if step < 0 else -start
                    if wrap and wrap.op is Op.WRAP:
                        distance = smt.signed(distance, wrap.args[1].bit_length() - 1)
                    return smt.floor_div(distance, abs(step))
                if step < 0:
                    return smt.floor_div(start, -step) + 1
    return None
