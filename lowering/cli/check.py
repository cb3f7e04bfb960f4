"""`memref-check`: picks a command and loads only that one."""

from __future__ import annotations

import argparse
import importlib
import sys
from typing import NoReturn

from lowering import __version__
from lowering.cli.process import run_command
from lowering.report import Status

COMMANDS = {
    "verify": "prove a lowering right for all sizes, or refute it",
    "audit": "find a compiler's memref faults and write regression tests",
    "lint": "find hazards in programs that use memrefs",
    "probe": "measure what allocators do with size 0",
    "kernel-args": "lay out kernel arguments and compare launches with their kernels",
    "explain": "show how a memref type lies in memory",
}


def main() -> NoReturn:
    run_command("memref-check", lambda: run(sys.argv[1:]), Status.USAGE)


def run(argv: list[str]) -> int:
    """Run one command. For those that run a tool, `args.tool` is what follows `--`."""
    parser = argparse.ArgumentParser(
        prog="memref-check", description="Check memref lowerings, and programs that use memrefs."
    )
    parser.add_argument("--version", action="version", version=f"memref-check {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {
        name: choices.add_parser(name, help=summary, description=summary.capitalize() + ".")
        for name, summary in COMMANDS.items()
    }
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv)
        parser.error("the command comes first")
    name, *arguments = argv
    tool: list[str] = []
    if name in ("verify", "audit") and "--" in arguments:
        split = arguments.index("--")
        arguments, tool = arguments[:split], arguments[split + 1 :]
        if not tool:
            parsers[name].error("expected a tool after --")

    from lowering.ir import bindings

    command = importlib.import_module(f"lowering.cli.commands.{name.replace('-', '_')}")
    command.add_arguments(parsers[name])
    args = parsers[name].parse_intermixed_args(arguments, argparse.Namespace(tool=tool))
    with bindings.generic_ops():
        return int(command.run(args))
