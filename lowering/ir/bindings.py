"""Everything that differs between the builds of MLIR's Python bindings (19 and 22)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from lowering.report import Error

VERSION = 22 if hasattr(ir.Module, "parseFile") else 19


def make_context(*, allow_unregistered: bool = False, threads: bool = True) -> ir.Context:
    """A context that can parse every upstream dialect and build LLVM ops."""
    # Loading dialects on demand saves a third of the start-up time.
    context = ir.Context(load_on_create_dialects=["llvm"]) if VERSION >= 22 else ir.Context()
    context.allow_unregistered_dialects = allow_unregistered
    if not threads:
        context.enable_multithreading(False)
    return context


def skip_dialect_modules() -> None:
    """Stop the bindings importing `mlir.dialects.*` whenever they meet an op or a type.

    We use only the generic API, and those modules take longer to import than a small file takes
    to lower. This changes the whole process, so only the commands call it.
    """
    from mlir._mlir_libs import _mlir

    _mlir.globals.dialect_search_modules = []


def require_22(feature: str) -> None:
    if VERSION < 22:
        raise Error(
            f"{feature} needs MLIR 22's Python bindings, and these are MLIR {VERSION}'s; "
            "`pip install` of this project in a virtual environment brings 22"
        )


def translate_to_llvm_ir(module: ir.Operation) -> str:
    require_22("emitting LLVM IR")
    from mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir

    text: str = translate_module_to_llvmir(module)
    return text


def add_python_pass(manager: Any, name: str, run: Callable[[ir.Operation], bool]) -> None:
    """Append a pass to a `PassManager`; `run` returns whether it succeeded."""
    require_22("a Python pass in a PassManager")

    def run_pass(op: ir.Operation, handle: Any) -> None:
        if not run(op):
            handle.signal_pass_failure()

    manager.add(run_pass, name=name, argument=name)
