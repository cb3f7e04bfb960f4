"""Takes a whole program to the LLVM dialect: our pass for memrefs, and MLIR's for the rest."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

from mlir import ir

from lowering.convert import initializers, kernels
from lowering.convert.builder import CAST
from lowering.convert.pipeline import Pipeline
from lowering.convert.widths import join_index_widths
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of, operations_in, reached_from, top_level_ops
from lowering.report import Error, Finding

type Prefixes = str | tuple[str, ...]

# What may stand in a finished module, beside the LLVM dialect.
_TRANSLATABLE = ("llvm.", "builtin.module", "gpu.binary", "gpu.launch_func", "omp.")


def lower_program(pipeline: Pipeline, module: ir.Operation) -> None:
    try:
        target = Target.of(module, pipeline.options.index_bitwidth)
    except UnsupportedError as error:
        raise Error(Finding(str(error), pipeline.source.position(module.location))) from None
    program = _Program(pipeline, module)
    # Our pass runs before any that folds, which would drop an unused allocation and its trap.
    program.on_functions("affine.", "lower-affine")
    if program.has("gpu."):
        kernels.prepare(pipeline, module)
    if program.has(("affine.", "gpu.")):
        program = _Program(pipeline, module)
    pipeline.lower(module)
    if program.has("memref.generic_atomic_rmw"):
        # Its body is now in a function of its own.
        program = _Program(pipeline, module)
    _drop_dead_blocks(program)
    _expand_to_loops(program)
    module.attributes["llvm.target_triple"] = ir.StringAttr.get(target.triple, module.context)
    module.attributes["llvm.data_layout"] = ir.StringAttr.get(target.layout.text, module.context)
    _convert_other_dialects(program, target.index_width)
    _refuse_leftovers(pipeline, operations_in(module))
    pipeline.verify(module)


class _Program:
    """Runs a pass only where the source has ops for it, since most rewrite all that they see."""

    def __init__(self, pipeline: Pipeline, module: ir.Operation) -> None:
        self.pipeline = pipeline
        self.module = module
        self._functions = [
            (op, {inner.name for inner in operations_in(op)})
            for op in top_level_ops([module])
            if len(op.regions)
        ]
        self._names = {name for _, names in self._functions for name in names}

    def keep_host_functions(self) -> None:
        self._functions = [pair for pair in self._functions if _is_on_host(pair[0])]

    def has(self, prefixes: Prefixes) -> bool:
        return any(name.startswith(prefixes) for name in self._names)

    def functions_with(self, prefixes: Prefixes) -> list[ir.Operation]:
        wanted = {name for name in self._names if name.startswith(prefixes)}
        return [op for op, names in self._functions if not wanted.isdisjoint(names)]

    def on_functions(self, prefixes: Prefixes, *passes: str) -> None:
        for function in self.functions_with(prefixes):
            self.pipeline.run_mlir_passes(function, passes)

    def on_host_functions(self, prefixes: Prefixes, *passes: str) -> None:
        for function in filter(_is_on_host, self.functions_with(prefixes)):
            self.pipeline.run_mlir_passes(function, passes)

    def on_module(self, prefixes: Prefixes, *passes: str) -> None:
        if self.has(prefixes):
            self.pipeline.run_mlir_passes(self.module, passes)


def _is_on_host(function: ir.Operation) -> bool:
    return bool(function.parent.name != "gpu.module")


def _has_dead_block(op: ir.Operation) -> bool:
    several = (region.blocks for region in op.regions if len(region.blocks) > 1)
    return any(len(reached_from(blocks[0])) < len(blocks) for blocks in several)


def _drop_dead_blocks(program: _Program) -> None:
    """MLIR's conversions would leave the ops in a block that nothing reaches."""
    dead = list(filter(_has_dead_block, program.functions_with("")))
    nesting = program.functions_with("scf.execute_region")
    dead += [function for function in nesting if any(map(_has_dead_block, operations_in(function)))]
    for function in dead:
        program.pipeline.run_mlir_passes(function, ["canonicalize"])


def _expand_to_loops(program: _Program) -> None:
    """The passes that create memref ops, each followed by ours."""
    pipeline, module = program.pipeline, program.module
    program.on_module("bufferization.dealloc", "bufferization-lower-deallocations")
    program.on_module("bufferization.clone", "convert-bufferization-to-memref")
    program.on_functions("linalg.", "convert-linalg-to-loops", "lower-affine")
    program.on_module("vector.multi_reduction", "func.func(lower-vector-multi-reduction)")
    program.on_module("vector.mask", "func.func(lower-vector-mask)")
    program.on_functions(
        ("vector.transfer_", "vector.print"), "convert-vector-to-scf", "lower-affine"
    )
    if program.has("bufferization."):
        pipeline.lower(module)
    elif changed := program.functions_with(("linalg.", "vector.transfer_")):
        pipeline.lower(module, changed)
    # The passes for kernels convert vectors themselves, and know the GPU's memory spaces.
    program.on_host_functions("vector.", "convert-vector-to-llvm")
    if changed := program.functions_with("vector.transfer_"):
        pipeline.lower(module, changed)


def _convert_other_dialects(program: _Program, index_width: int) -> None:
    width = f"{{index-bitwidth={index_width}}}"
    program.on_functions(("complex.", "linalg."), "convert-complex-to-standard")
    program.on_module("math.ipowi", "convert-math-to-funcs")
    program.on_functions("math.clampf", "math-expand-ops{ops=clampf}")
    program.on_functions(("arith.ceildiv", "arith.floordiv"), "arith-expand")
    if bindings.VERSION >= 22 and re.search(rb"f8E8M0|f4E2M1", program.pipeline.source.data):
        program.on_functions("arith.", "arith-expand{include-f8e8m0 include-f4e2m1}")
    program.on_module("", "convert-scf-to-cf")
    # Linalg's named ops and complex ones expand to math, which libm unrolls with vector ops.
    using_math = "math.", "complex.", "linalg."
    if program.has("gpu."):
        program.keep_host_functions()
        kernels.compile_to_binaries(program.pipeline, program.module)
    program.on_functions(using_math, "convert-math-to-llvm")
    program.on_functions(("complex.", "linalg."), "convert-complex-to-llvm")
    program.on_module(using_math, "convert-math-to-libm")
    program.on_functions(using_math, "convert-vector-to-llvm")
    # It alone converts tokens in branches, but it converts all else too, with a 64-bit index.
    if index_width == 64:
        program.on_module("gpu.", "gpu-to-llvm")
    program.on_module("", *(f"convert-{name}-to-llvm{width}" for name in ("func", "arith", "cf")))
    program.on_module("omp.", "convert-openmp-to-llvm")
    program.on_module("index.", f"convert-index-to-llvm{width}")
    program.on_module(("ub.", "vector.", *using_math), f"convert-ub-to-llvm{width}")
    if index_width < 64:
        program.on_module("gpu.", "gpu-to-llvm")
        join_index_widths(program.module, program.pipeline)
    program.on_module("", "reconcile-unrealized-casts")


def _refuse_leftovers(pipeline: Pipeline, operations: Iterable[ir.Operation]) -> None:
    left: dict[str, ir.Operation] = {}
    for op in operations:
        if not op.name.startswith(_TRANSLATABLE):
            left.setdefault(op.name, op)
    # A cast is only a symptom where another op is left.
    cast = left.pop(CAST, None)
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


def _untranslatable(op: ir.Operation, source: Source) -> str | None:
    if op.name == "builtin.module":
        return "LLVM IR has no nested modules"
    if op.name == "llvm.mlir.global" and "value" in op.attributes and source.may_leave_names:
        problem = initializers.resource_problem(initializers.printed(op, "value"))
        return problem and f"LLVM IR cannot hold this global: {problem}"
    return None


def to_llvm_ir(pipeline: Pipeline, module: ir.Operation) -> str:
    """Translate a module that is all LLVM dialect."""
    problems = [
        Finding(problem, pipeline.source.position(op.location))
        for op in body_of(module).operations
        if (problem := _untranslatable(op.operation, pipeline.source))
    ]
    if problems:
        raise Error(*problems)

    def report_now(diagnostic: ir.Diagnostic) -> bool:
        # After an error the bindings crash, so this is the only chance to show it.
        print(pipeline.source.finding(diagnostic), file=sys.stderr, flush=True)
        return True

    with module.context.attach_diagnostic_handler(report_now), pipeline.stage("translation"):
        return bindings.translate_to_llvm_ir(module)
