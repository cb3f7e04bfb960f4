"""Judging the functions of a large module on several cores."""

from __future__ import annotations

import os
import pickle
import signal
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many items for each process, forking costs more than it saves.
_ITEMS_PER_JOB = 400
# Each process copies the pages that it touches, and memory is bounded.
_MAX_JOBS = 4


def job_count(wanted: int | None, items: int) -> int:
    # A fork copies locks, but not the threads that would release them.
    if threading.active_count() > 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min(wanted or min(cores or 1, _MAX_JOBS), items // _ITEMS_PER_JOB), 1)


def in_shares(
    work: Callable[[Sequence[Item], bool], Result], items: Sequence[Item], jobs: int
) -> list[Result]:
    """`work` on each share of `items`. It is told whether it runs in this process.

    A share whose process fails is done again here, where its exception can be raised.
    """
    shares = [items[len(items) * n // jobs : len(items) * (n + 1) // jobs] for n in range(jobs)]
    children: list[tuple[int, int]] = []
    try:
        for share in shares[1:]:
            reading, writing = os.pipe()
            if (child := os.fork()) == 0:
                try:
                    with open(writing, "wb") as pipe:
                        pipe.write(pickle.dumps(work(share, False)))
                finally:
                    os._exit(0)
            os.close(writing)
            children.append((child, reading))
        results = [work(shares[0], True)]
        for (_, reading), share in zip(children, shares[1:], strict=True):
            with open(reading, "rb", closefd=False) as answer:
                try:
                    results.append(pickle.load(answer))
                except (EOFError, pickle.UnpicklingError):
                    results.append(work(share, True))
        return results
    finally:
        for child, reading in children:
            os.close(reading)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
