"""Walks the IR and applies the rules. Only the driver replaces and erases ops."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from lowering.convert.builder import Site
from lowering.convert.options import Options
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules import RULES, TERMINATORS
from lowering.convert.types import Targets
from lowering.ir.types import UnsupportedError

# These alone are no reason to touch a module's streams.
_FOLLOWS_GPU_MEMORY_OPS = "gpu.wait"


class Problem(NamedTuple):
    location: ir.Location
    message: str


class Outcome(NamedTuple):
    problems: list[Problem]
    # The name of every op that the pass met.
    op_names: set[str]


def lower_ops(root: ir.Operation, options: Options, targets: Targets) -> Outcome:
    """Lower the memref ops within a module. An op that cannot be lowered stays, as a problem."""
    b = Rewriter(options, targets)
    work, op_names = _collect(root, b)
    problems = []
    done: list[tuple[ir.Operation, Site, list[tuple[ir.Value, Lowered]]]] = []
    scope_of, lowered = b.scopes.of, b.lowered
    for op, name in work:
        location = b.location = op.location
        try:
            ip = b.ip = ir.InsertionPoint(op)
            scope = b.scope = scope_of(ip.block)
            b.types = scope.unit.types
            rule = RULES.get(name)
            if rule is None:
                raise UnsupportedError("it is not an op of MLIR 22's memref dialect")
            values = rule(op, b)
        except UnsupportedError as error:
            problems.append(Problem(location, f"cannot lower '{name}': {error}"))
            continue
        if values is None:
            if op not in b.before_erasing:
                op.erase()
                continue
            replacements = []
        elif isinstance(values, list):
            replacements = list(zip(op.results, values, strict=True))
        else:
            old = op.result
            if isinstance(values, ir.Value) and values.type == old.type:
                old.replace_all_uses_with(values)
                op.erase()
                continue
            replacements = [(old, values)]
        lowered.update(replacements)
        done.append((op, (ip, location, scope), replacements))

    # Users go before what they use, so a use that is left belongs to an op that is not ours.
    while done:
        op, site, replacements = done.pop()
        b.move_to(site)
        if b.before_erasing and op in b.before_erasing:
            late = b.before_erasing.pop(op)()
            replacements = [] if late is None else [(op.result, late)]
        for old, new in replacements:
            if next(old.uses, None) is not None:
                value, type = b.to_llvm(new), old.type
                old.replace_all_uses_with(value if value.type == type else b.bridge(value, type))
        op.erase()
    b.stack.release_loops(b)
    b.erase_markers()
    return Outcome(problems, op_names)


def _collect(root: ir.Operation, b: Rewriter) -> tuple[list[tuple[ir.Operation, str]], set[str]]:
    work: list[tuple[ir.Operation, str]] = []
    is_wanted: dict[str, bool] = {}
    advance = ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        name = op.name
        wanted = is_wanted.get(name)
        if wanted is None:
            wanted = name.startswith(("memref.", "gpu.")) and name not in TERMINATORS
            is_wanted[name] = wanted
        if wanted:
            work.append((op, name))
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    if gpu_names := {name for name in is_wanted if name.startswith("gpu.")}:
        b.gpu_order = {op: n for n, (op, name) in enumerate(work) if name in gpu_names}
        ours = gpu_names & RULES.keys()
        kept = gpu_names if ours == {_FOLLOWS_GPU_MEMORY_OPS} else gpu_names - ours
        work = [(op, name) for op, name in work if name not in kept]
    return work, set(is_wanted)
