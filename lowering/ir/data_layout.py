"""LLVM's data layout: the sizes and ABI alignments of scalars, vectors and pointers."""

from __future__ import annotations

import re
from typing import NamedTuple

from lowering.ir.types import UnsupportedError

# What LLVM's language reference gives every layout before the string's own entries.
_DEFAULTS = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128"
_ENTRY = re.compile(r"([pifvaAG])(\d{0,8})((?::\d{1,8})*)")


class Pointer(NamedTuple):
    bits: int
    alignment: int
    # The width in which getelementptr computes.
    index_bits: int


def next_power_of_two(value: int) -> int:
    return 1 << max(value - 1, 0).bit_length()


class DataLayout:
    """A parsed layout string. Widths are in bits and alignments in bytes."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.alloca_space = 0
        self.aggregate_alignment = 1
        self._pointers: dict[int, Pointer] = {}
        self._alignments: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}}
        for entry in filter(None, f"{_DEFAULTS}-{text}".split("-")):
            if entry[0] in "pifvaA":
                self._read(entry)

    def _read(self, entry: str) -> None:
        malformed = UnsupportedError(f"malformed entry '{entry}' in the data layout")
        # Later versions of LLVM put flags between `p` and the address space.
        match = _ENTRY.fullmatch(re.sub(r"^p[eu]+", "p", entry))
        if match is None:
            raise malformed
        kind, key = match[1], int(match[2] or 0)
        fields = [int(field) for field in match[3].split(":")[1:]]
        if kind == "A":
            self.alloca_space = key
            return
        if len(fields) < (2 if kind == "p" else 1):
            raise malformed
        alignment = max(fields[kind == "p"] // 8, 1)
        if alignment & (alignment - 1) or (kind == "p" and 0 in fields):
            raise malformed
        if kind == "p":
            self._pointers[key] = Pointer(fields[0], alignment, (fields[3:] or fields)[0])
        elif kind == "a":
            self.aggregate_alignment = alignment
        else:
            self._alignments[kind][key] = alignment

    def pointer(self, space: int = 0) -> Pointer:
        return self._pointers.get(space) or self._pointers[0]

    def integer_alignment(self, bits: int) -> int:
        """That of the next wider integer with an entry, or else of the widest."""
        entries = self._alignments["i"]
        return entries[min((width for width in entries if width >= bits), default=max(entries))]

    def float_alignment(self, bits: int) -> int:
        return self._alignments["f"].get(bits) or next_power_of_two(-(-bits // 8))

    def vector_alignment(self, bits: int) -> int:
        return self._alignments["v"].get(bits) or next_power_of_two(-(-bits // 8))
