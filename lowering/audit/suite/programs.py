"""Regression tests for the refuted sites of a user's own program."""

from __future__ import annotations

import os
import pathlib
import re
from collections.abc import Iterator

from lowering.audit.suite.compose import Specimen, Test, make_test, with_distinct_names
from lowering.audit.suite.directory import write_suite
from lowering.audit.suite.extract import excerpts_of
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.verify import Options, Report, Site, Tool, verify_tool

_CONSTANT = re.compile(r"llvm\.mlir\.constant\(\d+ :")


def write_tests(
    directory: str | os.PathLike[str],
    source: Source,
    report: Report,
    tool: Tool | None,
    options: Options | None = None,
    after: Source | None = None,
) -> list[pathlib.Path]:
    """Write a lit suite with a test for each finding of `verify`, and return the tests' paths.

    With no tool to run again, patterns are tried on the ops at fault and `after`'s constants.
    """
    constants = _CONSTANT.findall("\n".join(after.lines)) if after else []
    options = options or Options()
    module = source.parse(bindings.make_context(allow_unregistered=True))

    def specimen_of(site: Site) -> Specimen:
        """The smallest part of the program that still fails."""
        excerpts: Iterator[str] = excerpts_of(module, source, site)
        if tool is None:
            return Specimen(
                next(excerpts), site, "\n".join([*site.lowered, *dict.fromkeys(constants)])
            )
        for text in excerpts:
            for again in verify_tool(Source(text), tool, options).sites:
                if (again.op, again.kind) == (site.op, site.kind):
                    return Specimen(text, again)
        return Specimen(text, site)

    tests: list[Test | None] = [
        make_test([specimen_of(group[0])], tool, options, report.index_width)
        for group in report.groups()
        if group[0].kind
    ]
    return write_suite(directory, filter(None, with_distinct_names(tests)), tool)
