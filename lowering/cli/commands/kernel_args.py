"""`memref-check kernel-args`."""

from __future__ import annotations

import argparse
import functools
from typing import Any

from lowering import __version__
from lowering.cli.findings import finding_json
from lowering.cli.table import table
from lowering.ir.output import write_file
from lowering.ir.source import Source
from lowering.kernels import RULES, Argument, Convention, Kernel, kernel_args
from lowering.report import Status, to_json, to_sarif


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="MLIR text or bytecode; - is standard input")
    parser.add_argument(
        "--target", metavar="CHIP", help="gfx90a, sm_80, ... (default: each module's own)"
    )
    for prefix, side in (("", "both sides"), ("host-", "the host"), ("kernel-", "kernels")):
        parser.add_argument(
            f"--{prefix}index-bitwidth",
            type=int,
            metavar="N",
            help=f"the width that index will lower to in {side}",
        )
        parser.add_argument(
            f"--{prefix}bare-pointers",
            action="store_true",
            help=f"a memref will lower to one pointer in {side}",
        )
    parser.add_argument(
        "--code-object-version", type=int, metavar="N", help="AMDGPU's: 4, 5 or 6 (the default)"
    )
    parser.add_argument(
        "--limit", type=int, metavar="BYTES", help="the most bytes of arguments to allow"
    )
    parser.add_argument("--format", choices=["text", "json", "sarif"], default="text")


def run(args: argparse.Namespace) -> Status:
    report = kernel_args(
        Source.read(args.file),
        args.target,
        host=_convention(args, args.host_index_bitwidth, args.host_bare_pointers),
        kernel=_convention(args, args.kernel_index_bitwidth, args.kernel_bare_pointers),
        code_object_version=args.code_object_version,
        limit=args.limit,
    )
    if args.format == "sarif":
        undecided = [f._replace(rule="not-checked") for f in report.undecided]
        rules = {**RULES, "not-checked": "A kernel or a launch could not be read."}
        text = to_sarif(report.findings + undecided, rules, __version__)
    elif args.format == "json":
        lists = {
            key: list(map(finding_json, getattr(report, key)))
            for key in ("findings", "notes", "undecided")
        }
        text = to_json({"kernels": list(map(_kernel_json, report.kernels)), **lists})
    else:
        parts = [*map(_kernel_text, report.kernels), *report.notes, *report.undecided]
        text = "".join(f"{part}\n" for part in parts + report.findings) or "no kernels\n"
    write_file("-", text)
    return report.status


def _convention(args: argparse.Namespace, width: int | None, bare: bool) -> Convention:
    return Convention(args.index_bitwidth if width is None else width, bare or args.bare_pointers)


def _kernel_json(kernel: Kernel) -> dict[str, Any]:
    return {
        "name": kernel.name,
        "module": kernel.module,
        "location": str(kernel.position),
        "target": kernel.device.chip,
        "args": [arg._asdict() for arg in kernel.args],
        "explicit_bytes": kernel.explicit_bytes,
        "segment": kernel.segment,
        "optimized_segment": kernel.optimized_segment,
    }


def _kernel_text(kernel: Kernel) -> str:
    name = "::".join(f"@{part}" for part in (kernel.module, kernel.name) if part)
    title = f"{name} on {kernel.device.chip}: a segment of {kernel.segment} bytes"
    if kernel.device.is_amd:
        title += f", or {kernel.optimized_segment} once hidden arguments are optimised away"
    return f"{title}\n{_arguments_text(kernel.args)}"


@functools.cache
def _arguments_text(args: tuple[Argument, ...]) -> str:
    rows = [(number, *arg) for number, arg in enumerate(args)]
    header = ("arg", "offset", "size", "type", "from")
    return table([header, *rows], "  ") if rows else "  no arguments"
