"""Which sites a value of the source comes from, and whether anything uses it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mlir import ir

from lowering.ir.types import is_memref
from lowering.ir.walk import body_of, operations_in
from lowering.semantics import views
from lowering.verify.sites import SourceSite, is_token

_PURE_PREFIXES = ("arith.", "math.", "index.", "complex.", "affine.apply", "builtin.unrealized")


def producers(
    values: Iterable[ir.Value], sites: Mapping[ir.Operation, SourceSite], *, through_views: bool
) -> list[SourceSite]:
    """The nearest sites that `values` are computed from; or those, and the ones that they view."""
    pending, seen = list(values), set()
    found: dict[SourceSite, None] = {}
    while pending:
        value = pending.pop()
        if value in seen or is_token(value):
            continue
        seen.add(value)
        if isinstance(value.owner, ir.Block):
            pending += _incoming(value.owner)
            continue
        op = value.owner.operation
        if op in sites:
            found[sites[op]] = None
            if through_views and op.name in views.RULES:
                pending += op.operands
        elif op.name.startswith((*_PURE_PREFIXES, "scf.", "llvm.", "affine.", "vector.")):
            pending += op.operands
        for region in op.regions:
            for block in region.blocks:
                pending += _last(block).operands if len(block.operations) else ()
    return list(found)


def has_memrefs(function: ir.Operation) -> bool:
    """Whether any of its ops takes one, or it does."""
    operands = (value for op in operations_in(function) for value in op.operands)
    return any(is_memref(value.type) for value in (*body_of(function).arguments, *operands))


def _last(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def _incoming(block: ir.Block) -> list[ir.Value]:
    """Whatever the branches to a block pass it."""
    branches = (_last(other) for other in block.region.blocks if len(other.operations))
    return [value for op in branches if block in list(op.successors) for value in op.operands]


def is_dead(value: ir.Value, depth: int = 8, sink: tuple[ir.Operation, int] | None = None) -> bool:
    """Whether `value` feeds only computations whose results are never used.

    The operand of an op that `sink` numbers counts as no use.
    """
    for use in value.uses:
        user = use.owner.operation
        if (user, use.operand_number) == sink:
            continue
        is_pure = user.name.startswith(_PURE_PREFIXES) or user.name in (*views.RULES, "memref.load")
        if not is_pure or not depth or not all(is_dead(r, depth - 1, sink) for r in user.results):
            return False
    return True


def is_carried_in_vain(loop: ir.Operation, argument: int) -> bool:
    """Whether an argument of a loop's body feeds nothing but its own next value."""
    if loop.name != "scf.for" or not argument:
        return False
    body = body_of(loop)
    sink = _last(body), argument - 1
    return is_dead(body.arguments[argument], sink=sink) and is_dead(loop.results[argument - 1])
