"""`memref-check lint`."""

from __future__ import annotations

import argparse
import re
import sys

from lowering import __version__
from lowering.cli.findings import finding_json
from lowering.cli.progress import progress_bar
from lowering.ir.forking import core_count
from lowering.ir.output import write_file
from lowering.lint import RULES, Options, Report, lint_files
from lowering.report import Error, Status, to_json, to_sarif
from lowering.runtimes import CONTRACTS

_DEFAULTS = Options()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Rules: {', '.join(RULES)}. `// NOLINT(rule)` silences one on a line."
    parser.add_argument("files", nargs="+", metavar="FILE", help="- is standard input")
    parser.add_argument(
        "--runtime",
        default=_DEFAULTS.runtime,
        metavar="NAME",
        help=f"{', '.join(CONTRACTS)} (default: %(default)s)",
    )
    parser.add_argument(
        "--use-generic-functions",
        action="store_true",
        help="memref.alloc goes to a device runtime too, not only gpu.alloc",
    )
    parser.add_argument("--index-bitwidth", type=int, metavar="N", help="default: dlti's, or 64")
    for flag, effect in (("--select", "run only these rules"), ("--ignore", "skip these rules")):
        parser.add_argument(flag, type=names, action="extend", metavar="RULE,...", help=effect)
    parser.add_argument(
        "--stack-limit",
        type=size,
        default=_DEFAULTS.stack_limit,
        metavar="BYTES",
        help="the most stack that a loop may take, such as 65536 or 8M (default: 1M)",
    )
    parser.add_argument(
        "--stack-report", action="store_true", help="list each function's stack bytes"
    )
    parser.add_argument(
        "--jobs",
        "-j",
        type=int,
        default=core_count(),
        metavar="N",
        help="default: one for each core",
    )
    parser.add_argument("--format", choices=["text", "json", "sarif"], default="text")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+) ?(?:([KMG])i?)?B?", text, re.IGNORECASE)
    if match is None:
        raise ValueError(text)
    return int(match[1]) << 10 * " KMG".index((match[2] or " ").upper())


def run(args: argparse.Namespace) -> Status:
    options = Options(
        args.runtime,
        args.index_bitwidth,
        args.use_generic_functions,
        args.stack_limit,
        args.select or _DEFAULTS.select,
        args.ignore or (),
        args.stack_report,
        args.jobs,
    )
    with progress_bar("lint") as progress:
        results = lint_files(dict.fromkeys(args.files), options, progress)
    for error in (result for result in results if isinstance(result, Error)):
        print(error, file=sys.stderr)
    reports = [result for result in results if isinstance(result, Report)]
    whole = Report.joined(reports)
    if reports:
        write_file("-", _FORMATS[args.format](whole))
    return whole.status if len(reports) == len(results) else Status.USAGE


def _text(report: Report) -> str:
    uses = [
        f"{use.position}: stack: @{use.function}: "
        + ("unknown" if use.bytes is None else f"{use.bytes} bytes")
        for use in report.stack
    ]
    return "".join(f"{entry}\n" for entry in (*report.findings, *report.undecided, *uses))


def _json(report: Report) -> str:
    lists = ("findings", "undecided", "suppressed")
    uses = [
        {"function": use.function, "location": str(use.position), "bytes": use.bytes}
        for use in report.stack
    ]
    found = {key: list(map(finding_json, getattr(report, key))) for key in lists}
    return to_json({**found, "stack": uses})


def _sarif(report: Report) -> str:
    undecided = [finding._replace(rule="not-decided") for finding in report.undecided]
    rules = {**RULES, "not-decided": "A rule gave up on an op."} if undecided else RULES
    return to_sarif(report.findings + undecided, rules, __version__)


_FORMATS = {"text": _text, "json": _json, "sarif": _sarif}
