"""How much stack each function takes."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import stack
from lowering.lint.frame import Frame
from lowering.lint.names import Names
from lowering.lint.program import CHOOSERS, Block, Function, Node, Program
from lowering.lint.unknowns import is_unwieldy
from lowering.lint.world import World
from lowering.report import Position
from lowering.smt import Term


class StackUse(NamedTuple):
    """The most that a function's own frame holds: a number, a formula, or `None` if unknown."""

    function: str
    position: Position
    bytes: int | str | None


def bytes_of(program: Program, function: Function, names: Names) -> int | str | None:
    frame = Frame(World(program), function)
    try:
        found = _peak(frame)
    except UnsupportedError:
        return None
    return found if isinstance(found, int) else names.formula(frame.world, found)


def _peak(frame: Frame) -> Term:
    """Working outwards, each block has what it keeps, and a peak that scopes add for a while."""
    kept: defaultdict[Block, list[Term]] = defaultdict(list)
    for node in frame.function.sites:
        if stack.uses_stack(node) and not frame.path(node).is_dead:
            kept[node.block].append(stack.total(frame, node, stack.bytes_taken(frame, node)))
    blocks = {around: None for block in kept for around in block.nest()}
    passing: defaultdict[Block, Term] = defaultdict(int)
    owners = {block.owner: len(list(block.nest())) for block in blocks if block.owner}

    def of_region(region: list[Block]) -> tuple[Term, Term]:
        held = smt.total(term for block in region for term in kept[block])
        return held, _largest(frame, [passing[block] for block in region])

    for owner in sorted(owners, key=owners.__getitem__, reverse=True):
        held, extra = zip(*map(of_region, owner.regions), strict=True)
        if owner.name in stack.SCOPES:
            held, extra = (0,), (smt.total([*held, *extra]),)
        is_one_of = _runs_one_region_once(frame, owner)
        kept[owner.block].append(_largest(frame, list(held)) if is_one_of else smt.total(held))
        passing[owner.block] = _largest(frame, [passing[owner.block], *extra])
    return smt.total(of_region(frame.function.body))


def _runs_one_region_once(frame: Frame, node: Node) -> bool:
    return node.name in CHOOSERS and not any(stack.loop_heads(frame.program, node))


def _largest(frame: Frame, terms: list[Term]) -> Term:
    found: Term = 0
    for term in terms:
        found = smt.maximum(found, term)
        if is_unwieldy(frame, found):
            raise UnsupportedError("the stack's size is too large a formula")
    return found
