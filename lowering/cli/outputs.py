"""Finding out before the work is done that its result cannot be written."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from lowering.ir.output import replacing
from lowering.report import Error, Finding, Position


class _TrialError(Exception):
    """Leaves `replacing` with the file as it was."""


def check_output(path: str, inputs: Iterable[str | None]) -> None:
    """Raise `Error` if `path` cannot be written, or if that would destroy one of `inputs`."""
    if path == "-":
        return
    for given in filter(None, inputs):
        if os.path.isfile(path) and os.path.isfile(given) and os.path.samefile(path, given):
            raise Error(Finding("cannot write: it is also an input", Position(path)))
    with contextlib.suppress(_TrialError), replacing(path):
        raise _TrialError
