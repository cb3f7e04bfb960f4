"""Takes a whole program to the LLVM dialect: our pass for memrefs, and MLIR's for the rest."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from lowering.convert import kernels
from lowering.convert.pipeline import Pipeline
from lowering.convert.widths import join_index_widths
from lowering.ir import bindings
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import operations_in
from lowering.report import Error, Finding

# What may stand in a finished module, beside the LLVM dialect.
_TRANSLATABLE = ("llvm.", "builtin.module", "gpu.binary", "gpu.launch_func", "omp.")


def lower_program(pipeline: Pipeline, module: ir.Operation) -> None:
    try:
        target = Target.of(module, pipeline.options.index_bitwidth)
    except UnsupportedError as error:
        raise Error(Finding(str(error), pipeline.source.position(module.location))) from None
    width = f"{{index-bitwidth={target.index_width}}}"

    def run(*passes: str | None) -> None:
        pipeline.run_mlir_passes(module, [text for text in passes if text])

    names = {op.name for op in operations_in(module)}

    def if_any(prefixes: str | tuple[str, ...], text: str) -> str | None:
        return text if any(name.startswith(prefixes) for name in names) else None

    # Our pass runs before any that folds: MLIR's folders miscompile views and drop allocations.
    run(if_any("affine.", "lower-affine"))
    if "gpu.launch" in names or "gpu.module" in names:
        kernels.prepare(pipeline, module)
    names = pipeline.lower(module)
    making_memref_ops = [
        if_any("bufferization.dealloc", "bufferization-lower-deallocations"),
        if_any("bufferization.clone", "convert-bufferization-to-memref"),
        if_any("linalg.", "convert-linalg-to-loops"),
        if_any("vector.multi_reduction", "func.func(lower-vector-multi-reduction)"),
        if_any("vector.mask", "func.func(lower-vector-mask)"),
        if_any(("vector.transfer_", "vector.print"), "convert-vector-to-scf"),
        if_any(("vector.transfer_", "linalg."), "lower-affine"),
    ]
    if any(making_memref_ops):
        run(*making_memref_ops)
        names = pipeline.lower(module)
    if if_any("vector.", "-"):
        run("convert-vector-to-llvm")
        if if_any("vector.transfer_", "-"):
            names = pipeline.lower(module)

    context = module.context
    module.attributes["llvm.target_triple"] = ir.StringAttr.get(target.triple, context)
    module.attributes["llvm.data_layout"] = ir.StringAttr.get(target.layout.text, context)
    run(
        if_any("complex.", "convert-complex-to-standard"),
        if_any("math.ipowi", "convert-math-to-funcs"),
        if_any(("scf.", "math.ipowi"), "convert-scf-to-cf"),
        if_any(("arith.ceildiv", "arith.floordiv"), "arith-expand"),
    )
    if "gpu.module" in names:
        kernels.compile_to_binaries(pipeline, module)
    run(
        if_any(("math.", "complex."), "convert-math-to-llvm"),
        if_any(("math.", "complex."), "convert-math-to-libm"),
        if_any("complex.", "convert-complex-to-llvm"),
        if_any(("math.", "complex."), "convert-vector-to-llvm"),
        # It alone converts tokens in branches, but it converts all else too, with a wide index.
        if_any("gpu.", "gpu-to-llvm") if target.index_width == 64 else None,
        f"convert-func-to-llvm{width}",
        f"convert-arith-to-llvm{width}",
        f"convert-cf-to-llvm{width}",
        if_any("index.", f"convert-index-to-llvm{width}"),
        if_any(("ub.", "vector.", "math."), f"convert-ub-to-llvm{width}"),
    )
    if target.index_width < 64:
        run(if_any("gpu.", "gpu-to-llvm"))
        join_index_widths(module, pipeline)
    run("reconcile-unrealized-casts")
    _refuse_leftovers(pipeline, operations_in(module))
    pipeline.verify(module)


def _refuse_leftovers(pipeline: Pipeline, operations: Iterable[ir.Operation]) -> None:
    left: dict[str, ir.Operation] = {}
    for op in operations:
        if not op.name.startswith(_TRANSLATABLE):
            left.setdefault(op.name, op)
    # A cast is only a symptom where another op is left.
    cast = left.pop("builtin.unrealized_conversion_cast", None)
    messages = {
        op: f"'{name}' has no conversion to the LLVM dialect here; lower it first"
        for name, op in left.items()
    }
    if cast is not None and not left:
        source, result = cast.operands[0].type, cast.results[0].type
        messages[cast] = f"MLIR's passes leave '{source}' where '{result}' is needed"
    if messages:
        position = pipeline.source.position
        raise Error(*(Finding(text, position(op.location)) for op, text in messages.items()))


def to_llvm_ir(pipeline: Pipeline, module: ir.Operation) -> str:
    """Translate a module that is all LLVM dialect."""
    findings: list[Finding] = []

    def collect(diagnostic: ir.Diagnostic) -> bool:
        findings.append(pipeline.source.finding(diagnostic))
        return True

    with module.context.attach_diagnostic_handler(collect), pipeline.stage("translation"):
        text = bindings.translate_to_llvm_ir(module)
    if findings:
        raise Error(*findings)
    return text
