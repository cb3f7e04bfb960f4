"""Walks the IR and applies the rules. Only the driver replaces and erases ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mlir import ir

from lowering.convert.builder import Site
from lowering.convert.options import Options
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules import RULES, TERMINATORS
from lowering.convert.rules.gpu_streams import has_plain_tokens
from lowering.convert.rules.registry import Deferred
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
        waits = (op for op, name in work if name == "gpu.wait")
        # Waits alone are left to MLIR, if it can see that their tokens are streams.
        is_left = ours == {"gpu.wait"} and all(map(has_plain_tokens, waits))
        foreign = names if is_left else names - ours
        return [(op, name) for op, name in work if name not in foreign]

    def lower(self, work: Work) -> None:
        b = self.b
        scope_of, lowered = b.scopes.of, b.lowered
        # A new operand would change the hash of an op in `gpu_order`.
        replaces_at_once = not b.gpu_order
        waiting: list[tuple[ir.Operation, Site, Replacements | Deferred]] = []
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
            rest: Replacements | Deferred
            if values is None:
                op.erase()
                continue
            if isinstance(values, Deferred):
                rest = values
            elif isinstance(values, list):
                rest = list(zip(op.results, values, strict=True))
                lowered.update(rest)
            else:
                old = op.result
                if replaces_at_once and isinstance(values, ir.Value) and values.type == old.type:
                    old.replace_all_uses_with(values)
                    op.erase()
                    continue
                rest = [(old, values)]
                lowered[old] = values
            waiting.append((op, (ip, location, scope), rest))
        # Users go before what they use, so a use that is left belongs to an op that is not ours.
        for op, site, rest in reversed(waiting):
            b.move_to(site)
            if isinstance(rest, Deferred):
                result = rest.finish()
                rest = [] if result is None else [(op.result, result)]
            for old, new in rest:
                self._replace(old, new)
            op.erase()
        b.finish_function()

    def _replace(self, old: ir.Value, new: Lowered) -> None:
        if next(old.uses, None) is None:
            return
        b = self.b
        value, type = b.to_llvm(new), old.type
        if isinstance(type, ir.IndexType):
            # Beside its definition, it stays a valid symbol for the affine ops that use it.
            value = b.cast_once(value, type)
        elif value.type != type:
            value = b.bridge(value, type)
        old.replace_all_uses_with(value)


def _unknown_op(op: ir.Operation, b: Rewriter) -> None:
    raise UnsupportedError("it is not an op of MLIR 22's memref dialect")
