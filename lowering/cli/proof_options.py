"""The command-line options that `verify` and `audit` share."""

from __future__ import annotations

import argparse
import math

from lowering.verify import Options, Tool
from lowering.verify.options import ASSUMPTIONS
from lowering.verify.tool import DEFAULT_TIMEOUT

_SYMBOL_FLAGS = {
    "--allocator": "malloc(bytes)",
    "--aligned-allocator": "aligned_alloc(alignment, bytes)",
    "--deallocator": "free(pointer)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("proof options")
    group.add_argument(
        "--assume",
        action="append",
        default=[],
        choices=ASSUMPTIONS,
        help="take it that no dynamic stride is negative",
    )
    for flag, model in _SYMBOL_FLAGS.items():
        group.add_argument(
            flag, action="append", default=[], metavar="SYMBOL", help=f"a function like {model}"
        )
    group.add_argument(
        "--index-bitwidth",
        type=int,
        choices=(8, 16, 32, 64, 128),
        metavar="N",
        help="the width of index (default: inferred from the lowered code)",
    )
    for flag, default, what in (
        ("--timeout", DEFAULT_TIMEOUT, "each run of the tool"),
        ("--solver-timeout", Options().solver_timeout, "each query to the solver"),
    ):
        text = f"limit on {what} (default: {default:g})"
        group.add_argument(flag, type=_seconds, default=default, metavar="SECONDS", help=text)


def options_of(args: argparse.Namespace) -> Options:
    return Options(
        assume=frozenset(args.assume),
        allocators=tuple(args.allocator),
        aligned_allocators=tuple(args.aligned_allocator),
        deallocators=tuple(args.deallocator),
        index_width=args.index_bitwidth,
        solver_timeout=args.solver_timeout,
    )


def tool_of(args: argparse.Namespace) -> Tool:
    return Tool(args.tool, args.timeout)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not '{text}'")
