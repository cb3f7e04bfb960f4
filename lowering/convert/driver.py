"""Walks the IR and applies the rules. Only the driver replaces and erases ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mlir import ir

from lowering.convert.builder import Site
from lowering.convert.options import Options
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules import RULES, TERMINATORS
from lowering.convert.types import Targets
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import top_level_ops

Work = list[tuple[ir.Operation, str]]
Replacements = list[tuple[ir.Value, Lowered]]


class Problem(NamedTuple):
    location: ir.Location
    message: str


def lower_ops(roots: Iterable[ir.Operation], options: Options, targets: Targets) -> list[Problem]:
    """Lower the memref ops within `roots`. An op that cannot be lowered stays, as a problem."""
    driver = _Driver(Rewriter(options, targets))
    # A function at a time keeps the working set small, which is a good part of the speed.
    for root in top_level_ops(roots):
        if work := driver.collect(root):
            driver.lower(work)
    driver.b.erase_markers(in_modules=True)
    return driver.problems


class _Driver:
    def __init__(self, b: Rewriter) -> None:
        self.b = b
        self.problems: list[Problem] = []
        self._is_wanted: dict[str, bool] = {}
        self._has_met_gpu_ops = False

    def collect(self, root: ir.Operation) -> Work:
        work: Work = []
        is_wanted, advance = self._is_wanted, ir.WalkResult.ADVANCE

        def visit(op: ir.Operation) -> ir.WalkResult:
            name = op.name
            wanted = is_wanted.get(name)
            if wanted is None:
                wanted = name.startswith(("memref.", "gpu.")) and name not in TERMINATORS
                is_wanted[name] = wanted
                self._has_met_gpu_ops |= name.startswith("gpu.")
            if wanted:
                work.append((op, name))
            return advance

        root.walk(visit, ir.WalkOrder.PRE_ORDER)
        return self._without_foreign_gpu_ops(work) if self._has_met_gpu_ops else work

    def _without_foreign_gpu_ops(self, work: Work) -> Work:
        names = {name for _, name in work if name.startswith("gpu.")}
        self.b.gpu_order = {op: n for n, (op, name) in enumerate(work) if name in names}
        ours = names & RULES.keys()
        # Waits alone are no reason to touch a function's streams.
        foreign = names if ours == {"gpu.wait"} else names - ours
        return [(op, name) for op, name in work if name not in foreign]

    def lower(self, work: Work) -> None:
        b = self.b
        scope_of, lowered, before_erasing = b.scopes.of, b.lowered, b.before_erasing
        deferred: list[tuple[ir.Operation, Site, Replacements]] = []
        for op, name in work:
            location = b.location = op.location
            try:
                ip = b.ip = ir.InsertionPoint(op)
                scope = b.scope = scope_of(ip.block)
                b.types = scope.unit.types
                values = RULES.get(name, _unknown_op)(op, b)
            except UnsupportedError as error:
                self.problems.append(Problem(location, f"cannot lower '{name}': {error}"))
                continue
            if values is None:
                if not before_erasing or op not in before_erasing:
                    op.erase()
                    continue
                replacements = []
            elif isinstance(values, list):
                replacements = list(zip(op.results, values, strict=True))
                lowered.update(replacements)
            else:
                old = op.result
                if isinstance(values, ir.Value) and values.type == old.type:
                    old.replace_all_uses_with(values)
                    op.erase()
                    continue
                replacements = [(old, values)]
                lowered[old] = values
            deferred.append((op, (ip, location, scope), replacements))
        # Users go before what they use, so a use that is left belongs to an op that is not ours.
        for op, site, replacements in reversed(deferred):
            b.move_to(site)
            self._replace(op, replacements)
        b.finish_function()

    def _replace(self, op: ir.Operation, replacements: Replacements) -> None:
        b = self.b
        if b.before_erasing and op in b.before_erasing:
            late = b.before_erasing.pop(op)()
            replacements = [] if late is None else [(op.result, late)]
        for old, new in replacements:
            if next(old.uses, None) is not None:
                value, type = b.to_llvm(new), old.type
                if isinstance(type, ir.IndexType):
                    # Beside its definition, it stays a valid symbol for the affine ops that use it.
                    value = b.cast_once(value, type)
                elif value.type != type:
                    value = b.bridge(value, type)
                old.replace_all_uses_with(value)
        op.erase()


def _unknown_op(op: ir.Operation, b: Rewriter) -> None:
    raise UnsupportedError("it is not an op of MLIR 22's memref dialect")
