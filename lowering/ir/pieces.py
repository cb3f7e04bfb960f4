"""Cuts a module's text into pieces that parse on their own, each with all of the symbols.

The layout of the text only suggests where to cut. MLIR's parser then confirms it.
"""

from __future__ import annotations

import itertools
import re

from mlir import ir

from lowering.ir.source import Source
from lowering.ir.walk import body_of

_OP_START = rb'"?(?:func\.func|llvm\.func|(?:builtin\.|gpu\.)?module)\b'
_INDENTS = b"", b"  ", b"    ", b"\t"
_FUNCTION_LINE = re.compile(rb"func\.func .*\{(?=\r?\n)")
_START, _END = "__memref_piece_start", "__memref_piece_end"


def cuts(text: bytes, count: int) -> list[int]:
    """The bounds of at most `count` pieces of about the same length."""
    for indent in _INDENTS:
        op_start = re.compile(b"\n" + indent + _OP_START)
        matches = (op_start.search(text, len(text) * n // count) for n in range(1, count))
        if offsets := [match.start() for match in matches if match]:
            return sorted({0, *offsets, len(text)})
    return [0, len(text)]


class Piece:
    """The text from `start` to `end` between two marks, with the functions around it emptied."""

    def __init__(self, text: bytes, start: int, end: int) -> None:
        self._is_first, self._is_last = start == 0, end == len(text)
        before = b"" if self._is_first else _emptied(text[:start]) + _mark(_START)
        after = b"" if self._is_last else _mark(_END) + _emptied(text[end:])
        self.source = Source(before + text[start:end] + after)

    def split(self, module: ir.Operation) -> tuple[list[ir.Operation], list[ir.Operation]]:
        """The parsed module's ops in the piece, and the others. The marks are erased.

        There are none of either if a cut fell inside an op.
        """
        ops = [op.operation for op in body_of(module).operations]
        marks = {
            op.attributes["sym_name"].value: n
            for n, op in enumerate(ops)
            if op.name == "builtin.module" and "sym_name" in op.attributes
        }
        start = -1 if self._is_first else marks.get(_START)
        end = len(ops) if self._is_last else marks.get(_END)
        if start is None or end is None:
            return [], []
        for mark in {start, end} - {-1, len(ops)}:
            ops[mark].erase()
        return ops[start + 1 : end], ops[: max(start, 0)] + ops[end + 1 :]


def _mark(name: str) -> bytes:
    return f"\nmodule @{name} {{}}".encode()


def _emptied(text: bytes) -> bytes:
    """Without the bodies of those functions that end on a line indented as their first is."""
    lines = [match.span() for match in _FUNCTION_LINE.finditer(text)]
    kept, resume = [], 0
    for (start, body), (following, _) in itertools.pairwise([*lines, (len(text), 0)]):
        indent = text[text.rfind(b"\n", 0, start) + 1 : start]
        if not indent.strip() and (end := _end_of_body(text, body, following, indent)):
            kept.append(text[resume:body])
            resume = end
    # A public function must have a body, and this one suits any signature.
    return b"\nllvm.unreachable".join([*kept, text[resume:]])


def _end_of_body(text: bytes, start: int, limit: int, indent: bytes) -> int | None:
    closing, depth = b"\n%s}" % indent, 0
    while (end := text.find(closing, start, limit)) >= 0:
        depth += text.count(b"{", start, end) - text.count(b"}", start, end)
        if depth <= 0:
            return None if depth else end
        start = end + 1
    return None
