"""Cutting a program down to one of its ops."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from lowering.ir.source import Source
from lowering.ir.walk import operations_in
from lowering.verify import Site

_TARGET_ATTRIBUTES = ("llvm.target_triple", "llvm.data_layout", "dlti.dl_spec")
_GLOBAL = "data"
# Longer initial values are left out, if the fault shows without them.
_MAX_GLOBAL_TEXT = 300


def excerpts_of(module: ir.Module, source: Source, site: Site) -> Iterator[str]:
    """The op alone, then the top-level op that holds it, then the whole program."""
    ops = [
        op
        for op in operations_in(module.operation)
        if op.name == site.op and source.position(op.location) == site.position
    ]
    # Generated code may give many ops one location.
    for op in ops[:8]:
        with module.context, ir.Location.unknown():
            texts = [_alone(op, module), _with_its_function(op, module)]
        yield from filter(None, texts)
    yield _printed(module) or ""


def _printed(module: ir.Module) -> str | None:
    try:
        module.operation.verify()
    except ir.MLIRError:
        return None
    if len(module.operation.attributes):
        return str(module.operation.get_asm(use_local_scope=True)).rstrip() + "\n"
    return "".join(op.get_asm(use_local_scope=True).rstrip() + "\n" for op in module.body)


def _ancestors(op: ir.Operation) -> list[ir.Operation]:
    """From the op itself out to the top-level module."""
    chain = [op.operation]
    while chain[-1].parent is not None:
        chain.append(chain[-1].parent.operation)
    return chain


def _empty_module_like(op: ir.Operation) -> ir.Module:
    module = ir.Module.create()
    for ancestor in reversed(_ancestors(op)[1:]):
        for name in _TARGET_ATTRIBUTES:
            if name in ancestor.attributes:
                module.operation.attributes[name] = ancestor.attributes[name]
    return module


def _alone(op: ir.Operation, program: ir.Module) -> str | None:
    """A function that takes the op's operands and returns its results."""
    module = _empty_module_like(op)
    if op.name == "memref.global":
        _copy_global(op, module)
        return _printed(module)
    if op.name == "memref.get_global":
        for other in operations_in(program.operation):
            is_global = other.name == "memref.global"
            if is_global and other.attributes["sym_name"].value == op.attributes["name"].value:
                _copy_global(other, module)
                break
    outside = _values_from_outside(op)
    constants = [value for value in outside if _is_constant(value)]
    arguments = [value for value in outside if value not in constants]
    types = [value.type for value in arguments]
    signature = ir.FunctionType.get(types, [result.type for result in op.results])
    attributes = {
        "sym_name": ir.StringAttr.get(op.name.removeprefix("memref.").replace(".", "_")),
        "function_type": ir.TypeAttr.get(signature),
    }
    at_top = ir.InsertionPoint(module.body)
    function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=at_top)
    block = function.regions[0].blocks.append(*types)
    at_end = ir.InsertionPoint(block)
    stand_ins = dict(zip(arguments, block.arguments, strict=True))
    stand_ins |= {value: value.owner.operation.clone(ip=at_end).results[0] for value in constants}
    copy = op.operation.clone(ip=at_end).operation
    for user in _with_nested(copy):
        for position, value in enumerate(user.operands):
            user.operands[position] = stand_ins.get(value, value)
    if op.name == "memref.get_global":
        copy.attributes["name"] = ir.FlatSymbolRefAttr.get(_GLOBAL)
    ir.Operation.create("func.return", operands=list(copy.results), ip=at_end)
    return _printed(module)


def _with_nested(op: ir.Operation) -> list[ir.Operation]:
    return [op, *(inner for inner in operations_in(op) if inner != op)]


def _values_from_outside(op: ir.Operation) -> list[ir.Value]:
    ops = _with_nested(op)
    inside = {result for inner in ops for result in inner.results}
    inside |= {a for inner in ops for r in inner.regions for b in r.blocks for a in b.arguments}
    return list(dict.fromkeys(v for inner in ops for v in inner.operands if v not in inside))


def _is_constant(value: ir.Value) -> bool:
    owner = value.owner
    is_constant = not isinstance(owner, ir.Block) and owner.operation.name == "arith.constant"
    return is_constant and isinstance(value.type, ir.IndexType)


def _copy_global(op: ir.Operation, module: ir.Module) -> None:
    copy = op.operation.clone(ip=ir.InsertionPoint(module.body)).operation
    copy.attributes["sym_name"] = ir.StringAttr.get(_GLOBAL)
    if "initial_value" in copy.attributes and len(str(copy)) > _MAX_GLOBAL_TEXT:
        copy.attributes["initial_value"] = ir.UnitAttr.get()


def _with_its_function(op: ir.Operation, program: ir.Module) -> str | None:
    """Without the top-level ops whose symbols that one does not mention, even indirectly."""
    holder = _ancestors(op)[-2]
    module = ir.Module.create()
    for attribute in map(
        program.operation.attributes.__getitem__, range(len(program.operation.attributes))
    ):
        module.operation.attributes[attribute.name] = attribute.attr
    others = {
        str(ir.FlatSymbolRefAttr.get(top.attributes["sym_name"].value)): top.operation
        for top in program.body
        if "sym_name" in top.attributes and top.operation != holder
    }
    kept = [holder]
    for top in kept:
        text = top.get_asm(use_local_scope=True)
        kept += [others.pop(symbol) for symbol in list(others) if symbol in text]
    for top in reversed(kept):
        top.clone(ip=ir.InsertionPoint(module.body))
    return _printed(module)
