"""What `memref-opt` does with one input file."""

from __future__ import annotations

import argparse
import collections
import gc
import os
import re
import sys
from collections.abc import Iterable, Iterator

from mlir import ir

from lowering.cli.opt_arguments import SPLIT_MARKER
from lowering.cli.process import keep_until_exit
from lowering.convert.api import compile_source, cores_worth
from lowering.convert.options import Emit, Options
from lowering.convert.pass_text import PASS_NAME, steps_of
from lowering.convert.pipeline import Pipeline
from lowering.convert.types import Targets
from lowering.ir import bindings
from lowering.ir.forking import core_count, spread
from lowering.ir.output import write_file
from lowering.ir.printing import Style
from lowering.ir.source import Source
from lowering.report import Error, Finding

type Workspace = tuple[ir.Context, Targets]
# The output, which is empty after an error, and every diagnostic.
type Outcome = tuple[bytes, list[Finding]]


@bindings.generic_ops()
def lower_file(args: argparse.Namespace) -> int:
    job = _Job(args)
    source = Source.read(args.input)
    marker = args.split_input_file
    parts = [source] if marker is None else list(_split(source, marker or SPLIT_MARKER))
    cores = 1 if args.mlir_disable_threading else cores_worth(source, core_count())
    outputs, failed = [], False
    for part, (output, findings) in zip(parts, _lower_parts(job, parts, cores), strict=True):
        if args.verify_diagnostics is not None:
            from lowering.cli.expected import mismatches

            only_expected = args.verify_diagnostics == "only-expected"
            findings = mismatches(part, findings, only_expected=only_expected)
        for finding in findings:
            print(finding if finding.position else f"memref-opt: {finding}", file=sys.stderr)
        failed |= any(finding.severity == "error" for finding in findings)
        outputs.append(output)
    # As with mlir-opt, the good parts of a split file still reach a pipe.
    if not failed or (args.output == "-" and len(outputs) > 1):
        separator = "; -----\n" if args.emit == "llvm-ir" else f"{SPLIT_MARKER}\n"
        write_file(args.output, separator.encode().join(outputs))
    if args.mlir_timing:
        _print_times(job.seconds)
    return int(failed)


def _lower_parts(job: _Job, parts: list[Source], cores: int) -> Iterable[Outcome]:
    if len(parts) >= 2 * cores:
        return spread(lambda number: job.lower(parts[number]), len(parts), cores)
    return (job.lower(part, cores) for part in parts)


class _Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.seconds: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._workspace = self._new_workspace()
        self._last_parsed: Source | None = None
        self._steps = steps_of(args.passes, args.pass_pipeline, self._workspace[0])
        self._options = Options(
            zero_size=args.zero_size,
            size_checks=not args.no_size_checks,
            trace_zero_size=args.trace_zero_size,
        )
        is_last = self._steps and self._steps[-1].name == PASS_NAME
        # Running last is the default, and a whole program needs other passes before ours.
        if is_last and (len(self._steps) == 1 or args.emit != "mlir"):
            self._options = self._options.with_pass_options(self._steps.pop().options)
        self._style = Style(
            generic=args.mlir_print_op_generic,
            debug_info=args.mlir_print_debuginfo,
            local_scope=args.mlir_print_local_scope,
            bytecode=args.emit_bytecode,
        )

    def _new_workspace(self) -> Workspace:
        # Threads make every op slower to build, and do not survive a fork.
        allows = self._args.allow_unregistered_dialect
        return bindings.make_context(allow_unregistered=allows, threads=False), Targets()

    def _workspace_for(self, source: Source) -> Workspace:
        """A new context takes longer than a small part does, so parts share one where they can."""
        if self._last_parsed and self._last_parsed.may_leave_names:
            # An old context is garbage that holds megabytes in few objects.
            del self._workspace
            gc.collect(0)
            self._workspace = self._new_workspace()
        self._last_parsed = source
        return self._workspace

    def _compile(self, source: Source, cores: int, findings: list[Finding]) -> bytes:
        def collect(diagnostic: ir.Diagnostic) -> bool:
            findings.append(source.finding(diagnostic))
            return True

        args = self._args
        context, targets = self._workspace_for(source)
        pipeline = Pipeline(source, self._options, verify=args.verify_each, targets=targets)
        if args.split_input_file is None:
            keep_until_exit(pipeline)
        try:
            with context.attach_diagnostic_handler(collect):
                return compile_source(pipeline, context, args.emit, self._style, self._steps, cores)
        finally:
            for stage, seconds in pipeline.seconds.items():
                self.seconds[stage] += seconds

    def _compile_for_check(self, source: Source) -> bytes:
        """The same IR with its locations, stopping short of LLVM IR, which verify does not read."""
        emit: Emit = "mlir" if self._args.emit == "mlir" else "llvm-dialect"
        context, targets = self._workspace_for(source)
        pipeline = Pipeline(source, self._options, targets=targets)
        # The first run has shown the warnings.
        with context.attach_diagnostic_handler(lambda _: True):
            return compile_source(pipeline, context, emit, Style(debug_info=True), self._steps)

    def lower(self, source: Source, cores: int = 1) -> Outcome:
        findings: list[Finding] = []
        try:
            output = self._compile(source, cores, findings)
            if self._args.check:
                from lowering.cli.opt_check import unproved

                findings += unproved(source, self._compile_for_check)
        except Error as error:
            return b"", [*findings, *error.findings]
        return output, findings


def _split(source: Source, marker: str) -> Iterator[Source]:
    # As in mlir-opt, a longer row of dashes is a comment.
    separator = re.escape(os.fsencode(marker)) + b"(?!-)"
    lines_before = 0
    for data in [source.data] if source.is_bytecode else re.split(separator, source.data):
        yield Source(data, source.name, lines_before)
        lines_before += data.count(b"\n")


def _print_times(seconds: dict[str, float]) -> None:
    total = sum(seconds.values())
    rule = f"==={'-' * 73}==="
    lines = [rule, "... Execution time report ...".center(len(rule)).rstrip(), rule]
    lines += [
        f"  Total Execution Time: {total:.4f} seconds",
        "",
        "  ----Wall Time----  ----Name----",
    ]
    for name, time in (*seconds.items(), ("Total", total)):
        lines.append(f"  {time:8.4f} ({time / total:6.1%})  {name}")
    print("\n".join(lines), file=sys.stderr)
