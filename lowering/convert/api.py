"""The pass as a library."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple, get_args

from mlir import ir
from mlir.passmanager import PassManager

from lowering.convert import layout
from lowering.convert.builder import Operand
from lowering.convert.driver import lower_ops
from lowering.convert.options import Emit, Options
from lowering.convert.pass_text import PASS_NAME, Step
from lowering.convert.pipeline import Pipeline
from lowering.convert.rewriter import Rewriter
from lowering.convert.types import Targets
from lowering.ir import aliases, bindings, printing
from lowering.ir.source import STDIN_NAME, Source
from lowering.ir.target import MODULE_OPS
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of
from lowering.report import Error

_DEFAULTS = Options()
_PLAIN = printing.Style()
_BYTES_WORTH_A_CORE = 150_000


def cores_worth(source: Source, available: int) -> int:
    return min(available, 1 + len(source.data) // _BYTES_WORTH_A_CORE)


def compile_source(
    pipeline: Pipeline,
    context: ir.Context,
    emit: Emit = "mlir",
    style: printing.Style = _PLAIN,
    steps: Sequence[Step] = (),
    cores: int = 1,
) -> bytes:
    """Parse, run `steps`, lower what they leave, and print. Cores past the first are forks."""
    source = pipeline.source
    if emit not in get_args(Emit):
        raise Error(f"emit must be mlir, llvm-dialect or llvm-ir, not '{emit}'")
    if emit == "llvm-ir":
        bindings.require_22("emitting LLVM IR")
    shows_locations = style.debug_info or style.bytecode or pipeline.options.trace_zero_size
    if shows_locations:
        # Helpers that were kept from other input have its locations.
        pipeline.targets = Targets()
    cores = cores_worth(source, cores)
    is_plain = style == _PLAIN and not steps and not source.is_bytecode
    if is_plain and not aliases.may_be_other_than_affine(source.data):
        # Where it prints the same, local scope is twice as fast.
        style = printing.Style(local_scope=not aliases.may_be_affine(source.data))
        if cores > 1 and emit == "mlir" and not shows_locations:
            from lowering.convert.slices import lower_in_slices

            if output := lower_in_slices(pipeline, context, style, cores):
                return output
    module = pipeline.parse(context, shows_locations=shows_locations)
    pipeline.run(module, steps)
    if emit != "mlir":
        from lowering.convert import program

        program.lower_program(pipeline, module)
        if emit == "llvm-ir":
            return program.to_llvm_ir(pipeline, module).encode()
    elif not any(step.runs_any({PASS_NAME}) for step in steps):
        pipeline.lower(module)
        verify = functools.partial(pipeline.verify, module)
        if cores > 1 and not style.bytecode:
            with pipeline.stage("output"):
                if output := printing.render_during(verify, module, style):
                    return output
        verify()
    with pipeline.stage("output"):
        return printing.render(module, style, input_bytes=len(source.data))


@bindings.generic_ops()
def lower(
    text: str | bytes,
    options: Options = _DEFAULTS,
    *,
    emit: Emit = "mlir",
    name: str = STDIN_NAME,
    allow_unregistered_dialects: bool = False,
    jobs: int = 1,
) -> str:
    """Lower MLIR text or bytecode, as `memref-opt` does. Raises `Error`, located in `name`.

    With more `jobs` than one, a large module is shared with forked copies of this process.
    """
    if jobs < 1:
        raise Error(f"the number of jobs must be at least 1, not {jobs}")
    context = bindings.make_context(allow_unregistered=allow_unregistered_dialects, threads=False)
    pipeline = Pipeline(Source(text, name), options)
    return compile_source(pipeline, context, emit, cores=jobs).decode()


def lower_module(module: ir.Module | ir.Operation, options: Options = _DEFAULTS) -> None:
    """Lower a module in place. On `Error`, the ops that it names are left and the rest lowered."""
    bindings.load_llvm_dialect(module.context)
    pipeline = Pipeline(Source("", "-"), options)
    # The rules rely on what the verifier checks, which a module built by hand may break.
    pipeline.verify(module.operation)
    pipeline.lower(module.operation)


def add_pass(manager: PassManager, options: Options = _DEFAULTS) -> None:
    """Append the pass to a pass manager for modules. Needs MLIR 22's bindings."""
    options.validate()
    # No dialect can be loaded while a pass manager runs.
    if (context := bindings.current_context()) is not None:
        bindings.load_llvm_dialect(context)

    def run(op: ir.Operation) -> bool:
        if not op.context.is_registered_operation("llvm.alloca"):
            op.location.emit_error(
                "the llvm dialect is not loaded; call add_pass within the context"
            )
            return False
        if op.name not in MODULE_OPS:
            op.location.emit_error(f"memrefs are lowered on modules, not on '{op.name}'")
            return False
        problems = lower_ops([op], options, Targets())
        for location, message in problems:
            location.emit_error(message)
        return not problems

    bindings.add_python_pass(manager, "lower-memrefs", run)


class TypeLayout(NamedTuple):
    """How a new buffer of a type is laid out. `None` is what depends on a run-time value."""

    elements: int | None
    bytes: int | None
    sizes: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    offset: int | None
    element_bytes: int
    alignment: int


_shared_targets = Targets()
_shared_context = functools.cache(bindings.make_context)


@bindings.generic_ops()
def layout_of(
    type: str | ir.Type, dynamic_sizes: Sequence[int] | None = None, options: Options = _DEFAULTS
) -> TypeLayout:
    """The layout that the pass gives a memref type on this machine, with sizes for its `?`s."""
    options.validate()
    context = _shared_context()
    try:
        # MLIR aborts on an empty string.
        parsed = ir.Type.parse(f"{type} ", context)
    except ir.MLIRError as error:
        raise Error(*(diagnostic.message for diagnostic in error.error_diagnostics)) from None
    if not isinstance(parsed, ir.MemRefType):
        raise Error(f"'{parsed}' is not a ranked memref type")
    if dynamic_sizes is not None:
        parsed = _with_sizes(parsed, dynamic_sizes)
    # The pass itself works it out, in a function whose argument stands for every unknown.
    scratch = ir.Module.parse("func.func @f(%unknown: index) { return }", context)
    block = body_of(scratch.body.operations[0])
    b = Rewriter(options, _shared_targets)
    b.move_to(
        (
            ir.InsertionPoint.at_block_terminator(block),
            scratch.operation.location,
            b.scopes[block],
        )
    )
    unknown = b.index(block.arguments[0])
    try:
        info = b.types.memref(parsed)
        sizes = [unknown if size is None else size for size in info.facts.shape]
        found = layout.lay_out(b, info, sizes, [unknown] * parsed.affine_map.n_symbols)
    except UnsupportedError as error:
        raise Error(str(error)) from None

    def known(operand: Operand) -> int | None:
        return operand if isinstance(operand, int) else None

    return TypeLayout(
        known(found.elements),
        known(layout.byte_count(b, info.element, found.elements)),
        info.facts.shape,
        tuple(map(known, found.strides)),
        known(found.offset),
        info.element.size,
        info.element.alignment,
    )


def _with_sizes(type: ir.MemRefType, sizes: Sequence[int]) -> ir.MemRefType:
    wanted = sum(map(type.is_dynamic_size, type.shape))
    if len(sizes) != wanted or not all(0 <= size < 1 << 63 for size in sizes):
        raise Error(f"'{type}' takes {wanted} dynamic sizes from 0 to 2^63 - 1, not {list(sizes)}")
    given = iter(sizes)
    shape = [next(given) if type.is_dynamic_size(size) else size for size in type.shape]
    location = ir.Location.unknown(type.context)
    return ir.MemRefType.get(shape, type.element_type, type.layout, type.memory_space, location)
