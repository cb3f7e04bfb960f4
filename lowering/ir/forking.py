"""Runs a function on several cores, in copies of this process that share its parsed IR."""

from __future__ import annotations

import gc
import os
import signal
from collections.abc import Callable, Iterable


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread[T](work: Callable[[int], T], count: int, jobs: int) -> Iterable[T]:
    """`work(0)` to `work(count - 1)`, on up to `jobs` cores. On one core it is lazy."""
    jobs = min(jobs, count)
    if jobs > 1 and (shares := map_forked(lambda job: [*map(work, range(job, count, jobs))], jobs)):
        return [shares[number % jobs][number // jobs] for number in range(count)]
    # What killed a worker happens again here, where it is reported.
    return map(work, range(count))


def map_forked[T](work: Callable[[int], T | None], count: int, here: int = 1) -> list[T] | None:
    """`work` on `range(count)`, past the first `here` in children; `None` if any gives it or dies.

    Results are pickled. `multiprocessing` would take longer to start than this saves.
    """
    import pickle

    children = {}
    # A child that collected an inherited MLIR context would wait for ever on its threads.
    if count > here:
        gc.freeze()
    try:
        for number in range(here, count):
            reading, writing = os.pipe()
            if (child := os.fork()) == 0:
                try:
                    with open(writing, "wb") as pipe:
                        pickle.dump(work(number), pipe)
                finally:
                    os._exit(0)
            os.close(writing)
            children[child] = open(reading, "rb")  # noqa: SIM115
        results = [*map(work, range(here))]
        try:
            results += [pickle.load(pipe) for pipe in children.values()]
        except (EOFError, pickle.UnpicklingError):
            return None
        finished = [result for result in results if result is not None]
        return finished if len(finished) == count else None
    finally:
        if count > here:
            gc.unfreeze()
        for child, results_pipe in children.items():
            results_pipe.close()
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
