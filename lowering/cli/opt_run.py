"""What `memref-opt` does with one input file."""

from __future__ import annotations

import argparse
import collections
import os
import re
import sys
from collections.abc import Iterator

from mlir import ir

from lowering.cli.opt_arguments import SPLIT_MARKER
from lowering.convert.api import compile_source
from lowering.convert.options import Options
from lowering.convert.pipeline import PASS_NAME, Pipeline, check_passes, elements_of
from lowering.convert.types import Targets
from lowering.ir import bindings
from lowering.ir.output import write_file
from lowering.ir.printing import Style
from lowering.ir.source import Source
from lowering.report import Error, Finding


def lower_file(args: argparse.Namespace) -> int:
    bindings.skip_dialect_modules()
    job = _Job(args)
    source = Source.read(args.input)
    marker = args.split_input_file
    parts = [source] if marker is None else _split(source, marker or SPLIT_MARKER)
    outputs, failed = [], False
    for part in parts:
        output, findings = job.lower(part)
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


class _Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.seconds: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._context = bindings.make_context(
            allow_unregistered=args.allow_unregistered_dialect,
            threads=not args.mlir_disable_threading,
        )
        self._targets = Targets()
        self._passes = args.passes + (elements_of(args.pass_pipeline) if args.pass_pipeline else [])
        options = Options(
            zero_size=args.zero_size,
            size_checks=not args.no_size_checks,
            trace_zero_size=args.trace_zero_size,
        )
        self._options = check_passes(self._passes, options, self._context)
        if self._passes and self._passes[-1].startswith(PASS_NAME):
            # Running last is the default, and a whole program needs other passes before ours.
            self._passes.pop()
        self._style = Style(
            generic=args.mlir_print_op_generic,
            debug_info=args.mlir_print_debuginfo,
            local_scope=args.mlir_print_local_scope,
            bytecode=args.emit_bytecode,
        )

    def _compile(self, source: Source) -> bytes:
        pipeline = Pipeline(
            source, self._options, verify=self._args.verify_each, targets=self._targets
        )
        try:
            return compile_source(
                pipeline, self._context, self._args.emit, self._style, self._passes
            )
        finally:
            for stage, seconds in pipeline.seconds.items():
                self.seconds[stage] += seconds

    def lower(self, source: Source) -> tuple[bytes, list[Finding]]:
        """The output, which is empty after an error, and every diagnostic."""
        findings: list[Finding] = []

        def collect(diagnostic: ir.Diagnostic) -> bool:
            findings.append(source.finding(diagnostic))
            return True

        with self._context.attach_diagnostic_handler(collect):
            try:
                output = self._compile(source)
            except Error as error:
                return b"", [*findings, *error.findings]
        return output, findings


def _split(source: Source, marker: str) -> Iterator[Source]:
    # The rest of a marker's line, such as more dashes, belongs to no part.
    separator = re.escape(os.fsencode(marker)) + rb"[^\n]*"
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
