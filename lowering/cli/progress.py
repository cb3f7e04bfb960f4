"""A progress bar on standard error, drawn only on a terminal and only for a long run."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 0.5


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how much is done and the total."""
    next_draw = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    bar: Any = None

    def update(done: int, total: int) -> None:
        nonlocal bar, next_draw
        if time.monotonic() < next_draw:
            return
        next_draw = time.monotonic() + 0.1
        if bar is None:
            from rich import console, progress

            bar = progress.Progress(
                *progress.Progress.get_default_columns(),
                progress.MofNCompleteColumn(),
                console=console.Console(stderr=True),
                transient=True,
                # A refresh thread could hold a lock while a worker is forked.
                auto_refresh=False,
            )
            bar.add_task(description)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    try:
        yield update
    finally:
        if bar is not None:
            bar.stop()
