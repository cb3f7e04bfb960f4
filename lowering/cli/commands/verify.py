"""`memref-check verify`: prove a lowering right for all sizes, or refute it."""

from __future__ import annotations

import argparse

from lowering import __version__
from lowering.cli import proof_options
from lowering.cli.outputs import check_output
from lowering.cli.progress import progress_bar
from lowering.ir.output import write_file
from lowering.ir.source import Source
from lowering.report import Error, Status, to_json, to_sarif
from lowering.verify import Report, verify_pair, verify_tool
from lowering.verify.dumps import dumped, is_dump
from lowering.verify.results import KINDS

_UNDECIDED = {
    "unknown": "The solver gave up, or the op could not be paired with its lowered code.",
    "unsupported": "The op or its lowered code uses something that is not modelled.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] BEFORE AFTER\n"
        "       %(prog)s [options] BEFORE -- TOOL [ARG ...]\n"
        "       %(prog)s [options] DUMP"
    )
    parser.add_argument("before", metavar="BEFORE", help="the source, or - for standard input")
    parser.add_argument("after", metavar="AFTER", nargs="?", help="what a tool made of it")
    parser.add_argument("--format", choices=("text", "json", "sarif"), default="text")
    parser.add_argument("--out", metavar="DIR", help="write a lit test for each finding")
    parser.add_argument("--dump-smt", metavar="FILE", help="write the obligations as SMT-LIB")
    proof_options.add_arguments(parser)


def run(args: argparse.Namespace) -> Status:
    if args.tool and args.after:
        raise Error("give either AFTER or a tool, not both")
    if args.before == args.after == "-":
        raise Error("only one of BEFORE and AFTER can be standard input")
    options = proof_options.options_of(args)._replace(keep_queries=bool(args.dump_smt))
    first = Source.read(args.before)
    if not args.tool and not args.after and not is_dump(first):
        raise Error("expected AFTER, or -- and a tool")
    before = dumped(first, "Before")
    tool = proof_options.tool_of(args) if args.tool else None
    after = None if tool else dumped(Source.read(args.after) if args.after else first, "After")
    if args.dump_smt:
        check_output(args.dump_smt, [args.before, args.after])
    if args.out:
        from lowering.audit.suite.directory import prepare_directory

        prepare_directory(args.out)
    with progress_bar("verifying") as progress:
        if tool:
            report = verify_tool(before, tool, options, progress)
        else:
            assert after
            report = verify_pair(before, after, options, progress)
    if args.dump_smt:
        write_file(args.dump_smt, "(set-logic ALL)\n" + "".join(report.queries))
    if args.out:
        from lowering.audit import write_tests

        paths = write_tests(args.out, before, report, tool, options, after)
        wrote = f"wrote {len(paths)} lit test{'s' * (len(paths) != 1)} to {args.out}"
        report = report._replace(notes=(*report.notes, wrote))
    write_file("-", _render(report, args.format))
    return report.status


def _render(report: Report, format: str) -> str:
    if format == "json":
        return to_json(report.to_json())
    if format == "sarif":
        rules = {kind.value: text for kind, text in KINDS.items()} | _UNDECIDED
        return to_sarif(report.findings(), rules, __version__)
    return f"{report}\n"
