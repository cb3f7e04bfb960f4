"""`--trace-zero-size`: the program says on standard error what it does with an empty buffer."""

from __future__ import annotations

import os

from mlir import ir

from lowering.convert import functions
from lowering.convert.builder import Builder, Condition
from lowering.ir.source import file_location

_STANDARD_ERROR = 2


def trace_if(b: Builder, condition: Condition, message: str) -> None:
    if condition is False or not b.scope.unit.options.trace_zero_size:
        return
    types = b.types
    if place := file_location(b.location):
        message = "{}:{}:{}: {}".format(*place, message)

    def body(wanted: ir.Value, text: ir.Value) -> None:
        with functions.leave_if(b, wanted):
            i32, pointer = types.parse("i32"), types.generic_pointer
            dprintf = functions.external(b, "dprintf", [i32, pointer, pointer], i32, fixed=2)
            functions.call(b, dprintf, _STANDARD_ERROR, _string(b, "%s\n"), text)
            functions.return_(b)

    trace = functions.helper(b, "trace_if", [types.bool.type, types.generic_pointer], None, body)
    functions.call(b, trace, condition, _string(b, message))


def _string(b: Builder, text: str) -> ir.Value:
    types, unit = b.types, b.scope.unit
    data = os.fsencode(text) + b"\0"
    name = unit.fresh_name("__memref_text")
    attributes = {
        "sym_name": ir.StringAttr.get(name, types.context),
        "global_type": types.attribute(f"!llvm.array<{len(data)} x i8>"),
        "linkage": types.attribute("#llvm.linkage<private>"),
        "constant": types.attribute("unit"),
        "value": ir.StringAttr.get(data, types.context),
    }
    b.at(functions.module_site(b), b.statement, "llvm.mlir.global", None, attributes, None, 1)
    reference = {"global_name": ir.FlatSymbolRefAttr.get(name, types.context)}
    return b.op("llvm.mlir.addressof", types.generic_pointer, None, reference)
