"""Choosing the functions of a large module in which to check the code between the sites.

Pairing them all would double the time. A fault there shows as an effect or a value that the sites
do not account for, so functions that are alike in those can stand for each other.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from lowering.semantics.values import scalars
from lowering.verify.instrument import BEGIN, MARKER
from lowering.verify.machine.events import Effect, Event, flattened
from lowering.verify.sites import SourceSite

MAX_SITES_PAIRED = 1000

# A function, by its module's path and its name.
Name = tuple[tuple[str, ...], str]
# The sites, and each effect outside them with how much of what it takes was not seen before.
Outline = tuple[tuple[str, int], ...]


def outline_of(
    arguments: Sequence[Any],
    events: Sequence[Event],
    returned: Sequence[Any],
    sites: Sequence[SourceSite],
) -> Outline:
    """For a run of a marked function."""
    seen, steps, is_in_site = _parts(arguments), [], False
    for event in flattened(events):
        marker = MARKER.fullmatch(event.name) if event.effect is Effect.CALL else None
        if marker and marker[1] and int(marker[1]) < len(sites):
            steps.append((sites[int(marker[1])].name, 0))
            seen |= _parts(event.operands)
            is_in_site = False
        elif event.name == BEGIN:
            is_in_site = True
        elif not is_in_site:
            steps.append((event.op.name, len(_parts(event.operands) - seen)))
            seen |= _parts(event.results)
    return (*steps, ("return", len(_parts(returned) - seen)))


def _parts(values: Sequence[Any]) -> set[object]:
    """Each scalar, and each with the next: a descriptor may be passed whole or spread out."""
    found = scalars(values)
    return {*found, *itertools.pairwise(found)}


def representatives(outlines: Mapping[Name, Hashable], sites: Sequence[SourceSite]) -> set[Name]:
    """A function of each outline, the rarest first, as far as the limit allows."""
    sizes = Counter((site.scope.path, site.function) for site in sites)
    alike: dict[Hashable, list[Name]] = {}
    for name, outline in outlines.items():
        alike.setdefault(outline, []).append(name)
    chosen, room = set(), MAX_SITES_PAIRED
    for name, *_ in sorted(alike.values(), key=len):
        if sizes[name] <= room:
            chosen.add(name)
            room -= sizes[name]
    return chosen
