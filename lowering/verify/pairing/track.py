"""The events of lowered code, handed out in order as the source accounts for them."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterator, Sequence

from lowering.verify.machine.events import Effect, Event, Path, flattened, given
from lowering.verify.rules.registry import is_scratch
from lowering.verify.sites import is_site

# Events that are judged, but that no op of the source need account for.
ASIDES = (Effect.TRAP, Effect.UNDEFINED, Effect.ASSUME, Effect.PREFETCH)
_UNORDERED = (*ASIDES, Effect.SAVE_STACK, Effect.RESTORE_STACK)
# How far past an event that nothing accounts for we look for a partner.
_LOOKAHEAD = 64


def is_left_behind(event: Event) -> bool:
    return event.effect is Effect.FOREIGN and is_site(event.op.name)


def _is_staged(store: Event) -> bool:
    """Whether a store is to a fixed place in stack memory that is no site's."""
    if store.block is None or store.is_private or not is_scratch(store):
        return False
    return isinstance(store.operands[0].term - store.block.pointer, int)


class Track:
    """One list of events: a function's, a loop's trip's, or a foreign op's."""

    def __init__(self, events: Sequence[Event], used: set[Event]) -> None:
        self._used = used
        # The paths that end in a trap, by their last step, since a whole one is slow to hash.
        self._dead_ends: dict[Path, list[Path]] = {}
        for event in events:
            if event.effect is Effect.TRAP:
                self._dead_ends.setdefault(event.path[-1:], []).append(event.path)
        self._asides = [event for event in events if event.effect in ASIDES]
        self._events = [event for event in events if self._may_be_ordered(event)]
        self._cursor = self._aside_cursor = 0

    def _may_be_ordered(self, event: Event) -> bool:
        if event.effect is Effect.ALLOCATE:
            return event.name != "stack"
        if event.effect is Effect.CALL:
            return event.path not in self._dead_ends.get(event.path[-1:], ())
        return event.effect not in _UNORDERED and not is_left_behind(event)

    def is_ordered(self, event: Event) -> bool:
        """Whether an event must happen in the source's order.

        An access to the stack becomes ordered once its alloca is known to be a site's.
        """
        return self._may_be_ordered(event) and not event.is_private and not is_scratch(event)

    def upcoming(self, path: Path) -> Iterator[Event]:
        """The next events that are not yet taken and can happen on `path`."""
        events, seen = self._events, 0
        for position in range(self._cursor, len(events)):
            event = events[position]
            if event in self._used:
                if not seen:
                    self._cursor = position + 1
            elif not event.is_private and not is_scratch(event):
                if (seen := seen + 1) > _LOOKAHEAD:
                    return
                if given(event.path, path) is not False:
                    yield event

    def scratch(self, before: float) -> list[Event]:
        """The accesses, up to a time, to stack memory that is no site's so far."""
        ahead = self._events[self._cursor : self._cursor + _LOOKAHEAD]
        return [e for e in ahead if e.time < before and is_scratch(e) and not e.is_private]

    def asides(
        self, path: Path, wanted: Callable[[Event], bool], limit: int = -1, before: float = 0
    ) -> list[Event]:
        """Take unordered events on `path` from before a time, or before the next ordered event."""
        found: list[Event] = []
        while (
            self._aside_cursor < len(self._asides)
            and self._asides[self._aside_cursor] in self._used
        ):
            self._aside_cursor += 1
        if self._aside_cursor < len(self._asides):
            before = before or next((event.time for event in self.upcoming(path)), math.inf)
            end = bisect.bisect_left(self._asides, before, key=lambda event: event.time)
            # Checks that are far behind are judged as leftovers.
            start = self._aside_cursor if limit > 0 else max(self._aside_cursor, end - _LOOKAHEAD)
            for event in self._asides[start : min(end, start + _LOOKAHEAD)]:
                if (
                    event not in self._used
                    and event.path[: len(path)] == path
                    and len(found) != limit
                    and wanted(event)
                ):
                    self._used.add(event)
                    found.append(event)
        return found

    def leftovers(self) -> list[Event]:
        unused = [event for event in self._events if event not in self._used]
        ordered = [e for e in unused if self.is_ordered(e) and not self.is_idle(e)]
        # These need no partner, but must stay within their allocas.
        staged = [e for e in unused if e.effect is Effect.STORE and _is_staged(e)]
        return [*(event for event in self._asides if event not in self._used), *ordered, *staged]

    def is_idle(self, loop: Event) -> bool:
        return all(e.effect is Effect.LOOP or not self.is_ordered(e) for e in flattened([loop]))
