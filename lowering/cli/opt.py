"""`memref-opt`: takes `mlir-opt`'s place in a RUN line."""

from __future__ import annotations

import sys
from typing import NoReturn

from lowering.cli import opt_arguments
from lowering.cli.process import run_command


def main() -> NoReturn:
    run_command("memref-opt", lambda: run(sys.argv[1:]), error_status=1)


def run(argv: list[str]) -> int:
    args = opt_arguments.parse(argv)
    # MLIR loads only now, so that --help and usage errors are instant.
    from lowering.cli.opt_run import lower_file

    return lower_file(args)
