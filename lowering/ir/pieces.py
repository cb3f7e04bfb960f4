"""Cuts a module's text into pieces that parse on their own, each with the symbols that it needs.

The layout of the text only suggests where to cut. MLIR's parser then confirms it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from mlir import ir

from lowering.ir.source import Source
from lowering.ir.walk import body_of

_OP_START = rb'"?(?:func\.func|llvm\.func|(?:builtin\.|gpu\.)?module)\b'
_INDENTS = b"", b"  ", b"    ", b"\t"
# Returning an unranked memref matters to all, so a name is taken only from a plain signature.
_FUNCTION_LINE = re.compile(rb'func\.func (?:[a-z ]*@([\w$.]+)\([^*!"/\n]*|.*)\{(?=\r?\n)')
_SYMBOL = re.compile(rb"@([\w$.]+)")
_START, _END, _LEFT_OUT = "__memref_piece_start", "__memref_piece_end", "memref_piece.left_out"


def cuts(text: bytes, count: int) -> list[int]:
    """The bounds of at most `count` pieces of about the same length."""
    for indent in _INDENTS:
        op_start = re.compile(b"\n" + indent + _OP_START)
        matches = (op_start.search(text, len(text) * n // count) for n in range(1, count))
        if offsets := [match.start() for match in matches if match]:
            return sorted({0, *offsets, len(text)})
    return [0, len(text)]


class _Function(NamedTuple):
    """Where a function's first line starts and ends, and where its last line starts and ends."""

    start: int
    body: int
    closing: int
    end: int
    # `None` if it cannot be left out.
    name: bytes | None


class Piece:
    """The text from `start` to `end` between two marks.

    The functions around it are emptied, or left out if nothing that remains names them.
    """

    def __init__(self, text: bytes, start: int, end: int) -> None:
        self._is_first, self._is_last = start == 0, end == len(text)
        sides = [(side, _functions_in(side)) for side in (text[:start], text[end:])]
        self.left_out: set[bytes | None] = set()
        # In quotes, a name can be spelt in other ways.
        if b'@"' not in text and b"sym_name" not in text:
            rest = b"".join([text[start:end], *(_between(*side) for side in sides)])
            names = {function.name for _, functions in sides for function in functions}
            self.left_out = names - {None, *_SYMBOL.findall(rest)}
        before, after = (_reduced(*side, self.left_out) for side in sides)
        before += b"" if self._is_first else _mark(_START)
        after = b"" if self._is_last else _mark(_END) + after
        self.source = Source(before + text[start:end] + after)

    def split(self, module: ir.Operation) -> tuple[list[ir.Operation], list[ir.Operation], int]:
        """The parsed module's ops in the piece, the others, and how many the whole text has.

        The marks are erased. There are no ops if a cut fell inside one.
        """
        ops = [op.operation for op in body_of(module).operations]
        modules = [(n, op.attributes) for n, op in enumerate(ops) if op.name == "builtin.module"]
        marks = {given["sym_name"].value: n for n, given in modules if "sym_name" in given}
        start = -1 if self._is_first else marks.get(_START)
        end = len(ops) if self._is_last else marks.get(_END)
        if start is None or end is None:
            return [], [], 0
        more = sum(given[_LEFT_OUT].value - 1 for _, given in modules if _LEFT_OUT in given)
        for mark in {start, end} - {-1, len(ops)}:
            ops[mark].erase()
        own, others = ops[start + 1 : end], ops[: max(start, 0)] + ops[end + 1 :]
        return own, others, len(own) + len(others) + more


def _mark(name: str) -> bytes:
    return f"\nmodule @{name} {{}}".encode()


def _functions_in(text: bytes) -> list[_Function]:
    """Those that end on a line indented as their first is."""
    lines, found = list(_FUNCTION_LINE.finditer(text)), []
    for line, following in zip(lines, [*map(re.Match.start, lines[1:]), len(text)], strict=False):
        start, body = line.span()
        indent = text[text.rfind(b"\n", 0, start) + 1 : start]
        if not indent.strip() and (closing := _end_of_body(text, body, following, indent)):
            end = closing + len(indent) + 2
            is_whole = line[0].count(b"(") == line[0].count(b")") and text[end : end + 1] in b"\r\n"
            found.append(_Function(start, body, closing, end, line[1] if is_whole else None))
    return found


def _between(text: bytes, functions: list[_Function]) -> bytes:
    starts, ends = [f.start for f in functions], [f.end for f in functions]
    return b"".join(map(text.__getitem__, map(slice, [0, *ends], [*starts, None])))


def _reduced(text: bytes, functions: list[_Function], left_out: set[bytes | None]) -> bytes:
    """With an empty module, which counts them, for each run of functions that are left out."""
    kept, resume, run = [], 0, 0
    for start, body, closing, end, name in functions:
        gap, is_left_out = text[resume:start], name in left_out
        if run and (gap.strip() or not is_left_out):
            kept.append(_counter(run))
            run = 0
        if is_left_out:
            kept.append(gap.strip() and gap)
            resume, run = end, run + 1
        else:
            # A public function must have a body, and this one suits any signature.
            kept += [gap, text[start:body], b"\nllvm.unreachable"]
            resume = closing
    return b"".join([*kept, _counter(run) if run else b"", text[resume:]])


def _counter(count: int) -> bytes:
    return f"\nmodule attributes {{{_LEFT_OUT} = {count}}} {{}}".encode()


def _end_of_body(text: bytes, start: int, limit: int, indent: bytes) -> int | None:
    closing, depth = b"\n%s}" % indent, 0
    while (end := text.find(closing, start, limit)) >= 0:
        depth += text.count(b"{", start, end) - text.count(b"}", start, end)
        if depth <= 0:
            return None if depth else end
        start = end + 1
    return None
