"""The child process of a probe. It writes down each result at once, since the next may kill it."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterable
from typing import Any

from lowering.runtimes.contracts import ZeroSize
from lowering.runtimes.conventions import CONVENTIONS, Allocator, RefusedError

_BLOCKS = 64
# Few enough to leave room in a small pool.
_FIRST_BLOCKS = 8
_LIVE_SIZES = (1, 8, 24, 100)
_ROUNDS = _BLOCKS // len(_LIVE_SIZES)


def main() -> None:
    job = json.loads(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Ends a hung library even if the parent is killed first.
    signal.alarm(int(job["timeout"]) + 2)
    results = os.dup(1)
    os.dup2(2, 1)

    def record(**facts: object) -> None:
        os.write(results, json.dumps(facts).encode() + b"\n")

    try:
        _run(job, record)
    finally:
        # A runtime's exit handlers are no part of the measurement, and some hang.
        os._exit(0)


def _run(job: dict[str, Any], record: Callable[..., None]) -> None:
    try:
        library = _load(job["libraries"])
        alloc, free = library[job["alloc"]], library[job["free"]]
        allocator = CONVENTIONS[job["convention"]](library, alloc, free)
        if allocator.prints_errors:
            allocator = _hearing_errors(allocator, job["printed"])
        ordinary = [allocator.allocate(1) for _ in range(_FIRST_BLOCKS)]
        if not all(ordinary):
            raise RefusedError(f"{job['alloc']} gave null for 1 byte")
        allocator.free(ordinary.pop())
    except (OSError, AttributeError, ValueError, RefusedError) as error:
        record(unavailable=str(error))
        return
    record(library=_file_of(alloc), alignment=_alignment(allocator, ordinary))
    if job["ask_for_zero"]:
        _ask_for_zero(allocator, dict.fromkeys(ordinary, 1), record)
    record(starting="frees_null")
    record(frees_null=_try_to_free(allocator, [0]))


def _load(libraries: list[str]) -> ctypes.CDLL:
    failures = []
    for name in libraries:
        try:
            return ctypes.CDLL(name, use_errno=True)
        except OSError as error:
            failures.append(error)
    # A library that is there but does not load says more than one that is absent.
    absent = OSError(f"{libraries[0]} was not found")
    raise next((e for e in failures if not _is_absent(e, libraries)), absent)


def _is_absent(error: OSError, libraries: list[str]) -> bool:
    return str(error).startswith(tuple(libraries)) and "no such file" in str(error).lower()


def _ask_for_zero(allocator: Allocator, live: dict[int, int], record: Callable[..., None]) -> None:
    record(starting="zero_size")
    empty: list[int] = []
    # On their own first: between other blocks they would seem better aligned than they are.
    sizes = [0] * _BLOCKS + [size for other in _LIVE_SIZES for size in (0, other)] * _ROUNDS
    try:
        for size in sizes:
            if (address := _allocate_unless_full(allocator, size, live, empty)) is None:
                break
            if size:
                live[address] = size
            else:
                empty.append(address)
    except RefusedError as error:
        record(zero_size=ZeroSize.ERROR, detail=str(error))
        return
    addresses = list(filter(None, empty))
    if any(start <= a < start + size for a in addresses for start, size in live.items()):
        record(zero_size=ZeroSize.SHARED, detail="an empty block lies in a live one")
    elif len(set(addresses)) < len(addresses):
        record(zero_size=ZeroSize.SHARED, detail="two empty blocks have one address")
    else:
        record(zero_size=ZeroSize.UNIQUE if all(empty) else ZeroSize.NULL)
    record(zero_size_alignment=_alignment(allocator, addresses), starting="frees_result")
    record(frees_result=_try_to_free(allocator, empty))


def _allocate_unless_full(
    allocator: Allocator, size: int, live: dict[int, int], empty: list[int]
) -> int | None:
    """`None` once a small pool has run out, which says nothing about size 0."""
    try:
        address = allocator.allocate(size)
    except RefusedError:
        if size or (empty and not _has_room(allocator, live)):
            return None
        raise
    is_full = not address and (size or (any(empty) and not _has_room(allocator, live)))
    return None if is_full else address


def _has_room(allocator: Allocator, live: dict[int, int]) -> bool:
    with contextlib.suppress(RefusedError):
        if address := allocator.allocate(1):
            live[address] = 1
            return True
    return False


def _try_to_free(allocator: Allocator, addresses: Iterable[int]) -> str:
    try:
        for address in addresses:
            allocator.free(address)
    except RefusedError:
        return "error"
    return "ok"


def _alignment(allocator: Allocator, addresses: list[int]) -> int | None:
    return min((a & -a for a in addresses), default=None) if allocator.gives_addresses else None


def _hearing_errors(allocator: Allocator, printed: int) -> Allocator:
    """Turn the `'call' failed with 'error'` that MLIR's wrappers print into a refusal."""

    def heard(function: Callable[[int], Any]) -> Callable[[int], Any]:
        def call(argument: int) -> Any:
            result = function(argument)
            with contextlib.suppress(BlockingIOError):
                for line in os.read(printed, 1 << 16).decode(errors="replace").splitlines():
                    if "failed" in line:
                        raise RefusedError(line)
            return result

        return call

    return allocator._replace(allocate=heard(allocator.allocate), free=heard(allocator.free))


def _file_of(function: Any) -> str:
    """The file that defines a function, which may be a dependency of the one that was loaded."""
    dl_info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(function, dl_info)
    return os.fsdecode(dl_info[0] or b"")
