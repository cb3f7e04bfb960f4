"""The initial value of a global, where LLVM cannot take it as it is.

This works on the printed form, since the bindings cannot read most element types and cannot
even return an attribute of complex numbers.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from mlir import ir

from lowering.ir.types import UnsupportedError

# The gaps of a strided global are written out, so a huge stride would exhaust memory.
MAX_GAP_ELEMENTS = 1 << 24

_LITERAL = re.compile(r"\([^)]*\)|[^\s,\[\]]+")


def printed(global_op: ir.Operation, name: str = "initial_value") -> str:
    attributes = global_op.attributes
    named = (attributes[n] for n in range(len(attributes)))
    text = next(repr(attribute) for attribute in named if attribute.name == name)
    return text.removeprefix(f"NamedAttribute({name}=").removesuffix(")")


def is_resource(initial: str) -> bool:
    return initial.startswith("dense_resource<")


def resource_problem(initial: str) -> str | None:
    """Why MLIR could not translate a value to LLVM IR, if it is a resource."""
    if not is_resource(initial):
        return None
    if initial.startswith("dense_resource<__elided__"):
        return "its value was elided"
    if not re.search(r"[<x]([su]?i(8|16|32|64)|b?f16|f32|f64|index)>$", initial):
        return "a resource must hold numbers of 8, 16, 32 or 64 bits"
    return None


def scalar(initial: str, element: ir.Type) -> str:
    literal = _contents(initial)
    if isinstance(element, ir.ComplexType):
        parts = literal.strip("()").split(",")
        return f"[{', '.join(f'{part} : {element.element_type}' for part in parts)}]"
    return literal if literal in ("true", "false") else f"{literal} : {element}"


def scattered(
    initial: str,
    element: ir.Type,
    offset: int,
    sizes: Sequence[int],
    strides: Sequence[int],
    span: int,
) -> str:
    """A flat array of `span` elements, with each of `initial` where the strides put it."""
    contents, count = _contents(initial), math.prod(sizes)
    flat_type = f"tensor<{span}x{element}>"
    is_hex = contents.startswith('"0x')
    if not is_hex and not contents.startswith("["):
        return f"dense<{contents}> : {flat_type}"
    if span - count > MAX_GAP_ELEMENTS:
        raise UnsupportedError(f"its gaps are over the limit of {MAX_GAP_ELEMENTS} elements")
    digits = contents[3:-1]
    if not is_hex:
        literals = _LITERAL.findall(contents)
    elif width := len(digits) // count // 2 * 2:
        literals = [digits[start : start + width] for start in range(0, len(digits), width)]
    else:
        # Booleans are packed, eight to a byte.
        packed, is_hex = bytes.fromhex(digits), False
        literals = [("false", "true")[packed[n // 8] >> n % 8 & 1] for n in range(count)]
    positions = [offset]
    for size, stride in zip(sizes, strides, strict=True):
        positions = [position + n * stride for position in positions for n in range(size)]
    placed: dict[int, str] = {}
    for position, literal in zip(positions, literals, strict=True):
        if placed.setdefault(position, literal) != literal:
            raise UnsupportedError(f"its layout puts two different values at position {position}")
    flat = [placed.get(position, literals[0]) for position in range(span)]
    contents = f'"0x{"".join(flat)}"' if is_hex else f"[{', '.join(flat)}]"
    return f"dense<{contents}> : {flat_type}"


def _contents(initial: str) -> str:
    if not initial.startswith("dense<"):
        raise UnsupportedError("a global of rank 0 or with a strided layout needs a dense<> value")
    return initial.removeprefix("dense<").rpartition("> : ")[0]
