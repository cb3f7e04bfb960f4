"""All that holds on the way to an op, as a list whose tail many ops share."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import TYPE_CHECKING

from lowering import smt
from lowering.lint import guards, launches
from lowering.lint.branches import graph_of
from lowering.lint.guards import Guard
from lowering.lint.program import CHOOSERS, LAUNCH, Block, Node
from lowering.smt import Cond

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


class Path:
    """One condition, after those of `parent`."""

    __slots__ = ("condition", "depth", "is_dead", "is_inevitable", "known", "parent")

    def __init__(self, parent: Path | None, condition: Cond, is_inevitable: bool) -> None:
        self.parent, self.condition, self.is_inevitable = parent, condition, is_inevitable
        self.depth: int = parent.depth + 1 if parent else 0
        self.is_dead: bool = condition is False or (parent is not None and parent.is_dead)
        self.known: dict[object, bool] = {}

    def all_steps(self, test: Callable[[Path], bool], key: object) -> bool:
        """Whether each step so far passes `test`, which is remembered by `key`."""
        path, unsettled = self, []
        while path.parent is not None and key not in path.known:
            unsettled.append(path)
            path = path.parent
        passes = path.known.get(key, True)
        for step in reversed(unsettled):
            passes = step.known[key] = passes and test(step)
        return passes

    def is_taken_by(self, sample: smt.Model) -> bool:
        return self.all_steps(lambda step: sample.holds(step.condition), sample)


START = Path(None, True, True)


def _extend(path: Path, added: list[Guard]) -> Path:
    for condition, is_inevitable in added:
        for part in smt.conjuncts(condition):
            path = Path(path, part, is_inevitable)
    return path


def has_tests(frame: Frame, node: Node) -> bool:
    """Whether anything but the bounds of loops decides if `node` is reached. This costs little."""
    barriers = node.block.barriers
    return bool(barriers and barriers[0].index < node.index) or frame.once(_is_tested, node.block)


def _is_tested(frame: Frame, block: Block) -> bool:
    owner = block.owner
    if block is not block.region[0]:
        graph = graph_of(frame.program, block)
        above = graph.dominator.get(block)
        if above is None or above.barriers or frame.once(_is_tested, above):
            return True
        tests_a_loop = any(edge.source is above for edge in graph.exits.get(above, ()))
        return len(graph.leaving[above]) > 1 and not tests_a_loop
    if owner is not None:
        return owner.name in CHOOSERS or has_tests(frame, owner)
    return (
        frame.caller is not None and frame.call is not None and has_tests(frame.caller, frame.call)
    )


def before(frame: Frame, node: Node) -> Path:
    barriers = node.block.barriers
    passed = bisect.bisect_left(barriers, node.index, key=lambda b: b.index) if barriers else 0
    return frame.once(_past, barriers[passed - 1]) if passed else frame.once(_into, node.block)


def _past(frame: Frame, barrier: Node) -> Path:
    path = before(frame, barrier)
    if path.is_dead:
        return path
    return _extend(path, [Guard(frame.once(guards.gets_past, barrier), True)])


def _into(frame: Frame, block: Block) -> Path:
    if block is not block.region[0]:
        above = graph_of(frame.program, block).dominator.get(block)
        if above is None:
            return Path(START, False, False)
        path = frame.once(_past, above.barriers[-1]) if above.barriers else frame.once(_into, above)
    elif block.owner is not None:
        path = before(frame, block.owner)
    elif frame.caller is None or frame.call is None:
        return START
    else:
        path = before(frame.caller, frame.call)
        if frame.call.name == LAUNCH:
            started = frame.caller.once(launches.threads, frame.call)
            return _extend(path, [Guard(started.exist)])
    return path if path.is_dead else _extend(path, frame.once(guards.on_entry, block))
