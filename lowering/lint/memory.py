"""The ops that alias a buffer, and those that may write it."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from mlir import ir

from lowering.ir.types import is_memref
from lowering.lint.arithmetic import CONSTANTS, constant
from lowering.lint.program import CALLS, Node, Program
from lowering.semantics.affine import apply_map
from lowering.smt import Term


def _memref_ops(names: str) -> frozenset[str]:
    return frozenset(f"memref.{name}" for name in names.split())


CASTS = _memref_ops("cast memory_space_cast assume_alignment distinct_objects")
VIEWS = _memref_ops("subview view reinterpret_cast transpose expand_shape collapse_shape") | {
    "vector.type_cast"
}
LOADS = frozenset({"memref.load", "affine.load"})
_STORES = frozenset({"memref.store", "affine.store", "llvm.store"})
ALIASES = CASTS | VIEWS | _memref_ops("reshape extract_strided_metadata")
_READERS = (
    LOADS
    | _memref_ops("dim rank dealloc prefetch extract_aligned_pointer_as_index")
    | {"gpu.dealloc", "llvm.load"}
)


class Writes(NamedTuple):
    """The stores to a buffer in its own function, and by constant index those that have one."""

    stores: list[Node]
    at: dict[tuple[int, ...], list[Node]]
    # Whether something else may write it: a store elsewhere or at another index, or a stranger.
    has_others: bool
    # The turn of the first op that may write it.
    first: float | None
    # Whether only one op does, an external call or a copy from a device.
    is_filled_from_outside: bool


def writes(program: Program, buffer: ir.Value) -> Writes:
    stores, writers = [], []
    at = defaultdict(list)
    # Each alias, and the call that handed it to another function.
    pending: list[tuple[ir.Value, Node | None]] = [(buffer, None)]
    seen = {buffer}
    while pending:
        alias, call = pending.pop()
        for use in alias.uses:
            node, number, following = program.nodes[use.owner.operation], use.operand_number, []
            if node.name in ALIASES:
                if number == 0 or node.name != "memref.reshape":
                    following = [(r, call) for r in node.op.results if is_memref(r.type)]
            elif node.name in CALLS and node.callee is not None and node.callee.body:
                following = [(node.callee.body[0].block.arguments[number], call or node)]
            elif node.name not in _READERS and (node.name, number) != ("memref.copy", 0):
                writers.append(call or node)
                if node.name in _STORES and number == 1 and call is None:
                    stores.append(node)
                    index = constant_index(program, node)
                    if index is not None and uncast(program, alias) == buffer:
                        at[index].append(node)
            pending += [entry for entry in following if entry[0] not in seen]
            seen.update(value for value, _ in following)
    has_others = len(writers) > sum(map(len, at.values()))
    first = min(map(turn, writers), default=None)
    return Writes(stores, at, has_others, first, len(writers) == 1 and _brings_data(writers[0]))


def uncast(program: Program, buffer: ir.Value) -> ir.Value:
    while cast := program.maker(buffer, ("memref.cast",)):
        buffer = cast.op.operands[0]
    return buffer


def turn(node: Node) -> float:
    """An op runs wholly before those of its function whose turn is later."""
    *_, top = node.ancestors()
    return top.index if top.block is top.block.function.body[0] else math.inf


def _brings_data(writer: Node) -> bool:
    return writer.name == "gpu.memcpy" or (writer.callee is not None and not writer.callee.body)


def constant_index(program: Program, access: Node) -> tuple[int, ...] | None:
    operands = []
    for operand in list(access.op.operands)[1 + (access.name in _STORES) :]:
        if (made_by := program.maker(operand, CONSTANTS)) is None:
            return None
        operands.append(constant(made_by) or 0)
    return tuple(i for i in index_of(access, operands) if isinstance(i, int))


def index_of(access: Node, operands: list[int] | list[Term]) -> tuple[Term, ...]:
    if access.name.startswith("affine."):
        return tuple(apply_map(access.op.attributes["map"].value, operands))
    return tuple(operands)
