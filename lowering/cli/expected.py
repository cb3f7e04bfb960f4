"""`--verify-diagnostics`: compares diagnostics with a file's `expected-error {{...}}` comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lowering.ir.source import Source
from lowering.report import Error, Finding, Position

_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *"
    r"(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)


class _Expectation(NamedTuple):
    written_at: Position
    severity: str
    # 0 is a diagnostic with no line.
    line: int
    text: str
    pattern: re.Pattern[str]


def mismatches(
    source: Source, findings: Iterable[Finding], *, only_expected: bool
) -> list[Finding]:
    """An error for each diagnostic that was not expected, and each expected one that is missing."""
    by_line: dict[int, list[_Expectation]] = {}
    for expectation in _expectations(source):
        by_line.setdefault(expectation.line, []).append(expectation)
    met, errors = set(), []
    for found in (each for finding in findings for each in (finding, *finding.notes)):
        matching = {
            expectation
            for expectation in by_line.get(found.position.line if found.position else 0, ())
            if expectation.severity == found.severity and expectation.pattern.search(found.message)
        }
        met |= matching
        if not matching and not only_expected:
            errors.append(Finding(f"unexpected {found.severity}: {found.message}", found.position))
    return errors + [
        Finding(
            f'expected {missing.severity} "{missing.text}" was not produced', missing.written_at
        )
        for expectations in by_line.values()
        for missing in expectations
        if missing not in met
    ]


def _expectations(source: Source) -> Iterator[_Expectation]:
    matches = {n: m for n, text in enumerate(source.lines, 1) if (m := _EXPECTATION.search(text))}
    for number, match in matches.items():
        severity, is_regex, where, text = match.groups()
        line = number
        if where in ("above", "below"):
            while line in matches:
                line += 1 if where == "below" else -1
        elif where != "unknown":
            line += int(where or 0)
        written_at = source.at(number, match.start() + 1)
        # With `-re`, what stands in inner double braces is a regular expression.
        parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        try:
            pattern = re.compile(
                "".join(f"(?:{p})" if n % 2 else re.escape(p) for n, p in enumerate(parts))
            )
        except re.error as error:
            raise Error(Finding(f"invalid regular expression: {error}", written_at)) from None
        line = 0 if where == "unknown" else source.lines_before + line
        yield _Expectation(written_at, severity, line, text, pattern)
