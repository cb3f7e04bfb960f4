"""Turning IR into text or bytecode."""

from __future__ import annotations

import contextlib
import io
import mmap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings
from lowering.ir.forking import map_forked

# Past this much input, printing through a file pays for creating one.
LARGE_INPUT_BYTES = 50_000


class Style(NamedTuple):
    generic: bool = False
    debug_info: bool = False
    local_scope: bool = False
    bytecode: bool = False

    @property
    def flags(self) -> dict[str, bool]:
        return {
            "print_generic_op_form": self.generic,
            "enable_debug_info": self.debug_info,
            "use_local_scope": self.local_scope,
            "assume_verified": True,
        }

    @property
    def ending(self) -> bytes:
        """As mlir-opt does, end with an empty line."""
        return b"\n\n" if self.local_scope else b"\n"


def render(op: ir.Operation, style: Style, input_bytes: int = 0) -> bytes:
    """`op` must be valid: it is not verified again."""
    if style.bytecode:
        buffer = io.BytesIO()
        op.write_bytecode(buffer)
        return buffer.getvalue()
    if input_bytes < LARGE_INPUT_BYTES:
        return bytes(op.get_asm(binary=True, **style.flags)) + style.ending
    with scratch_files(1) as (path,):
        print_to(path, op, style)
        return mapped(path)[:]


def render_during(work: Callable[[], None], op: ir.Operation, style: Style) -> bytes | None:
    """Do `work` while a fork prints the text of `op`; `None` if the fork dies."""
    with scratch_files(1) as (path,):
        tasks = work, lambda: print_to(path, op, style)
        return mapped(path)[:] if map_forked(lambda number: [tasks[number]()], 2) else None


def print_to(path: str, op: ir.Operation, style: Style) -> None:
    bindings.print_to_path(op, path, **style.flags)
    with open(path, "ab") as file:
        file.write(style.ending)


def mapped(path: str) -> mmap.mmap:
    """A printed file's bytes, which are copied only if they are sliced."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextlib.contextmanager
def scratch_files(count: int) -> Iterator[list[str]]:
    """Paths to print to. The files have no names, since LLVM exits at once if a write fails."""
    import tempfile

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        yield [f"/dev/fd/{file.fileno()}" for file in files]
