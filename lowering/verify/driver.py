"""The entry points of verification."""

from __future__ import annotations

from collections.abc import Callable

from lowering.ir.source import Source
from lowering.report import Error
from lowering.verify.options import Options
from lowering.verify.results import Report
from lowering.verify.tool import Tool

Progress = Callable[[int, int], None]


def verify_tool(
    source: Source, tool: Tool, options: Options | None = None, progress: Progress | None = None
) -> Report:
    raise Error("verify is not built yet")


def verify_pair(
    before: Source, after: Source, options: Options | None = None, progress: Progress | None = None
) -> Report:
    raise Error("verify is not built yet")
