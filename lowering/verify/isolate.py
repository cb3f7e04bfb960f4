"""Copying sites into functions of their own, where every operand is an argument."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from lowering.ir.printing import Style, render
from lowering.ir.source import Source
from lowering.ir.walk import operations_in
from lowering.verify.machine.program import symbol_name
from lowering.verify.sites import SourceSite

_TARGET_ATTRIBUTES = ("dlti.dl_spec", "llvm.data_layout", "llvm.target_triple")


def can_isolate(site: SourceSite) -> bool:
    return site.name != "memref.alloca_scope"


def isolated(
    sites: Sequence[SourceSite], root: ir.Operation
) -> tuple[Source, list[SourceSite | None]]:
    """A module of `sites`, and which of them each of its own sites is."""
    with root.context, ir.Location.unknown():
        module = ir.Module.create()
        for name in _TARGET_ATTRIBUTES:
            if name in root.attributes:
                module.operation.attributes[name] = root.attributes[name]
        end = ir.InsertionPoint(module.body)
        globals_: dict[str, tuple[ir.Operation, SourceSite | None]] = {}
        for site in sites:
            if site.name == "memref.global":
                globals_[symbol_name(site.op)] = site.op, site
            elif site.name == "memref.get_global":
                name = site.op.attributes["name"].value
                globals_.setdefault(name, (site.scope.symbols[name], None))
        for op, _ in globals_.values():
            op.clone(end)
        others = [site for site in sites if site.name != "memref.global"]
        for site in others:
            _wrap(site, end)
        text = render(module.operation, Style())
    return Source(text, "<isolated>"), [*(site for _, site in globals_.values()), *others]


def _wrap(site: SourceSite, place: ir.InsertionPoint) -> None:
    inputs = list(dict.fromkeys([*site.op.operands, *site.captured]))
    types = [value.type for value in inputs]
    attributes = {
        "sym_name": ir.StringAttr.get(f"{site.function}.{site.number}"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
    }
    function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=place)
    body = function.regions[0].blocks.append(*types)
    arguments = dict(zip(inputs, body.arguments, strict=True))
    copy = site.op.clone(ir.InsertionPoint(body)).operation
    for op in operations_in(copy):
        for position, value in enumerate(op.operands):
            if value in arguments:
                op.operands[position] = arguments[value]
    ir.Operation.create("func.return", ip=ir.InsertionPoint(body))
