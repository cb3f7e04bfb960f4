"""Drawing memref types: shapes, elements, layouts and memory spaces."""

from __future__ import annotations

from lowering.audit.grammar.buffer import ONE, ZERO, Buffer, Number, Numbers
from lowering.audit.grammar.choices import Choices

MAX_RANK = 5
# The plain element comes first, then those whose size or alignment is most easily got wrong.
ELEMENTS = (
    *("f32", "i24", "vector<3xf32>", "i1", "i8", "f64", "i96", "index", "f16", "complex<f64>"),
    *("f80", "vector<2x3xf32>", "i4", "i32", "i64", "vector<4xf32>", "vector<16xf64>", "i16"),
    *("i128", "bf16", "f8E4M3FN", "complex<f32>", "vector<[4]xf32>", "vector<8xi1>", "i48"),
    *("vector<3xi8>", "f128", "ui8", "memref<?xf32>", "vector<2xindex>", "f4E2M1FN"),
)
ALIGNMENTS = (0, 64, 1, 4096, 16, 2, 8, 32, 128, 4, 256)
SPACES = (0, 1, 3, 5)

_PLAIN_SIZES = (6, 4, 10, 9, 14)
_LARGE = (
    *(0, (1 << 62) + 1, 1 << 32, 1 << 31, (1 << 31) - 1, (1 << 32) + 1, (1 << 63) - 1),
    *((1 << 61) - 4096, (1 << 29) - 4096, 1 << 16),
)


def draw_size(choose: Choices, name: str, plain: int) -> Number:
    value = choose.number(plain, 2, 1 << 12)
    size = Number(*choose.pick(name, ((value, False), ZERO, (value, True), ONE), 0.3))
    if size.value != value or size.dynamic:
        return size
    # Only a random case has this second chance of `?`, with which zero and one reach run time.
    hidden = choose.number(0, 0, 15)
    if hidden > 12:
        return Number(choose.number(value, 0, 1) if hidden == 13 else value, True)
    return size


def draw_shape(choose: Choices, prefix: str = "", rank: int | None = None) -> Numbers:
    if rank is None:
        rank = choose.pick(f"{prefix}rank", (2, 1, 3, 0, 4, MAX_RANK, 1, 3), 0.75)
    shape = [draw_size(choose, f"{prefix}size{d}", _PLAIN_SIZES[d % MAX_RANK]) for d in range(rank)]
    if rank and (large := choose.detail(f"{prefix}large", _LARGE, 0.06)):
        place = choose.detail(f"{prefix}large place", ("first", "alone", "both"))
        shape[0] = Number(large)
        if place != "first":
            shape[1:] = [Number(large if place == "both" and d == 1 else 1) for d in range(1, rank)]
    return tuple(shape)


def draw_layout(choose: Choices, type: Buffer, prefix: str = "", odds: float = 0.4) -> Buffer:
    """The type as it is, or with strides under which no two elements meet unless one is zero."""
    style = choose.pick(f"{prefix}layout", ("identity", "rows", "unknown", "columns"), odds)
    if style == "identity":
        return type
    unknown = style == "unknown"
    strides, span = {}, 1
    for d in range(type.rank) if style == "columns" else reversed(range(type.rank)):
        gap = choose.number(2, 2, 5)
        options = [
            *((span, unknown), (-span, False), (span, True), (span * gap, False), (-span, True)),
            *((0, False), (span + (1 << 31), False)),
        ]
        chosen = choose.pick(f"{prefix}stride{d}", options) if style == "rows" else options[0]
        strides[d] = Number(*chosen)
        span = max(abs(strides[d].value), span) * max(type.shape[d].value, 1)
    start = choose.number(7, 1, 1 << 12)
    offsets = (Number(0, unknown), Number(start), Number(start, True), Number((1 << 32) + start))
    offset = choose.detail(f"{prefix}offset", offsets, 0.6)
    layout = tuple(strides[d] for d in range(type.rank))
    return type._replace(layout=layout, offset=offset).grounded()


def draw_type(choose: Choices, *, allocated: bool) -> Buffer:
    shape = draw_shape(choose)
    element = choose.detail("element", ELEMENTS, 0.7)
    space = choose.detail("space", SPACES, 0.12)
    type = Buffer(shape, element, space=space)
    # Programs seldom allocate with a layout, and many tools lower no such allocation.
    return draw_layout(choose, type, odds=0.1) if allocated else draw_layout(choose, type)
