// The zero-dimension tests tell a wrong lowering from a right one.
// REQUIRES: mlir-opt-19, mlir-opt-22

// RUN: mlir-opt-19 "%S/zero-dimension.mlir" --finalize-memref-to-llvm > "%t.19"
// RUN: not FileCheck "%S/zero-dimension.mlir" < "%t.19"
// RUN: mlir-opt-22 "%S/zero-dimension.mlir" --finalize-memref-to-llvm | FileCheck "%S/zero-dimension.mlir"

// RUN: mlir-opt-19 "%S/zero-dimension-anywhere.mlir" --finalize-memref-to-llvm > "%t.19"
// RUN: not FileCheck "%S/zero-dimension-anywhere.mlir" < "%t.19"
