"""Running a command under a memory cap and a time limit, and seeing what it leaves behind."""

import contextlib
import os
import pathlib
import resource
import signal
import subprocess
import time
from typing import NamedTuple

MEMORY = 2 << 30
SECONDS = 30


class Ended(NamedTuple):
    status: int
    output: str
    errors: str


def wait_until(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def processes_in(folder):
    """Those that run in `folder`, as all that a command starts there do. A zombie has none."""
    found = []
    for link in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (link / "cwd").readlink() == folder.resolve():
                found.append(int(link.name))
    return found


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_capped(command, folder, *, prepare=None, meanwhile=None, **options):
    """Run in `folder`, and require no traceback, no process left, and no file made or changed.

    `prepare` runs in the new process before the command does; `meanwhile` is given the process.
    """

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if prepare:
            prepare()

    before = files_in(folder)
    settings = {
        "TMPDIR": str(folder),
        # Each thread reserves an arena of its own, which on many cores would use up the cap.
        "MALLOC_ARENA_MAX": "2",
        # Containers often set this, and it changes how a write fails.
        "PYTHONUNBUFFERED": "1",
        # Compiling the sources would take longer than most of these runs. Under a limit on file
        # size, though, Python would cache them cut short.
        "PYTHONDONTWRITEBYTECODE": "1" if prepare else "",
    }
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | settings, preexec_fn=limit, **streams | options
    ) as process:
        try:
            if meanwhile:
                meanwhile(process)
            printed = process.communicate(timeout=SECONDS)
            assert wait_until(lambda: not processes_in(folder), 5), "a process was left running"
        finally:
            for pid in processes_in(folder):
                os.kill(pid, signal.SIGKILL)
    ended = Ended(process.returncode, *((text or b"").decode(errors="replace") for text in printed))
    assert "Traceback" not in ended.output + ended.errors, ended
    assert files_in(folder) == before
    return ended
