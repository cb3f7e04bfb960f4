"""What a loop carries from trip to trip: in closed form if it stays, or moves by a fixed step."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.lint import arithmetic, cells, flow, memory
from lowering.lint.branches import graph_of, is_inside
from lowering.lint.cells import Held
from lowering.lint.program import SEQUENTIAL, Block, Node, Program
from lowering.lint.unknowns import is_unwieldy, terms_in, unknown, width_of
from lowering.lint.world import Kind, Memref
from lowering.semantics import integers
from lowering.semantics.affine import apply_map
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

_PURE = arithmetic.CONSTANTS | {"affine.apply", "affine.min", "affine.max", "memref.dim"}
_LINEAR = arithmetic.ADDS | arithmetic.SUBTRACTS | arithmetic.CASTS | {"affine.apply"}
_NO_COPIES = _LINEAR | arithmetic.CONSTANTS
_LOADS = memory.LOADS | {"llvm.load"}
_SCALING_MAP = re.compile(r"(?:\(d0\)|\(\)\[s0\]) -> \([ds]0 (?:\*|floordiv|ceildiv) (?!1\))\d+\)")
_MOST_STEPS = 64
_CHOICE = "choice"


def initial(loop: Node, number: int) -> ir.Value:
    """What an `scf.for` or `affine.for` starts with; those operands come last."""
    operands = loop.op.operands
    return operands[len(operands) - len(loop.op.results) + number]


def after(
    frame: Frame,
    head: Block,
    carried: ir.Value | Held,
    first: Term | Memref,
    following: Sequence[ir.Value | list[ir.Value] | None],
    done: Term,
    wanted: ir.Value,
    home: Block | None = None,
) -> Term | Memref:
    """What `carried` is after `done` trips, each of which hands it one of `following`."""
    handed = [value for value in following if isinstance(value, ir.Value)]
    later: Term | Memref | None = None
    steps: set[Term | None] = {None}
    if len(handed) == len(following):
        steps = {_step(frame, head, carried, value) for value in handed}
        if steps == {0}:
            return first
        step, *others = steps
        if not others and step is not None and _is_sure(step) and not isinstance(first, Memref):
            return first + done * step
        if len(set(handed)) == 1 and _is_fixed(frame, head, handed[0]):
            later = frame.value(handed[0])
    if later is None:
        later = unknown(frame, wanted, Kind.OPAQUE, terms_in(first), home)
        if len(handed) == 1 and _is_scaled(frame, head, carried, handed[0]):
            frame.once(scaled, head).update(smt.leaves(*terms_in(later)))
        elif not isinstance(later, Memref) and (least := _least(steps)):
            frame.once(drifting, head).update(dict.fromkeys(smt.leaves(later), least))
    return flow.either(smt.eq(done, 0), first, later)


def _is_sure(step: Term) -> bool:
    return not any(atom.name.startswith(_CHOICE) for atom in smt.leaves(step))


def _least(steps: set[Term | None]) -> int:
    """The step nearest to 0, if all go one way; else 0."""
    ends = [end for step in steps for end in ((0,) if step is None else smt.bounds(step))]
    return max(min(ends), 0) or min(max(ends), 0)


def _step(frame: Frame, head: Block, carried: ir.Value | Held, handed: ir.Value) -> Term | None:
    """`handed - carried`, if each trip adds the same but for the branches that it takes."""
    if (following := _in_terms_of(frame, head, carried, handed)) is None:
        return None
    step = following - _previous()
    return (
        step
        if isinstance(step, int) or smt.leaves(_previous()).isdisjoint(smt.leaves(step))
        else None
    )


def _is_scaled(frame: Frame, head: Block, carried: ir.Value | Held, handed: ir.Value) -> bool:
    """Whether each trip at least doubles or halves `carried`."""
    node = _maker(frame.program, _copy_of(frame.program, handed, carried))
    if node is not None and node.name == "affine.apply":
        scales = _SCALING_MAP.search(str(node.op.attributes["map"]))
        return scales is not None and _step(frame, head, carried, node.op.operands[0]) == 0
    if node is None or len(node.op.operands) != 2:
        return False
    operand, factor = node.op.operands
    if node.name in arithmetic.MULTIPLIES and _is_fixed(frame, head, operand):
        operand, factor = factor, operand
    if node.name in arithmetic.LEFT_SHIFTS | arithmetic.RIGHT_SHIFTS:
        least = 1
    elif node.name in arithmetic.MULTIPLIES or "div" in node.name:
        least = 2
    else:
        return False
    return (
        _is_same(_copy_of(frame.program, operand, carried), carried)
        and _is_fixed(frame, head, factor)
        and smt.bounds(frame.term(factor))[0] >= least
    )


def _previous() -> Term:
    """Stands for what is carried while its step is worked out, and is in no result."""
    return smt.variable("carried", -(1 << 127), 1 << 127)


def _in_terms_of(
    frame: Frame, head: Block, carried: ir.Value | Held, handed: ir.Value
) -> Term | None:
    """`handed` as a formula in `_previous()`, through sums, casts and affine maps."""
    known: dict[ir.Value, Term | None] = {}
    numbers = itertools.count()

    def term(value: ir.Value) -> Term | None:
        if value not in known:
            known[value] = None
            if len(known) <= _MOST_STEPS:
                known[value] = compute(value)
        return known[value]

    def compute(value: ir.Value) -> Term | None:
        # Most steps are one sum of what is carried and a constant, and neither is a copy.
        is_plain = _is_same(value, carried) or frame.program.maker(value, _NO_COPIES)
        source = value if is_plain else _copy_of(frame.program, value, carried)
        if _is_same(source, carried):
            return _previous()
        if (width_of(frame, value.type) or 1) == 1:
            return None
        if _is_fixed(frame, head, value):
            return frame.term(value)
        if isinstance(source, Held):
            return None
        node = frame.program.maker(source, _LINEAR)
        inputs = list(node.op.operands) if node else _two_choices(frame.program, source)
        operands = [t for operand in inputs if (t := term(operand)) is not None]
        if not operands or len(operands) < len(inputs):
            return None
        if node is None:
            one, other = operands
            found = one + smt.variable(f"{_CHOICE}{next(numbers)}", 0, 1) * (other - one)
            return None if is_unwieldy(frame, found) else found
        if node.name == "affine.apply":
            found = apply_map(node.op.attributes["map"].value, operands)[0]
            return None if is_unwieldy(frame, found) else found
        if node.name in arithmetic.CASTS:
            return operands[0] if len(operands) == 1 else None
        return operands[0] + (operands[1] if node.name in arithmetic.ADDS else -operands[1])

    return term(handed)


def _two_choices(program: Program, value: ir.Value) -> list[ir.Value]:
    """What a select or a branch chooses between. An inner loop's value is no such choice."""
    if select := program.maker(value, flow.SELECTS):
        return list(select.op.operands)[1:]
    home = program.home(value)
    is_carried = program.definition(value) is home and home in graph_of(program, home).back
    choices = [] if is_carried else flow.copied(program, value)
    return choices if len(choices) == 2 else []


def _maker(program: Program, source: ir.Value | Held) -> Node | None:
    made_by = None if isinstance(source, Held) else program.definition(source)
    return made_by if isinstance(made_by, Node) else None


def _is_same(one: ir.Value | Held, other: ir.Value | Held) -> bool:
    # The bindings refuse to compare a value with anything else.
    return isinstance(one, Held) == isinstance(other, Held) and one == other


def _copy_of(program: Program, value: ir.Value, carried: ir.Value | Held) -> ir.Value | Held:
    """The one value that `value` is always a copy of, looking no further back than `carried`."""
    pending: list[ir.Value | Held] = [value]
    ends, seen = set(), {value}
    while pending and len(seen) < _MOST_STEPS:
        current = pending.pop()
        is_end = isinstance(current, Held) or _is_same(current, carried)
        sources = [] if is_end else _sources(program, current)
        if not sources:
            ends.add(current)
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return ends.pop() if len(ends) == 1 and not pending else value


def _sources(program: Program, value: ir.Value) -> list[ir.Value | Held]:
    made_by = program.definition(value)
    if isinstance(made_by, Node):
        if made_by.name in _LOADS:
            return [] if (read := cells.read_by(program, made_by)) is None else [read]
        loop, number = made_by, ir.OpResult(value).result_number
    elif made_by.owner is not None and made_by is made_by.region[0]:
        loop, number = made_by.owner, ir.BlockArgument(value).arg_number - 1
    else:
        return flow.copied(program, value)
    if loop.name in SEQUENTIAL and number >= 0:
        return [initial(loop, number), loop.regions[0][0].nodes[-1].op.operands[number]]
    return flow.copied(program, value)


def _is_fixed(frame: Frame, head: Block, value: ir.Value, depth: int = 5) -> bool:
    """Whether `value` is the same on every trip."""
    if not is_inside(frame.program, frame.program.home(value), head):
        return True
    node = frame.program.definition(value)
    if depth == 0 or not isinstance(node, Node):
        return False
    if node.name in _LOADS:
        read = cells.read_by(frame.program, node)
        if isinstance(read, Held):
            return not is_inside(frame.program, read.head, head)
        return read is not None and _is_fixed(frame, head, read, depth - 1)
    return (node.name in _PURE or integers.is_modelled(node.name)) and all(
        _is_fixed(frame, head, operand, depth - 1) for operand in node.op.operands
    )


def scaled(frame: Frame, head: Block) -> set[smt.Atom]:
    """The variables that stand for what a loop doubles or halves, filled in as they are made."""
    return set()


def drifting(frame: Frame, head: Block) -> dict[smt.Atom, int]:
    """Likewise those that move one way by unequal steps, with the least step."""
    return {}
