"""Subviews that loops sweep from 0. Tiled code is full of them, and their sizes are costly."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from mlir import ir

from lowering.lint import arithmetic
from lowering.lint.branches import FORKS, graph_of, is_inside
from lowering.lint.frame import Frame
from lowering.lint.program import Block, Node, Program
from lowering.semantics.integers import COMPARISONS, PREDICATES

_MOST_LOOPS = 16


def subview(program: Program, value: ir.Value) -> Node | None:
    return program.maker(value, ("memref.subview",))


def is_swept(frame: Frame, block: Block, buffer: ir.Value) -> bool:
    """Whether `buffer` is a subview of which no size is 0 once the loops around `block` run."""
    view = subview(frame.program, buffer)
    if view is None or 0 in (frame.program.shape(buffer.type) or ()):
        return False
    return frame.once(_not_zero, block).issuperset(view.operand_groups()[2])


def _not_zero(frame: Frame, block: Block) -> set[ir.Value]:
    spans = itertools.islice(_spans(frame.program, block), _MOST_LOOPS)
    return {stop for start, stop in spans if _is_zero(frame.program, start)}


def _is_zero(program: Program, value: ir.Value) -> bool:
    node = program.maker(value, arithmetic.CONSTANTS)
    return node is not None and arithmetic.constant(node) == 0


def _spans(program: Program, block: Block) -> Iterator[tuple[ir.Value, ir.Value]]:
    """The start and the stop of the loops around `block` that run only if the start is less."""
    for around in block.nest():
        if len(around.region) > 1:
            for head in graph_of(program, around).heads_around(around):
                if head is not around and (span := program.once(_span_of_branches, head)):
                    yield span
        if around.owner is not None and around.owner.name == "scf.for":
            operands = around.owner.op.operands
            yield operands[0], operands[1]


def _span_of_branches(program: Program, head: Block) -> tuple[ir.Value, ir.Value] | None:
    """Those of a loop in the form that `scf.for` is lowered to."""
    graph, fork = graph_of(program, head), head.nodes[-1]
    if fork.name not in FORKS or graph.leaving[head][1] not in graph.exits[head]:
        return None
    test, (entry, *other_entries) = (
        program.maker(fork.op.operands[0], COMPARISONS),
        graph.forward[head],
    )
    if test is None or other_entries:
        return None
    position, stop = test.op.operands
    if (
        PREDICATES[arithmetic.predicate(test)] not in ("slt", "ult")
        or program.definition(position) is not head
        or is_inside(program, program.home(stop), head)
        or entry.arguments is None
    ):
        return None
    return entry.arguments[ir.BlockArgument(position).arg_number], stop
