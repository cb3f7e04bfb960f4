"""What a tool chose: the width of index, and how memrefs are passed to functions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering.ir.types import UnsupportedError, is_memref
from lowering.ir.walk import body_of
from lowering.semantics.values import Bits, scalars
from lowering.verify.machine import Machine
from lowering.verify.machine.program import claims_of, has_body
from lowering.verify.machine.shapes import Shape, fitted
from lowering.verify.sites import Scope, is_function

# How the name of a function's C wrapper begins.
WRAPPER = "_mlir_ciface_"
_POINTER = r"(?:!llvm\.)?ptr(?:<\d+>)?"
# From the surest sign of the width to the least sure.
_WIDTH_SIGNS = [
    re.compile(pattern)
    for pattern in (
        rf"struct<\({_POINTER}, {_POINTER}, i(\d+)[,)]",
        r"unrealized_conversion_cast %\S+ : (?:index to i(\d+)|i(\d+) to index)",
        rf"struct<\(i(\d+), {_POINTER}\)>",
    )
]
_INDEX_CONSTANT = re.compile(r" : index\) : i(\d+)")


def infer_index_width(before: Scope, after: Scope, text: str) -> int | None:
    """`text` is the lowered module's own, without the modules within it."""
    for sign in _WIDTH_SIGNS[:2]:
        if match := sign.search(text):
            return int(match[match.lastindex or 1])
    for name, function in after.symbols.items():
        if name in before.symbols and (
            width := _width_in_signature(before.symbols[name], function)
        ):
            return width
    match = _WIDTH_SIGNS[2].search(text) or _INDEX_CONSTANT.search(text)
    return int(match[1]) if match else None


def _width_in_signature(before: ir.Operation, after: ir.Operation) -> int | None:
    if before.name == "memref.global" and after.name == "llvm.mlir.global":
        match = re.search(r"i(\d+)>*$", str(after.attributes["global_type"]))
        is_index = re.search(r"[<x]index\b", str(before.attributes["type"]))
        return int(match[1]) if match and is_index else None
    if not is_function(before) or after.name != "llvm.func" or before.name == "llvm.func":
        return None
    source = before.attributes["function_type"].value
    lowered = str(after.attributes["function_type"].value)
    if any(is_memref(type) and isinstance(type, ir.MemRefType) for type in source.inputs):
        match = re.search(rf"[( ]{_POINTER}, {_POINTER}, i(\d+)[,)]", lowered)
        return int(match[1]) if match and lowered.count(",") + 1 > len(source.inputs) else None
    result, _, parameters = lowered.removeprefix("!llvm.func<").partition(" (")
    pairs = [*zip(source.inputs, parameters.rstrip(")>").split(", "), strict=False)]
    pairs += [(type, result) for type in source.results if len(source.results) == 1]
    widths = (new for old, new in pairs if isinstance(old, ir.IndexType))
    return next((int(new[1:]) for new in widths if re.fullmatch(r"i\d+", new)), None)


def received(
    m: Machine, shapes: Sequence[Shape], values: Sequence[Any]
) -> tuple[list[Any], bool] | None:
    """Lowered arguments or results as values of the source's shapes, and whether memrefs were bare.

    A descriptor may be whole or spread out, and several results may be packed in a struct.
    """
    if len(values) == len(shapes) and all(map(_has_shape, values, shapes)):
        return list(values), False
    found = scalars(values)
    for bare in (False, True):
        counts = [
            1 if bare and shape.memref and shape.memref.ranked else len(shape.slots)
            for shape in shapes
        ]
        if sum(counts) == len(found):
            results, start = [], 0
            for shape, count in zip(shapes, counts, strict=True):
                part, start = found[start : start + count], start + count
                results.append(
                    fitted(part, shape) or m.from_bare_pointer(part[0], shape) if count else ()
                )
            return None if None in results else (results, bare)
    return None


def _has_shape(value: Any, shape: Shape) -> bool:
    if isinstance(value, Bits):
        return isinstance(shape.poison, Bits) and value.width == shape.poison.width
    widths = [slot.width for slot in shape.slots]
    return len(value) == len(shape.poison) and [bits.width for bits in scalars(value)] == widths


def refuse_new_claims(before: ir.Operation, after: ir.Operation) -> None:
    if (claims := claims_of(after)) and not claims_of(before):
        raise UnsupportedError(f"the output adds '{claims}', which is not modelled")


def enter(
    m: Machine, before: ir.Operation | None, after: ir.Operation
) -> tuple[list[Any], list[Any] | None]:
    """Unknown arguments for a lowered function, and the same as the source function has them."""
    if before is not None:
        refuse_new_claims(before, after)
    parameters = list(body_of(after).arguments)
    shapes = [m.shapes[parameter.type] for parameter in parameters]
    if before is not None and is_function(before) and has_body(before):
        values = list(body_of(before).arguments)
        kinds = [m.shapes[value.type] for value in values]
        source = [
            m.fresh(value, "argument", kind) for value, kind in zip(values, kinds, strict=True)
        ]
        if kinds == shapes:
            return source, source
        wanted = [slot for shape in shapes for slot in shape.slots]
        if len(scalars(source)) != len(wanted):
            # Under the bare-pointer convention, the allocated pointer is lost.
            is_bare = [bool(kind.memref and kind.memref.ranked) for kind in kinds]
            source = [
                (v[1], *v[1:]) if bare else v for v, bare in zip(source, is_bare, strict=True)
            ]
            passed = scalars([v[1] if bare else v for v, bare in zip(source, is_bare, strict=True)])
        else:
            passed = scalars(source)
        if [bits.width for bits in passed] == [slot.width for slot in wanted]:
            members: Any = iter(passed)
            return [shape.of(members) for shape in shapes], source
    return [m.fresh(parameter, "argument") for parameter in parameters], None
