"""An audit as text: the findings, the table of ops by properties, and a summary."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

from lowering.audit.results import NEVER_LOWERED, Audit, Fault
from lowering.audit.table import PROPERTIES, PROVED, REFUTED, UNDECIDED

_DOUBTS_SHOWN = 5


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def notes_of(fault: Fault) -> list[str]:
    notes = []
    if fault.counterexample:
        notes.append("when " + ", ".join(f"{k} = {v}" for k, v in fault.counterexample.items()))
    notes += [f"lowered to `{text}`" for text in fault.lowered]
    ops = f" of {', '.join(fault.ops)}" if len(fault.ops) > 1 else ""
    aside = f"; {fault.set_aside:,} more like them were not run" if fault.set_aside else ""
    notes.append(f"seen in {counted(fault.count, 'case')}{ops}{aside}")
    if fault.test:
        notes.append(f"test: {fault.test.name}{'' if fault.test.confirmed else ' (not confirmed)'}")
    return notes


def remarks_of(audit: Audit) -> list[str]:
    """What was left out, and why."""
    remarks = []
    if audit.not_lowered:
        remarks.append(f"not lowered at all, so not checked: {', '.join(audit.not_lowered)}")
    if audit.unavailable:
        ops = ", ".join(audit.unavailable)
        remarks.append(f"not in MLIR {audit.dialect.version}'s dialect, so not checked: {ops}")
    return remarks


def summary_of(audit: Audit) -> str:
    summary = audit.summary
    verdicts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in audit.cases.items() if n)
    findings = counted(summary["findings"], "finding") if audit.findings else "no findings"
    new = f", {summary['new']} new" if summary["new"] != summary["findings"] else ""
    return f"{counted(summary['cases'], 'case')}: {verdicts or 'nothing to check'}; {findings}{new}"


def findings_text(audit: Audit) -> str:
    blocks = []
    for fault in audit.findings:
        lines = [f"{'known' if fault.known else 'error'}: {fault.kind.value}: {fault.message}"]
        if fault.cause != NEVER_LOWERED and not fault.known:
            lines += [_indented(fault.input), *(f"note: {note}" for note in notes_of(fault))]
        blocks.append("\n".join(lines))
    doubts = [doubt for doubt in audit.undecided if not doubt.known]
    for doubt in doubts[:_DOUBTS_SHOWN]:
        what = f"{counted(doubt.count, 'case')} of {doubt.op}"
        blocks.append(
            f"warning: undecided: {what}: {doubt.reason}\n{_indented(doubt.input)}".strip()
        )
    if len(doubts) > _DOUBTS_SHOWN:
        blocks.append(f"warning: {len(doubts) - _DOUBTS_SHOWN} more reasons are in the JSON report")
    text = "".join(f"{block}\n\n" for block in blocks)
    text += "".join(f"note: {remark}\n" for remark in remarks_of(audit))
    # Some of it is the tool's own words, which may hold terminal controls.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def table_rows(audit: Audit) -> list[list[str]]:
    """A header and a row for each op. A cell is `proved`, or `proved/refuted/undecided`."""
    ops = audit.table
    names = [name for name in PROPERTIES if any(name in row for row in ops.values())]
    rows = [[op, *(_cell(row.get(name)) for name in names)] for op, row in ops.items()]
    return [["proved/refuted/undecided", *names], *rows] if rows else []


def _cell(counts: Mapping[str, int] | None) -> str:
    if counts is None:
        return "-"
    if counts[REFUTED] or counts[UNDECIDED]:
        return f"{counts[PROVED]}/{counts[REFUTED]}/{counts[UNDECIDED]}"
    return str(counts[PROVED])


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip(), "    ")
