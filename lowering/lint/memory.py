"""Integers that pass through memory: followed where that is simple, and otherwise opaque."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering.ir.types import is_memref
from lowering.lint.arithmetic import CONSTANTS, Rule, constant
from lowering.lint.program import CALLS, Node, Program
from lowering.lint.unknowns import unknown, width_of
from lowering.lint.world import ALLOCATIONS, Kind, Memref, Origin
from lowering.semantics.affine import apply_map
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


def _memref_ops(names: str) -> frozenset[str]:
    return frozenset(f"memref.{name}" for name in names.split())


CASTS = _memref_ops("cast memory_space_cast assume_alignment distinct_objects")
VIEWS = _memref_ops("subview view reinterpret_cast transpose expand_shape collapse_shape") | {
    "vector.type_cast"
}
LOADS = frozenset({"memref.load", "affine.load"})
_STORES = frozenset({"memref.store", "affine.store"})
ALIASES = CASTS | VIEWS | _memref_ops("reshape extract_strided_metadata")
_READERS = (
    LOADS
    | _memref_ops("dim rank dealloc prefetch extract_aligned_pointer_as_index")
    | {"gpu.dealloc"}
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


def writes(frame: Frame, buffer: ir.Value) -> Writes:
    program, stores, writers = frame.program, [], []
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
                    if alias == buffer and (index := _constant_index(program, node)) is not None:
                        at[index].append(node)
            pending += [entry for entry in following if entry[0] not in seen]
            seen.update(value for value, _ in following)
    has_others = len(writers) > sum(map(len, at.values()))
    first = min(map(_turn, writers), default=None)
    return Writes(stores, at, has_others, first, len(writers) == 1 and _brings_data(writers[0]))


def _turn(node: Node) -> float:
    """An op runs wholly before those of its function whose turn is later."""
    *_, top = node.ancestors()
    return top.index if top.block is top.block.function.body[0] else math.inf


def _brings_data(writer: Node) -> bool:
    return writer.name == "gpu.memcpy" or (writer.callee is not None and not writer.callee.body)


def _constant_index(program: Program, store: Node) -> tuple[int, ...] | None:
    operands = []
    for operand in list(store.op.operands)[2:]:
        made_by = program.definition(operand)
        if not isinstance(made_by, Node) or made_by.name not in CONSTANTS:
            return None
        operands.append(constant(made_by) or 0)
    return tuple(i for i in _index(store, operands) if isinstance(i, int))


def _index(access: Node, operands: list[int] | list[Term]) -> tuple[Term, ...]:
    if access.name.startswith("affine."):
        return tuple(apply_map(access.op.attributes["map"].value, operands))
    return tuple(operands)


def _only_origin(memref: Memref) -> Origin | None:
    return (
        memref.origins[0][1] if len(memref.origins) == 1 and memref.origins[0][0] is True else None
    )


def stored(frame: Frame, load: Node, memref: Memref, index: tuple[Term, ...]) -> Term | None:
    """What `load` reads: the last of stores that all come before it, or a global's constant."""
    origin = _only_origin(memref)
    if origin is None or not memref.is_whole:
        return None
    numbers = tuple(i for i in index if isinstance(i, int))
    if numbers != index:
        return None
    if origin.op_name == "memref.get_global":
        return _initial_value(origin, numbers)
    written = origin.frame.once(writes, origin.value)
    here = frame.seen_from(origin.frame, load)
    if written.has_others or here is None or numbers not in written.at:
        return None
    places = {node.block: (-depth, node.index) for depth, node in enumerate(here.ancestors())}
    places.setdefault(origin.frame.function.body[0], (-len(places), len(frame.program.nodes)))
    stores = written.at[numbers]
    if any(s.block not in places or s.index > places[s.block][1] for s in stores):
        return None
    last = max(stores, key=lambda store: (places[store.block][0], store.index))
    found = origin.frame.value(last.op.operands[0])
    return None if isinstance(found, Memref) else found


def _constant_global(origin: Origin) -> Node | None:
    assert origin.node is not None
    found = origin.frame.function.module.find(origin.node.op.attributes["name"])
    return found if isinstance(found, Node) and "constant" in found.op.attributes else None


def _initial_value(origin: Origin, index: tuple[int, ...]) -> int | None:
    node = _constant_global(origin)
    if node is None or "initial_value" not in node.op.attributes:
        return None
    elements = origin.frame.once(_elements, node)
    position = 0
    for i, size in zip(index, origin.value.type.shape, strict=True):
        position = position * size + i
    return elements[position % len(elements)] if elements else None


def _elements(frame: Frame, node: Node) -> list[int]:
    """A small constant's integers, or the one that it repeats. A large one prints as hex."""
    listed = re.match(r"dense<([-\w\s,\[\]]*)>", str(node.op.attributes["initial_value"]))
    words = re.findall(r"-?\w+", listed[1]) if listed else []
    return [int({"true": 1, "false": 0}.get(word, word)) for word in words]


def _load(frame: Frame, node: Node, value: ir.Value) -> Term | Memref | None:
    source, *operands = node.op.operands
    memref = frame.memref(source)
    index = _index(node, [frame.term(operand) for operand in operands])
    if width_of(frame, value.type) and (found := stored(frame, node, memref, index)) is not None:
        return found
    origin = _only_origin(memref)
    if origin is None or not _is_outside_data(frame, node, origin):
        return unknown(frame, value, Kind.OPAQUE)
    # Loads of one element agree, so that a test of the first guards the second.
    key = (origin.value, None if memref.is_whole else (frame, source), index)
    seen = origin.frame.once(_loaded, None)
    if key not in seen:
        seen[key] = unknown(frame, value, Kind.INPUT)
    return seen[key]


def _loaded(frame: Frame, _: None) -> dict[object, Term | Memref]:
    return {}


def _is_outside_data(frame: Frame, load: Node, origin: Origin) -> bool:
    """Whether `load` reads what the program was given. Any function may write a global."""
    if origin.op_name == "memref.get_global":
        return False
    written = origin.frame.once(writes, origin.value)
    if origin.op_name in ALLOCATIONS:
        return written.is_filled_from_outside
    here = frame.seen_from(origin.frame, load)
    return written.first is None or (here is not None and _turn(here) < written.first)


OPS: dict[str, Rule] = dict.fromkeys(LOADS, _load)
