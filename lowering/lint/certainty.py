"""Hazards that no input avoids: they hold whenever an op is reached, or on a trip that is made."""

from __future__ import annotations

from collections.abc import Iterator

from lowering import smt
from lowering.lint import loops
from lowering.lint.frame import Frame
from lowering.lint.program import Node
from lowering.lint.reasoning import Witness
from lowering.lint.site import Context
from lowering.lint.world import Kind
from lowering.smt import Atom, Cond, Term


def certain(
    context: Context, node: Node, hazard: Cond, *, trusting: bool = False
) -> Witness | None:
    if context.must(node, hazard):
        return context.can(node, hazard, trusting=trusting)
    return context.can(node, _on_a_certain_trip(context, node, hazard))


def _on_a_certain_trip(context: Context, node: Node, hazard: Cond) -> Cond:
    """The hazard, if a trip alone decides it: the first, the last, or any between fixed bounds."""
    frame, world = context.frame, context.frame.world
    counters = [atom for atom in smt.leaves(hazard) if world.unknowns[atom].kind is Kind.COUNTER]
    # After its loop, a counter is the number of trips, which need not take every value.
    made = (world.unknowns[atom] for atom in counters)
    if not counters or not all(loops.is_within(frame, node.block, c.frame, c.block) for c in made):
        return False
    if world.kinds(hazard) == {Kind.COUNTER}:
        facts = context.reasoner.facts(frame.path(node), hazard)
        if world.samples[0].holds(hazard) or world.kinds(*facts) == {Kind.COUNTER}:
            return hazard
    for counter, last in _last_trips(frame, counters):
        if context.must(node, loops.at_trip(counter, last).cond(hazard)):
            return smt.all_of(smt.eq(counter, last), hazard)
    return False


def _last_trips(frame: Frame, counters: list[Atom]) -> Iterator[tuple[Term, Term]]:
    for atom in frame.world.in_order(counters):
        made = frame.world.unknowns[atom]
        if made.value is not None and made.block.owner is not None:
            for r in made.frame.once(loops.counted, made.block.owner).ranges:
                # With other steps the last trip is a quotient, which is not worth its cost.
                if r.counter == atom.term and r.step == 1:
                    yield r.counter, r.stop - r.start
