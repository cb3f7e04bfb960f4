"""Importing MLIR's bindings into someone else's program."""

import contextlib
import importlib
import importlib.util
import sys
import threading
import types
from typing import Any


def load_bindings() -> None:
    """Import `mlir.ir`, but leave NumPy, which takes as long again, until the bindings use it."""
    if "mlir.ir" in sys.modules or "numpy" in sys.modules:
        return
    # Another thread could import the stand-in.
    if threading.active_count() == 1 and importlib.util.find_spec("numpy"):
        stand_in = sys.modules["numpy"] = _DeferredNumPy("numpy")
        with contextlib.closing(stand_in):
            importlib.import_module("mlir.ir")


class _DeferredNumPy(types.ModuleType):
    def close(self) -> None:
        if sys.modules.get("numpy") is self:
            del sys.modules["numpy"]

    def __getattr__(self, name: str) -> Any:
        self.close()
        return getattr(importlib.import_module("numpy"), name)
