"""Reading the IR out of `--mlir-print-ir-before` and `--mlir-print-ir-after` dumps."""

from __future__ import annotations

import re

from lowering.ir.source import Source
from lowering.report import Error, Finding, Position

_HEADER = re.compile(rb"^// -+// IR Dump (Before|After) (.*?) ?//-+ //\r?$", re.MULTILINE)


def is_dump(source: Source) -> bool:
    return not source.is_bytecode and _HEADER.search(source.data) is not None


def dumped(source: Source, when: str) -> Source:
    """The first IR dumped "Before" a pass, or the last "After" one. Other input is left alone.

    The rest of the file is blanked, so that line numbers stay those of the dump.
    """
    if not is_dump(source):
        return source
    data, headers = source.data, list(_HEADER.finditer(source.data))
    ends = [header.start() for header in headers[1:]] + [len(data)]
    sections = [(h, end) for h, end in zip(headers, ends, strict=True) if h[1] == when.encode()]
    # The dump after one pass is the input of the next, and the other way round.
    if not sections and len(headers) == 1:
        sections = [(headers[0], len(data))]
    if not sections:
        raise Error(Finding(f"no 'IR Dump {when}' in this file", Position(source.name)))
    # Passes that only prepare the memref conversion come first, and may dump single functions.
    converting = [s for s in sections if re.search(rb"(?i)memref.?to.?llvm", s[0][2])]
    chosen = [(converting or sections)[0] if when == "Before" else sections[-1]]
    if not _is_module(data[chosen[0][0].end() : chosen[0][1]]):
        chosen = [section for section in sections if section[0][2] == chosen[0][0][2]]
    kept, position = [], 0
    for header, end in chosen:
        kept += [
            b"\n" * data.count(b"\n", position, header.end()),
            _first_op(data[header.end() : end]),
        ]
        position = header.end() + len(kept[-1])
    return Source(b"".join(kept), source.name)


def _is_module(text: bytes) -> bool:
    return re.search(rb'^(module|"builtin\.module")', text, re.MULTILINE) is not None


def _first_op(text: bytes) -> bytes:
    """A dump is one op and its aliases; the tool's own output or errors may follow it."""
    match = re.search(rb"^\}.*\n?(?:#.*\n?|\r?\n)*(?:\{-#[\s\S]*?#-\}\n?)?", text, re.MULTILINE)
    if match is None:
        return text
    # Aliases after a blank line belong to whatever is printed next.
    own = re.match(rb"\}.*\n?(?:#.*\n?)*(?:\s*\{-#[\s\S]*?#-\}\n?)?", match[0])
    return text[: match.start() + (own.end() if own else 0)]
