"""Audits as one self-contained HTML page, with the tools side by side."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from lowering.audit.results import NEVER_LOWERED, Audit, Fault
from lowering.audit.table import PROPERTIES, PROVED, REFUTED, UNDECIDED
from lowering.audit.text import counted, notes_of, remarks_of, summary_of

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #8881;
  --proved: #1a7f37; --refuted: #cf222e; --undecided: #9a6700; }
@media (prefers-color-scheme: dark) {
  :root { --proved: #56d364; --refuted: #ff7b72; --undecided: #e3b341; } }
body { font: 15px/1.45 system-ui, sans-serif; margin: 2rem auto; padding: 0 1.5rem;
  max-width: 110rem; }
code, pre, tbody th { font: 13px/1.45 ui-monospace, monospace; }
code, p, li, pre { overflow-wrap: anywhere; }
pre { background: var(--faint); padding: .6rem; margin: .5rem 0; white-space: pre-wrap; }
.tools { display: grid; gap: 1.5rem; align-items: start;
  grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); }
.tools > * { min-width: 0; }
h3 { font-size: 1rem; margin: 0 0 .4rem; }
article { border: 1px solid var(--line); border-left: 4px solid; border-radius: 4px;
  padding: .6rem .8rem; margin-bottom: .8rem; }
article > * { color: CanvasText; } article p { margin: 0; }
article ul { margin: 0; padding-left: 1.1rem; font-size: 13px; opacity: .8; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .45rem; text-align: right; white-space: nowrap;
  border-bottom: 1px solid var(--line); }
tbody th { text-align: left; position: sticky; left: 0; background: Canvas; }
th[colspan], td[colspan] { text-align: center; }
.first { border-left: 2px solid var(--line); }
td.refuted { background: #cf222e22; } td.undecided { background: #d4a72c22; }
.proved { color: var(--proved); } .refuted { color: var(--refuted); }
.undecided { color: var(--undecided); } .absent { color: GrayText; }
"""


def to_html(audits: Sequence[Audit]) -> str:
    """The page has no script and loads nothing."""
    legend = " / ".join(_tag("span", v, v) for v in (PROVED, REFUTED, UNDECIDED))
    body = [
        "<h1>Audit of memref lowerings</h1>",
        _tag("div", "".join(map(_overview, _names(audits), audits)), "tools"),
        f"<h2>Ops by properties</h2><p>Cases {legend}; a lone number is cases proved.</p>",
        _tag("div", _table(audits), "scroll"),
        "<h2>Findings</h2>",
        _tag("div", "".join(map(_findings, _names(audits), audits)), "tools"),
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>memref-check audit</title>\n<style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _names(audits: Sequence[Audit]) -> list[str]:
    programs = [audit.tool.split(" -")[0].rpartition("/")[2][:40] for audit in audits]
    if len(audits) == 1:
        return [escape(programs[0])]
    return [f"{number}. {escape(name)}" for number, name in enumerate(programs, 1)]


def _tag(name: str, html: str, style: str = "", span: int = 1) -> str:
    attributes = f' class="{style.strip()}"' * bool(style.strip()) + f' colspan="{span}"' * (
        span > 1
    )
    return f"<{name}{attributes}>{html}</{name}>"


def _list(texts: Iterable[str]) -> str:
    items = (re.sub("`(.*)`", r"<code>\1</code>", escape(text)) for text in texts)
    return _tag("ul", "".join(_tag("li", item) for item in items))


def _overview(name: str, audit: Audit) -> str:
    style = {0: PROVED, 1: REFUTED}.get(audit.status, UNDECIDED)
    settings = f"seed {audit.seed}, {audit.dialect.index_width}-bit index"
    settings += ", shard {}/{}".format(*audit.shard) * (audit.shard[1] > 1)
    parts = [
        _tag("h3", name),
        _tag("p", _tag("code", escape(audit.tool))),
        _tag("p", _tag("b", escape(summary_of(audit)), style)),
        _list([settings, *remarks_of(audit)]),
    ]
    return _tag("article", "".join(parts), style)


def _table(audits: Sequence[Audit]) -> str:
    ops = dict.fromkeys(op for a in sorted(audits, key=lambda a: -len(a.table)) for op in a.table)
    used = {name for audit in audits for row in audit.table.values() for name in row}
    names = [name for name in PROPERTIES if name in used]
    tools = "".join(_tag("th", name, "first", len(names)) for name in _names(audits))
    header = "".join(_tag("th", name, "first" * (name == names[0])) for name in names)
    rows = [
        _tag("tr", _tag("th", escape(op)) + "".join(_cells(audit, op, names) for audit in audits))
        for op in ops
    ]
    head = _tag("tr", f"<td></td>{tools}") + _tag("tr", "<td></td>" + header * len(audits))
    return _tag("table", _tag("thead", head) + _tag("tbody", "\n".join(rows)))


def _cells(audit: Audit, op: str, names: Sequence[str]) -> str:
    if op not in audit.table:
        reason = "not lowered at all" if op in audit.not_lowered else "not checked"
        return _tag("td", reason, "first absent", len(names))
    row = audit.table[op]
    return "".join(_cell(row.get(name), "first " * (name == names[0])) for name in names)


def _cell(counts: Mapping[str, int] | None, style: str) -> str:
    if counts is None:
        return _tag("td", "", style)
    worst = next((verdict for verdict in (REFUTED, UNDECIDED) if counts[verdict]), PROVED)
    shown = [PROVED] if worst == PROVED else counts
    return _tag("td", "/".join(_tag("span", str(counts[v]), v) for v in shown), style + worst)


def _findings(name: str, audit: Audit) -> str:
    cards = [_card(fault) for fault in audit.findings]
    for doubt in audit.undecided:
        title = f"{counted(doubt.count, 'case')} of {doubt.op}: {doubt.reason}"
        heading = _tag("p", f"{_tag('b', UNDECIDED, UNDECIDED)} {escape(title)}")
        cards.append(_tag("article", heading + _tag("pre", escape(doubt.input)), UNDECIDED))
    return _tag("section", _tag("h3", name) + ("\n".join(cards) or _tag("p", "None.", PROVED)))


def _card(fault: Fault) -> str:
    kind = _tag("b", fault.kind.value + " (known)" * fault.known, REFUTED)
    html = _tag("p", f"{kind} {escape(fault.message)}")
    if fault.cause != NEVER_LOWERED:
        html += _tag("pre", escape(fault.input)) + _list(notes_of(fault))
    return _tag("article", html, "absent" if fault.known else REFUTED)
