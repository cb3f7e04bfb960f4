"""Runs the rules over a module."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings
from lowering.ir.forking import spread
from lowering.ir.index_width import INDEX_WIDTHS, check_index_width
from lowering.ir.source import Source
from lowering.ir.types import UnsupportedError
from lowering.lint import rules, stack, stack_report
from lowering.lint.contexts import Contexts
from lowering.lint.frame import Frame
from lowering.lint.names import Names
from lowering.lint.parts import divide
from lowering.lint.program import Function, Node, Program
from lowering.lint.site import Context, Rule, Settings
from lowering.lint.stack_report import StackUse
from lowering.lint.suppression import Suppressions
from lowering.report import Error, Finding, Status
from lowering.runtimes import CONTRACTS
from lowering.smt import Cond

RULES = {name: rule.summary for name, rule in rules.ALL.items()}


class Options(NamedTuple):
    runtime: str = "libc"
    # `None` takes the width from the module's dlti, or else 64.
    index_bitwidth: int | None = None
    # Whether `memref.alloc` goes to a device runtime too.
    use_generic_functions: bool = False
    stack_limit: int = 1 << 20
    select: Collection[str] = tuple(RULES)
    ignore: Collection[str] = ()
    stack_report: bool = False
    # Over 1, copies of this process are forked to share a large module, or many files.
    jobs: int = 1

    def validate(self) -> None:
        check_index_width(self.index_bitwidth)
        if self.runtime not in CONTRACTS:
            raise Error(f"unknown runtime '{self.runtime}'; choose from {', '.join(CONTRACTS)}")
        for name in (*self.select, *self.ignore):
            if name not in RULES:
                raise Error(f"unknown rule '{name}'; choose from {', '.join(RULES)}")
        if self.stack_limit < 0:
            raise Error("the stack limit must not be negative")
        if self.jobs < 1:
            raise Error("the number of jobs must be at least 1")


class Report(NamedTuple):
    """`undecided` are the ops on which a rule gave up; `suppressed` what comments silenced."""

    findings: list[Finding]
    undecided: list[Finding]
    suppressed: list[Finding]
    stack: list[StackUse]

    @classmethod
    def joined(cls, reports: Collection[Report]) -> Report:
        return cls._make([entry for report in reports for entry in report[k]] for k in range(4))

    @property
    def status(self) -> Status:
        return Status.of(findings=bool(self.findings), undecided=bool(self.undecided))


DEFAULTS = Options()


@bindings.generic_ops()
def lint(source: Source | str | bytes, options: Options = DEFAULTS) -> Report:
    """Check MLIR text or bytecode. Raises `Error` for bad input or options."""
    options.validate()
    source = source if isinstance(source, Source) else Source(source)
    # Threads do not survive a fork.
    module = source.parse(bindings.make_context(allow_unregistered=True, threads=False)).operation
    parts = divide(module, len(source.data))

    def check(number: int) -> Report:
        return _check_part(source, module, parts[number], options)

    findings, undecided, _, uses = Report.joined(list(spread(check, len(parts), options.jobs)))
    silenced = Suppressions(source).silences
    return Report(
        _in_order(finding for finding in findings if not silenced(finding)),
        _in_order(finding for finding in undecided if not silenced(finding)),
        _in_order(finding for finding in findings if silenced(finding)),
        sorted(uses, key=lambda use: use.position[:3]),
    )


def _check_part(
    source: Source, module: ir.Operation, part: Collection[ir.Operation] | None, options: Options
) -> Report:
    chosen = [r for r in rules.ALL.values() if r.name in {*options.select} - {*options.ignore}]
    wanted = stack.USERS.union([stack.RESTORE], *[rule.ops for rule in chosen])
    program = Program(module, wanted, options.index_bitwidth, part)
    for function in program.functions:
        if function.name is None:
            _check_target(source, function)
    names = Names(source, program)
    settings = Settings(
        CONTRACTS[options.runtime], options.use_generic_functions, options.stack_limit
    )
    findings, undecided = _run(program, chosen, settings, source, names)
    uses = [
        StackUse(f.name, source.position(f.op.location), stack_report.bytes_of(program, f, names))
        for f in program.functions
        if options.stack_report and f.name is not None and f.body
    ]
    return Report(findings, undecided, [], uses)


def _check_target(source: Source, module: Function) -> None:
    try:
        width = module.module.target.index_width
        if width not in INDEX_WIDTHS:
            raise UnsupportedError(f"index must have 8 to 64 bits, not {width}")
    except UnsupportedError as error:
        raise Error(Finding(str(error), source.position(module.op.location))) from None


def _sites(
    program: Program, chosen: list[Rule], settings: Settings
) -> dict[Function, list[tuple[Rule, Node]]]:
    by_op = {name: [rule for rule in chosen if name in rule.ops] for name in program.wanted_names}
    return {
        function: sites
        for function in program.functions
        if (
            sites := [
                (rule, node)
                for node in function.sites
                for rule in by_op[node.name]
                if _concerns(rule, program, settings, node)
            ]
        )
    }


def _concerns(rule: Rule, program: Program, settings: Settings, node: Node) -> bool:
    try:
        return rule.concerns(program, settings, node)
    except UnsupportedError:
        # The check meets it again, and reports it.
        return True


def _run(
    program: Program, chosen: list[Rule], settings: Settings, source: Source, names: Names
) -> tuple[list[Finding], list[Finding]]:
    sites = _sites(program, chosen, settings)

    def hazards(frame: Frame) -> list[Cond]:
        return [rule.hazard(frame, settings, node) for rule, node in sites.get(frame.function, ())]

    contexts = Contexts(program, set(sites), hazards)
    found: dict[tuple[str, Node], Finding] = {}
    gave_up: dict[tuple[str | None, Node], str] = {}
    for frame, reasoner in contexts:
        context = Context(frame, reasoner, settings, source, names)
        for rule, node in sites.get(frame.function, ()):
            key = (rule.name, node)
            # One finding for each op, but what is certain in one call outranks what may be.
            if key in gave_up or (key in found and found[key].severity == "error"):
                continue
            try:
                finding = rule.check(context, node)
            except UnsupportedError as error:
                gave_up[key] = str(error)
                continue
            if finding and (key not in found or finding.severity == "error"):
                found[key] = finding._replace(rule=rule.name)
    gave_up.update({(None, call): reason for reason, call in contexts.skipped.items()})
    undecided = [
        Finding(f"not decided: {reason}", source.position(node.op.location), "warning", rule)
        for (rule, node), reason in gave_up.items()
        if (rule, node) not in found
    ]
    return list(found.values()), undecided


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.position[:3] if finding.position else ())
