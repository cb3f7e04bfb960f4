"""Kernel argument layout for AMDGPU and NVPTX, and launches that disagree with their kernels."""

from lowering.kernels.checks import RULES
from lowering.kernels.layout import Argument, Kernel
from lowering.kernels.signature import Convention
from lowering.kernels.survey import KernelReport, kernel_args

__all__ = ["RULES", "Argument", "Convention", "Kernel", "KernelReport", "kernel_args"]
