"""What a load reads: a store's value, a constant, an input, or what a loop has counted to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from mlir import ir

from lowering.lint import carried, cells, loops, memory
from lowering.lint.arithmetic import Rule
from lowering.lint.cells import Cell, Held
from lowering.lint.program import SEQUENTIAL, Node
from lowering.lint.unknowns import unknown, width_of
from lowering.lint.world import ALLOCATIONS, Kind, Memref, Origin
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


def _only_origin(memref: Memref) -> Origin | None:
    return (
        memref.origins[0][1] if len(memref.origins) == 1 and memref.origins[0][0] is True else None
    )


def stored(frame: Frame, load: Node, memref: Memref, index: tuple[Term, ...]) -> Term | None:
    """What `load` reads, if a store or a global's constant settles that."""
    origin = _only_origin(memref)
    if origin is None or not memref.is_whole:
        return None
    numbers = tuple(i for i in index if isinstance(i, int))
    if numbers != index:
        return None
    if origin.op_name == "memref.get_global":
        return _initial_value(origin, numbers)
    if (here := frame.seen_from(origin.frame, load)) is None:
        return None
    return _term(origin.frame, cells.before(frame.program, Cell(origin.value, numbers), here))


def _term(frame: Frame, source: ir.Value | Held | None) -> Term | None:
    if isinstance(source, Held):
        return frame.once(_counted, source)
    found = None if source is None else frame.value(source)
    return None if isinstance(found, Memref) else found


def _counted(frame: Frame, held: Held) -> Term | None:
    cell, head, is_finished = held
    entering, following = cells.around_loop(frame.program, cell, head)
    if (first := _term(frame, entering)) is None:
        return None
    loop = head.owner if head is head.region[0] else None
    if loop is not None and loop.name in SEQUENTIAL:
        (trip,) = frame.once(loops.counted, loop).ranges
        done = trip.trips if is_finished else trip.counter - 1
    else:
        done = frame.once(loops.counter, head) - 1
    like = cells.stores_to(frame.program, cell)[0].op.operands[0]
    home = loop.block if loop and is_finished else head
    found = carried.after(frame, head, Held(cell, head), first, following, done, like, home)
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
    index = memory.index_of(node, [frame.term(operand) for operand in operands])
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
    written = frame.program.once(memory.writes, origin.value)
    if origin.op_name in ALLOCATIONS:
        return written.is_filled_from_outside
    here = frame.seen_from(origin.frame, load)
    return written.first is None or (here is not None and memory.turn(here) < written.first)


def _llvm_load(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    return _term(frame, cells.read_by(frame.program, node)) if width_of(frame, value.type) else None


OPS: dict[str, Rule] = {**dict.fromkeys(memory.LOADS, _load), "llvm.load": _llvm_load}
