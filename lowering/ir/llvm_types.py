"""The parts of LLVM dialect types, for most of which the bindings have no classes."""

from __future__ import annotations

import re

from mlir import ir
from mlir._mlir_libs import _mlirDialectsLLVM

_POINTER = re.compile(r"!llvm\.ptr(?:<(\d+)>)?")
_ARRAY = re.compile(r"!llvm\.array<(\d+) x (.*)>")
_FLOAT = re.compile(r"b?f(\d+)\w*")


def pointer_space(type: ir.Type) -> int | None:
    """The address space of `!llvm.ptr`; `None` for any other type."""
    match = _POINTER.fullmatch(str(type))
    return int(match[1] or 0) if match else None


def float_width(type: ir.Type) -> int | None:
    match = _FLOAT.fullmatch(str(type))
    return int(match[1]) if match else None


def array_parts(type: ir.Type) -> tuple[int, ir.Type] | None:
    """The length and element of `!llvm.array`; `None` for any other type."""
    match = _ARRAY.fullmatch(str(type))
    if match is None:
        return None
    # Inside an LLVM type, another is printed without its dialect.
    prefix = "!llvm." if match[2].startswith(("array<", "struct<", "ptr", "vec<")) else ""
    return int(match[1]), ir.Type.parse(prefix + match[2], type.context)


def struct_parts(type: ir.Type) -> tuple[list[ir.Type], bool] | None:
    """The fields of `!llvm.struct` and whether it is packed; `None` for any other type."""
    if not str(type).startswith("!llvm.struct<"):
        return None
    struct = _mlirDialectsLLVM.StructType(type)
    if struct.opaque:
        return None
    return [field.maybe_downcast() for field in struct.body], struct.packed
