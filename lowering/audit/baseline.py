"""Known findings: an earlier JSON report, against which only new findings count."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from lowering.audit.bench import MEMORY_ERROR, MEMORY_ERROR_CAUSE
from lowering.audit.results import NEVER_LOWERED, Audit, Fault
from lowering.report import Error, Finding, Position


class _Known(NamedTuple):
    kind: str
    cause: str
    triggers: frozenset[str]

    def covers(self, fault: Fault) -> bool:
        """Another seed may shrink a fault less far, but a fault with fewer triggers is worse."""
        same = (self.kind, self.cause) == (fault.kind.value, fault.cause)
        if fault.cause == NEVER_LOWERED:
            return same and self.triggers >= set(fault.triggers)
        # The op is among the triggers wherever it matters.
        return same and self.triggers <= set(fault.triggers)


class Baseline:
    """Read before the audit starts, so that a bad file costs no time."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self._findings: list[_Known] = []
        self._undecided: set[tuple[str, str]] = set()
        self._not_lowered: set[str] = set()
        for path in paths:
            place = Position(os.fspath(path))
            try:
                with open(path, "rb") as file:
                    report = json.load(file)
                for f in report["findings"]:
                    # A stored report may name any one of the ways in which a stray access ends.
                    cause = MEMORY_ERROR_CAUSE if MEMORY_ERROR.fullmatch(f["cause"]) else f["cause"]
                    self._findings.append(_Known(f["kind"], cause, frozenset(f["triggers"])))
                self._undecided |= {(d["op"], d["reason"]) for d in report.get("undecided", ())}
                self._not_lowered |= set(report.get("not_lowered", ()))
            except OSError as error:
                raise Error(Finding(f"cannot read: {error.strerror}", place)) from None
            except (ValueError, KeyError, TypeError, RecursionError):
                message = "not a baseline: expected the report of `audit --format=json`"
                raise Error(Finding(message, place)) from None

    def applied_to(self, audit: Audit) -> Audit:
        """The audit, with what this baseline lists marked as known."""
        return audit._replace(
            findings=[fault._replace(known=self._lists(fault)) for fault in audit.findings],
            undecided=[
                doubt._replace(known=(doubt.op, doubt.reason) in self._undecided)
                for doubt in audit.undecided
            ],
            known_not_lowered=frozenset(self._not_lowered),
        )

    def _lists(self, fault: Fault) -> bool:
        return any(known.covers(fault) for known in self._findings)
