"""Walks the IR and applies the rules. Only the driver replaces and erases ops."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlir import ir

from lowering.convert.builder import Site
from lowering.convert.descriptor import Descriptor, Unranked
from lowering.convert.options import Options
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules import RULES, TERMINATORS
from lowering.convert.rules.gpu_streams import has_plain_tokens
from lowering.convert.rules.registry import Deferred
from lowering.convert.types import Targets
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import top_level_ops

type Work = list[tuple[ir.Operation, str]]
type Replacements = list[tuple[ir.Value, Lowered]]

_PRE_ORDER, _ADVANCE = ir.WalkOrder.PRE_ORDER, ir.WalkResult.ADVANCE
_PORTION = 64
# What these ops become, or the order of their helpers, depends on the rest of their function.
_LOWERED_ALONE = "gpu.", "memref.generic_atomic_rmw"


class Problem(NamedTuple):
    location: ir.Location
    message: str


def lower_ops(roots: Iterable[ir.Operation], options: Options, targets: Targets) -> list[Problem]:
    """Lower the memref ops within `roots`. An op that cannot be lowered stays, as a problem."""
    driver = _Driver(Rewriter(options, targets))
    # The collector would scan the wrappers of a long function's ops over and over.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for work in driver.portions(top_level_ops(roots)):
            if work:
                driver.lower(work)
    finally:
        if was_collecting:
            gc.enable()
    driver.b.erase_markers(in_modules=True)
    return driver.problems


class _Driver:
    def __init__(self, b: Rewriter) -> None:
        self.b = b
        self.problems: list[Problem] = []
        self._work: Work = []
        self._returns: Work = []
        # For each op name: where such ops are collected, if they are.
        self._lists: dict[str, Work | None] = {"func.return": self._returns}
        self._may_group = True

    def portions(self, roots: Iterable[ir.Operation]) -> Iterator[Work]:
        """The ops to lower together: a function's, or those of a few small ones.

        Both a small working set and long runs of one step are a good part of the speed.
        """
        work, visit = self._work, self._visit
        for root in roots:
            earlier = len(work)
            root.walk(visit, _PRE_ORDER)
            if not self._may_group or root.name != "func.func":
                yield work[:earlier]
                yield work[earlier:] if self._may_group else self._without_foreign(work[earlier:])
            elif len(work) < _PORTION:
                continue
            else:
                yield work
            work.clear()
            self._returns.clear()
        yield work

    def _visit(self, op: ir.Operation) -> ir.WalkResult:
        name = op.name
        try:
            found = self._lists[name]
        except KeyError:
            is_wanted = name.startswith(("memref.", "gpu.")) and name not in TERMINATORS
            found = self._lists[name] = self._work if is_wanted else None
            self._may_group &= not name.startswith(_LOWERED_ALONE)
        if found is not None:
            found.append((op, name))
        return _ADVANCE

    def _without_foreign(self, work: Work) -> Work:
        """Less the gpu ops that are not ours."""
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
        lowered, scopes = b.lowered, b.scopes
        returned = b.returned = {value for op, _ in self._returns for value in op.operands}
        # A new operand would change the hash of an op in `gpu_order`.
        replaces_at_once = not b.gpu_order
        waiting: list[tuple[ir.Operation, Site, Replacements | Deferred]] = []
        for op, name in work:
            location = b.location = op.location
            try:
                ip = b.ip = ir.InsertionPoint(op)
                scope = b.scope = scopes[ip.block]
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
        while waiting:
            op, site, rest = waiting.pop()
            if isinstance(rest, Deferred):
                b.move_to(site)
                result = rest.finish()
                rest = [] if result is None else [(op.result, result)]
            for old, new in rest:
                if old in returned or b.types.uses.is_used(old):
                    b.move_to(site)
                    old.replace_all_uses_with(self._stand_in(new, old.type))
            op.erase()
        b.finish_portion()

    def _stand_in(self, lowered: Lowered, type: ir.Type) -> ir.Value:
        """A value of the source's type, for the ops that are not ours."""
        b = self.b
        if isinstance(lowered, (Descriptor, Unranked)):
            return b.bridge(lowered.pack(b), type)
        value = b.value(lowered)
        if isinstance(type, ir.IndexType):
            return b.as_index(value, type)
        return value if value.type == type else b.bridge(value, type)


def _unknown_op(op: ir.Operation, b: Rewriter) -> None:
    raise UnsupportedError("it is not an op of MLIR 22's memref dialect")
