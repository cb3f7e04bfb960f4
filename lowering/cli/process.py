"""How a command starts and ends: exit statuses, signals, and crashes inside MLIR."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from lowering.ir.signals import STOP_SIGNALS
from lowering.report import Error

# Room for walks that recurse a few frames for each level of nesting that we allow.
_RECURSION_LIMIT = 20_000
# LLVM exits with 1 on a fatal error, so the child passes its own status 1 as this.
_OWN_STATUS_1 = 101


class _Stopped(KeyboardInterrupt):
    """Raised by a signal, so that scratch files and child processes are cleaned up."""


def run_command(name: str, command: Callable[[], int], error_status: int) -> NoReturn:
    """Run `command` in a child process and exit with its status.

    MLIR aborts or overflows its stack on some malformed input, which no handler in the same
    process survives. The parent turns that into an error.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    _open_standard_streams()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    lifeline, held_by_parent = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(held_by_parent)
        # If the parent is killed, the pipe closes and SIGIO stops the child.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        status = _run(name, command, error_status)
        os._exit(_OWN_STATUS_1 if status == 1 else status)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: _stop(child, number))
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if _stopped_by:
        _complain(f"{name}: interrupted")
        status = 128 + _stopped_by[0]
    elif status < 0:
        _complain(
            f"{name}: error: MLIR could not process this input ({signal.strsignal(-status)}); "
            "it is malformed, too deeply nested or too large"
        )
        status = error_status
    elif status == 1:
        _complain(f"{name}: error: a library gave up; after an IO failure, make room in TMPDIR")
        status = error_status
    os._exit(1 if status == _OWN_STATUS_1 else status)


def _open_standard_streams() -> None:
    # The next file opened would take a closed one's place. Using these still fails, as it should.
    for descriptor, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    # Always buffered: under PYTHONUNBUFFERED, a write that a full disk cuts short goes unnoticed.
    sys.stdout = open(1, "w", encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stderr = sys.stderr or open(2, "w", errors="replace", closefd=False)  # noqa: SIM115


_stopped_by: list[int] = []
_kept: list[object] = []


def keep_until_exit(owner: object) -> None:
    """Freeing a large module op by op takes time that exiting does not."""
    _kept.append(owner)


def _stop(child: int, number: int) -> None:
    _stopped_by.append(number)
    with contextlib.suppress(ProcessLookupError):
        os.kill(child, number)
    # Python sees no signal while it is inside MLIR or the solver.
    signal.alarm(2)


def _interrupt(number: int, _: object) -> None:
    for other in STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    raise _Stopped


def _run(name: str, command: Callable[[], int], error_status: int) -> int:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    # Collections at the default rate would scan every live wrapper of an op, over and over.
    gc.set_threshold(200_000, 50, 50)
    # The bindings import NumPy if they can, which doubles start-up; we use nothing that needs it.
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    # Binding all of MLIR's functions at once would take a fifth of start-up.
    sys.setdlopenflags(os.RTLD_LAZY)
    try:
        for number in STOP_SIGNALS:
            signal.signal(number, _interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        try:
            status = int(command())
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else 0
        sys.stdout.flush()
    except Error as error:
        for finding in error.findings:
            _complain(str(finding) if finding.position else f"{name}: {finding}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _complain(f"{name}: error: {place}{error.strerror or error}")
    except MemoryError:
        _complain(f"{name}: error: out of memory")
    except ImportError as error:
        _complain(f"{name}: error: a library is missing, or memory is short: {error}")
    except Exception:
        # Status 1 would read as a finding.
        _complain(f"{name}: internal error; please report it with the input and this trace")
        sys.excepthook(*sys.exc_info())
    else:
        return status
    return error_status


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr, flush=True)
