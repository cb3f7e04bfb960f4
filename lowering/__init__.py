"""Lower MLIR memrefs to the LLVM dialect, and prove anyone's lowering right."""

__version__ = "0.1.0"
