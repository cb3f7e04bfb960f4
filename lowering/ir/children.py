"""Running another program, so that neither it nor what it starts outlives the run."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from lowering.ir.signals import STOP_SIGNALS


@contextlib.contextmanager
def child_process(argv: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A `Popen` in a process group of its own, which is killed when the block ends.

    Until `Popen` returns nothing knows the process, so a signal's handler waits for that.
    Blocking the signals would not do: another thread can take them, and the child inherits it.
    """
    process: subprocess.Popen[bytes] | None = None
    postponed: list[int] = []
    handlers: dict[int, Any] = {}
    is_starting = False

    def kill() -> None:
        if process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def on_signal(number: int, frame: FrameType | None) -> None:
        if is_starting:
            postponed.append(number)
            return
        try:
            handlers[number](number, frame)
        except BaseException:
            # This may be raised anywhere, even in the clean-up below.
            kill()
            raise

    try:
        # Only the main thread runs handlers.
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, on_signal)
        is_starting = True
        try:
            process = subprocess.Popen(argv, start_new_session=True, **options)
        finally:
            is_starting = False
            for late in postponed:
                signal.raise_signal(late)
        yield process
    finally:
        kill()
        for caught, handler in handlers.items():
            # A handler may have put another in its place.
            if signal.getsignal(caught) is on_signal:
                signal.signal(caught, handler)
        if process is not None:
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
            # An interrupted `poll` can keep its lock, on which a plain `wait` would hang.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
