"""Prove a lowering of memref ops right for all sizes, or refute it with a counterexample."""

from lowering.verify.driver import verify_output, verify_pair, verify_tool
from lowering.verify.options import Options
from lowering.verify.results import Report, Site
from lowering.verify.tool import FunctionTool, Outcome, Run, Tool

__all__ = [
    "FunctionTool",
    "Options",
    "Outcome",
    "Report",
    "Run",
    "Site",
    "Tool",
    "verify_output",
    "verify_pair",
    "verify_tool",
]
