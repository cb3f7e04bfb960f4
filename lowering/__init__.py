"""Lower MLIR memrefs to the LLVM dialect, and prove anyone's lowering right.

The checker's API is in `lowering.verify`, `.audit`, `.lint`, `.runtimes`, `.kernels` and
`.explain`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from lowering.report import Error

if TYPE_CHECKING:
    from lowering.convert.api import TypeLayout, add_pass, layout_of, lower, lower_module
    from lowering.convert.options import Options
    from lowering.ir.source import Source

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Options",
    "Source",
    "TypeLayout",
    "add_pass",
    "layout_of",
    "lower",
    "lower_module",
]


def __getattr__(name: str) -> Any:
    # Loading MLIR takes longer than most commands' own work, so it waits for first use.
    if name not in __all__:
        raise AttributeError(f"module 'lowering' has no attribute '{name}'")
    from lowering.ir.loading import load_bindings

    load_bindings()
    home = "lowering.ir.source" if name == "Source" else "lowering.convert.api"
    return getattr(importlib.import_module(home), name)
