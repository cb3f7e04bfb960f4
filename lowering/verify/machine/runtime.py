"""The library functions that lowered code may call."""

from __future__ import annotations

from typing import NamedTuple

from lowering.verify.machine.events import Effect
from lowering.verify.options import Options


class Routine(NamedTuple):
    """`effect` is `None` for a function that touches no buffer."""

    effect: Effect | None
    # The positions of the arguments that the effect takes; for an allocation, of those that
    # multiply to its size.
    arguments: tuple[int, ...] = ()
    family: str = ""
    # The position of the argument that gives an allocation's alignment.
    alignment: int | None = None
    # The position of a pointer that an allocation replaces.
    replaces: int | None = None


HOST, GENERIC, DEVICE, NAMED = "libc", "generic", "device", "named"
_HARMLESS = (
    "mgpuStreamCreate mgpuStreamDestroy mgpuStreamSynchronize mgpuStreamWaitEvent mgpuEventCreate "
    "mgpuEventDestroy mgpuEventRecord mgpuEventSynchronize dprintf fprintf fputs"
)


def _heap(family: str, allocate: str, aligned: str, free: str) -> dict[str, Routine]:
    return {
        allocate: Routine(Effect.ALLOCATE, (0,), family),
        aligned: Routine(Effect.ALLOCATE, (1,), family, alignment=0),
        free: Routine(Effect.FREE, (0,), family),
    }


_KNOWN = {
    **_heap(HOST, "malloc", "aligned_alloc", "free"),
    **_heap(GENERIC, *(f"_mlir_memref_to_llvm_{n}" for n in ("alloc", "aligned_alloc", "free"))),
    **_heap(GENERIC, "mlirAlloc", "mlirAlignedAlloc", "mlirFree"),
    "mlirAlignedFree": Routine(Effect.FREE, (0,), GENERIC),
    "memalign": Routine(Effect.ALLOCATE, (1,), HOST, alignment=0),
    "calloc": Routine(Effect.ALLOCATE, (0, 1), HOST),
    "realloc": Routine(Effect.ALLOCATE, (1,), HOST, replaces=0),
    "memcpy": Routine(Effect.COPY, (0, 1, 2)),
    "memmove": Routine(Effect.COPY, (0, 1, 2)),
    "memrefCopy": Routine(Effect.STRIDED_COPY, (0, 1, 2)),
    "abort": Routine(Effect.TRAP),
    "mgpuMemAlloc": Routine(Effect.ALLOCATE, (0,), DEVICE),
    "mgpuMemFree": Routine(Effect.FREE, (0,), DEVICE),
    "mgpuMemcpy": Routine(Effect.COPY, (0, 1, 2), DEVICE),
    "mgpuMemset16": Routine(Effect.FILL, (0, 1, 2), DEVICE),
    "mgpuMemset32": Routine(Effect.FILL, (0, 1, 2), DEVICE),
    **dict.fromkeys(_HARMLESS.split(), Routine(None)),
}


def routines(options: Options) -> dict[str, Routine]:
    """The known functions, and those that the user names."""
    allocate, aligned, free = _heap(NAMED, "a", "b", "c").values()
    return {
        **_KNOWN,
        **dict.fromkeys(options.allocators, allocate),
        **dict.fromkeys(options.aligned_allocators, aligned),
        **dict.fromkeys(options.deallocators, free),
    }
