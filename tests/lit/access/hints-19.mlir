// REQUIRES: bindings-19
// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK: %[[ALIGNED:.*]] = llvm.icmp "eq"
// CHECK: "llvm.intr.assume"(%[[ALIGNED]])
func.func @assume_alignment(%m: memref<4xf32>) {
  memref.assume_alignment %m, 16 : memref<4xf32>
  return
}
