"""Forked worker processes that keep their caches between tasks and never outlive the run."""

from __future__ import annotations

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from lowering.ir.signals import STOP_SIGNALS
from lowering.report import Error

_GRACE_SECONDS = 1
_TASKS_PER_COLLECTION = 16


class Workers[State]:
    """Runs `task(state, argument)` in parallel. The state is inherited, never pickled.

    The standard pools cannot say which task a dead worker had, and MLIR does abort on some of
    what a faulty tool prints.
    """

    def __init__(self, state: State, jobs: int) -> None:
        self.state = state
        self.jobs = jobs
        self._processes: dict[Connection, BaseProcess] = {}
        self._idle: list[Connection] = []

    def __enter__(self) -> Workers[State]:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Later tasks go to new workers, which inherit the state as it is then."""
        self._idle.clear()
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for pipe, process in list(self._processes.items()):
            process.join(max(deadline - time.monotonic(), 0))
            self._retire(pipe)

    def run[Result](
        self,
        task: Callable[[State, Any], Result],
        arguments: Sequence[Any],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Iterator[tuple[int, Result | None]]:
        """Each argument's position and result, as they finish; `None` if the worker died.

        `meanwhile` is called here once no task is left waiting for a worker.
        """
        waiting = deque(enumerate(arguments))
        busy: dict[Connection, int] = {}
        while waiting or busy:
            while waiting and len(busy) < self.jobs:
                pipe = self._idle.pop() if self._idle else self._start()
                busy[pipe], argument = waiting.popleft()
                pipe.send((task, argument))
            if not waiting:
                meanwhile()
            ready = wait(list(busy))
            for pipe in [pipe for pipe in busy if pipe in ready]:
                try:
                    result = pipe.recv()
                    self._idle.append(pipe)
                except (EOFError, ConnectionError):
                    result = None
                    self._retire(pipe)
                if isinstance(result, Exception):
                    raise result
                yield busy.pop(pipe), result

    def map[Result](
        self, task: Callable[[State, Any], Result], arguments: Sequence[Any]
    ) -> list[Result | None]:
        results = dict(self.run(task, arguments))
        return [results[position] for position in range(len(arguments))]

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(self.state, theirs, [ours, *self._processes])
        )
        # A signal between the fork and the next line would leave a worker that nobody stops.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        # A worker that collected an inherited MLIR context would wait for threads that it lacks.
        gc.freeze()
        try:
            process.start()
            self._processes[ours] = process
        finally:
            gc.unfreeze()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()
        return ours

    def _retire(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        # Python sees no signal while it is inside MLIR or the solver.
        process.kill()
        process.join()
        pipe.close()


def _interrupt(*_: object) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _serve(state: object, pipe: Connection, inherited: list[Connection]) -> None:
    # With the parent's ends closed here, its death reads as the end of the pipe.
    for other in inherited:
        other.close()
    # The exception unwinds through the tool's run, which stops the tool.
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        for number in STOP_SIGNALS:
            signal.signal(number, _interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        # The collector would mostly scan the checker's caches, in vain.
        gc.disable()
        for done in itertools.count(1):
            task, argument = pipe.recv()
            try:
                result = task(state, argument)
            except Exception as error:
                expected = isinstance(error, (Error, OSError, MemoryError))
                result = error if expected else RuntimeError(traceback.format_exc())
            pipe.send(result)
            if done % _TASKS_PER_COLLECTION == 0:
                gc.collect()
    os._exit(0)
