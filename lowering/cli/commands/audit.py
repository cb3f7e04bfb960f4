"""`memref-check audit -- TOOL ARG...`"""

from __future__ import annotations

import argparse
import contextlib
import re
import shlex

from lowering.audit import Audit, Baseline, Settings, audit, to_html
from lowering.audit.driver import DEFAULT_CASES
from lowering.audit.text import findings_text, summary_of, table_rows
from lowering.cli import proof_options
from lowering.cli.outputs import check_output
from lowering.cli.progress import progress_bar
from lowering.cli.table import table
from lowering.ir.output import write_file
from lowering.report import Error, Status, to_json
from lowering.verify import Tool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- TOOL ARG..."
    add = parser.add_argument
    add("--ops", metavar="OP,...", help="such as alloca,load,gpu.alloc (default: every op)")
    add("--cases", type=int, default=DEFAULT_CASES, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="S", help="of the random cases (default: 0)")
    add("--jobs", "-j", type=int, metavar="N", help="default: one for each core")
    add("--shard", type=_shard, default=(1, 1), metavar="K/N", help="run the Kth of N parts")
    add("--out", metavar="DIR", help="write a lit suite with a test for each finding")
    add(
        "--baseline",
        action="append",
        default=[],
        metavar="FILE",
        help="an earlier JSON report; only findings that it lacks give status 1",
    )
    add("--html", metavar="FILE", help="also write the report as one page")
    add(
        "--beside",
        action="append",
        default=[],
        type=_command,
        metavar="'TOOL ARG...'",
        help="audit this tool too, and show it beside the first on the page",
    )
    add("--format", choices=("text", "json"), default="text")
    proof_options.add_arguments(parser)


def run(args: argparse.Namespace) -> Status:
    if not args.tool:
        raise Error("name the tool to audit after --, as in `audit -- mlir-opt PASS...`")
    if args.beside and not args.html:
        raise Error("--beside adds a tool to the page, so it needs --html")
    baseline = Baseline(args.baseline)
    ops = None if args.ops is None else [op.strip() for op in args.ops.split(",") if op.strip()]
    settings = Settings(ops, args.cases, args.seed, args.jobs, args.shard, args.out)
    if args.html:
        check_output(args.html, args.baseline)
    report = baseline.applied_to(_audit(proof_options.tool_of(args), settings, args))
    if args.html:
        tools = [Tool(argv, args.timeout) for argv in args.beside]
        others = [_audit(tool, settings._replace(out=None), args) for tool in tools]
        write_file(args.html, to_html([report, *others]).encode(errors="replace"))
    if args.format == "json":
        print(to_json(report.to_json()), end="")
    else:
        blocks = [findings_text(report).rstrip(), table(table_rows(report)), summary_of(report)]
        print("\n\n".join(filter(None, blocks)))
    return report.status


def _audit(tool: Tool, settings: Settings, args: argparse.Namespace) -> Audit:
    with progress_bar("auditing") as progress:
        return audit(tool, settings, proof_options.options_of(args), progress)


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text):
        return int(match[1]), int(match[2])
    raise argparse.ArgumentTypeError(f"expected K/N, such as 1/4, not '{text}'")


def _command(text: str) -> list[str]:
    with contextlib.suppress(ValueError):
        if argv := shlex.split(text):
            return argv
    raise argparse.ArgumentTypeError(f"expected a command, not '{text}'")
