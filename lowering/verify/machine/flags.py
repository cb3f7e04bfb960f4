"""No-wrap flags. The bindings do not show those stored as properties, so they are read as text."""

from __future__ import annotations

import re

from mlir import ir

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import operations_in

_FLAGGED = ("add", "sub", "mul", "shl", "trunc", "getelementptr")
_FLAGGED_NAMES = frozenset(f"llvm.{name}" for name in _FLAGGED)
# An op in custom form, with all that comes before its attributes and types, and no comment.
_FLAGGED_LINE = re.compile(
    rf"^ *%\S+ = (llvm\.(?:{'|'.join(_FLAGGED)})) ([^{{:/\n]*)[{{:]", re.MULTILINE
)
_FLAG = re.compile(r"(?<![%\w$.-])(?:inbounds|nusw|nsw|nuw)\b")
_FLAG_WORDS = (b"overflow", b"inbounds", b"nusw", b"nuw", b"noWrapFlags")
_LOCATION = re.compile(rb"loc(?<![a-z_]loc)\b")


class Flags:
    """The flags of the ops that were parsed from `source`; with none, of any op."""

    def __init__(self, source: Source | None = None) -> None:
        self._known: dict[ir.Operation, tuple[str, ...]] = {}
        self._has_none = False
        self._lines: list[str] = []
        if source is not None and not source.is_bytecode:
            self._has_none = not any(word in source.data for word in _FLAG_WORDS)
            # Unless the text gives locations of its own, each op's says where it is written.
            if bindings.VERSION >= 22 and not self._has_none and not _LOCATION.search(source.data):
                self._lines = source.lines

    def of(self, op: ir.Operation, name: str) -> tuple[str, ...]:
        if name not in _FLAGGED_NAMES:
            return ()
        if self._known and op in self._known:
            return self._known[op]
        if self._has_none:
            return ()
        if self._lines:
            place = op.location
            match = _FLAGGED_LINE.match(self._lines[place.start_line - 1])
            if match and (match.start(1) + 1, match[1]) == (place.start_col, name):
                return tuple(_FLAG.findall(match[2]))
        function = op
        while function.parent is not None and "function_type" not in function.attributes:
            function = function.parent.operation
        self.read(function)
        return self._known[op]

    def read(self, root: ir.Operation) -> None:
        """Print `root`, which is slow, to learn the flags within it. It may be of any module."""
        text = root.get_asm(use_local_scope=True, assume_verified=True, large_elements_limit=0)
        flags = [tuple(_FLAG.findall(rest)) for _, rest in _FLAGGED_LINE.findall(text)]
        ops = [op for op in operations_in(root) if op.name in _FLAGGED_NAMES]
        if len(ops) != len(flags):
            raise UnsupportedError("the flags of its ops cannot be read")
        self._known.update(zip(ops, flags, strict=True))

    def release(self) -> None:
        self._known.clear()
