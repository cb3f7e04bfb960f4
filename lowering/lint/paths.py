"""All that holds on the way to an op, as a list whose tail many ops share."""

from __future__ import annotations

import bisect
from typing import TYPE_CHECKING

from lowering import smt
from lowering.lint import guards, launches
from lowering.lint.branches import graph_of
from lowering.lint.guards import Guard
from lowering.lint.program import LAUNCH, Block, Node
from lowering.lint.world import World
from lowering.smt import Cond

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


class Path:
    """One condition, after those of `parent`."""

    __slots__ = (
        "condition",
        "depth",
        "is_dead",
        "is_inevitable",
        "is_taken",
        "is_typical",
        "parent",
    )

    def __init__(self, parent: Path | None, condition: Cond, is_inevitable: bool) -> None:
        self.parent, self.condition, self.is_inevitable = parent, condition, is_inevitable
        self.depth: int = parent.depth + 1 if parent else 0
        self.is_dead: bool = condition is False or (parent is not None and parent.is_dead)
        # Whether some run is known to come this way; `None` until that is asked.
        self.is_taken: bool | None = None if parent else True
        # Whether the run with typical inputs does, which answers most questions with no solver.
        self.is_typical = parent is None


START = Path(None, True, True)
DEAD = Path(START, False, False)


def _extend(world: World, path: Path, added: list[Guard]) -> Path:
    for condition, is_inevitable in added:
        for part in smt.conjuncts(condition):
            is_typical = path.is_typical and world.typical.holds(part)
            path = Path(path, part, is_inevitable)
            path.is_typical = is_typical
    return path


def before(frame: Frame, node: Node) -> Path:
    barriers = node.block.barriers
    passed = bisect.bisect_left(barriers, node.index, key=lambda b: b.index) if barriers else 0
    return frame.once(_past, barriers[passed - 1]) if passed else frame.once(_into, node.block)


def _past(frame: Frame, barrier: Node) -> Path:
    path = before(frame, barrier)
    if path.is_dead:
        return path
    return _extend(frame.world, path, [Guard(frame.once(guards.gets_past, barrier), True)])


def _into(frame: Frame, block: Block) -> Path:
    if block is not block.region[0]:
        above = graph_of(frame.program, block).dominator.get(block)
        if above is None:
            return DEAD
        path = frame.once(_past, above.barriers[-1]) if above.barriers else frame.once(_into, above)
    elif block.owner is not None:
        path = before(frame, block.owner)
    elif frame.caller is None or frame.call is None:
        return START
    else:
        path = before(frame.caller, frame.call)
        if frame.call.name == LAUNCH:
            started = frame.caller.once(launches.threads, frame.call)
            return _extend(frame.world, path, [Guard(started.exist)])
    return path if path.is_dead else _extend(frame.world, path, frame.once(guards.on_entry, block))
