"""Turning IR into text or bytecode."""

from __future__ import annotations

import io
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings

# Past this much input, printing through a file pays for creating one.
LARGE_INPUT_BYTES = 50_000


class Style(NamedTuple):
    generic: bool = False
    debug_info: bool = False
    local_scope: bool = False
    bytecode: bool = False


def render(op: ir.Operation, style: Style, input_bytes: int = 0) -> bytes:
    """`op` must be valid: it is not verified again."""
    if style.bytecode:
        buffer = io.BytesIO()
        op.write_bytecode(buffer)
        return buffer.getvalue()
    flags = {
        "print_generic_op_form": style.generic,
        "enable_debug_info": style.debug_info,
        "use_local_scope": style.local_scope,
        "assume_verified": True,
    }
    # As mlir-opt does, end with an empty line.
    ending = b"\n\n" if style.local_scope else b"\n"
    if input_bytes < LARGE_INPUT_BYTES:
        return bytes(op.get_asm(binary=True, **flags)) + ending
    import tempfile

    with tempfile.NamedTemporaryFile() as file:
        bindings.print_to_path(op, file.name, **flags)
        # Adding the ending to the text would copy it.
        file.seek(0, io.SEEK_END)
        file.write(ending)
        file.seek(0)
        return file.read()
