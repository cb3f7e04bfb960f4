"""Gathers what the pass does with a type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from lowering.convert.api import TypeLayout, layout_of, lower
from lowering.convert.options import Options
from lowering.explain import formulas, picture
from lowering.explain.formulas import Amount
from lowering.ir import bindings, limits
from lowering.ir.target import Target
from lowering.ir.types import memref_of
from lowering.kernels.signature import Signatures
from lowering.report import Error

_VALUE = re.compile(r"%\w+")


class Field(NamedTuple):
    """A field of the descriptor. `at` and `size` are in bytes; a pointer has no `value`."""

    name: str
    at: int
    size: int
    value: Amount | None


class Explanation(NamedTuple):
    """`elements` is how many a buffer must hold, with any gaps; `indices` how many are visible."""

    type: str
    elements: Amount
    indices: Amount
    bytes: Amount
    element_bytes: Amount
    alignment: int
    sizes: tuple[Amount, ...]
    strides: tuple[Amount, ...]
    offset: Amount
    descriptor: tuple[Field, ...]
    alloca: tuple[str, ...]
    picture: str


@bindings.generic_ops()
def explain(
    type: str | ir.Type, sizes: Sequence[int] | None = None, *, index_bitwidth: int | None = None
) -> Explanation:
    """Explain a ranked memref type; `sizes` are values for its `?`s. Raises `Error`."""
    options = Options(index_bitwidth=index_bitwidth, size_checks=False)
    # MLIR's parser aborts on an empty string.
    text = str(type).encode(errors="replace") or b" "
    if limits.offset_past_nesting_limit(text) is not None:
        raise Error(f"nesting is deeper than the limit of {limits.MAX_NESTING}")
    layout = layout_of(text.decode(), sizes, options)
    parsed = ir.Type.parse(text.decode(), bindings.make_context(threads=False))
    facts = memref_of(parsed)
    target = Target(index_width=index_bitwidth or 64)

    named_sizes = tuple(f"d{d}" if n is None else n for d, n in enumerate(layout.sizes))
    offset = "offset" if layout.offset is None else layout.offset
    indices = formulas.product(named_sizes)
    strides = tuple(
        (formulas.product(named_sizes[d + 1 :]) if facts.is_identity else f"s{d}")
        if stride is None
        else stride
        for d, stride in enumerate(layout.strides)
    )
    elements: Amount | None = layout.elements
    if elements is None:
        elements = indices if facts.is_identity else formulas.span(offset, named_sizes, strides)
    factors = named_sizes if facts.is_identity else (elements,)
    scale = ["vscale"] if target.storage(facts.element).scalable else []
    return Explanation(
        str(parsed),
        elements,
        indices,
        formulas.product([*factors, layout.element_bytes, *scale]),
        formulas.product([layout.element_bytes, *scale]),
        layout.alignment,
        named_sizes,
        strides,
        offset,
        _descriptor(parsed, target, [None, None, offset, *named_sizes, *strides]),
        _alloca(parsed, options),
        "" if scale else _picture(layout),
    )


def _descriptor(type: ir.Type, target: Target, values: list[Amount | None]) -> tuple[Field, ...]:
    fields = Signatures().parameters([type], target, bare=False)
    offsets = target.field_offsets(field.storage for field in fields)
    return tuple(
        Field(field.origin.split()[-1], at, field.storage.size, value)
        for field, at, value in zip(fields, offsets, values, strict=False)
    )


def _picture(layout: TypeLayout) -> str:
    sizes = [size for size in layout.sizes if size is not None]
    strides = [stride for stride in layout.strides if stride is not None]
    if layout.offset is None or not layout.elements or None in layout.sizes + layout.strides:
        return ""
    return picture.draw(layout.offset, sizes, strides, layout.elements, layout.element_bytes)


def _alloca(type: ir.MemRefType, options: Options) -> tuple[str, ...]:
    """The `llvm.alloca` that the pass emits, after the ops that compute its count."""
    sizes = [f"%d{d}" for d, size in enumerate(type.shape) if type.is_dynamic_size(size)]
    symbols = [f"%symbol{n}" for n in range(type.affine_map.n_symbols)]
    arguments = [*sizes, *symbols]
    function = (
        f"func.func @f({', '.join(f'{name}: index' for name in arguments)}) {{\n"
        f"%m = memref.alloca({', '.join(sizes)})[{', '.join(symbols)}] : {type}\nreturn }}"
    )
    try:
        lowered = lower(function, options)
    except Error as error:
        raise Error(*(finding.message for finding in error.findings)) from None
    names = {f"%arg{n}": name for n, name in enumerate(arguments)}
    needed: set[str] = set()
    kept = []
    for line in reversed(lowered.splitlines()):
        values = _VALUE.findall(line)
        if " = " in line and ("llvm.alloca" in line or needed.intersection(values[:1])):
            needed.update(values)
            kept.append(_VALUE.sub(lambda match: names.get(match[0], match[0]), line.strip()))
    return tuple(reversed(kept))
