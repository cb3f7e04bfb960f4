"""Copies: memcpy where both sides are dense, and otherwise loops, with no runtime library."""

from __future__ import annotations

import functools

from mlir import ir

from lowering.convert import functions, traversal
from lowering.convert.builder import Operand
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.layout import byte_count
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import lowers


@lowers("memref.copy")
def copy(op: ir.Operation, b: Rewriter) -> None:
    operands = op.operands
    sides = b.memref(operands[0]), b.memref(operands[1])
    ranks = [len(s.sizes) if isinstance(s, Descriptor) else s.rank for s in sides]
    rank = next((rank for rank in ranks if isinstance(rank, int)), None)
    if rank is not None:
        _copy_ranked(b, b.ranked(operands[0], rank), b.ranked(operands[1], rank))
    else:
        _copy_unranked(b, *(side for side in sides if isinstance(side, Unranked)))


def _move(b: Rewriter, type: ir.Type, source: ir.Value, target: ir.Value) -> None:
    b.store(b.load(type, source), target)


def _copy_ranked(b: Rewriter, source: Descriptor, target: Descriptor) -> None:
    sizes, element = traversal.common_sizes(source, target), source.info.element
    if any(isinstance(size, int) and size == 0 for size in sizes):
        return
    if traversal.dense_from(sizes, source, target) == 0:
        b.memcpy(target.first(b), source.first(b), byte_count(b, element, b.product(sizes)))
    else:
        move = functools.partial(_move, b, element.type)
        traversal.for_each(b, "copy", sizes, [source, target], move)


def _copy_unranked(b: Rewriter, source: Unranked, target: Unranked) -> None:
    """Recurses on the rank. Each side is its first element and a pointer into its strides."""
    element, name = source.info.element.type, f"copy_any_rank_{source.info.element.name}"
    index, generic = b.types.index.type, b.types.generic_pointer
    parameters = [source.info.element.pointer, target.info.element.pointer, index, *[generic] * 3]

    def copy_from_here() -> functions.Function:
        return functions.helper(b, name, parameters, None, body, element, recursive=True)

    def body(origin: ir.Value, destination: ir.Value, rank: ir.Value, *arrays: ir.Value) -> None:
        with functions.leave_if(b, b.compare("eq", rank, 0)):
            _move(b, element, origin, destination)
            functions.return_(b)
        size, origin_stride, destination_stride = (b.load(index, array) for array in arrays)
        inner = [b.add(rank, -1), *(b.advance(array, 1, index) for array in arrays)]

        def trip(counter: ir.Value) -> None:
            read = b.advance(origin, b.mul(counter, origin_stride), element)
            written = b.advance(destination, b.mul(counter, destination_stride), element)
            functions.call(b, copy_from_here(), read, written, *inner)

        functions.counted_loop(b, size, trip)

    def any_size_is_zero(sizes: ir.Value, rank: ir.Value) -> Operand:
        def trip(counter: ir.Value) -> None:
            size = b.load(index, b.advance(sizes, counter, index))
            with functions.leave_if(b, b.compare("eq", size, 0)):
                functions.return_(b, b.value(True, b.types.bool))

        functions.counted_loop(b, rank, trip)
        return b.value(False, b.types.bool)

    # The outer sizes of an empty buffer may be too large to count through.
    test = functions.helper(b, "is_empty", [generic, index], b.types.bool.type, any_size_is_zero)
    sizes = source.integer_address(b, 1)
    empty = functions.call(b, test, sizes, source.rank)
    starts = [side.ranked(b).first(b) for side in (source, target)]
    strides = [side.integer_address(b, b.add(source.rank, 1)) for side in (source, target)]
    functions.call_unless(b, empty, copy_from_here(), *starts, source.rank, sizes, *strides)
