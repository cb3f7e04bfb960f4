"""`zero-size-allocation`: a request that is or may be for 0 bytes, on a runtime that refuses it."""

from __future__ import annotations

from lowering.lint.program import Node, Program
from lowering.lint.site import Context, Rule, Settings, shape_text
from lowering.lint.world import ALLOCATIONS, is_empty
from lowering.report import Finding
from lowering.runtimes import ZeroSize


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    return settings.request(node).zero_size is ZeroSize.ERROR


def _check(context: Context, node: Node) -> Finding | None:
    sizes = context.frame.memref(node.op.results[0]).sizes or ()
    empty = is_empty(sizes)
    if (witness := context.can(node, empty)) is None:
        return None
    is_certain, request = context.must(node, empty), context.settings.request(node)
    shape = shape_text([witness.model.value(size) for size in sizes])
    return context.finding(
        node,
        f"{node.name} {'asks' if is_certain else 'may ask'} for 0 bytes, which {request.function} "
        f"refuses with {request.error}: the shape is {shape}{context.when(witness)}",
        "lower with memref-opt --zero-size=promote, or test the size first",
        is_certain=is_certain,
    )


RULE = Rule(
    "zero-size-allocation",
    "A request is or may be for 0 bytes, on a runtime that refuses that.",
    ALLOCATIONS - {"memref.alloca"},
    _concerns,
    _check,
    lambda frame, settings, node: is_empty(frame.memref(node.op.results[0]).sizes),
)
