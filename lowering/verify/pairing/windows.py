"""Choosing the lowered events that belong to a site: by location, by data flow, then by order."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir.source import PARSED_NAME, file_location
from lowering.ir.types import UnsupportedError
from lowering.semantics.buffers import as_stated, element_size
from lowering.semantics.values import scalars
from lowering.smt import Term
from lowering.verify.descriptors import buffer_of
from lowering.verify.machine import Machine
from lowering.verify.machine.events import UNRESOLVED, Effect, Event, Path, flattened, given
from lowering.verify.pairing.flow_of_values import is_dead
from lowering.verify.pairing.track import Track, is_left_behind
from lowering.verify.sites import SourceSite

_MOVES = (Effect.COPY, Effect.STRIDED_COPY, Effect.FILL, Effect.LOOP, Effect.LOAD, Effect.STORE)
_ATOMIC = (Effect.UPDATE, Effect.LOOP, Effect.LOAD)
_EFFECTS = {
    "memref.load": (Effect.LOAD,),
    "memref.store": (Effect.STORE,),
    "memref.reshape": (Effect.LOAD,),
    "memref.atomic_rmw": _ATOMIC,
    "memref.generic_atomic_rmw": _ATOMIC,
    "memref.alloc": (Effect.ALLOCATE,),
    "gpu.alloc": (Effect.ALLOCATE,),
    "memref.dealloc": (Effect.FREE,),
    "gpu.dealloc": (Effect.FREE,),
    "memref.realloc": (Effect.ALLOCATE, Effect.FREE, *_MOVES),
    **dict.fromkeys(("memref.copy", "gpu.memcpy", "gpu.memset"), _MOVES),
}
_BEFORE_AN_EFFECT = (Effect.TRAP, Effect.UNDEFINED)
_POOL_SEARCHED = 64
# The hint that an allocation is lowered to nothing.
NO_EVENT = 0


class Windows:
    """`hints` gives, for an allocation's site, the time of the event that data flow points to."""

    def __init__(self, after: Machine, hints: Mapping[int, int]) -> None:
        self._after, self._hints = after, hints
        self._reserved = set(hints.values())
        self.used: set[Event] = set()
        events = list(flattened(after.events))
        self._by_time = {e.time: e for e in events if e.effect is Effect.ALLOCATE}
        # The allocas that are not yet taken: those that hold no descriptor, and those that do.
        stack = [event for event in self._by_time.values() if event.name == "stack"]
        self._allocas: list[dict[Event, None]] = [{}, {}]
        for event in stack:
            self._allocas[self._may_hold_descriptor(event)][event] = None
        self.left_behind = {event: None for event in events if is_left_behind(event)}
        self._places: dict[ir.Attribute, tuple[int, int] | None] = {}
        self._by_order: set[Event] = set()
        self.is_confused = False
        # Loads since the last write, which a later load of the same address may share.
        self.recent_loads: list[Event] = []

    def _may_hold_descriptor(self, alloca: Event) -> bool:
        """Code that is never reached writes nothing to its slots, so the type counts too."""
        slots = self._after.shapes[alloca.op.attributes["elem_type"].value].slots
        return alloca.is_private or any(slot.is_pointer for slot in slots)

    def place(self, event: Event) -> tuple[int, int] | None:
        """The line and column of the source that the lowered code says an event is from."""
        location = event.origin.location.attr
        if location not in self._places:
            found = file_location(event.origin.location)
            self._places[location] = found[1:] if found and found[0] != PARSED_NAME else None
        return self._places[location]

    @functools.cached_property
    def has_places(self) -> bool:
        return any(map(self.place, flattened(self._after.events)))

    def is_at(self, event: Event, site: SourceSite) -> bool:
        place = self.place(event)
        return place is not None and place == site.place

    def still_there(self, site: SourceSite) -> Event | None:
        """The site's own op, if the tool left it."""
        types = [value.type for value in (*site.op.operands, *site.op.results)]
        for event in itertools.islice(self.left_behind, _POOL_SEARCHED):
            op = event.op
            same = op.name == site.name and [v.type for v in (*op.operands, *op.results)] == types
            if same if self.place(event) is None else self.is_at(event, site):
                del self.left_behind[event]
                return event
        return None

    def take(
        self, site: SourceSite, values: Sequence[Any], track: Track, path: Path, slack: bool
    ) -> list[Event]:
        if site.name == "memref.alloca":
            events = self._alloca(site, path)
        elif site.name in _EFFECTS:
            events = self._effects(site, values, track, path, slack)
        else:
            return _hints(site, track, path)
        if events or site.name in ("memref.alloc", "gpu.alloc"):
            last = events[-1].time if events else 0
            checks = track.asides(path, lambda e: e.effect in _BEFORE_AN_EFFECT, before=last)
            if site.name == "gpu.memset":
                checks += track.scratch(last)
            elif site.name == "memref.reshape":
                checks += track.asides(path, lambda e: e.name.startswith(UNRESOLVED))
            events = sorted([*checks, *events], key=lambda event: event.time)
        self.used.update(events)
        if site.name == "memref.load":
            self.recent_loads += [event for event in events if event.effect is Effect.LOAD]
        elif events:
            self.recent_loads = []
        return events

    def _alloca(self, site: SourceSite, path: Path) -> list[Event]:
        element = self._after.shapes[site.op.result.type.element_type]
        # Only a buffer of pointers can look like one of the lowering's own descriptors.
        is_like_descriptor = any(slot.is_pointer for slot in element.slots)
        event = self._by_time.get(self._hints.get(site.number, -1))
        if event is None or event in self.used:
            pool = self._allocas[is_like_descriptor] or self._allocas[False]
            ahead = itertools.islice(pool, _POOL_SEARCHED)
            free = (
                e
                for e in ahead
                if e.time not in self._reserved and given(e.path, path) is not False
            )
            event = next(free, None)
            if event and self.place(event) and not self.is_at(event, site):
                event = next((e for e in free if self.is_at(e, site)), event)
        if event is None or event.block is None or event.name != "stack":
            return []
        for pool in self._allocas:
            pool.pop(event, None)
        event.block.holds_descriptor = False
        return [event]

    def _effects(
        self, site: SourceSite, values: Sequence[Any], track: Track, path: Path, slack: bool
    ) -> list[Event]:
        effects, name = _EFFECTS[site.name], site.name
        upcoming = track.upcoming(path)
        if Effect.LOOP not in effects:
            # A loop that only computes is what an op such as `math.ipowi` became.
            upcoming = (e for e in upcoming if e.effect is not Effect.LOOP or not track.is_idle(e))
        if slack:
            ahead = [event for event in upcoming if event.effect in effects]
            placed = [event for event in ahead if self.is_at(event, site)]
            ahead = placed or ahead
        else:
            ahead = list(
                itertools.islice(itertools.takewhile(lambda e: e.effect in effects, upcoming), 64)
            )
        if name in ("memref.load", "memref.store"):
            return self._access(site, values, ahead, slack)
        if name in ("memref.alloc", "gpu.alloc"):
            if self._hints.get(site.number) == NO_EVENT:
                return []
            hinted = [event for event in ahead if event.time == self._hints.get(site.number)]
            ahead = hinted or [event for event in ahead if event.time not in self._reserved]
            ahead = [event for event in ahead if self.is_at(event, site)] or ahead
        if not ahead or (
            self.place(ahead[0]) and not self.is_at(ahead[0], site) and _may_be_silent(site)
        ):
            return []
        if name == "memref.reshape":
            base = smt.leaves(values[1][1].term)
            entries = itertools.takewhile(lambda e: base <= smt.leaves(e.operands[0].term), ahead)
            return list(entries)[: _entries(site)]
        if (
            _may_be_silent(site)
            and not self.is_at(ahead[0], site)
            and not _is_for(ahead[0], values)
        ):
            return []
        return _group(site, ahead, path)

    def _access(
        self, site: SourceSite, values: Sequence[Any], ahead: list[Event], slack: bool
    ) -> list[Event]:
        is_load = site.name == "memref.load"
        address, width = (
            self._address(site, values[not is_load :]),
            self._after.shapes.target.index_width,
        )

        def matches(event: Event) -> bool:
            pointer = event.operands[0]
            return smt.congruent(pointer.term, address, min(width, pointer.width)) is True

        # Loads may change places, but a store may not pass another.
        candidates = ahead if is_load or slack else ahead[:1]
        event = (
            next((e for e in candidates if self.is_at(e, site)), None)
            if candidates and self.place(candidates[0])
            else None
        )
        if event is None or not matches(event):
            shared = self.recent_loads[::-1] if is_load else []
            event = event or next(filter(matches, [*candidates, *shared[:_POOL_SEARCHED]]), None)
        if event is None:
            # Clean-up removes a dead load; if there was none, the lowered load is dead as well.
            if (
                slack
                or not ahead
                or (is_load and is_dead(site.op.result) and not is_dead(ahead[0].op.result))
            ):
                return []
            event = ahead[0]
            self._by_order.add(event)
        if event not in ahead:
            # The load that took this event by order must have been removed instead.
            self.is_confused |= event in self._by_order
            return [event]
        # An element may be moved in parts.
        shapes = self._after.shapes
        whole = shapes.stored_size(site.op.result.type if is_load else site.op.operands[0].type)
        part = shapes.stored_size(event.op.result.type if is_load else event.op.operands[0].type)
        rest = ahead[ahead.index(event) + 1 :][:1] if part != whole else []
        return [
            event,
            *(e for e in rest if isinstance(e.operands[0].term - event.operands[0].term, int)),
        ]

    def _address(self, site: SourceSite, values: Sequence[Any]) -> Term:
        type = self._after.shapes.memref(site.op.operands[site.name == "memref.store"].type)
        if type is None:
            raise UnsupportedError("its operand is no memref")
        buffer = as_stated(buffer_of(scalars(values[0]), type), type)
        position = buffer.position([index.term for index in values[1:]])
        return buffer.aligned + position * element_size(type, self._after.shapes.target)


def _hints(site: SourceSite, track: Track, path: Path) -> list[Event]:
    if site.name == "memref.prefetch":
        return track.asides(path, lambda event: event.effect is Effect.PREFETCH, 1)
    if site.name == "memref.assume_alignment":
        return track.asides(
            path, lambda e: e.effect is Effect.ASSUME and e.name != "separate_storage", 1
        )
    if site.name == "memref.distinct_objects":
        count = len(site.op.operands)
        return track.asides(path, lambda e: e.name == "separate_storage", count * (count - 1) // 2)
    return []


def _entries(site: SourceSite) -> int | None:
    """How many entries of a reshape's shape must be read, if the type says."""
    type = site.op.result.type
    return sum(size < 0 for size in type.shape) if isinstance(type, ir.MemRefType) else None


def _may_be_silent(site: SourceSite) -> bool:
    """Whether the op may rightly lower to nothing, as on a buffer that is known to be empty."""
    types = [value.type for value in (*site.operands, *site.results)]
    return any(isinstance(type, ir.MemRefType) and 0 in type.shape for type in types)


def _is_for(event: Event, values: Sequence[Any]) -> bool:
    """Whether an event can be that of an op on an empty buffer, rather than of a later op."""
    if event.effect is Effect.FREE:
        return bool(event.operands[0].term == values[0][0].term)
    if event.effect is Effect.COPY:
        return bool(event.operands[2].term == 0)
    return event.effect is not Effect.LOOP and event.effect is not Effect.LOAD


def _group(site: SourceSite, ahead: list[Event], path: Path) -> list[Event]:
    """The first event, with those that follow it as parts of one op."""
    first, group = ahead[0], ahead[:1]
    for event in ahead[1:]:
        last, effects = group[-1], {member.effect for member in group}
        is_alternative = given(event.path, first.path) is False and len(first.path) > len(path)
        if site.name == "memref.realloc":
            belongs = Effect.FREE not in effects and event.effect is not Effect.ALLOCATE
            belongs = (
                belongs
                and first.effect is Effect.ALLOCATE
                and not (first.block and first.block.replaces)
            )
        elif "atomic" in site.name:
            belongs = last.effect is Effect.LOAD
        else:
            belongs = last.effect is Effect.LOAD or _is_unrolled_part(site, group, event)
        if not (
            belongs or is_alternative or (event.origin == first.origin and event.op != event.origin)
        ):
            break
        group.append(event)
    return group


def _is_unrolled_part(site: SourceSite, group: Sequence[Event], event: Event) -> bool:
    type = site.op.operands[0].type if site.name == "memref.copy" else None
    if not isinstance(type, ir.MemRefType) or not type.has_static_shape:
        return False
    stores = sum(member.effect is Effect.STORE for member in group)
    count = smt.product(type.shape)
    return 0 < stores < smt.bounds(count)[0] and event.effect in (Effect.LOAD, Effect.STORE)
