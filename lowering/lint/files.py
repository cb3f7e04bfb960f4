"""Checking many files, on several cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from lowering.ir.forking import spread
from lowering.ir.source import Source
from lowering.lint.linter import DEFAULTS, Options, Report, lint
from lowering.report import Error
from lowering.smt.solver import trim_caches


def lint_files(
    paths: Iterable[str | os.PathLike[str]],
    options: Options = DEFAULTS,
    progress: Callable[[int, int], None] | None = None,
) -> list[Report | Error]:
    """A result for each path. One bad file does not keep the others from being checked."""
    options.validate()
    files, process = list(paths), os.getpid()
    # A pipe cannot be read again if a worker dies. A few files are better divided within.
    is_shared = len(files) >= 2 * options.jobs and all(map(os.path.isfile, files))

    def check(number: int) -> Report | Error:
        if progress and os.getpid() == process:
            progress(number, len(files))
        trim_caches()
        try:
            return lint(
                Source.read(files[number]), options._replace(jobs=1) if is_shared else options
            )
        except Error as error:
            return error

    return list(spread(check, len(files), options.jobs if is_shared else 1))
