"""The strides and element count of a new buffer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from lowering.convert import functions
from lowering.convert.builder import Builder, Operand
from lowering.convert.size_checks import Checked, check_bytes
from lowering.convert.types import Element, MemRefInfo
from lowering.ir.types import UnsupportedError


class Layout(NamedTuple):
    offset: Operand
    sizes: Sequence[Operand]
    strides: Sequence[Operand]
    # How many elements the buffer must hold.
    elements: Operand


def row_major(b: Builder, sizes: Sequence[Operand], innermost: Operand = 1) -> list[Operand]:
    """The strides of a dense buffer: plain products, in which zero is no special case."""
    strides = [innermost] if sizes else []
    for size in sizes[:0:-1]:
        strides.append(b.mul(strides[-1], size))
    return strides[::-1]


def lay_out(
    b: Builder,
    info: MemRefInfo,
    sizes: Sequence[Operand],
    symbols: Sequence[Operand] = (),
    padding: int = 0,
) -> Layout:
    """Lay out a buffer, after checking that its bytes and `padding` more fit index."""
    if info.facts.is_identity:
        check_bytes(b, info, sizes, padding)
        strides = row_major(b, sizes)
        return Layout(0, sizes, strides, b.mul(strides[0], sizes[0]) if sizes else 1)
    offset, strides = _bind_symbols(b, info, symbols)
    count = span(b, info, offset, sizes, strides, is_static=info.is_static)
    check_bytes(b, info, [count], padding)
    return Layout(offset, sizes, strides, count)


def span(
    b: Builder,
    info: MemRefInfo,
    offset: Operand,
    sizes: Sequence[Operand],
    strides: Sequence[Operand],
    *,
    is_static: bool,
) -> Operand:
    """The elements from 0 to the highest address of a strided layout; none if a size is 0.

    A layout that cannot be allocated is an error if it `is_static`, and otherwise traps.
    """
    empty = b.any_zero(sizes)
    if empty is True:
        return 0
    checked = Checked(b, enabled=b.scope.unit.options.size_checks)
    lowest = highest = offset
    for size, stride in zip(sizes, strides, strict=True):
        checked.forbid(lambda size=size: b.compare("slt", size, 0))  # type: ignore[misc]
        reach = checked.apply("smul", b.add(size, -1), stride)
        backward = b.compare("slt", stride, 0)
        highest = checked.apply("sadd", highest, b.select(backward, 0, reach))
        lowest = checked.apply("sadd", lowest, b.select(backward, reach, 0))
    count = checked.apply("sadd", highest, 1)
    facts = info.facts
    if is_static:
        if checked.fault:
            raise UnsupportedError(
                f"'{facts.type}' spans more elements than fit a {b.types.index.width}-bit index"
            )
        if b.compare("slt", lowest, 0):
            raise UnsupportedError(
                f"'{facts.type}' has an element at position {lowest}, before its buffer starts"
            )
    elif checked.enabled:
        checked.forbid(lambda: b.compare("slt", lowest, 0))
        functions.trap_if(b, checked.fault_unless(empty))
    return b.select(empty, 0, count)


def byte_count(b: Builder, element: Element, count: Operand) -> Operand:
    """The bytes that `count` elements take, at pointer width."""
    size_t = b.types.size_t
    total = b.mul(b.resize(count, b.types.index, size_t), element.size, size_t)
    if element.scalable:
        total = b.mul(total, b.op("llvm.intr.vscale", size_t.type), size_t)
    return total


def _bind_symbols(
    b: Builder, info: MemRefInfo, symbols: Sequence[Operand]
) -> tuple[Operand, list[Operand]]:
    """The offset and strides of a layout, given the values of its map's symbols."""
    facts = info.facts

    def part(stated: int | None, dimension: int | None) -> Operand:
        if stated is not None:
            return stated
        return _coefficient(b, facts.type.affine_map.results[0], dimension, symbols)

    return part(facts.offset, None), [part(s, d) for d, s in enumerate(facts.strides)]


def _coefficient(
    b: Builder, expression: ir.AffineExpr, dimension: int | None, symbols: Sequence[Operand]
) -> Operand:
    """What a linear expression multiplies `dimension` by; for `None`, its constant part."""

    def of(expression: ir.AffineExpr, dimension: int | None) -> Operand:
        return _coefficient(b, expression, dimension, symbols)

    if (dim := _as(ir.AffineDimExpr, expression)) is not None:
        return int(dim.position == dimension)
    if (symbol := _as(ir.AffineSymbolExpr, expression)) is not None:
        return symbols[symbol.position] if dimension is None else 0
    if (constant := _as(ir.AffineConstantExpr, expression)) is not None:
        return constant.value if dimension is None else 0
    if (sum := _as(ir.AffineAddExpr, expression)) is not None:
        return b.add(of(sum.lhs, dimension), of(sum.rhs, dimension))
    if (product := _as(ir.AffineMulExpr, expression)) is not None:
        # MLIR keeps the factor that has no dimension on the right.
        return b.mul(of(product.lhs, dimension), of(product.rhs, None))
    raise UnsupportedError(f"its layout divides in '{expression}'; run --normalize-memrefs first")


def _as(kind: type[ir.AffineExpr], expression: ir.AffineExpr) -> ir.AffineExpr | None:
    try:
        return kind(expression)
    except ValueError:
        return None
