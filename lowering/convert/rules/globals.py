"""Global buffers."""

from __future__ import annotations

from typing import cast

from mlir import ir

from lowering.convert import initializers
from lowering.convert.descriptor import Descriptor
from lowering.convert.heap import requested_alignment
from lowering.convert.layout import row_major, span
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import lowers
from lowering.convert.size_checks import check_static_bytes
from lowering.convert.types import MemRefInfo
from lowering.ir.types import UnsupportedError

_UNDEFINED = "{{ %0 = llvm.mlir.undef : {type} {location} llvm.return %0 : {type} {location} }}"


def _placement(b: Rewriter, info: MemRefInfo) -> tuple[int, list[int], list[int]]:
    """The offset, sizes and strides. Where the type has `?`, any that keep elements apart do."""
    facts = info.facts
    sizes = [size or 0 for size in facts.shape]
    if facts.is_identity:
        return 0, sizes, cast("list[int]", row_major(b, sizes))
    stated = list(zip(sizes, facts.strides, strict=True))
    reaches = [max(size - 1, 0) * (stride or 0) for size, stride in stated]
    extent = 1 + sum(map(abs, reaches))
    strides = []
    for size, stride in reversed(stated):
        strides.append(extent if stride is None else stride)
        extent *= size if stride is None else 1
    offset = -sum(reach for reach in reaches if reach < 0) if facts.offset is None else facts.offset
    return offset, sizes, strides[::-1]


@lowers("memref.global")
def global_(op: ir.Operation, b: Rewriter) -> None:
    given, types = op.attributes, b.types
    info = types.memref(given["type"].value)
    element = info.element
    if element.scalable:
        raise UnsupportedError("LLVM has no globals of scalable vectors")
    offset, sizes, strides = _placement(b, info)
    shape = sizes
    if not info.facts.is_identity:
        shape = [cast(int, span(b, info, offset, sizes, strides, is_static=True))]
    check_static_bytes(info, shape)
    type = element.text
    for size in reversed(shape):
        type = f"!llvm.array<{size} x {type}>"

    attributes = {"sym_name": given["sym_name"]}
    if alignment := element.alignment_to_state(requested_alignment(op)):
        attributes["alignment"] = types.attribute(f"{alignment} : i64")
    value = body = ""
    is_defined = "initial_value" in given
    is_plain = shape and info.facts.is_identity and not isinstance(element.source, ir.ComplexType)
    if (
        is_defined
        and is_plain
        and 0 not in sizes
        and not isinstance(given["initial_value"], ir.UnitAttr)
    ):
        attributes["value"] = given["initial_value"]
        is_narrowed = types.index.width < 64 and isinstance(element.source, ir.IndexType)
        if is_narrowed and initializers.is_resource(initializers.printed(op)):
            raise UnsupportedError("a resource holds index in 64 bits; give it a dense<> value")
    elif is_defined:
        value = "unit" if 0 in sizes else initializers.printed(op)
        if value == "unit":
            value, body = "", _UNDEFINED.format(type=type, location=b.location)
        elif not info.facts.is_identity:
            value = initializers.scattered(value, element.source, offset, sizes, strides, shape[0])
        elif not sizes:
            value = initializers.scalar(value, element.source)
    is_hidden = "sym_visibility" in given and given["sym_visibility"].value != "public"
    # A declaration names another module's variable, whatever its visibility here.
    linkage = "private" if is_hidden and is_defined else "external"
    constant = "constant" if "constant" in given else ""
    space = f"{{addr_space = {element.space} : i32}}"
    text = f"llvm.mlir.global {linkage} {constant} @g({value}) {space} : {type}"
    if value or body:
        variable = ir.Operation.parse(f"{text} {body} {b.location}", context=types.context)
        b.ip.insert(variable)
        for name, attribute in attributes.items():
            variable.attributes[name] = attribute
    else:
        attributes = types.attributes_of(text) | attributes
        variable = b.statement("llvm.mlir.global", None, attributes, regions=1)
    b.scope.unit.lowered_globals[given["sym_name"].value] = variable.operation, info.facts.type


@lowers("memref.get_global")
def get_global(op: ir.Operation, b: Rewriter) -> Descriptor:
    info = b.info(op.result)
    reference = {"global_name": op.attributes["name"]}
    pointer = b.op("llvm.mlir.addressof", info.element.pointer, None, reference)
    return Descriptor(b.site, info, pointer, pointer, *_placement(b, info))
