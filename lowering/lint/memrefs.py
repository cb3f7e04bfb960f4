"""The sizes and origins of the memrefs that ops make."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import contents, memory
from lowering.lint.arithmetic import Rule
from lowering.lint.program import Node
from lowering.lint.unknowns import unknown, unknown_size
from lowering.lint.world import ALLOCATIONS, Kind, Memref, Origin
from lowering.semantics import buffers, views
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame


def _dynamic_sizes(node: Node) -> list[ir.Value]:
    """An allocation's size operands, and perhaps others after them."""
    if node.name == "gpu.alloc":
        return node.operand_groups()[1]
    return list(node.op.operands)[node.name == "memref.realloc" :]


def _allocation(frame: Frame, node: Node, value: ir.Value) -> Memref | None:
    shape = frame.program.shape(value.type)
    sizes: tuple[Term, ...] | None
    if node.name == "bufferization.clone":
        sizes = frame.memref(node.op.operands[0]).sizes
    elif shape is None:
        return None
    else:
        sizes = buffers.filled(
            shape, map(frame.term, _dynamic_sizes(node) if None in shape else ())
        )
    return Memref(sizes, ((True, Origin(frame, value, node, sizes)),), is_whole=True)


def _input(frame: Frame, node: Node, value: ir.Value) -> Term | Memref:
    return unknown(frame, value, Kind.INPUT)


def as_stated(frame: Frame, source: Memref, value: ir.Value) -> Memref:
    """`source` under the type of `value`, whose static sizes replace those that were computed."""
    shape = frame.program.shape(value.type)
    if shape is None:
        return source
    known = source.sizes
    if known is not None and len(known) != len(shape):
        known = None
    sizes = tuple(
        size if size is not None else known[d] if known else _unranked_size(frame, source, value, d)
        for d, size in enumerate(shape)
    )
    return source if sizes == source.sizes else source._replace(sizes=sizes)


def _unranked_size(frame: Frame, source: Memref, value: ir.Value, dimension: int) -> Term:
    if source.sizes is None and source.is_whole and len(source.origins) == 1:
        origin = source.origins[0][1]
        return origin.frame.once(_input_size, (origin.value, dimension))
    return unknown_size(frame, value, dimension, Kind.OPAQUE)


def _input_size(frame: Frame, subject: tuple[ir.Value, int]) -> Term:
    return unknown_size(frame, *subject, Kind.INPUT)


def _cast(frame: Frame, node: Node, value: ir.Value) -> Memref:
    number = ir.OpResult(value).result_number if node.name == "memref.distinct_objects" else 0
    return as_stated(frame, frame.memref(node.op.operands[number]), value)


def _view(frame: Frame, node: Node, value: ir.Value) -> Memref | None:
    first, *others = node.op.operands
    source = frame.memref(first)
    shape = frame.program.shape(value.type)
    if shape is None:
        return None
    if None not in shape:
        return Memref(buffers.filled(shape, ()), source.origins)
    if node.name == "memref.subview":
        # The commonest view lists its dynamic sizes, so its offsets need not be worked out.
        listed = map(frame.term, node.operand_groups()[2])
        return Memref(buffers.filled(shape, listed), source.origins)
    # Only sizes are wanted, so any addresses and strides will do.
    sizes = source.sizes or ()
    try:
        given = buffers.Buffer(frame.program.facts(first.type), 0, 0, 0, sizes, (1,) * len(sizes))
        operands = [given, *map(frame.term, others)]
        (view,) = views.meaning_of(node.op, operands, frame.function.module.target).results
    except UnsupportedError:
        return None
    assert isinstance(view, buffers.Buffer)
    return Memref(view.sizes, source.origins)


def _reshape(frame: Frame, node: Node, value: ir.Value) -> Memref | None:
    shape = frame.program.shape(value.type)
    if shape is None:
        return None
    source, listed = map(frame.memref, node.op.operands)
    sizes = []
    for d, stated in enumerate(shape):
        size = contents.stored(frame, node, listed, (d,)) if stated is None else stated
        sizes.append(unknown_size(frame, value, d, Kind.OPAQUE) if size is None else size)
    return Memref(tuple(sizes), source.origins)


def _metadata(frame: Frame, node: Node, value: ir.Value) -> Term | Memref | None:
    source = frame.memref(node.op.operands[0])
    number, sizes = ir.OpResult(value).result_number, source.sizes or ()
    if number == 0:
        return Memref((), source.origins)
    return sizes[number - 2] if 2 <= number < 2 + len(sizes) else None


def _dim(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    operands = node.op.operands
    source, index = frame.memref(operands[0]), frame.term(operands[1])
    if source.sizes is None:
        return _unranked_size(frame, source, value, index) if isinstance(index, int) else None
    if isinstance(index, int):
        return source.sizes[index] if 0 <= index < len(source.sizes) else None
    found: Term = 0
    for d, size in enumerate(source.sizes):
        found = smt.ite(d == 0 or smt.eq(index, d), size, found)
    return found


def _rank(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    sizes = frame.memref(node.op.operands[0]).sizes
    return None if sizes is None else len(sizes)


OPS: dict[str, Rule] = {
    **dict.fromkeys(ALLOCATIONS, _allocation),
    **dict.fromkeys(memory.CASTS, _cast),
    **dict.fromkeys(memory.VIEWS, _view),
    "memref.reshape": _reshape,
    "memref.extract_strided_metadata": _metadata,
    "memref.get_global": _input,
    "memref.extract_aligned_pointer_as_index": _input,
    "memref.dim": _dim,
    "memref.rank": _rank,
}
