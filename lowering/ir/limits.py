"""Limits on input, checked before MLIR's recursive parser can overflow the stack."""

from __future__ import annotations

import itertools
import re

MAX_INPUT_BYTES = 1 << 30
MAX_NESTING = 1000
MAX_RANK = 256

# Brackets do not count inside these; `->`, `>=` and `<=` only look like them.
_NOT_BRACKETS = rb'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|//[^\n]*|->|>=|<='
_NOT_MARKS = bytes(set(range(256)) - set(b'([{<>}])"\n\1'))
_AS_PARENTHESES = bytes.maketrans(b"[{<>}]", b"((()))")


def offset_past_nesting_limit(text: bytes) -> int | None:
    """Where `text` first opens more than `MAX_NESTING` brackets, if it does."""
    if not _may_be_too_deep(text):
        return None
    depth = 0
    for token in re.finditer(_NOT_BRACKETS + rb"|([(\[{<])|([)\]}>])", text):
        if token.lastindex == 1:
            depth += 1
            if depth > MAX_NESTING:
                return token.start()
        elif token.lastindex == 2:
            depth = max(depth - 1, 0)
    return None


def _may_be_too_deep(text: bytes) -> bool:
    """An upper bound that leaves the work on a large file to C."""
    for noise in (b"\\\\", b'\\"', b"->", b">=", b"<="):
        # Looking for one byte is far quicker than looking for two.
        if noise[:1] in text:
            text = text.replace(noise, b"")
    # With only these marks left, the expression has little to read. `\1` stands for a comment.
    marks = text.replace(b"\1", b"").replace(b"//", b"\1").translate(_AS_PARENTHESES, _NOT_MARKS)
    brackets = re.sub(rb'"[^"\n]*"?|\x01[^\n]*', b"", marks).replace(b"\n", b"")
    # Each round of removing innermost pairs takes at most one level off.
    rounds = 4
    for _ in range(rounds):
        brackets = brackets.replace(b"()", b"")
    depths = list(itertools.accumulate((1 if c == ord("(") else -1 for c in brackets), initial=0))
    return max(depths) - min(depths) + rounds > MAX_NESTING
