"""The sites of a source that is run in step with its lowered form."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.report import Kind, Verdict
from lowering.semantics.buffers import Buffer, Unranked
from lowering.semantics.values import Bits, scalars
from lowering.smt import Cond
from lowering.smt.operators import Assuming
from lowering.verify import cases, descriptors
from lowering.verify.decide import PROVED, Judgement, decide, not_lowered, unknown
from lowering.verify.instrument import undisguised
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Block, Effect, Event, Path, given
from lowering.verify.machine.memory import Write
from lowering.verify.machine.program import Program
from lowering.verify.machine.shapes import Shape
from lowering.verify.pairing.allocations import Allocations
from lowering.verify.pairing.flow_of_values import is_dead, producers
from lowering.verify.pairing.ledger import Ledger
from lowering.verify.pairing.lockstep import DIVERGES, PASSES_WRONG, STRAYS, Lockstep
from lowering.verify.pairing.packed import Packed
from lowering.verify.pairing.track import ASIDES
from lowering.verify.proof import Proof, Prover, RankNeeded
from lowering.verify.rules import RULES, apply_rule
from lowering.verify.rules.allocation import ALLOCATIONS
from lowering.verify.rules.registry import account_for, is_scratch
from lowering.verify.rules.views import Free
from lowering.verify.sites import MADE, SourceSite, is_token

_ACCESSES = ("memref.load", "memref.store", "memref.copy", "memref.dealloc")
_CHANGES = (Effect.STORE, Effect.UPDATE, Effect.COPY, Effect.STRIDED_COPY, Effect.FREE)
_PASS_ON = ("memref.cast", "memref.assume_alignment", "memref.distinct_objects")


class Follower(Lockstep):
    def __init__(
        self,
        program: Program,
        after: Machine,
        prover: Prover,
        sites: Mapping[ir.Operation, SourceSite],
        hints: Mapping[int, int],
    ) -> None:
        super().__init__(program, after, prover, Ledger(sites), hints)
        self._sites = sites
        self.handlers.update(dict.fromkeys((*RULES, "memref.dma_start", "memref.dma_wait"), _site))
        self._packed = Packed(after) if after.packed is not None else None
        self._proofs: list[Proof] = []
        self._latest: dict[SourceSite, Proof] = {}
        self._by_place: dict[tuple[int, int] | None, SourceSite] = {}
        # The sites that had effects, each with the time of its last, in order of both.
        self._timeline: list[tuple[int, SourceSite]] = []
        self._invalid_paths: set[Path] = set()
        self._paired: set[Event] = set()
        self._lost_pointers: set[smt.Atom] = set()
        self._free: dict[ir.Value, Cond] = {}
        self.allocations = Allocations(after)
        # The site that ran last, until a marker shows its results.
        self._unshown: ir.Operation | None = None

    def judge(self, op: ir.Operation) -> list[Any]:
        site, self._unshown = self._sites[op], op
        if event := self.windows.still_there(site):
            self.ledger.settle(site, not_lowered(site.name, event.op.name))
            if site.name == "memref.alloca_scope":
                self.follow_regions(op, event)
            same = event.op.name == site.name
            return self.cross(op, event) if same else self._lost(site, "")
        if site.name == "memref.alloca_scope":
            return self._scope(site)
        try:
            results = self._prove(site)
        except UnsupportedError as error:
            self.ledger.settle(site, Judgement(Verdict.UNSUPPORTED, str(error)))
            return self._lost(site, "")
        except RankNeeded as need:
            if origins := cases.ranks_of(need, self.after):
                self.ledger.wanted[site.number] = origins
            return self._lost(site, cases.RANK_UNKNOWN)
        tokens = self.fresh_results(op)[len(results) :] if len(op.results) > len(results) else []
        return [*results, *tokens]

    def _lost(self, site: SourceSite, reason: str) -> list[Any]:
        if reason:
            self.ledger.settle(site, unknown(reason))
        self.ledger.has_slack = True
        known = len(self.created)
        results = self.fresh_results(site.op)
        self.approximations.update(dict.fromkeys(self.created[known:], f"an unpaired {site.name}"))
        return results

    def _proof(self, op: ir.Operation, events: Sequence[Event], values: Sequence[Any]) -> Proof:
        proof = Proof(self.prover, op, self.after, events, self.path, self._proofs)
        proof.facts, proof.loops = self.facts(), self.loops
        proof.is_invalid = any(self.path[: len(path)] == path for path in self._invalid_paths)
        if events:
            proof.end = events[-1].time + 1
        if self.approximations:
            proof.approximations |= self.unfollowed_in(*(bits.term for bits in scalars(values)))
        return proof

    def _prove(self, site: SourceSite) -> list[Any]:
        operands = site.operands
        values = self.values(operands)
        events = self.windows.take(site, values, self.track, self.path, self.ledger.has_slack)
        effects = [event for event in events if event.effect not in ASIDES]
        if not effects and site.name == "memref.load" and is_dead(site.op.result):
            self.ledger.settle(site, PROVED)
            return self.fresh_results(site.op)
        if not effects and site.name in ALLOCATIONS and not self._may_be_null(site):
            return self._unallocated(site)
        if self.allocations.unconfirmed and site.name in _ACCESSES:
            # If order has given the buffer the wrong alloca, its accesses look like scratch.
            skipped = self.track.scratch(effects[0].time if effects else math.inf)
            for event in [*skipped, *effects][:1]:
                sides = (
                    values[:2]
                    if site.name == "memref.copy"
                    else [values[site.name == "memref.store"]]
                )
                pointers = (
                    event.operands[1::-1] if event.effect is Effect.COPY else event.operands[:1]
                )
                for side, pointer in zip(sides, pointers, strict=False):
                    self.allocations.confirm(side[1].term, [pointer])
        if site.name == "memref.load" and (not effects or self.windows.is_confused):
            # A tool's affine passes may forward a store to a load.
            reason = "a load of the source is not in the output"
            self.ledger.lose_step(reason, is_restructured=site.number < MADE)
        for event in effects:
            if event.name != "stack" and (
                event.effect is not Effect.LOAD or event not in self._paired
            ):
                self.check_path(event)
            is_late = event.effect in _CHANGES and event in self.overtaken
            if is_late and given(self.overtaken[event], self.path) is not False:
                self.ledger.lose_step(f"a {site.name} comes before a call that it should follow")
        self._paired.update(effects)
        if self._lost_pointers and self._lost_pointers & smt.leaves(
            *(bits.term for bits in scalars(values))
        ):
            self.ledger.lose_step(
                "a buffer has no allocation in the output; --allocator names one of your own"
            )

        proof = self._proof(site.op, events, values)
        proof.captured, proof.locate = (
            site.captured,
            functools.partial(self.allocations.aligned_in, self.path),
        )
        if self._packed and site.name in ALLOCATIONS and effects and effects[0].block:
            proof.actual = self._packed.of_block(
                effects[0].block, self.shapes[site.results[0].type]
            )
        expected = apply_rule(proof, [value.type for value in operands], values)
        self.allocations.assign(site, proof.blocks)
        self._record(site, proof, events)
        if proof.is_settled and site.name in ALLOCATIONS and not isinstance(expected[0], Buffer):
            return list(expected[:1])
        if proof.after is not True:
            proof.assume(None, lambda: proof.after)
        return [
            self._result(site, proof, *pair) for pair in zip(site.results, expected, strict=False)
        ]

    def _record(self, site: SourceSite, proof: Proof, events: Sequence[Event]) -> None:
        is_sure = any(self.windows.is_at(event, site) for event in events)
        is_sure = is_sure or (site.name == "memref.alloca" and not self.ledger.doubt)
        self.ledger.add(site, proof, is_sure=is_sure)
        self._proofs.append(proof)
        self._latest[site] = proof
        if self.windows.has_places:
            self._by_place[site.place] = site
        if proof.is_invalid:
            self._invalid_paths.add(self.path)
        if events or not self._timeline:
            time = events[-1].time if events else 0
            while self._timeline and self._timeline[-1][0] >= time:
                self._timeline.pop()
            self._timeline.append((time, site))

    def _may_be_null(self, site: SourceSite) -> bool:
        return site.name == "memref.realloc" or 0 in site.results[0].type.shape

    def _unallocated(self, site: SourceSite) -> list[Any]:
        """An allocation with no partner: clean-up removed it, or order misled us."""
        # This raises if the type has no descriptor.
        self.shapes.memref(site.op.results[0].type)
        slack = self.ledger.has_slack
        result = self._lost(site, "its allocation is not in the output")[0]
        self.ledger.has_slack, self.ledger.has_lost_allocation = slack, True
        if not self.windows.has_places:
            self.ledger.shifted.add(site.name)
        self._lost_pointers |= smt.leaves(result[1].term)
        self.allocations.assign(site, [self.memory.add(Block("argument", result[1].term))])
        return [result]

    def _result(self, site: SourceSite, proof: Proof, result: ir.Value, want: Any) -> Any:
        shape = self.shapes[result.type]
        if isinstance(want, Free):
            want, self._free[result] = want
        if isinstance(want, Unranked):
            if site.name != "memref.cast":
                raise RankNeeded(want.rank)
            return proof.operands[0]
        if not isinstance(want, Buffer):
            return want if isinstance(want, tuple) else Bits(want, shape.integer)
        assert shape.memref
        if not shape.memref.ranked:
            return self._stored(want, shape)
        value = _as_descriptor(want, shape)
        if self._packed and site.name not in _PASS_ON:
            actual = (
                proof.actual[0] if proof.actual else self._packed.nearest(site, value, self.windows)
            )
            if actual is not None:
                descriptors.compare(proof, want, actual, shape)
                self.ledger.cleared.add(site)
                return actual
        return value

    def _stored(self, buffer: Buffer, unranked: Shape) -> Any:
        """An unranked memref that points to a descriptor of `buffer`."""
        assert unranked.memref
        shape = self.shapes.descriptor(
            self.shapes.target.address_space(unranked.memref), len(buffer.sizes)
        )
        rank, pointer = unranked.slots
        block = self.new_block("argument", "descriptor", pointer.width)
        block.holds_descriptor = True
        for bits, slot in zip(scalars(_as_descriptor(buffer, shape)), shape.slots, strict=True):
            self.memory.write(
                block.pointer, Write(0, (), slot.offset, slot.width // 8, bits), of_descriptor=True
            )
        return Bits(len(buffer.sizes), rank.width), Bits(block.pointer, pointer.width)

    def _scope(self, site: SourceSite) -> list[Any]:
        known = len(self._proofs)
        results = list(self.run_region(site.op.regions[0], ()) or ())
        proof = self._proof(site.op, (), ())
        inner = (
            p
            for p in self._proofs[known:]
            if p.op.name == "memref.alloca" and p.op.parent == site.op
        )
        proof.blocks = [block for p in inner for block in p.blocks]
        apply_rule(proof, (), ())
        self._record(site, proof, ())
        return results

    def observe(
        self,
        sources: Sequence[ir.Value],
        wanted: Sequence[Any],
        actual: Sequence[Any],
        time: int,
        exact: bool = True,
    ) -> bool:
        if not exact:
            return self._observe_loosely(sources, wanted, actual, time)
        agrees = True
        sources = list(map(undisguised, sources)) if self.is_at_marker else sources
        for source, want, value in zip(sources, wanted, actual, strict=True):
            shape = self.shapes[source.type]
            if shape.memref and shape.memref.ranked:
                self.allocations.confirm(want[1].term, value[1:2])
            if want != value:
                agrees = self._blame([source], shape, want, value, time) and agrees
        if self.is_at_marker and self._unshown is not None:
            self._take_results(self._unshown, dict(zip(sources, actual, strict=True)))
        return agrees

    def _take_results(self, op: ir.Operation, shown: Mapping[ir.Value, Any]) -> None:
        """Go on with what a site's own marker shows, which has the lowering's free choices."""
        self._unshown = None
        for result in op.results:
            memref = self.shapes[result.type].memref
            # An unranked one keeps a descriptor of its own, against which to see an overwrite.
            if result in shown and (memref is None or memref.ranked):
                self.env[result] = shown[result]

    def _observe_loosely(
        self, sources: Sequence[ir.Value], wanted: Sequence[Any], actual: Sequence[Any], time: int
    ) -> bool:
        """The operands of an effect, which need not be in the order of its op's."""
        want, value = tuple(scalars(wanted)), tuple(scalars(actual))
        if [bits.width for bits in want] != [bits.width for bits in value]:
            self.ledger.unseen(sources, "its result is passed on in a form that is not modelled")
        elif want != value:
            self.allocations.confirm(want[0].term, value[:1])
            return self._blame(sources, Shape(want, ()), want, value, time)
        return True

    def _blame(
        self, sources: Sequence[ir.Value], shape: Shape, want: Any, value: Any, time: int
    ) -> bool:
        """Hold the site that made a value to what the lowered code has in its place."""
        sites = [
            site
            for site in producers(sources, self._sites, through_views=True)
            if site in self._latest
        ]
        site = next(
            (
                s
                for s in sites
                if s.name not in _PASS_ON or (shape.memref and not shape.memref.ranked)
            ),
            None,
        )
        site = site or next(iter(sites), None)
        if site is None:
            pairs = zip(scalars(want), scalars(value), strict=True)
            here = Assuming(smt.all_of(*self.path)).term
            if all(smt.congruent(here(a.term), here(b.term), a.width) is True for a, b in pairs):
                return True
            if self.is_at_marker and not self.has_inlined:
                # It only shows an operand, and the site has been judged on the source's.
                return True
            judgement = self._compared(shape, want, value)
            if judgement.verdict is Verdict.PROVED:
                return True
            if judgement.kind not in (None, Kind.POISON) and not self.has_inlined:
                self.ledger.suspicion = PASSES_WRONG
            elif self.may_miss_producers and not any(map(is_token, sources)):
                self.ledger.lose_step(
                    "a value that is passed on differs from the source's",
                    is_restructured=bool(self.unfollowed_in(*(b.term for b in scalars(want)))),
                )
            return False
        proof, own = self._proof(site.op, (), [want]), self._latest[site]
        poison = [bits.poison for bits in scalars(want) if bits.poison is not True]
        proof.shown, proof.objects, proof.operands = dict(own.shown), list(own.objects), [want]
        proof.assume(
            None,
            lambda: smt.all_of(_required_by(own, proof.path), smt.negate(smt.any_of(*poison))),
        )
        proof.end, proof.suspects = time, list(sources)
        if shape.memref:
            expected = descriptors.operand(proof, want, shape.memref)
            if isinstance(expected, Buffer) and not shape.memref.ranked:
                stored = descriptors.Stored(self.after, value, shape.memref, self.path, time)
                self.allocations.confirm(expected.aligned, [stored.field(1)])
            descriptors.compare(proof, expected, value, shape)
        else:
            with proof.when(self._free.get(sources[0], True)):
                for a, b in zip(scalars(want), scalars(value), strict=True):
                    if a.poison is not True:
                        descriptors.compare(proof, a.signed, b, shape)
        self.ledger.add(site, proof)
        return True

    def _compared(self, shape: Shape, want: Any, value: Any) -> Judgement:
        """Whether a ranked memref that no site made is the same in the lowered code."""
        if not shape.memref or not shape.memref.ranked:
            return unknown("it is no ranked memref")
        # Only the answer is kept, so any op will do.
        proof = self._proof(next(iter(self.program.symbols.values())), (), [want])
        descriptors.compare(proof, descriptors.operand(proof, want, shape.memref), value, shape)
        return decide(proof)

    def account_for_leftovers(self, events: Sequence[Event]) -> None:
        """Hold each event that no op accounts for against the site that it follows."""
        for event in events:
            if event.unless_data and event.unless_data.is_data:
                continue
            if event in self.shared_calls:
                self.ledger.lose_step(DIVERGES)
            place = self.windows.place(event)
            placed = self._by_place.get(place) if place else None
            is_aside = event.effect in ASIDES
            if self.ledger.has_slack and not placed:
                if event.effect is Effect.FREE:
                    self.ledger.lose_step("the lowered code has a free that the source has not")
                continue
            if not is_aside and event.effect in (
                Effect.LOAD,
                Effect.CALL,
                Effect.FOREIGN,
                Effect.LOOP,
            ):
                self.ledger.lose_step(
                    event.name
                    if event.effect is Effect.FOREIGN and event.name
                    else f"the lowered code has a {event.op.name} that the source has not",
                    is_restructured=event.effect is Effect.LOOP or self._is_library_call(event),
                )
                continue
            site = placed or self._site_before(event.time)
            # No report names an op that was made for the pairing.
            if (not site or site.number == MADE) and not is_aside and not is_scratch(event):
                self.ledger.suspicion = STRAYS
            if not site:
                continue
            path, self.path = self.path, ()
            proof = self._proof(site.op, [event], ())
            proof.may_trap = self._latest[site].may_trap
            proof.assume(
                None,
                functools.partial(_required_by, self._latest[site], ()),
            )
            self.path = path
            account_for(proof, [event])
            self.ledger.add(site, proof)

    def _is_library_call(self, event: Event) -> bool:
        """Whether it can be what an op such as `math.tanh` became."""
        if event.effect is not Effect.CALL or not self.after.program.is_helper(event.name):
            return False
        slots = (slot for value in event.op.operands for slot in self.shapes[value.type].slots)
        return bool(event.results) and not any(slot.is_pointer for slot in slots)

    def _site_before(self, time: int) -> SourceSite | None:
        earlier = bisect.bisect_left(self._timeline, time, key=lambda entry: entry[0])
        return self._timeline[earlier - 1][1] if earlier else next(reversed(self._latest), None)


def _required_by(proof: Proof, known: Path) -> Cond:
    return smt.implies(given(proof.path, known), smt.all_of(*proof.assumptions))


def _site(m: Machine, op: ir.Operation) -> Any:
    assert isinstance(m, Follower)
    return m.judge(op)


def _as_descriptor(buffer: Buffer, shape: Shape) -> Any:
    fields = (buffer.allocated, buffer.aligned, buffer.offset, *buffer.sizes, *buffer.strides)
    return shape.of(Bits(term, slot.width) for term, slot in zip(fields, shape.slots, strict=True))
