"""`affine.load` and `affine.store`, which are no sites, but which a tool may lower like them.

No marker goes around one, as that would hinder a tool's affine passes. Each is judged as the memref
op that it stands for, when the source is paired with the output.
"""

from __future__ import annotations

from mlir import ir

from lowering.report import Verdict
from lowering.verify.decide import Judgement
from lowering.verify.sites import Scope, SourceSite, find_sites

CHECKED = "affine accesses are checked too, and count as sites only if they are not proved"
LEFT = "affine accesses that do not become LLVM ops are not checked"
SKIPPED = "some affine accesses could not be followed into the output, and are not checked"


def as_memref_op(access: SourceSite) -> ir.Operation:
    """Replace an access by a memref op whose indices are `affine.apply` ops."""
    op, place = access.op, ir.InsertionPoint(access.op)
    # This loads the dialect, of which the source may have no op.
    op.context.get_dialect_descriptor("memref")
    operands, map = list(op.operands), op.attributes["map"].value
    start, indices = len(operands) - map.n_inputs, []
    for result in map.results:
        one = ir.AffineMapAttr.get(ir.AffineMap.get(map.n_dims, map.n_symbols, [result]))
        index = ir.Operation.create(
            "affine.apply", [ir.IndexType.get()], operands[start:], {"map": one}, ip=place
        )
        indices.append(index.result)
    name, types = op.name.replace("affine", "memref"), [value.type for value in op.results]
    new = ir.Operation.create(name, types, [*operands[:start], *indices], loc=op.location, ip=place)
    for old in op.results:
        old.replace_all_uses_with(new.result)
    op.erase()
    return new.operation


def has_accesses(scopes: list[Scope]) -> bool:
    find_sites(scopes)
    return any(scope.accesses for scope in scopes)


def as_doubt(access: SourceSite, judgement: Judgement) -> Judgement:
    """A fault is not sure, for a tool's affine passes may rightly move or remove an access."""
    message = f"this {access.name} is not proved: {judgement.message}"
    verdict = Verdict.UNKNOWN if judgement.kind else judgement.verdict
    return judgement._replace(verdict=verdict, kind=None, message=message)
