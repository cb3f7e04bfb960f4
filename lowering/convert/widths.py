"""Joins a narrow index to the output of those MLIR passes that always give index 64 bits.

`convert-vector-to-llvm` and the GPU passes have no say on the width, and leave pairs of casts
such as `i32` to `index` to `i64`, which no pass of MLIR's removes.
"""

from __future__ import annotations

from mlir import ir

from lowering.convert.builder import CAST, Builder
from lowering.convert.pipeline import Pipeline
from lowering.convert.scopes import Scopes
from lowering.ir import llvm_types
from lowering.ir.types import is_memref
from lowering.ir.walk import operations_in


def join_index_widths(root: ir.Operation, pipeline: Pipeline) -> None:
    b, scopes = Builder(), Scopes(pipeline.options, pipeline.targets)
    for op in operations_in(root):
        if op.name != CAST or len(op.operands) != 1:
            continue
        middle, wanted = op.operands[0], op.result.type
        first = middle.owner
        if isinstance(first, ir.Block) or first.operation.name != CAST or len(first.operands) != 1:
            continue
        if _only_widths_differ(middle.type):
            ip = ir.InsertionPoint(op)
            b.move_to((ip, op.location, scopes[ip.block]))
            op.result.replace_all_uses_with(_resized(b, first.operands[0], wanted))


def _only_widths_differ(type: ir.Type) -> bool:
    # The two sides would not agree on where an index, or a descriptor, lies in memory.
    if is_memref(type):
        element = str(type.element_type)
        return isinstance(type, ir.MemRefType) and not ("index" in element or "memref" in element)
    return "index" in str(type)


def _resized(b: Builder, value: ir.Value, wanted: ir.Type) -> ir.Value:
    type = value.type
    if type == wanted:
        return value
    if old_fields := _fields(type):
        fields = [
            _resized(b, b.extract(value, old, n), new)
            for n, (old, new) in enumerate(zip(old_fields, _fields(wanted), strict=True))
        ]
        return b.struct(wanted, fields, [b.types.position(n) for n in range(len(fields))])
    old_bits, new_bits = (getattr(t, "element_type", t).width for t in (type, wanted))
    return b.op("llvm.sext" if old_bits < new_bits else "llvm.trunc", wanted, [value])


def _fields(type: ir.Type) -> list[ir.Type]:
    if array := llvm_types.array_parts(type):
        return [array[1]] * array[0]
    struct = llvm_types.struct_parts(type)
    return struct[0] if struct else []
