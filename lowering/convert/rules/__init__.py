"""One function for each op, and one file for each family of ops."""

from lowering.convert.rules import (  # noqa: F401
    access,
    allocation,
    atomics,
    casts,
    copy,
    globals,
    gpu_memory,
    gpu_streams,
    hints,
    queries,
    reshapes,
    views,
)
from lowering.convert.rules.registry import RULES

# The rule of the parent op deals with these.
TERMINATORS = frozenset({"memref.alloca_scope.return", "memref.atomic_yield"})

__all__ = ["RULES", "TERMINATORS"]
