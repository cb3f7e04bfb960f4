"""What the user may tell the checker."""

from __future__ import annotations

from typing import NamedTuple

ASSUMPTIONS = ("nonnegative-strides",)


class Options(NamedTuple):
    """Settings of a proof."""

    # Names from `ASSUMPTIONS`.
    assume: frozenset[str] = frozenset()
    # Symbols that act like `malloc(bytes)`, `aligned_alloc(alignment, bytes)` and `free(pointer)`.
    allocators: tuple[str, ...] = ()
    aligned_allocators: tuple[str, ...] = ()
    deallocators: tuple[str, ...] = ()
    # `None` infers it from the lowered code.
    index_width: int | None = None
    # Seconds that the solver may spend on one obligation.
    solver_timeout: float = 10.0
    # Keep each obligation as SMT-LIB text, in `Report.queries`.
    keep_queries: bool = False
    # Report gpu memory ops as not lowered even if the tool lowers none of them.
    require_device_ops: bool = False
    # Processes to use on a large module; `None` is one for each core, up to four.
    jobs: int | None = None
    # When the tool fails on the whole input, run it again on parts to find the ops to blame.
    isolate_failures: bool = True
