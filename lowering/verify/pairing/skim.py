"""The quick way to clear the code between the sites of a marked function.

The sites are already proved on the values that their markers show. If the rest of the lowered code
does just what the source does, on the very same values, nothing is left to check. Any difference,
however harmless, leaves the function to the full pairing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering.ir.types import UnsupportedError
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Block, Effect, Event, flattened
from lowering.verify.machine.program import Program
from lowering.verify.pairing.ledger import Ledger
from lowering.verify.pairing.lockstep import Lockstep, returned_by
from lowering.verify.proof import Prover
from lowering.verify.rules import RULES


class Shown(NamedTuple):
    """A proved site: its op, the values that it was proved on, and the events that are its own."""

    op: ir.Operation
    sources: Sequence[ir.Value]
    operands: Sequence[Any]
    results: Sequence[Any]
    events: Sequence[Event]


class _Differs(Exception):
    pass


def is_in_step(
    prover: Prover,
    program: Program,
    function: ir.Operation,
    arguments: Sequence[Any],
    after: Machine,
    shown: Mapping[Event, Shown],
) -> bool:
    """Whether `after` ran as the source's `function` does. `shown` is by each site's marker."""
    if _has_scratch(after) or _may_overwrite_descriptor(after, shown.values()):
        return False
    try:
        _Skimmer(program, after, prover, shown).follow(function, arguments)
    except (_Differs, UnsupportedError, RecursionError):
        return False
    finally:
        program.release()
    return True


def _has_scratch(after: Machine) -> bool:
    """Whether there is stack memory that is neither a buffer nor a descriptor."""
    blocks = after.memory.blocks.values()
    return any(b.family == "stack" and not b.is_data and not b.holds_descriptor for b in blocks)


def _may_overwrite_descriptor(after: Machine, sites: Iterable[Shown]) -> bool:
    """Equal bits say nothing of the descriptor that an unranked memref points to."""
    if not any(block.holds_descriptor for block in after.memory.blocks.values()):
        return False
    writers: dict[Block, Shown] = {}
    return any(
        block.family == "argument" or writers.setdefault(block, site) is not site
        for site in sites
        for event in flattened(site.events)
        if event.effect in (Effect.STORE, Effect.COPY)
        for block in after.memory.blocks_in(event.operands[0].term)
        if block.holds_descriptor and not block.is_data
    )


class _Strict(Ledger):
    def lose_step(self, reason: str, *, is_restructured: bool = False) -> None:
        raise _Differs

    def unseen(self, values: Iterable[ir.Value], reason: str) -> None:
        raise _Differs


class _Skimmer(Lockstep):
    def __init__(
        self, program: Program, after: Machine, prover: Prover, shown: Mapping[Event, Shown]
    ) -> None:
        super().__init__(program, after, prover, _Strict({}), {})
        self.handlers.update(_SITES)
        self._shown, self._last = shown, 0
        self.windows.used.update(flattened(e for site in shown.values() for e in site.events))

    def follow(self, function: ir.Operation, arguments: Sequence[Any]) -> None:
        wanted, after = self.run_function(function, arguments), self.after
        if wanted is None or after.returned is None:
            raise _Differs
        self.observe_all(returned_by(function.regions[0]), wanted, after.returned, after.time)
        used = self.windows.used
        if any(e not in used and e.effect not in _UNPAIRED for e in flattened(after.events)):
            raise _Differs

    def pass_site(self, op: ir.Operation) -> list[Any]:
        marker = self.partner(lambda event: event in self._shown)
        if marker is None or (site := self._shown[marker]).op != op:
            raise _Differs
        self.observe(site.sources, self.values(site.sources), site.operands, marker.time)
        # A marker leaves out tokens, and a result that nothing uses.
        hidden = self.fresh_results(op) if len(op.results) > len(site.results) else []
        return [*site.results, *hidden[len(site.results) :]]

    def partner(self, matches: Any) -> Event | None:
        event = super().partner(matches)
        if event is None or event.time < self._last:
            raise _Differs
        self._last = event.time
        return event

    def observe(
        self,
        sources: Sequence[ir.Value],
        wanted: Sequence[Any],
        actual: Sequence[Any],
        time: int,
        exact: bool = True,
    ) -> bool:
        if list(wanted) != list(actual):
            raise _Differs
        return True

    def account_for_leftovers(self, events: Sequence[Event]) -> None:
        if events:
            raise _Differs


def _site(m: Machine, op: ir.Operation) -> Any:
    assert isinstance(m, _Skimmer)
    return m.pass_site(op)


_SITES = dict.fromkeys(RULES, _site)
# A region's ends go with the op that holds it, and released stack is judged where it is used.
_UNPAIRED = (Effect.ENTER, Effect.LEAVE, Effect.SAVE_STACK, Effect.RESTORE_STACK)
