"""Findings, verdicts and exit statuses, and their text, JSON and SARIF forms."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

# A generated line can be megabytes long; a diagnostic shows the part around its column.
_EXCERPT_WIDTH = 200


class Status(enum.IntEnum):
    """The exit status of `memref-check`."""

    OK = 0
    FINDINGS = 1
    USAGE = 2
    UNDECIDED = 3

    @classmethod
    def of(cls, *, findings: bool, undecided: bool = False) -> Status:
        return cls.FINDINGS if findings else cls.UNDECIDED if undecided else cls.OK


class Verdict(enum.StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"
    UNSUPPORTED = "unsupported"


class Kind(enum.StrEnum):
    """The way in which a lowering is wrong."""

    UNDERSIZED = "undersized"
    OVERSIZED = "oversized"
    OVERFLOW = "overflow"
    MISALIGNED = "misaligned"
    DESCRIPTOR = "descriptor"
    ADDRESS = "address"
    POISON = "poison"
    FREE = "free"
    COPY = "copy"
    NOT_LOWERED = "not-lowered"
    INVALID_OUTPUT = "invalid-output"
    CRASH = "crash"


class Position(NamedTuple):
    """A place in a file. Lines and byte columns count from 1; line 0 is the file as a whole."""

    file: str
    line: int = 0
    column: int = 0
    source_line: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    @property
    def character_column(self) -> int:
        if self.source_line is None:
            return self.column
        before = self.source_line.encode()[: max(self.column - 1, 0)]
        return len(before.decode(errors="ignore")) + 1

    def excerpt(self) -> list[str]:
        """The source line with a caret under the column."""
        if not self.source_line:
            return []
        column = self.character_column - 1
        start = max(column - _EXCERPT_WIDTH // 2, 0) if column > _EXCERPT_WIDTH - 20 else 0
        shown = self.source_line[start : start + _EXCERPT_WIDTH]
        shown = "".join(c if c.isprintable() or c == "\t" else "?" for c in shown)
        return [shown, "".join(c if c == "\t" else " " for c in shown[: column - start]) + "^"]


class Finding(NamedTuple):
    """Something to tell the user, in a compiler's form. `rule` is a lint rule or a `Kind`."""

    message: str
    position: Position | None = None
    severity: str = "error"
    rule: str | None = None
    notes: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        place = f"{self.position}: " if self.position else ""
        rule = f"{self.rule}: " if self.rule else ""
        lines = [f"{place}{self.severity}: {rule}{self.message}"]
        if self.position:
            lines += self.position.excerpt()
        return "\n".join(lines + [str(note) for note in self.notes])


def note(message: str, position: Position | None = None) -> Finding:
    return Finding(message, position, "note")


class Error(Exception):
    """Bad input or usage. `str()` gives the diagnostics as the commands print them."""

    def __init__(self, *problems: Finding | str) -> None:
        self.findings = tuple(Finding(p) if isinstance(p, str) else p for p in problems)
        super().__init__(*self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def to_json(document: Mapping[str, Any]) -> str:
    import json

    return json.dumps(document, indent=2) + "\n"


def to_sarif(findings: Iterable[Finding], rules: Mapping[str, str], version: str) -> str:
    """A SARIF 2.1.0 log. `rules` describes each rule that a finding may name."""
    results = []
    for finding in findings:
        text = "\n".join([finding.message, *(f"note: {n.message}" for n in finding.notes)])
        result = {"ruleId": finding.rule, "level": finding.severity, "message": _message(text)}
        if finding.position:
            result["locations"] = [_sarif_location(finding.position)]
        related = [
            {"id": number, "message": _message(n.message), **_sarif_location(n.position)}
            for number, n in enumerate(finding.notes)
            if n.position
        ]
        results.append({**result, "relatedLocations": related} if related else result)
    driver = {
        "name": "memref-check",
        "version": version,
        "rules": [
            {"id": rule, "shortDescription": {"text": text}, "help": {"text": text}}
            for rule, text in rules.items()
        ],
    }
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return to_json({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _message(text: str) -> Any:
    # SARIF reads `[text](target)` in a message as a link, and `{0}` as a placeholder.
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def _sarif_location(position: Position) -> dict[str, Any]:
    import os
    import pathlib
    import urllib.parse

    path = pathlib.Path(position.file)
    if path.is_absolute() and path.is_relative_to(os.getcwd()):
        path = path.relative_to(os.getcwd())
    uri = path.as_uri() if path.is_absolute() else urllib.parse.quote(os.fsencode(path))
    region = {
        "startLine": max(position.line, 1),
        "startColumn": max(position.character_column, 1),
    }
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
