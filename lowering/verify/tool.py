"""Running the tool under test, so that nothing it does can hang or outlive us."""

from __future__ import annotations

import contextlib
import enum
import os
import selectors
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

from lowering.ir.children import child_process
from lowering.report import Error

DEFAULT_TIMEOUT = 60.0
# Lowering makes a program longer, but not by this much.
_OUTPUT_FLOOR, _OUTPUT_GROWTH = 64 << 20, 200
_DIAGNOSTICS_KEPT = 1 << 20
_DUMP = b"Stack dump:"
# LLVM's tools take longer to put names on the stack trace of a crash than to start and run.
_QUICK_CRASHES = {"LLVM_DISABLE_SYMBOLIZATION": "1", "LLVM_ENABLE_SYMBOLIZER_MARKUP": "1"}


class Outcome(enum.StrEnum):
    FINISHED = "finished"
    REFUSED = "refused"  # It exited with a failure and an `error:` diagnostic.
    CRASHED = "crashed"  # It died of a signal, or failed with no diagnostic.
    TIMED_OUT = "timed-out"
    FLOODED = "flooded"


class Run(NamedTuple):
    """What one run gave. `summary` finishes the sentence "the tool ..."."""

    outcome: Outcome
    output: bytes = b""
    diagnostics: str = ""
    summary: str = ""


class Tool:
    """A command that reads MLIR on standard input, or from the file that replaces `{}`."""

    def __init__(self, argv: Sequence[str], timeout: float = DEFAULT_TIMEOUT) -> None:
        self.argv = tuple(argv)
        self.timeout = timeout

    def __str__(self) -> str:
        return shlex.join(self.argv)

    def run(self, text: bytes) -> Run:
        """Run it once. Raises `Error` only if it cannot be started."""
        is_named = "{}" in self.argv
        # A file with no name cannot be left behind.
        scratch = tempfile.NamedTemporaryFile if is_named else tempfile.TemporaryFile
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(scratch(prefix="memref-check-", suffix=".mlir"))
            file.write(text)
            file.seek(0)
            starting = child_process(
                [file.name if word == "{}" else word for word in self.argv],
                stdin=subprocess.DEVNULL if is_named else file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**_QUICK_CRASHES, **os.environ},
            )
            try:
                process = stack.enter_context(starting)
            except OSError as error:
                raise Error(f"cannot start '{self.argv[0]}': {error.strerror}") from None
            run = self._collect(process, _OUTPUT_FLOOR + _OUTPUT_GROWTH * len(text))
        if is_named:
            return run._replace(diagnostics=run.diagnostics.replace(file.name, "<stdin>"))
        return run

    def _collect(self, process: subprocess.Popen[bytes], limit: int) -> Run:
        assert process.stdout and process.stderr
        output, errors = bytearray(), bytearray()
        pipes = {process.stdout: output, process.stderr: errors}
        deadline = time.monotonic() + self.timeout
        status = None

        def is_enough() -> bool:
            return time.monotonic() > deadline or len(output) + len(errors) > limit

        if _drain(process, pipes, is_enough):
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(max(deadline - time.monotonic(), 0))
        said = errors[:_DIAGNOSTICS_KEPT].decode(errors="replace")
        if len(output) + len(errors) > limit:
            return Run(Outcome.FLOODED, b"", said, f"printed more than {limit >> 20} MiB")
        if status is None:
            return Run(Outcome.TIMED_OUT, b"", said, f"timed out after {self.timeout:g} s")
        if status == 0:
            return Run(Outcome.FINISHED, bytes(output), said)
        if status < 0:
            return Run(Outcome.CRASHED, b"", said, f"died ({signal.strsignal(-status)})")
        # A shell reports its child's signal as 128 and up.
        refused = status < 128 and "error:" in said and _DUMP not in errors
        outcome = Outcome.REFUSED if refused else Outcome.CRASHED
        return Run(outcome, b"", said, f"exited with status {status}")


def _drain(
    process: subprocess.Popen[bytes],
    pipes: dict[IO[bytes], bytearray],
    is_enough: Callable[[], bool],
) -> bool:
    """Read until the tool is done with its pipes. False if `is_enough` came first."""
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in pipes.items():
            selector.register(pipe, selectors.EVENT_READ, buffer)
        while selector.get_map():
            if is_enough():
                return False
            # A child that the tool left running may hold the pipes open for ever.
            exited = process.poll() is not None
            ready = selector.select(0.2)
            if exited and not ready:
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 20):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
    return True


class FunctionTool(Tool):
    """A lowering in this process, from text to text. It refuses by raising `Error`."""

    def __init__(self, lower: Callable[[str], str], name: str = "the lowering") -> None:
        super().__init__([name])
        self._lower = lower

    def run(self, text: bytes) -> Run:
        try:
            return Run(Outcome.FINISHED, self._lower(text.decode(errors="replace")).encode())
        except Error as error:
            return Run(Outcome.REFUSED, b"", str(error), "reported an error")
