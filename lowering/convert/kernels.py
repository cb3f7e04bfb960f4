"""Turns the kernels of a whole program into binaries that the host can launch."""

from __future__ import annotations

from mlir import ir

from lowering.convert.pipeline import Pipeline


def _gpu_modules(module: ir.Operation) -> list[ir.Operation]:
    children = (child.operation for child in module.regions[0].blocks[0].operations)
    return [child for child in children if child.name == "gpu.module"]


def prepare(pipeline: Pipeline, module: ir.Operation) -> None:
    """Give each kernel a module and a target, which decides its address spaces and sizes."""
    pipeline.run_mlir_passes(module, ["gpu-kernel-outlining"])
    for gpu_module in _gpu_modules(module):
        if "targets" not in gpu_module.attributes:
            gpu_module.attributes["targets"] = ir.Attribute.parse("[#nvvm.target]", module.context)


def compile_to_binaries(pipeline: Pipeline, module: ir.Operation, width: str) -> None:
    for gpu_module in _gpu_modules(module):
        vendor = "rocdl" if "#rocdl" in str(gpu_module.attributes["targets"]) else "nvvm"
        passes = [f"convert-gpu-to-{vendor}{width}", "reconcile-unrealized-casts"]
        pipeline.run_mlir_passes(gpu_module, passes)
    # Assembly needs no vendor toolchain; the runtime wrappers compile it when they load it.
    pipeline.run_mlir_passes(module, ["gpu-module-to-binary{format=isa}"])
