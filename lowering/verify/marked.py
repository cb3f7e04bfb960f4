"""Judging the sites of instrumented code, each between its markers.

A site that is all that its function does needs none: the entry and the return stand for them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of
from lowering.report import Verdict
from lowering.semantics.values import scalars
from lowering.verify import cases, conventions, descriptors
from lowering.verify.decide import Judgement, decide, not_lowered, unknown, worse
from lowering.verify.instrument import BEGIN, MARKER, shown_results, yielded
from lowering.verify.machine import Machine
from lowering.verify.machine.effects import hand_over
from lowering.verify.machine.events import Effect, Event, flattened
from lowering.verify.machine.program import Program
from lowering.verify.machine.state import Origin
from lowering.verify.pairing.skim import Shown, is_in_step
from lowering.verify.proof import Proof, Prover, RankNeeded, discard
from lowering.verify.rules import apply_rule
from lowering.verify.rules.views import Free
from lowering.verify.sites import Scope, SourceSite, is_site


class BarePointers(Exception):
    """A marker was given a bare pointer, which shows too little."""


def judge_function(
    prover: Prover,
    program: Program,
    scope: Scope,
    name: str,
    sites: Sequence[SourceSite],
    unmarked: SourceSite | None,
    source: Program | None,
) -> cases.Verdicts:
    """The verdicts on the sites whose markers are in one lowered function, or on `unmarked`.

    The function of that one must return its results, and have no other op but constants.
    Given the `source`'s program, the code between the sites is skimmed too.
    """

    def run(pins: Mapping[Origin, int]) -> tuple[cases.Verdicts, cases.Wanted]:
        machine = Machine(program, pins)
        reader = _Reader(prover, machine, sites, unmarked)
        before = scope.symbols[name]
        arguments = reader.run(before, program.symbols[name])
        if (
            source is not None
            and arguments is not None
            and not pins
            and is_in_step(prover, source, before, arguments, machine, reader.shown)
        ):
            prover.in_step.add((scope.path, name))
        discard(reader.begun, machine)
        return reader.verdicts, reader.wanted

    return cases.by_ranks(prover, run)


class _Reader:
    def __init__(
        self,
        prover: Prover,
        machine: Machine,
        sites: Sequence[SourceSite],
        unmarked: SourceSite | None,
    ) -> None:
        self._prover, self._machine, self._sites, self._unmarked = prover, machine, sites, unmarked
        self.verdicts: cases.Verdicts = {}
        self.wanted: cases.Wanted = {}
        # Those that later sites may learn from, and all that were begun.
        self._proofs: list[Proof] = []
        self.begun: list[Proof] = []
        self.shown: dict[Event, Shown] = {}
        self._arguments: dict[ir.Value, Any] = {}
        self._left_behind: dict[smt.Atom, str] = {}

    def run(self, before: ir.Operation, after: ir.Operation) -> list[Any] | None:
        """Judge the sites, and return the arguments as the source has them, if that is known."""
        machine = self._machine
        arguments, source = conventions.enter(machine, before, after)
        if source is not None:
            self._arguments = dict(zip(body_of(before).arguments, source, strict=True))
        entry = Event(Effect.CALL, after, after, (), machine.time)
        returned = machine.returned = machine.run_function(after, arguments)
        self._read(machine.events, ())
        if (site := self._unmarked) and returned is not None and source is not None:
            end = hand_over(machine, after, returned)
            self.verdicts[site.number] = self._judge(site, entry, machine.events[:-1], end, ())
        return source

    def _read(self, events: Sequence[Event], loops: tuple[Event, ...]) -> None:
        start, opening = 0, None
        for position, event in enumerate(events):
            if event.body:
                self._read(event.body, (*loops, event) if event.effect is Effect.LOOP else loops)
            if event.effect is Effect.FOREIGN and is_site(event.op.name):
                made = smt.leaves(*(bits.term for bits in scalars(event.results)))
                self._left_behind.update(dict.fromkeys(made, event.op.name))
            if event.effect is Effect.CALL and (marker := MARKER.fullmatch(event.name)):
                if marker[1] and int(marker[1]) < len(self._sites):
                    site = self._sites[int(marker[1])]
                    judgement = self._judge(site, opening, events[start:position], event, loops)
                    self.verdicts[site.number] = worse(self.verdicts.get(site.number), judgement)
                start, opening = position + 1, event

    def _judge(
        self,
        site: SourceSite,
        opening: Event | None,
        window: Sequence[Event],
        marker: Event,
        loops: Sequence[Event],
    ) -> Judgement:
        for event in flattened(window):
            if event.effect is Effect.FOREIGN and is_site(event.op.name):
                return not_lowered(site.name, event.op.name)
        if opening is None or opening.path != marker.path:
            return unknown("the lowered code does not stay between its markers")
        proof = Proof(self._prover, site.op, self._machine, window, marker.path, self._proofs)
        self.begun.append(proof)
        proof.start, proof.end, proof.loops = opening.time, marker.time, loops
        try:
            judgement = self._prove(site, proof, opening, marker)
        except UnsupportedError as error:
            return Judgement(Verdict.UNSUPPORTED, str(error))
        except RankNeeded as need:
            if origins := cases.ranks_of(need, self._machine):
                self.wanted[site.number] = origins
            return unknown(cases.RANK_UNKNOWN)
        if judgement.verdict is Verdict.PROVED and site.name != "memref.alloca_scope":
            # An alloca may have been moved out from between its markers.
            own = [*window, *(block.event for block in proof.blocks if block.event)]
            own += [opening] * (opening.name == BEGIN)
            results = proof.actual or ()
            self.shown[marker] = Shown(site.op, site.operands, proof.operands, results, own)
        return judgement

    def _shown(self, marker: Event, values: Sequence[ir.Value]) -> list[Any]:
        shapes = [self._machine.shapes[value.type] for value in values]
        found = conventions.received(self._machine, shapes, marker.operands)
        if found is None:
            raise UnsupportedError("its values are lowered to types that are not modelled")
        if found[1]:
            raise BarePointers
        return found[0]

    def _prove(self, site: SourceSite, proof: Proof, opening: Event, marker: Event) -> Judgement:
        operands, results = site.operands, shown_results(site)
        if site is self._unmarked:
            self._machine.execute([o.owner for o in operands if o not in self._arguments])
            values = list(map(self._machine.env.get, operands))
            proof.actual = self._shown(marker, results)
        else:
            shown = self._shown(marker, [*operands, *results])
            values, proof.actual = shown[: len(operands)], shown[len(operands) :]
        if site.name == "memref.alloca_scope":
            operands = list(yielded(site).operands)
            values = self._shown(opening, operands)
            proof.blocks = [
                proof_.blocks[0] for proof_ in self._proofs if _is_alloca_in(proof_, site)
            ]
        # A fault in how a function takes its arguments would fool the marker and the site alike.
        values = [
            self._arguments.get(source, value)
            for source, value in zip(operands, values, strict=True)
        ]
        if self._left_behind:
            made = smt.leaves(*(bits.term for bits in scalars(proof.actual)))
            for atom in made - smt.leaves(*(bits.term for bits in scalars(values))):
                if atom in self._left_behind:
                    return not_lowered(site.name, self._left_behind[atom])
        proof.captured, proof.unlowered = site.captured, self._left_behind
        expected = apply_rule(proof, [value.type for value in operands], values)
        self._proofs.append(proof)
        with proof.when(proof.after):
            for result, want, actual in zip(results, expected, proof.actual, strict=False):
                if proof.is_settled:
                    break
                want, matters = want if isinstance(want, Free) else (want, True)
                with proof.when(matters):
                    descriptors.compare(proof, want, actual, self._machine.shapes[result.type])
        return decide(proof)


def _is_alloca_in(proof: Proof, scope: SourceSite) -> bool:
    return proof.op.name == "memref.alloca" and bool(proof.blocks) and proof.op.parent == scope.op
