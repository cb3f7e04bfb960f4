"""Runs the source in step with the events of its lowered form, for all ops but the sites.

Whatever neither side models, such as what a call returns, takes its value from the lowered side,
so both sides compute with the same unknowns.
"""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.semantics.affine import Steps, apply_map
from lowering.semantics.integers import DIVISIONS
from lowering.semantics.values import Bits, fits_signed, scalars
from lowering.smt import Cond
from lowering.verify import conventions
from lowering.verify.instrument import PREFIX
from lowering.verify.machine import Machine
from lowering.verify.machine.effects import callee_of, run_callee
from lowering.verify.machine.events import Block, Effect, Event, Path, flattened, given
from lowering.verify.machine.flow import Edge, Trip
from lowering.verify.machine.program import Program, has_body
from lowering.verify.pairing.flow_of_values import is_carried_in_vain
from lowering.verify.pairing.ledger import Ledger
from lowering.verify.pairing.track import ASIDES, Track
from lowering.verify.pairing.windows import Windows
from lowering.verify.proof import Prover
from lowering.verify.sites import is_token

# Far enough past the lowered run that no unknown of the source has one of its names.
_TIME_APART = 1 << 40
_MAX_INLINED_DEPTH = 16
_AFFINE_OPS = frozenset({"affine.apply", "affine.min", "affine.max"})
_ROUNDING_DIVISIONS = frozenset(
    {"arith.floordivsi", "arith.ceildivsi", "arith.ceildivui"}
    | {"index.floordivs", "index.ceildivs", "index.ceildivu"}
)
_FACTS_KEPT = 32
DIVERGES = "the lowered code branches differently from the source"
PASSES_WRONG = "a memref that is passed on differs from the source's"
STRAYS = "the lowered code changes memory where the source does not"


class Lockstep(Machine):
    """A subclass judges the sites, and the values that reach other ops."""

    def __init__(
        self,
        program: Program,
        after: Machine,
        prover: Prover,
        ledger: Ledger,
        hints: Mapping[int, int],
    ) -> None:
        super().__init__(program, {})
        self.after, self.prover, self.ledger = after, prover, ledger
        self.memory, self.time = after.memory, _TIME_APART
        self.windows = Windows(after, hints)
        self.track = Track(after.events, self.windows.used)
        self.loop_facts: tuple[Cond, ...] = ()
        self._source_facts: deque[tuple[Path, Cond]] = deque(maxlen=_FACTS_KEPT)
        self.loops: tuple[Event, ...] = ()
        self.has_inlined = self.is_at_marker = False
        # A value may come from an inlined call or from one of several returns.
        self.may_miss_producers = False
        # Calls that stand for several of the source, with the paths of those met so far.
        self.shared_calls: dict[Event, list[Path]] = {}
        # Events that came before a call in the lowered code, with the path of the source's call.
        self.overtaken: dict[Event, Path] = {}
        self._callees = {e.name for e in flattened(after.events) if e.effect is Effect.CALL}
        self.handlers = {**self.handlers, **dict.fromkeys(("func.call", "llvm.call"), _call)}

    def observe(
        self,
        sources: Sequence[ir.Value],
        wanted: Sequence[Any],
        actual: Sequence[Any],
        time: int,
        exact: bool = True,
    ) -> bool:
        """Claim that values which reach other ops are right. False if no site is to blame."""
        raise NotImplementedError

    def account_for_leftovers(self, events: Sequence[Event]) -> None:
        raise NotImplementedError

    @functools.cached_property
    def _lowered_names(self) -> set[str]:
        owners = (value.owner for value in self.after.env)
        return {owner.operation.name for owner in owners if not isinstance(owner, ir.Block)}

    def execute(self, ops: Sequence[ir.Operation]) -> None:
        for op in ops:
            own: list[Event] = []
            self.events = own
            super().execute((op,))
            if op.name in _AFFINE_OPS:
                self._assume_map_is_valid(op)
            elif op.name in _ROUNDING_DIVISIONS:
                self._forget_if_expanded(op)
            for event in own if self.events is own else ():
                if event.op is op or event.op == op:
                    self._pair_own(event)
            self.events = []

    def _assume_map_is_valid(self, op: ir.Operation) -> None:
        """`lower-affine` relies on this, for which no memref op is to blame."""
        steps = Steps([], [])
        operands = [bits.signed for bits in self.values(op.operands)]
        apply_map(op.attributes["map"].value, operands, steps)
        width = self.shapes.target.index_width
        fit = smt.all_of(*(fits_signed(product, width) for product in steps.products))
        self._assume("the products in an affine map fit index", fit)
        positive = smt.all_of(*(smt.gt(divisor, 0) for divisor in steps.divisors))
        self._assume("the divisors in an affine map are positive", positive)

    def _forget_if_expanded(self, op: ir.Operation) -> None:
        """To match a division by a variable with its expansion would use up the solver's time.

        Its users are left undecided here, for the pairing in which both sides are expanded.
        """
        divisor, result = self.env[op.operands[1]], self.env[op.result]
        is_variable = self.shapes[op.result.type].integer and smt.leaves(divisor.term)
        if is_variable and op.name not in self._lowered_names:
            self.env[op.result] = self.unmodelled(f"the expansion of '{op.name}'", result.width)

    def _assume(self, text: str, fact: Cond) -> None:
        if not isinstance(fact, bool):
            self.prover.assumptions[text] = None
            self._source_facts.append((self.path, fact))

    def facts(self) -> tuple[Cond, ...]:
        """What is known here beside the branches taken."""
        own = (smt.implies(given(path, self.path), fact) for path, fact in self._source_facts)
        return *self.loop_facts, *own

    def _pair_own(self, event: Event) -> None:
        """Pair an effect of an LLVM op that the source already had."""
        if event.effect in ASIDES:
            self.track.asides(
                self.path, lambda e: (e.effect, e.path) == (event.effect, event.path), 2
            )
        elif event.effect is Effect.ALLOCATE and event.name == "stack":
            self.ledger.has_slack = True
        elif self.track.is_ordered(event):
            op = event.op
            partner = self.partner(lambda e: (e.effect, e.name) == (event.effect, event.name))
            if partner is None:
                self._vanished(op)
                return
            self.observe(
                list(op.operands), event.operands, partner.operands, partner.time, exact=False
            )
            results = partner.results
            if partner.effect is Effect.ALLOCATE and partner.block:
                results = [Bits(partner.block.pointer, self.shapes[op.result.type].integer)]
            self.env.update(zip(op.results, results, strict=False))

    def undefined_if(
        self, cond: Cond, op: ir.Operation, reason: str, unless_data: Block | None = None
    ) -> None:
        if op.name in DIVISIONS:
            self._assume("the source's own divisions are defined", smt.negate(cond))
        if cond is not False:
            path = (*self.path, cond)
            self.track.asides(
                self.path, lambda e: (e.effect, e.path) == (Effect.UNDEFINED, path), 1
            )

    def partner(self, matches: Any) -> Event | None:
        """Take the next event, if it matches. Where there is slack, a later one will do."""
        upcoming = self.track.upcoming(self.path)
        event = (
            next(filter(matches, upcoming), None) if self.ledger.has_slack else next(upcoming, None)
        )
        if event is None or not matches(event):
            # A stray event must not cost the rest of the function its pairing.
            event = next(filter(matches, self.track.upcoming(self.path)), None)
            if event is None or event.effect is Effect.LOOP:
                return None
            if event.effect is Effect.CALL:
                earlier = (e for e in self.track.upcoming(self.path) if e.time < event.time)
                self.overtaken.update(dict.fromkeys(earlier, self.path))
        self.windows.recent_loads = []
        if not self._awaits_other_branches(event):
            self.windows.used.add(event)
        self._check_implied(given(event.path, self.path), self.path)
        return event

    def _awaits_other_branches(self, event: Event) -> bool:
        """Clean-up merges branches that end in the same call, which then has several partners."""
        if event.effect is not Effect.CALL or event.path[: len(self.path)] == self.path:
            self.check_path(event)
            return False
        paths = [*self.shared_calls.pop(event, ()), self.path]
        if self._proves(smt.any_of(*(given(path, event.path) for path in paths)), event.path):
            return False
        self.shared_calls[event] = paths
        return True

    def is_untaken(self, event: Event) -> bool:
        """Whether no call of the source that can happen along with this one has `event`."""
        taken = smt.any_of(*(given(path, self.path) for path in self.shared_calls.get(event, ())))
        return taken is False or self._proves(smt.negate(taken), self.path)

    def check_path(self, event: Event) -> None:
        """An event must not happen where its op of the source does not."""
        if event.path[: len(self.path)] != self.path:
            self._check_implied(given(self.path, event.path), event.path)

    def _check_implied(self, claim: Cond, known: Sequence[Cond]) -> None:
        if claim is True:
            return
        answer = self.prover.solver.refute(known, claim)
        if not answer.impossible:
            guessed = self.approximations.keys() | self.after.approximations.keys()
            is_sure = answer.model and smt.leaves(claim, *known).isdisjoint(guessed)
            self.ledger.lose_step(
                DIVERGES if is_sure else "its branches could not be paired",
                is_restructured=bool(self.unfollowed_in(claim, *known)),
            )

    def unfollowed_in(self, *terms: Any) -> dict[smt.Atom, str]:
        """The results of other dialects' ops that the lowered code does not have in this form."""
        atoms = smt.leaves(*terms) if self.approximations else ()
        own, lowered = self.approximations, self.after.approximations
        return {atom: own[atom] for atom in atoms if atom in own and atom not in lowered}

    def _proves(self, claim: Cond, known: Sequence[Cond]) -> bool:
        return self.prover.solver.proves(known, claim)

    def _vanished(self, op: ir.Operation) -> list[Any]:
        """An op of another dialect that the tool has lowered to something else."""
        self.ledger.has_slack = self.ledger.has_slack or op.name != "gpu.wait"
        if not self.prover.is_between_sites:
            reason = f"its result is used by a {op.name} that could not be paired"
            self.ledger.unseen(op.operands, reason)
        known = len(self.created)
        results = self.fresh_results(op)
        self.env.update(zip(op.results, results, strict=True))
        self.approximations.update(dict.fromkeys(self.created[known:], f"an unpaired {op.name}"))
        return results

    def cross(self, op: ir.Operation, event: Event) -> list[Any]:
        """Check what an op is given against its partner, and take the partner's results."""
        sources, is_call = list(op.operands), event.effect is Effect.CALL
        self.observe_all(sources, self.values(sources), event.operands, event.time, is_call=is_call)
        return self.taken(list(op.results), event.results)

    def observe_all(
        self,
        sources: Sequence[ir.Value],
        wanted: Sequence[Any],
        lowered: Sequence[Any],
        time: int,
        *,
        is_call: bool = False,
    ) -> None:
        found = conventions.received(self, [self.shapes[value.type] for value in sources], lowered)
        if found is None:
            self.ledger.unseen(sources, "its result is passed on in a form that is not modelled")
            return
        actual, is_bare = found
        if is_bare:
            # Only one pointer is passed; MLIR returns the allocated one, and passes the aligned.
            actual = [
                _with_pointers_of(want, value, self.shapes[s.type].memref, is_call)
                for s, want, value in zip(sources, wanted, actual, strict=True)
            ]
        self.observe(sources, wanted, actual, time)

    def taken(self, values: Sequence[ir.Value], lowered: Sequence[Any]) -> list[Any]:
        found = conventions.received(self, [self.shapes[value.type] for value in values], lowered)
        if found is None:
            if not all(map(is_token, values)):
                reason = "values are lowered to types that are not modelled"
                self.ledger.lose_step(reason, is_restructured=True)
            return [self.fresh(value) for value in values]
        return found[0]

    def foreign(self, op: ir.Operation, reason: str = "") -> list[Any]:
        event = self.partner(lambda e: e.effect is Effect.FOREIGN and e.op.name == op.name)
        if event is None:
            if any(len(region.blocks) for region in op.regions):
                self.ledger.lose_step(f"a {op.name} could not be paired", is_restructured=True)
            return self._vanished(op)
        self.follow_regions(op, event)
        return self.cross(op, event)

    def follow_regions(self, op: ir.Operation, event: Event) -> None:
        regions = [r for r in op.regions if len(r.blocks) and len(r.blocks[0].operations)]
        starts = [n for n, e in enumerate(event.body) if e.effect is Effect.ENTER]
        if len(starts) != len(regions):
            self.ledger.lose_step(f"a {op.name} could not be paired", is_restructured=True)
            return
        path = self.path
        for region, start, end in zip(
            regions, starts, [*starts[1:], len(event.body)], strict=False
        ):
            entry, *events, leave = event.body[start:end]
            with self._within(events):
                yielded = self.run_region(
                    region, self.taken(list(region.blocks[0].arguments), entry.results)
                )
            self.path = path
            if yielded:
                self.observe_all(returned_by(region), yielded, leave.operands, leave.time)

    @contextlib.contextmanager
    def _within(self, events: Sequence[Event]) -> Iterator[None]:
        outer, self.track = self.track, Track(events, self.windows.used)
        self.windows.recent_loads = []
        yield
        self.account_for_leftovers(self.track.leftovers())
        self.track, self.windows.recent_loads = outer, []

    def run_for(self, op: ir.Operation) -> Sequence[Any]:
        """Clean-up replaces a loop of one trip by its body, and removes one of none."""
        low, high, step, *first = self.values(op.operands)
        start, end, stride = low.signed, high.signed, step.signed
        if isinstance(span := end - start, int) and isinstance(stride, int) and span <= stride:
            loop = next(self.track.upcoming(self.path), None)
            counters = [c.variable.signed for c in loop.carried if c.first == low] if loop else []
            if not loop or all(loop.repeats != smt.lt(counter, end) for counter in counters):
                return self.run_region(op.regions[0], [low, *first]) or () if span > 0 else first
        return super().run_for(op)

    def run_loop(
        self, op: ir.Operation, arguments: Sequence[ir.Value], first: Sequence[Any], trip: Trip
    ) -> list[Edge]:
        loop = self.partner(lambda event: event.effect is Effect.LOOP)
        own = Event(Effect.LOOP, op, op, self.path, self.time)
        if loop is None:
            return self._run_lost_loop(own, arguments, first, trip)
        rows = _matched(scalars(first), loop)
        members = iter(row[0] for row in rows)
        variables = [self.shapes[argument.type].of(members) for argument in arguments]
        facts = self.loop_facts
        if op.name == "scf.for" and "unsignedCmp" not in op.attributes:
            self.loop_facts += (smt.ge(variables[0].signed, first[0].signed),)
        self.loops += (loop,)
        with self._within(loop.body):
            edges = trip(variables)
        self.loop_facts, self.loops = facts, self.loops[:-1]
        exits = self.close_loop(own, variables, first, edges)
        self.path, agrees = own.path, True
        shapes = [self.shapes[argument.type] for argument in arguments]
        owners = (k for k, shape in enumerate(shapes) for _ in shape.slots)
        for n, (carried, k) in enumerate(zip(own.carried, owners, strict=True)):
            if (
                shapes[k].memref
                or rows[n] in loop.carried
                or carried.next.term == carried.first.term
            ):
                continue
            # Clean-up also removes a value that changes, if nothing uses it.
            if is_carried_in_vain(op, k):
                rows[n] = carried
            else:
                self._lose_loop("a value that a loop carries is not in the output")
        for column, time in ((1, loop.time), (2, loop.end)):
            if column == 2 and own.repeats is not True:
                self.path = (*own.path, own.repeats)
            wanted, actual = (
                self._regrouped(arguments, [row[column] for row in side])
                for side in (own.carried, rows)
            )
            agrees &= self.observe(_loop_inputs(op, arguments, column == 2), wanted, actual, time)
        self.path = own.path
        same = smt.choose(own.repeats, loop.repeats, smt.negate(loop.repeats))
        if not agrees or (own.repeats != loop.repeats and not self._proves(same, own.path)):
            self._lose_loop("a loop of the source and its lowered form differ")
        return exits

    def _lose_loop(self, reason: str) -> None:
        self.ledger.lose_step(reason, is_restructured=True)

    def _regrouped(self, arguments: Sequence[ir.Value], bits: Sequence[Bits]) -> list[Any]:
        members = iter(bits)
        return [self.shapes[argument.type].of(members) for argument in arguments]

    def _run_lost_loop(
        self, own: Event, arguments: Sequence[ir.Value], first: Sequence[Any], trip: Trip
    ) -> list[Edge]:
        """A loop that is not in the output, which leaves its function undecided."""
        self._lose_loop("a loop of the source is not in the output")
        variables = [self.fresh(argument) for argument in arguments]
        with self._within(()):
            return self.close_loop(own, variables, first, trip(variables))

    def inlines(self, name: str) -> bool:
        function = self.program.symbols.get(name)
        is_running = any(callee == name for callee, _ in self.frames)
        if function is None or not has_body(function) or name in self._callees:
            return False
        return not is_running and len(self.frames) < _MAX_INLINED_DEPTH


def _call(m: Machine, op: ir.Operation) -> Any:
    assert isinstance(m, Lockstep)
    name = callee_of(m, op)
    if m.inlines(name):
        m.may_miss_producers = m.has_inlined = True
        return run_callee(m, op, name, m.program.symbols[name], m.values(op.operands))
    if m.after.program.is_helper(name) and name in m.program.routines:
        return m.after.handlers[op.name](m, op)
    names = (name, conventions.WRAPPER + name)
    event = m.partner(lambda e: e.effect is Effect.CALL and e.name in names and m.is_untaken(e))
    if event is None:
        m.ledger.lose_step(f"the call of @{name} is not in the output")
        return m.fresh_results(op)
    m.is_at_marker = name.startswith(PREFIX)
    results = m.cross(op, event)
    m.is_at_marker = False
    return results


def _with_pointers_of(wanted: Any, actual: Any, memref: Any, is_call: bool) -> Any:
    if not memref or not memref.ranked:
        return actual
    is_allocated = actual[1].term == wanted[0].term and not is_call
    return wanted if is_allocated else (wanted[0], *actual[1:])


def _matched(first: Sequence[Bits], loop: Event) -> list[tuple[Bits, Bits, Bits]]:
    """For each scalar that a source loop carries, its variable, first and next in `loop`."""
    carried = list(loop.carried)
    if [bits.width for bits in first] == [c.variable.width for c in carried]:
        return list(carried)
    rows: list[tuple[Bits, Bits, Bits]] = []
    for bits in first:
        found = next((c for c in carried if c.first[:2] == bits[:2]), None)
        if found:
            carried.remove(found)
        # One that clean-up has removed never changes, which is then checked like any other.
        rows.append(found or (bits, bits, bits))
    return rows


def returned_by(region: ir.Region) -> list[ir.Value]:
    """The operands of the region's last terminator that leaves it."""
    lasts = [block.operations[len(block.operations) - 1].operation for block in region.blocks]
    return next(
        (
            list(op.operands)
            for op in reversed(lasts)
            if not len(op.successors) and len(op.operands)
        ),
        [],
    )


def _loop_inputs(op: ir.Operation, arguments: Sequence[ir.Value], again: bool) -> list[ir.Value]:
    """The values of the source that a loop starts with, or goes on with."""
    if op.name == "scf.for":
        return [op.operands[0], *(returned_by(op.regions[0]) if again else list(op.operands)[3:])]
    if op.name == "scf.while":
        return returned_by(op.regions[1]) if again else list(op.operands)
    return list(arguments)
