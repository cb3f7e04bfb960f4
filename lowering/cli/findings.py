"""The JSON form of a finding that has a rule."""

from __future__ import annotations

from typing import Any

from lowering.report import Finding


def finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        **_located(finding),
        "notes": [_located(note) for note in finding.notes],
    }


def _located(finding: Finding) -> dict[str, str | None]:
    location = str(finding.position) if finding.position else None
    return {"location": location, "message": finding.message}
