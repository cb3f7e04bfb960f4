"""An input file: reading it, parsing it, and finding MLIR's locations in it."""

from __future__ import annotations

import codecs
import functools
import os
import re
from typing import Any

from mlir import ir

from lowering.ir import bindings, limits
from lowering.report import Error, Finding, Position, note

STDIN_NAME = "<stdin>"
# What the bindings call any text that they parse.
PARSED_NAME = "-"

_BYTECODE_MAGIC = b"ML\xefR"
# A resource, and a struct of the LLVM or SPIR-V dialect that starts with a name.
_NAMING = re.compile(rb"_resource"), re.compile(rb"struct\s*<\s*[^(\s]")
_FILE_LOCATION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+)(?::(\d+))?')


class Source:
    """MLIR text or bytecode, and the name that diagnostics give it.

    A part of a file also says how many of the file's lines come before it.
    """

    def __init__(self, content: str | bytes, name: str = STDIN_NAME, lines_before: int = 0) -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        self.data = data.removeprefix(codecs.BOM_UTF8)
        self.name = name
        self.lines_before = lines_before

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Source:
        """Read a file; `-` is standard input."""
        name = STDIN_NAME if path == "-" else os.fspath(path)
        try:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as f:
                chunks, size = [], 0
                while size <= limits.MAX_INPUT_BYTES and (chunk := f.read(1 << 24)):
                    chunks.append(chunk)
                    size += len(chunk)
        except OSError as error:
            raise Error(Finding(f"cannot read: {error.strerror}", Position(name))) from None
        if size > limits.MAX_INPUT_BYTES:
            message = f"input is over the limit of {limits.MAX_INPUT_BYTES >> 20} MiB"
            raise Error(Finding(message, Position(name)))
        return cls(b"".join(chunks), name)

    @property
    def is_bytecode(self) -> bool:
        return self.data.startswith(_BYTECODE_MAGIC)

    @functools.cached_property
    def may_leave_names(self) -> bool:
        """Whether parsing may name a resource or a type, which a context then never forgets."""
        return self.is_bytecode or any(sign.search(self.data) for sign in _NAMING)

    @functools.cached_property
    def lines(self) -> list[str]:
        if self.is_bytecode:
            return []
        return self.data.decode(errors="replace").replace("\r\n", "\n").split("\n")

    def parse(self, context: ir.Context) -> ir.Module:
        """Parse and verify, or raise `Error`. Locations in this file are named `PARSED_NAME`."""
        if not self.is_bytecode:
            self._check_text()
        try:
            return ir.Module.parse(self.data, context)
        except ir.MLIRError as error:
            raise self.error_from(error) from None
        except UnicodeDecodeError:
            # The bindings fail to decode a diagnostic that quotes such bytes.
            raise Error(Finding("invalid MLIR", Position(self.name))) from None

    def parse_with_file_name(self, context: ir.Context) -> ir.Module:
        """As `parse`, but slower, with this file's name and lines in the locations."""
        if self.is_bytecode:
            return self.parse(context)
        scratch = context
        if self.may_leave_names:
            allows = context.allow_unregistered_dialects
            scratch = bindings.make_context(allow_unregistered=allows, threads=False)
        module = self.parse(scratch)
        name = str(ir.StringAttr.get(os.fsencode(self.name), context))
        text = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
        # A quote within a string is printed escaped, so only a location can match.
        text = re.sub(
            rf'"{PARSED_NAME}":(\d+):',
            lambda match: f"{name}:{int(match[1]) and int(match[1]) + self.lines_before}:",
            text,
        )
        return ir.Module.parse(text, context)

    def _check_text(self) -> None:
        # MLIR's lexer skips NUL, so UTF-16 or a zero-filled file gets a baffling error or none.
        if (offset := self.data.find(b"\0")) >= 0:
            message = "not MLIR: expected UTF-8 text or bytecode, but found a NUL byte"
            raise Error(Finding(message, self._at_offset(offset)))
        if (deep := limits.offset_past_nesting_limit(self.data)) is not None:
            message = f"nesting is deeper than the limit of {limits.MAX_NESTING}"
            raise Error(Finding(message, self._at_offset(deep)))

    def _at_offset(self, offset: int) -> Position:
        line_start = self.data.rfind(b"\n", 0, offset) + 1
        return self.at(self.data.count(b"\n", 0, offset) + 1, offset - line_start + 1)

    def at(self, line: int, column: int) -> Position:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else None
        return Position(self.name, self.lines_before + line, column, text)

    def position(self, location: ir.Location) -> Position:
        """The first file position within `location`, or else this file as a whole."""
        found = file_location(location)
        if found is None:
            return Position(self.name)
        file, line, column = found
        if file == PARSED_NAME:
            return self.at(line, column)
        return self.at(line - self.lines_before, column) if file == self.name else Position(*found)

    def finding(self, diagnostic: Any) -> Finding:
        """One of MLIR's diagnostics, placed in this file."""
        notes = tuple(
            note(n.message, self.position(n.location))
            for n in diagnostic.notes
            if not n.message.startswith("see current operation")
        )
        severity = diagnostic.severity.name.lower()
        return Finding(
            diagnostic.message, self.position(diagnostic.location), severity, None, notes
        )

    def error_from(self, error: ir.MLIRError) -> Error:
        findings = [self.finding(diagnostic) for diagnostic in error.error_diagnostics]
        return Error(*findings or [Finding(error.message, Position(self.name))])


def file_location(location: ir.Location) -> tuple[str, int, int] | None:
    """The first file, line and column within a location of any kind."""
    # MLIR 19's locations have no accessors, so both builds read the printed form.
    match = _FILE_LOCATION.search(str(location))
    if match is None:
        return None
    file = match[1]
    if "\\" in file:
        file = os.fsdecode(
            ir.StringAttr(ir.Attribute.parse(f'"{file}"', location.context)).value_bytes
        )
    return file, int(match[2]), int(match[3] or 0)
