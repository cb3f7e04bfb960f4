"""Views that keep the elements and their order, and change the shape."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from lowering.convert import functions, spills
from lowering.convert.builder import Operand
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.layout import row_major
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import lowers


def _groups(op: ir.Operation) -> list[list[int]]:
    return [[index.value for index in group] for group in op.attributes["reassociation"]]


@lowers("memref.expand_shape")
def expand_shape(op: ir.Operation, b: Rewriter) -> Descriptor:
    operands = iter(op.operands)
    source, info = b.ranked(next(operands)), b.info(op.result)
    sizes = b.mixed(op, "static_output_shape", operands)
    # A source of rank 0 has no groups, and expands to unit dimensions.
    strides: list[Operand] = [] if source.sizes else [1] * len(sizes)
    for group, stride in zip(_groups(op), source.strides, strict=True):
        strides += row_major(b, [sizes[d] for d in group], stride)
    return source.viewed(b, info, source.offset, sizes, strides)


@lowers("memref.collapse_shape")
def collapse_shape(op: ir.Operation, b: Rewriter) -> Descriptor:
    source, info = b.ranked(op.operands[0]), b.info(op.result)
    groups = _groups(op)
    sizes = [b.product([source.sizes[d] for d in group]) for group in groups]
    if info.facts.is_identity:
        strides = row_major(b, sizes)
    else:
        strides = [
            _innermost_stride(b, source, group) if stated is None else stated
            for group, stated in zip(groups, info.facts.strides, strict=True)
        ]
    return source.viewed(b, info, source.offset, sizes, strides)


def _innermost_stride(b: Rewriter, source: Descriptor, group: Sequence[int]) -> Operand:
    """That of the last dimension whose size is not 1: the stride of a unit one means nothing."""
    # Whatever comes before a dimension that is known not to be a unit cannot matter.
    sizes = source.sizes
    start = max((d for d in group if isinstance(sizes[d], int) and sizes[d] != 1), default=group[0])
    stride = source.strides[start]
    for dimension in range(start + 1, group[-1] + 1):
        stride = b.select(b.compare("eq", sizes[dimension], 1), stride, source.strides[dimension])
    return stride


@lowers("memref.reshape")
def reshape(op: ir.Operation, b: Rewriter) -> Descriptor | Unranked:
    result = op.result
    source, shape, info = b.ranked(op.operands[0]), b.ranked(op.operands[1]), b.info(result)
    if not info.facts.ranked:
        unranked = spills.of_dynamic_rank(b, source, shape.sizes[0], result)
        _store_shape(b, shape, unranked)
        return unranked
    sizes = [
        _load_size(b, shape.address(b, [dimension]), shape) if stated is None else stated
        for dimension, stated in enumerate(info.facts.shape)
    ]
    return source.viewed(b, info, 0, sizes, row_major(b, sizes))


def _load_size(b: Rewriter, address: ir.Value, shape: Descriptor) -> Operand:
    type = shape.info.element.type
    return b.resize(b.load(type, address), b.types.integer(type.width), b.types.index)


def _store_shape(b: Rewriter, shape: Descriptor, unranked: Unranked) -> None:
    """Fill in the sizes and strides of a descriptor whose rank is the length of `shape`."""
    element, index = shape.info.element.type, b.types.index.type

    def body(sizes: ir.Value, entries: ir.Value, step: ir.Value, rank: ir.Value) -> None:
        strides, last = b.advance(sizes, rank, index), b.add(rank, -1)

        def trip(counter: ir.Value, stride: ir.Value) -> list[Operand]:
            dimension = b.binary("llvm.sub", last, counter)
            size = b.value(
                _load_size(b, b.advance(entries, b.mul(dimension, step), element), shape)
            )
            b.store(size, b.advance(sizes, dimension, index))
            b.store(stride, b.advance(strides, dimension, index))
            return [b.mul(stride, size)]

        functions.counted_loop(b, rank, trip, 1)

    parameters = [b.types.generic_pointer, shape.info.element.pointer, index, index]
    function = functions.helper(b, f"store_shape_{element}", parameters, None, body)
    sizes = unranked.integer_address(b, 1)
    functions.call(b, function, sizes, shape.first(b), shape.strides[0], unranked.rank)
