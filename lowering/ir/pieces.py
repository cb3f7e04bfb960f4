"""Cuts a module's text into pieces that parse on their own, each with all of the symbols.

The layout of the text only suggests where to cut. MLIR's parser then confirms it.
"""

from __future__ import annotations

import bisect
import re

from mlir import ir

from lowering.ir.source import Source
from lowering.ir.walk import body_of

_OP_START = re.compile(rb'\n([ \t]*)"?(?:func\.func|llvm\.func|(?:builtin\.|gpu\.)?module)\b')
# A function's first line, and then the lines that are indented more, up to its closing brace.
_FUNCTION = re.compile(rb"(\n([ \t]*)func\.func .*\{)\r?(?:\n\2[ \t^].*|\n\r?)*\n\2\}")
_START, _END = "__memref_piece_start", "__memref_piece_end"


def cuts(text: bytes, count: int) -> list[int]:
    """The bounds of at most `count` pieces of about the same length."""
    starts = list(_OP_START.finditer(text, len(text) // count))
    outermost = min((match[1] for match in starts), key=len, default=None)
    offsets = [match.start() for match in starts if match[1] == outermost] + [len(text)]
    wanted = (len(text) * n // count for n in range(1, count + 1))
    return sorted({0, *(offsets[bisect.bisect_left(offsets, offset)] for offset in wanted)})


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
    parts = _FUNCTION.split(text)
    # Each function left its first line and its indentation; a body takes the place of the latter.
    parts[2::3] = [b"\nllvm.unreachable}"] * (len(parts) // 3)
    return b"".join(parts)
