"""Lowering the source's other dialects as the tool did, so that both sides have the same ops.

MLIR's own passes do this on a copy. No memref op is converted, though some may be folded away.
"""

from __future__ import annotations

import contextlib

from mlir import ir, passmanager

from lowering.ir.walk import operations_in
from lowering.verify.affine import as_memref_op
from lowering.verify.sites import MADE, Scope, find_sites, modules_in

_TAG = "memref_check.site"
# Each pass, and how the names of the ops that it removes begin.
_PASSES = {
    "convert-bufferization-to-memref": ("bufferization.dealloc", "bufferization.clone"),
    "func.func(convert-linalg-to-loops)": ("linalg.",),
    "lower-affine": (
        *("affine.for", "affine.if", "affine.load", "affine.store", "affine.parallel"),
        *("affine.apply", "affine.min", "affine.delinearize_index", "affine.linearize_index"),
    ),
    "convert-vector-to-scf": ("vector.transfer_", "vector.print"),
    "convert-scf-to-cf": ("scf.parallel", "scf.forall", "scf.index_switch"),
    "convert-vector-to-llvm": ("vector.",),
    "convert-complex-to-llvm": ("complex.",),
    "convert-math-to-llvm": ("math.",),
    "convert-arith-to-llvm": ("arith.",),
    "convert-index-to-llvm": ("index.",),
}


def lowered_alike(before: ir.Operation, after: ir.Operation) -> list[Scope] | None:
    """The scopes of a lowered copy of `before`; `None` if there is nothing to lower.

    A site or an affine access keeps its number, and a memref op that a pass has made gets `MADE`.
    """
    had, has = ({op.name for op in operations_in(root)} for root in (before, after))
    if "affine.parallel" in had - has:
        had.add("scf.parallel")

    def is_gone(prefix: str) -> bool:
        was_there, is_there = (any(op.startswith(prefix) for op in ops) for ops in (had, has))
        return was_there and not is_there

    passes = [name for name, prefixes in _PASSES.items() if any(map(is_gone, prefixes))]
    if not passes:
        return None
    with before.context, ir.Location.unknown():
        copy = before.clone().operation
        scopes = modules_in(copy)
        for site in find_sites(scopes):
            site.op.attributes[_TAG] = ir.StringAttr.get(str(site.number))
        for scope in scopes if "lower-affine" in passes else ():
            for access in scope.accesses:
                as_memref_op(access).attributes[_TAG] = ir.StringAttr.get(str(access.number))
        handler = before.context.attach_diagnostic_handler(lambda _: True)
        with contextlib.suppress(ir.MLIRError, ValueError), handler:
            passmanager.PassManager.parse(f"builtin.module({','.join(passes)})").run(copy)
            scopes = modules_in(copy)
            for site in find_sites(scopes):
                attributes = site.op.attributes
                site.number = int(attributes[_TAG].value) if _TAG in attributes else MADE
            return scopes
    return None
