"""Wherever a signal lands, a tool that was started is stopped."""

import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from lowering.verify import Outcome, Tool


def has_gone(pid):
    """Killed or reaped; a process that still runs is killed here, so that a failure ends."""
    try:
        for _ in range(500):
            if os.waitpid(pid, os.WNOHANG)[0]:
                return True
            threading.Event().wait(0.01)
    except ChildProcessError:
        return True
    os.kill(pid, signal.SIGKILL)
    return False


def interrupt_at_line(count):
    """A trace function that presses Ctrl-C before the `count`th line of ours or of `Popen`."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("tool.py", "children.py", "subprocess.py")):
            return None
        if event == "line" and frame.f_code.co_name != "__del__" and next(lines) == count:
            signal.raise_signal(signal.SIGINT)
        return trace

    return trace


def test_an_interrupt_at_any_line_stops_the_tool(monkeypatch):
    made = []

    class Recorded(subprocess.Popen):
        def __new__(cls, *_, **__):
            made.append(super().__new__(cls))
            return made[-1]

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    # It has timed out at once, so the clean-up's lines are reached with the tool still running.
    tool, started = Tool(["sleep", "600"], timeout=0), 0
    for count in itertools.count():
        # A shell's background job starts with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.settrace(interrupt_at_line(count))
        try:
            assert tool.run(b"").outcome is Outcome.TIMED_OUT
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        if pid := made and getattr(made.pop(), "pid", None):
            assert has_gone(pid), count
            started += 1
    assert started > 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_handler_that_returns_leaves_the_tool_alone(number):
    seen = []

    def handler(number, _):
        seen.append(number)

    previous = signal.signal(number, handler)
    try:
        run = Tool(["sh", "-c", f"kill -{number:d} $PPID; sleep 0.05; cat"]).run(b"text")
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, previous)
    assert (run.output, seen) == (b"text", [number])


def test_a_tool_runs_from_any_thread():
    runs = []
    thread = threading.Thread(target=lambda: runs.append(Tool(["cat", "{}"]).run(b"text")))
    thread.start()
    thread.join()
    assert runs[0].output == b"text"
