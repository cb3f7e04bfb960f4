"""`zero-grid`: a launch whose grid or block is or may be 0."""

from __future__ import annotations

from lowering import smt
from lowering.lint.frame import Frame
from lowering.lint.launches import LAUNCHES, size_operands
from lowering.lint.program import Node
from lowering.lint.site import Context, Rule
from lowering.report import Finding

_DIMENSIONS = [f"{part} size in {axis}" for part in ("grid", "block", "cluster") for axis in "xyz"]


def _zeros(frame: Frame, node: Node) -> list[smt.Cond]:
    return [smt.eq(frame.term(operand), 0) for operand in size_operands(node)]


def _check(context: Context, node: Node) -> Finding | None:
    zeros = _zeros(context.frame, node)
    certain = [zero for zero in zeros if context.must(node, zero)]
    # One at a time, so that an opaque size does not hide another.
    for zero in dict.fromkeys(certain or zeros):
        if (witness := context.can(node, zero)) is not None:
            dimension = _DIMENSIONS[zeros.index(zero)]
            is_accepted = context.settings.runtime.accepts_zero_grid and "grid" in dimension
            effect = (
                "older versions of the runtime refuse" if is_accepted else "CUDA and HIP refuse"
            )
            return context.finding(
                node,
                f"the {dimension} {'is' if certain else 'may be'} 0{context.when(witness)}; "
                f"{effect} such a launch",
                "skip the launch when there is nothing to do",
                is_certain=bool(certain) and not is_accepted,
            )
    return None


RULE = Rule(
    "zero-grid",
    "A launch has a grid or a block that is or may be 0.",
    LAUNCHES,
    lambda program, settings, node: True,
    _check,
    lambda frame, settings, node: smt.any_of(*_zeros(frame, node)),
)
