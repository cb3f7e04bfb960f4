"""Everything that differs between the builds of MLIR's Python bindings (19 and 22)."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlir import ir
from mlir._mlir_libs import _mlir

from lowering.report import Error

VERSION = 22 if hasattr(ir.Module, "parseFile") else 19

# MLIR 19 has no `nuw` on getelementptr.
INBOUNDS_NUW = "inbounds|nuw" if VERSION >= 22 else "inbounds"
# MLIR 19 has no operand bundles on llvm.intr.assume.
HAS_ASSUME_BUNDLES = VERSION >= 22

# The kinds of memref.atomic_rmw, by number.
ATOMIC_KINDS = (
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
    if VERSION >= 22
    else "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf"
).split()
# The operations of llvm.atomicrmw, by number.
ATOMIC_OPERATIONS = (
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap"
    + (" usub_cond usub_sat fmaximum fminimum" if VERSION >= 22 else "")
).split()


def make_context(*, allow_unregistered: bool = False, threads: bool = True) -> ir.Context:
    """A context that can parse every upstream dialect and build LLVM ops."""
    # Loading dialects on demand saves a third of the start-up time.
    context = ir.Context(load_on_create_dialects=["llvm"]) if VERSION >= 22 else ir.Context()
    context.allow_unregistered_dialects = allow_unregistered
    if not threads:
        context.enable_multithreading(False)
    return context


def current_context() -> ir.Context | None:
    return ir.Context.current if VERSION >= 22 else None


def load_llvm_dialect(context: ir.Context) -> None:
    """For a context that someone else made."""
    context.get_dialect_descriptor("llvm")


@contextlib.contextmanager
def generic_ops() -> Iterator[None]:
    """Stop the bindings importing `mlir.dialects.*` whenever they meet an op or a type.

    We use only the generic API, and those modules take longer to import than a small file takes
    to lower. This is a setting of the process, so it is left alone if another thread could see it.
    """
    if threading.active_count() > 1:
        yield
        return
    searched, _mlir.globals.dialect_search_modules = _mlir.globals.dialect_search_modules, []
    try:
        yield
    finally:
        _mlir.globals.dialect_search_modules = searched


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


def run_passes(manager: Any, op: ir.Operation) -> None:
    """Handles to the ops that survive stay usable, which MLIR 19 does not do unasked."""
    manager.run(op, **({} if VERSION >= 22 else {"invalidate_ops": False}))


def call_attributes(argument_count: int) -> dict[str, str]:
    """The attributes, as text, that an llvm.call needs beside its callee."""
    if VERSION < 22:
        return {}
    segments = f"array<i32: {argument_count}, 0>"
    return {"operandSegmentSizes": segments, "op_bundle_sizes": "array<i32>"}


def print_to_path(op: ir.Operation, path: str, **flags: bool) -> None:
    if VERSION >= 22:
        # Printing to a path makes no calls back into Python, and is three times as fast.
        op.print(file=path, **flags)
    else:
        with open(path, "wb") as file:
            op.print(file=file, binary=True, **flags)


type Emitter = Callable[[ir.Location, ir.InsertionPoint], ir.Value]


def emitter(name: str, type: ir.Type, attributes: dict[str, ir.Attribute]) -> Emitter:
    """For an op with no operands. Copying is quicker, but MLIR 19 cannot relocate the copy."""
    create = functools.partial(ir.Operation.create, name, [type], None, attributes, None, 0)
    if VERSION < 22:
        return lambda location, ip: create(location, ip).result
    model = create(ir.Location.unknown(type.context), False)
    clone = model.clone

    def emit(location: ir.Location, ip: ir.InsertionPoint) -> ir.Value:
        model.location = location
        return clone(ip).result

    return emit


class Template:
    """An op to copy, for the flags that `Operation.create` cannot set: they are not attributes.

    `text` is the op in custom form, with operands `%a0`, `%a1`, ... of the given types.
    """

    def __init__(self, text: str, operand_types: Sequence[ir.Type]) -> None:
        arguments = ", ".join(f"%a{n}: {type}" for n, type in enumerate(operand_types))
        self._text = f"llvm.func @template({arguments}) {{ %r = {text}"
        self._context = operand_types[0].context
        self._op = self._parse("")

    def _parse(self, location: str) -> ir.Operation:
        function = ir.Operation.parse(
            f"{self._text} {location}\n llvm.return }}", context=self._context
        )
        # The op lives only as long as its function.
        self._function = function
        return function.regions[0].blocks[0].operations[0].operation

    def create(
        self, left: ir.Value, right: ir.Value, location: ir.Location, ip: ir.InsertionPoint
    ) -> ir.Value:
        if VERSION >= 22:
            op = self._op.clone(ip)
            op.location = location
        elif "overflow" in self._text and "distinct[" not in (place := str(location)):
            # MLIR 19 cannot change an op's location, and parsing debug info would duplicate it.
            self._op = self._parse(place)
            op = self._op.clone(ip)
        else:
            model, types = self._op, [self._op.result.type]
            attributes = {named.name: named.attr for named in model.attributes}
            return ir.Operation.create(
                model.name, types, [left, right], attributes, loc=location, ip=ip
            ).result
        operands = op.operands
        operands[0] = left
        operands[1] = right
        return op.result
