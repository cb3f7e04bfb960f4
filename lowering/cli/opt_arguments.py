"""The command line of `memref-opt`, which follows `mlir-opt`'s."""

from __future__ import annotations

import argparse
from typing import NoReturn, get_args

from lowering import __version__
from lowering.convert.options import Emit, ZeroSize, parse_flag
from lowering.report import Error

SPLIT_MARKER = "// -----"

_SWITCHES = {
    "no-size-checks": "omit the run-time trap on sizes that overflow",
    "trace-zero-size": "make the program say on stderr when it promotes or skips an empty request",
    "check": "prove the output right, and fail if it is not",
    "allow-unregistered-dialect": "accept ops of unknown dialects",
    "mlir-print-op-generic": "print the generic form",
    "mlir-print-debuginfo": "print locations",
    "mlir-print-local-scope": "print without aliases",
    "emit-bytecode": "write bytecode",
    "mlir-disable-threading": "keep MLIR to one thread",
    "mlir-timing": "print the time of each stage on stderr",
    "verify-each": "run MLIR's verifier after each pass; on unless given =false",
}
_EPILOG = """\
  --finalize-memref-to-llvm[=OPTIONS]
                        our pass, which runs last if it is not named; OPTIONS are
                        index-bitwidth=N, use-aligned-alloc and use-generic-functions
  --PASS[=OPTIONS]      any of MLIR's passes, in the order given

Flags take one dash or two."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="memref-opt",
        usage="memref-opt [FILE|-] [-o OUT] [options]",
        description="Lower memrefs to the LLVM dialect.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"memref-opt {__version__}")
    add("-o", dest="output", metavar="OUT", default="-", help="where to write; - is stdout")
    add("--emit", choices=get_args(Emit), default="mlir", help="how far to go (default: mlir)")
    add(
        "--zero-size",
        choices=get_args(ZeroSize),
        help="what an empty buffer asks its allocator for",
    )
    add("--pass-pipeline", metavar="PIPELINE", help="such as 'builtin.module(cse)'")
    add("--split-input-file", metavar="[=MARKER]", help=f"treat each '{SPLIT_MARKER}' part alone")
    add("--verify-diagnostics", metavar="[=only-expected]", help="check expected-* comments")
    for name, summary in _SWITCHES.items():
        add(f"--{name}", action="store_true", default=name == "verify-each", help=summary)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """The options, with `input` and with `passes`, the pass flags as pipeline elements."""
    parser = _parser()
    inputs: list[str] = []
    words, switches, passes = [], {}, []
    remaining = iter(argv)
    for word in remaining:
        name, equals, value = word.lstrip("-").partition("=")
        if word == "--":
            inputs += remaining
        elif word == "-" or not word.startswith("-"):
            inputs.append(word)
        elif name in _SWITCHES:
            switches[name.replace("-", "_")] = parse_flag(f"--{name}", value)
        elif name in ("split-input-file", "verify-diagnostics"):
            words.append(f"--{name}={value}")
        elif name in ("o", "emit", "zero-size", "pass-pipeline"):
            value = value if equals else next(remaining, "")
            if not value:
                parser.error(f"{word} needs a value")
            words.append(f"-o={value}" if name == "o" else f"--{name}={value}")
        elif name in ("h", "help", "version"):
            words.append("--version" if name == "version" else "--help")
        else:
            passes.append(f"{name}{{{value}}}" if value else name)
    args = parser.parse_args(words)
    if len(inputs) > 1:
        parser.error(f"expected one input file, not {len(inputs)}")
    if args.verify_diagnostics not in (None, "", "all", "only-expected"):
        parser.error("--verify-diagnostics takes all or only-expected")
    vars(args).update(switches, input=inputs[0] if inputs else "-", passes=passes)
    if args.emit_bytecode and (args.emit == "llvm-ir" or args.split_input_file is not None):
        parser.error("--emit-bytecode writes one MLIR module, so not LLVM IR or split parts")
    return args
