"""Comments that silence findings, spelt as for clang-tidy."""

from __future__ import annotations

import re
from collections import defaultdict

from lowering.ir.source import Source
from lowering.report import Finding

_COMMENT = re.compile(r'(?:[^"/]|/(?!/)|"(?:[^"\\]|\\.)*")*//(.*)')
_DIRECTIVE = re.compile(r"\bNOLINT(NEXTLINE|BEGIN|END)?\b(?:\(([^)]*)\))?")
_EVERY_RULE = "*"


class Suppressions:
    def __init__(self, source: Source) -> None:
        self._file = source.name
        self._rules: defaultdict[int, set[str]] = defaultdict(set)
        begun: set[str] = set()
        for number, line in enumerate(source.lines if b"NOLINT" in source.data else (), 1):
            comment = _COMMENT.match(line) if "NOLINT" in line else None
            for kind, listed in _DIRECTIVE.findall(comment[1]) if comment else ():
                rules = set(listed.replace(",", " ").split()) or {_EVERY_RULE}
                if kind == "BEGIN":
                    begun |= rules
                elif kind == "END":
                    begun -= rules if listed else set(begun)
                else:
                    self._rules[number + (kind == "NEXTLINE")] |= rules
            if begun:
                self._rules[number] |= begun

    def silences(self, finding: Finding) -> bool:
        position = finding.position
        if position is None or position.file != self._file:
            return False
        return not self._rules[position.line].isdisjoint({finding.rule, _EVERY_RULE})
