"""Right lowerings of a test's input, in several styles, and running FileCheck on any output."""

from __future__ import annotations

import contextlib
import io
import pathlib
import tempfile

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Error


def right_lowering(text: str, index_width: int | None, **options: object) -> str:
    """memref-opt's output. Raises `Error` if it refuses the input."""
    from lowering.convert.api import lower
    from lowering.convert.options import Options

    emit = options.pop("emit", "mlir")
    settings = Options(index_bitwidth=index_width, **options)  # type: ignore[arg-type]
    return lower(text, settings, emit=emit, allow_unregistered_dialects=True)  # type: ignore[arg-type]


def right_lowerings(text: str, index_width: int | None) -> list[str]:
    """Under each option, as a whole program, and with constants moved, shared and folded."""
    outputs = [right_lowering(text, index_width)]
    for options in (
        {"use_aligned_alloc": True},
        {"use_generic_functions": True},
        {"zero_size": "null"},
        {"size_checks": False},
        {"emit": "llvm-dialect"},
    ):
        with contextlib.suppress(Error):
            outputs.append(right_lowering(text, index_width, **options))
    with contextlib.suppress(Error):
        outputs.append(right_lowering(text, None))
    distinct = list(dict.fromkeys(outputs))
    return distinct + [_cleaned_up(output) for output in distinct]


def _cleaned_up(text: str) -> str:
    from mlir.passmanager import PassManager

    context = bindings.make_context(allow_unregistered=True, threads=False)
    module = Source(text).parse(context)
    PassManager.parse("builtin.module(canonicalize,cse)", context).run(module.operation)
    return str(module)


def filecheck_passes(checks: str, output: str) -> bool:
    from filecheck.main import main

    with tempfile.TemporaryDirectory(prefix="memref-check-") as scratch:
        check_file, input_file = pathlib.Path(scratch, "checks"), pathlib.Path(scratch, "output")
        check_file.write_text(checks, "utf-8")
        input_file.write_text(output + "\n", "utf-8")
        sink = io.StringIO()
        try:
            with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
                main(["filecheck", str(check_file), "--input-file", str(input_file)])
        except SystemExit as stop:
            return not stop.code
    return False
