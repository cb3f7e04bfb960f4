"""The pass that lowers memrefs to the LLVM dialect."""
