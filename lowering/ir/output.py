"""Writing a file so that it is either whole or left as it was."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterator

from lowering.report import Error, Finding, Position


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """Yield a path to write, which takes the place of `path` if the block succeeds."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe is written in place; a directory fails here.
            if os.path.isdir(path):
                open(path, "wb").close()
            yield os.fspath(path)
            return
        target = os.path.realpath(path)
        scratch = os.path.join(os.path.dirname(target), f".memref-{os.urandom(6).hex()}.tmp")
        open(scratch, "xb").close()
        try:
            if os.path.exists(target):
                os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
            yield scratch
            os.replace(scratch, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(scratch)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(Finding(f"cannot write: {error.strerror}", Position(os.fspath(path)))) from None


def write_file(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a whole file; `-` is standard output."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    with replacing(path) as scratch, open(scratch, "wb") as file:
        file.write(data)
