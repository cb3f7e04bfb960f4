"""What a verification found, as plain data, and its text and JSON forms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from lowering.report import Finding, Kind, Position, Status, Verdict, note
from lowering.verify.tool import Run

KINDS = {
    Kind.UNDERSIZED: "A buffer is smaller than its type needs.",
    Kind.OVERSIZED: "A buffer is larger than its type and alignment need.",
    Kind.OVERFLOW: "A static size that does not fit index was accepted.",
    Kind.MISALIGNED: "A pointer lacks the alignment that is asked for or claimed.",
    Kind.DESCRIPTOR: "A descriptor field or a queried value is wrong.",
    Kind.ADDRESS: "An access reaches the wrong place, or moves the wrong value.",
    Kind.POISON: "A no-wrap or inbounds flag makes a valid value poison.",
    Kind.FREE: "The wrong pointer is freed, or the right one is not.",
    Kind.COPY: "A copy or fill misses elements or touches others.",
    Kind.NOT_LOWERED: "A memref op is left in the output.",
    Kind.INVALID_OUTPUT: "The tool's output is not valid MLIR.",
    Kind.CRASH: "The tool fails on valid input, or its code traps on it.",
}
_PLACES_SHOWN = 5


class Site(NamedTuple):
    """One op of the source, and the verdict on its lowering."""

    function: str
    op: str
    position: Position
    verdict: Verdict
    # One sentence: what is wrong, or why nothing was decided.
    message: str = ""
    kind: Kind | None = None
    expected: int | str | None = None
    actual: int | str | None = None
    # The values that trigger it, by name; empty if it is wrong for every input.
    counterexample: Mapping[str, int] | None = None
    # The same for sites that fail in the same way, whatever their sizes and names.
    cause: str = ""
    # The lowered ops at fault, as printed.
    lowered: tuple[str, ...] = ()
    # What is wrong, such as "bytes", "size 1", "stride 0", "offset", "aligned pointer".
    subject: str = ""
    # The counterexample holds only constants of the source.
    is_always_wrong: bool = False

    def to_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "function": self.function,
            "op": self.op,
            "location": str(self.position),
            "verdict": self.verdict.value,
        }
        if self.message:
            entry["message"] = self.message
        if self.kind:
            entry |= {
                "kind": self.kind.value,
                "expected": self.expected,
                "actual": self.actual,
                "counterexample": dict(self.counterexample or {}),
                "cause": self.cause,
                "lowered": list(self.lowered),
            }
        return entry


class Report(NamedTuple):
    """The verdicts on one input, in source order."""

    sites: tuple[Site, ...]
    # What the proofs take for granted.
    assumptions: tuple[str, ...] = ()
    # How the check was done: instrumentation, index width, calling convention.
    notes: tuple[str, ...] = ()
    instrumented: bool = False
    # The tool's run on the whole input, if it did not finish.
    failure: Run | None = None
    queries: tuple[str, ...] = ()
    index_width: int | None = None
    # The source lines at which the errors of a failed run point.
    blamed_lines: tuple[int, ...] = ()

    @property
    def status(self) -> Status:
        verdicts = {site.verdict for site in self.sites}
        return Status.of(
            findings=Verdict.REFUTED in verdicts, undecided=bool(verdicts - {Verdict.PROVED})
        )

    @property
    def summary(self) -> dict[str, int]:
        counts = Counter(site.verdict for site in self.sites)
        return {"sites": len(self.sites), **{verdict.value: counts[verdict] for verdict in Verdict}}

    def groups(self) -> list[list[Site]]:
        """The sites that are not proved, by cause, refuted ones first."""
        groups: dict[tuple[Verdict, str], list[Site]] = {}
        for site in self.sites:
            if site.verdict is not Verdict.PROVED:
                groups.setdefault((site.verdict, site.cause or site.message), []).append(site)
        return sorted(groups.values(), key=lambda group: group[0].kind is None)

    def findings(self) -> list[Finding]:
        """One error for each cause, and one warning for each reason to be undecided."""
        return [_finding(group) for group in self.groups()]

    def to_json(self) -> dict[str, Any]:
        return {
            "sites": [site.to_json() for site in self.sites],
            "findings": [
                {**group[0].to_json(), "count": len(group)}
                for group in self.groups()
                if group[0].kind
            ],
            "assumptions": list(self.assumptions),
            "instrumented": self.instrumented,
            "notes": list(self.notes),
            "summary": self.summary,
        }

    def __str__(self) -> str:
        lines = [*map(str, self.findings()), *(f"note: {text}" for text in self.notes)]
        if self.assumptions:
            lines += ["assumed:", *(f"  {text}" for text in self.assumptions)]
        counts = self.summary
        total = counts.pop("sites")
        verdicts = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        lines.append(f"{total} site{'s' * (total != 1)}: {verdicts or 'nothing to check'}")
        return "\n".join(lines)


def _finding(group: list[Site]) -> Finding:
    first, *others = group
    notes = []
    if first.counterexample and not first.is_always_wrong:
        values = ", ".join(f"{name} = {value}" for name, value in first.counterexample.items())
        notes.append(note(f"when {values}"))
    notes += [note(f"lowered to `{text}`") for text in first.lowered]
    for site in others[:_PLACES_SHOWN]:
        notes.append(note(f"the same at this {site.op}", site.position._replace(source_line=None)))
    if len(others) > _PLACES_SHOWN:
        notes.append(note(f"and at {len(others) - _PLACES_SHOWN} more sites"))
    severity, rule = ("error", first.kind) if first.kind else ("warning", first.verdict)
    return Finding(first.message, first.position, severity, rule.value, tuple(notes))
