"""Making a variable for a value that cannot, or should not, be worked out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError, is_memref
from lowering.lint.program import Block, Node
from lowering.lint.world import Kind, Memref, Origin
from lowering.semantics.values import signed_max
from lowering.smt import Cond, Term
from lowering.smt.terms import ATOMS, Formula

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

# Past these, a term costs more to reason about than it is likely to show.
_MAX_NESTING = 40
_MAX_PARTS = 64
_MAX_PRODUCT = 4096
_MAX_DEGREE = 16
_MAX_BITS = 2048


def width_of(frame: Frame, type: ir.Type) -> int | None:
    """The bits of an integer or index; `None` for any other type."""
    if isinstance(type, ir.IndexType):
        return frame.function.module.target.index_width
    return min(type.width, 128) or None if isinstance(type, ir.IntegerType) else None


def size_limit(frame: Frame) -> int:
    return signed_max(frame.function.module.target.index_width)


def unknown(
    frame: Frame,
    value: ir.Value,
    kind: Kind,
    depends_on: Iterable[Term | Cond] = (),
    home: Block | None = None,
) -> Term | Memref:
    """A value of which only its type is known. An integer may be made in another `home`."""
    made_by = frame.program.definition(value)
    node = made_by if isinstance(made_by, Node) else None
    if is_memref(value.type):
        shape = frame.program.shape(value.type)
        sizes = None
        if shape is not None:
            sizes = tuple(
                unknown_size(frame, value, d, kind, depends_on) if size is None else size
                for d, size in enumerate(shape)
            )
        origin = Origin(frame, value, node, sizes)
        return Memref(sizes, ((True, origin),) if kind is Kind.INPUT else (), is_whole=True)
    width = width_of(frame, value.type) or 64
    high = max(signed_max(width), 1)
    is_count = kind is Kind.INPUT and isinstance(value.type, ir.IndexType)
    low = 0 if is_count or width == 1 else -high - 1
    block = home or frame.program.home(value)
    return frame.world.variable(kind, (low, high), frame, block, value, None, depends_on)


def unknown_size(
    frame: Frame,
    value: ir.Value,
    dimension: int | None,
    kind: Kind,
    depends_on: Iterable[Term | Cond] = (),
) -> Term:
    limits, block = (0, size_limit(frame)), frame.program.home(value)
    return frame.world.variable(kind, limits, frame, block, value, dimension, depends_on)


def terms_in(value: Term | Memref) -> tuple[Term, ...]:
    return value.sizes or () if isinstance(value, Memref) else (value,)


def is_unwieldy(frame: Frame, node: Term | Cond) -> bool:
    if isinstance(node, int):
        return node.bit_length() > _MAX_BITS
    if isinstance(node, Formula):
        if len(node.args) > _MAX_PARTS:
            return True
    elif (
        len(node.parts) > _MAX_PARTS
        or max(map(len, node.parts)) > _MAX_DEGREE
        or max(map(abs, smt.bounds(node))).bit_length() > _MAX_BITS
    ):
        return True
    return _nesting(node, frame.world.nesting) > _MAX_NESTING


def product(factors: Sequence[Term]) -> Term:
    """Multiplying out many sums takes exponential time, so that is refused."""
    if math.prod(len(f.parts) for f in factors if not isinstance(f, int)) > _MAX_PRODUCT:
        raise UnsupportedError("a size is too large a formula")
    return smt.product(factors)


def _nesting(node: Term | Cond, known: dict[object, int]) -> int:
    if isinstance(node, int):
        return 0
    if isinstance(node, Formula):
        if node not in known:
            known[node] = 1 + max(_nesting(arg, known) for arg in node.args)
        return known[node]
    deepest = 0
    for monomial in node.parts:
        for key in monomial:
            if key not in known:
                known[key] = 1 + max((_nesting(a, known) for a in ATOMS[key].args), default=0)
            deepest = max(deepest, known[key])
    return deepest
