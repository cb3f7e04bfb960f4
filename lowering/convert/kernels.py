"""Turns the kernels of a whole program into binaries that the host can launch."""

from __future__ import annotations

from mlir import ir

from lowering.convert.pipeline import Pipeline
from lowering.convert.widths import join_index_widths
from lowering.ir.walk import body_of

# The oldest that can release the stack.
_DEFAULT_TARGET = '[#nvvm.target<chip = "sm_52", features = "+ptx73">]'


def _gpu_modules(module: ir.Operation) -> list[ir.Operation]:
    children = (child.operation for child in body_of(module).operations)
    return [child for child in children if child.name == "gpu.module"]


def prepare(pipeline: Pipeline, module: ir.Operation) -> None:
    """Give each kernel a module and a target, which decides its address spaces and sizes."""
    pipeline.run_mlir_passes(module, ["gpu-kernel-outlining"])
    for gpu_module in _gpu_modules(module):
        if "targets" not in gpu_module.attributes:
            gpu_module.attributes["targets"] = ir.Attribute.parse(_DEFAULT_TARGET, module.context)


def compile_to_binaries(pipeline: Pipeline, module: ir.Operation) -> None:
    if not _gpu_modules(module):
        return
    for gpu_module in _gpu_modules(module):
        vendor = "rocdl" if "#rocdl" in str(gpu_module.attributes["targets"]) else "nvvm"
        pipeline.run_mlir_passes(gpu_module, [f"convert-gpu-to-{vendor}"])
        join_index_widths(gpu_module, pipeline)
        pipeline.run_mlir_passes(gpu_module, ["reconcile-unrealized-casts"])
    # Assembly needs no vendor toolchain; the runtime wrappers compile it when they load it.
    pipeline.run_mlir_passes(module, ["gpu-module-to-binary{format=isa}"])
