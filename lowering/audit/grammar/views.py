"""Ops that select, reorder or regroup a buffer's elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from lowering.audit.grammar.buffer import (
    ONE,
    ZERO,
    Buffer,
    Number,
    Numbers,
    listed,
    product,
)
from lowering.audit.grammar.case import RULES, Function, Rule, Step, require
from lowering.audit.grammar.choices import Choices
from lowering.audit.grammar.types import ELEMENTS, MAX_RANK, draw_shape

_SLICES = ("inner", "whole", "dynamic", "dropped", "reversed", "stepped", "empty", "unit")
_SHAPE_ELEMENTS = ("", "i32", "i64", "i8", "i16")


def _draw_slice(size: Number, choose: Choices, d: int) -> tuple[Number, Number, Number, Number]:
    """The offset, size and step for one dimension, and whether the result drops it."""
    style = choose.pick(f"slice{d}", _SLICES, 0.8)
    length = size.value
    start = choose.number(1, 0, max(length - 1, 0))
    step = choose.number(2, 2, 5) if style == "stepped" else 1
    count = choose.number(3, min(length, 1), -(-(length - start) // step))
    if style == "whole" or not length:
        return ZERO, size, ONE, ZERO
    if style == "reversed":
        return Number(length - 1), Number(count), Number(-1), ZERO
    if style in ("empty", "unit", "dropped"):
        return Number(start), Number(int(style != "empty")), ONE, Number(int(style == "dropped"))
    # Three bits say which of the three are dynamic.
    hidden = choose.number(7, 1, 7) if style == "dynamic" else 0
    offset, extent, stride = (
        Number(n, bool(hidden >> b & 1)) for b, n in enumerate((start, count, step))
    )
    return offset, extent, stride, ZERO


def _draw_subview(type: Buffer, choose: Choices) -> Step:
    slices = [_draw_slice(size, choose, d) for d, size in enumerate(type.shape)]
    return Step("memref.subview", lists=tuple(zip(*slices, strict=True)) or ((),) * 4)


def _write_subview(step: Step, f: Function) -> None:
    offsets, sizes, steps, dropped = step.lists
    source = f.type
    require(len(sizes) == source.rank)
    offset, shape, layout = source.offset, [], []
    for d, (whole, stride) in enumerate(zip(source.shape, source.strides, strict=True)):
        last = offsets[d].value + max(sizes[d].value - 1, 0) * steps[d].value
        inside = all(0 <= end < whole.value for end in (offsets[d].value, last))
        require(inside or (whole == Number(0, True) and offsets[d].value == sizes[d].value == 0))
        # MLIR bounds the last position even of an empty slice.
        require(sizes[d].value or offsets[d].value - steps[d].value < max(whole.value, 1))
        require(steps[d].value and (steps[d].value > 0 or f.dialect.negative_strides))
        require(dropped[d] == ZERO or dropped[d] == sizes[d] == ONE)
        if (stride.dynamic and offsets[d] == ZERO) or stride == ZERO:
            f.since(19)
        offset = offset.plus(offsets[d].times(stride))
        if dropped[d] == ZERO:
            shape.append(sizes[d])
            layout.append(stride.times(steps[d]))
    result = source._replace(shape=tuple(shape), layout=tuple(layout), offset=offset)
    # MLIR tells which unit dimensions went by their strides, so those must differ.
    units = [source.strides[d].times(steps[d]) for d, size in enumerate(sizes) if size == ONE]
    require(ONE not in dropped or ONE not in shape or len(set(map(str, units))) == len(units))
    value = f.value
    lists = " ".join(map(f.mixed, (offsets, sizes, steps)))
    f.define(f"memref.subview {value}{lists} : {source} to {result}", result)


def _subview_edges(step: Step) -> Iterator[str]:
    _, sizes, steps, dropped = step.lists
    if ONE in dropped:
        yield "dropped dimension"
    if set(steps) - {ONE}:
        yield "step other than 1"
    if any(size == ONE != stride for size, stride in zip(sizes, steps, strict=True)):
        yield "step on a unit dimension"


RULES["memref.subview"] = Rule(
    _draw_subview, _write_subview, is_view=True, weight=5, edges=_subview_edges
)


def _draw_transpose(type: Buffer, choose: Choices) -> Step:
    order = list(range(type.rank))
    turn = choose.number(1, 1, max(type.rank - 1, 1))
    orders = (order[turn:] + order[:turn], order[::-1], order[1::-1] + order[2:], order)
    return Step("memref.transpose", lists=(tuple(map(Number, choose.pick("order", orders))),))


def _write_transpose(step: Step, f: Function) -> None:
    source, (keys,) = f.type, step.lists
    require(len(keys) == source.rank > 0)
    # Read as sort keys, the list stays a permutation when the shrinker drops a dimension.
    order = sorted(range(source.rank), key=lambda d: keys[d].value)
    shape, layout = (tuple(field[d] for d in order) for field in (source.shape, source.strides))
    result = source._replace(shape=shape, layout=layout)
    before, after = (listed([f"d{d}" for d in side]) for side in (sorted(order), order))
    f.define(f"memref.transpose {f.value} ({before}) -> ({after}) : {source} to {result}", result)


RULES["memref.transpose"] = Rule(_draw_transpose, _write_transpose, is_view=True)


def _draw_view(type: Buffer, choose: Choices) -> Step:
    other = Buffer(draw_shape(choose, "new "), choose.detail("new element", ELEMENTS, 0.7))
    shift = choose.number(4, 0, 64)
    return Step(
        "memref.view",
        other=other,
        number=choose.detail("shift", (Number(shift, True), Number(shift), ZERO)),
    )


def _write_view(step: Step, f: Function) -> None:
    assert step.other is not None
    result = step.other.with_shape(step.other.shape)._replace(space=f.type.space)
    storage = f.storage(result)
    shift = step.number.times(Number(storage.alignment))
    needed = shift.value + result.count * storage.size
    require(not storage.scalable and shift.value >= 0)
    if f.is_first and f.type.rank == 1:
        f.type = f.type._replace(shape=(f.type.shape[0]._replace(value=max(needed, f.type.count)),))
    source = f.type
    require(source.rank == 1 and source.element == "i8" and source.layout is None)
    require(needed <= source.count)
    operands = f"{f.value}[{f.operand(shift)}][{f.dynamic_operands(result.shape)}]"
    f.define(f"memref.view {operands} : {source} to {result}", result)


RULES["memref.view"] = Rule(
    _draw_view,
    _write_view,
    fit=lambda type: Buffer((product(type.shape),), "i8", space=type.space),
    is_view=True,
    weight=3,
)


def _groups(starts: Numbers) -> list[list[int]]:
    """Runs of dimensions; each but the first starts where `starts` is not zero."""
    edges = [0, *(d for d, start in enumerate(starts) if d and start.value), len(starts)]
    return [list(range(*pair)) for pair in itertools.pairwise(edges) if starts]


def _draw_collapse(type: Buffer, choose: Choices) -> Step:
    starts = [choose.pick(f"group{d}", (ZERO, ONE), 0.35) for d in range(1, type.rank)]
    form = choose.detail("scalar", ("", "scalar")) if type.count == 1 else ""
    return Step("memref.collapse_shape", form, ((ZERO, *starts)[: type.rank],))


def _write_collapse(step: Step, f: Function) -> None:
    source = f.type
    require(len(step.lists[0]) == source.rank)
    groups = [] if step.form else _groups(step.lists[0])
    require(len(groups) < source.rank and (groups or set(source.shape) == {ONE}))
    require(groups or source.layout is None or not source.is_identity)
    result = source._replace(shape=tuple(product(source.shape[g[0] : g[-1] + 1]) for g in groups))
    if source.is_identity:
        result = result._replace(layout=None)
    else:
        result = result._replace(layout=tuple(_collapsed_stride(f, g) for g in groups))
    f.define(f"memref.collapse_shape {f.value} {groups} : {source} into {result}", result)


def _collapsed_stride(f: Function, group: list[int]) -> Number:
    sizes, strides = f.type.shape, f.type.strides
    inner = next((d for d in reversed(group) if sizes[d] != ONE), group[0])
    expected = strides[inner].value
    for d in range(inner, group[0], -1):
        expected *= sizes[d].value
        if strides[d - 1].value != expected:
            require(sizes[d - 1] == ONE)
            f.since(20)
    # A dynamic size may be one, and then its stride says nothing.
    unknown = sizes[inner].dynamic and inner != group[0]
    return Number(strides[inner].value, strides[inner].dynamic or unknown)


RULES["memref.collapse_shape"] = Rule(_draw_collapse, _write_collapse, is_view=True, weight=3)


def _factors(count: int, parts: int, choose: Choices) -> list[int]:
    factors = []
    for _ in range(parts - 1):
        divisors = [n for n in (2, 3, 4, 5, 7, 8, 16) if count % n == 0] + [1]
        factors.append(divisors[choose.number(0, 0, len(divisors) - 1)])
        count //= factors[-1]
    return [*factors, count]


def _draw_expand(type: Buffer, choose: Choices) -> Step:
    shape: list[Number] = []
    starts: list[Number] = []
    for d, size in enumerate(type.shape):
        room = MAX_RANK + 1 - type.rank - (len(shape) - d)
        parts = min(choose.pick(f"parts{d}", (1, 2, 3) if d else (2, 1, 3), 0.4), room + 1)
        factors = _factors(size.value, parts, choose)
        factors = choose.detail(f"flip{d}", (factors, factors[::-1]))
        # One bit for each part that is dynamic.
        hidden = choose.pick(f"hide{d}", range((1 << parts) - 1, 0, -1), 0.7) if size.dynamic else 0
        shape += [Number(n, bool(hidden >> part & 1)) for part, n in enumerate(factors)]
        starts += [ONE] + [ZERO] * (parts - 1)
    if not type.rank:
        shape = starts = [ONE] * choose.pick("units", (1, 2))
    return Step("memref.expand_shape", lists=(tuple(starts),), other=Buffer(tuple(shape)))


def _write_expand(step: Step, f: Function) -> None:
    assert step.other is not None
    f.since(19)
    shape = step.other.shape
    require(len(step.lists[0]) == len(shape))
    groups = _groups(step.lists[0]) if f.type.rank else []
    collapsed = tuple(product(shape[g[0] : g[-1] + 1]) for g in groups)
    require(len(groups) == f.type.rank < len(shape) and (groups or set(shape) == {ONE}))
    if f.is_first:
        # The argument follows the result, so that the shrinker need change only one.
        f.type = f.type._replace(shape=collapsed).grounded()
    source = f.type
    require(source.shape == collapsed)
    result = source._replace(shape=shape, layout=None)
    if not source.is_identity:
        strides = [ONE] * len(shape)
        for group, stride in zip(groups, source.strides, strict=True):
            for d in reversed(group):
                strides[d], stride = stride, stride.times(shape[d])
        result = result._replace(layout=tuple(strides))
    text = f"memref.expand_shape {f.value} {groups} output_shape {f.mixed(shape)}"
    f.define(f"{text} : {source} into {result}", result)


def _expand_edges(step: Step) -> Iterator[str]:
    assert step.other is not None
    shape = step.other.shape
    if any(sum(shape[d].dynamic for d in group) > 1 for group in _groups(step.lists[0])):
        yield "several dynamic sizes in a group"


RULES["memref.expand_shape"] = Rule(
    _draw_expand, _write_expand, is_view=True, weight=3, edges=_expand_edges
)


def _draw_reshape(type: Buffer, choose: Choices) -> Step:
    factors = _factors(type.count, choose.pick("new rank", (2, 1, 3, 4)), choose)
    # One bit for each size that is dynamic.
    hidden = choose.pick("hide", (15, 0, 1, 2, 5))
    shape = tuple(Number(n, bool(hidden >> d & 1)) for d, n in enumerate(factors))
    ranked = choose.pick("ranked", (True, False), 0.12)
    element = choose.detail(f"shape element {ranked}", _SHAPE_ELEMENTS, 0.7)
    stride = choose.detail(f"shape stride {ranked}", (ZERO, Number(2), Number(1, True)), 0.1)
    return Step("memref.reshape", element, other=Buffer(shape, ranked=ranked), number=stride)


def _write_reshape(step: Step, f: Function) -> None:
    assert step.other is not None
    result = f.type.with_shape(step.other.shape)._replace(ranked=step.other.ranked)
    if f.is_first and f.type.count != result.count:
        f.type = f.type.with_shape((product(result.shape),))
    source = f.type
    require(source.layout is None and source.count == result.count and result.rank)
    bits = int(step.form[1:]) if step.form else f.dialect.index_width
    require(math.log2(max(1, *(size.value for size in result.shape))) < bits - 1)
    sizes = Buffer((Number(result.rank, not result.ranked),), step.form or "index")
    if step.number != ZERO:
        sizes = sizes._replace(layout=(step.number,), offset=step.number).grounded()
    operands = f"{f.value}({f.memref_argument(sizes)})"
    f.define(f"memref.reshape {operands} : ({source}, {sizes}) -> {result}", result)


RULES["memref.reshape"] = Rule(
    _draw_reshape,
    _write_reshape,
    fit=lambda type: type.with_shape(type.shape),
    takes_unranked=True,
    is_view=True,
    weight=3,
    forms=_SHAPE_ELEMENTS,
)
