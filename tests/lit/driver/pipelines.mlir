// RUN: memref-opt "%s" --pass-pipeline='builtin.module(finalize-memref-to-llvm{index-bitwidth=32}, convert-func-to-llvm{index-bitwidth=32}, reconcile-unrealized-casts)' | FileCheck "%s" --check-prefix=NARROW
// RUN: memref-opt "%s" --finalize-memref-to-llvm=index-bitwidth=32 --convert-func-to-llvm=index-bitwidth=32 --reconcile-unrealized-casts | FileCheck "%s" --check-prefix=NARROW
// NARROW: llvm.func @outer(%[[N:.*]]: i32)
// NARROW: llvm.alloca %[[N]] x i4 : (i32)

// RUN: memref-opt "%s" --pass-pipeline='builtin.module(builtin.module(finalize-memref-to-llvm))' | FileCheck "%s" --check-prefix=INNER
// INNER: memref.alloca
// INNER: llvm.call @malloc

// RUN: memref-opt "%s" --pass-pipeline='builtin.module(builtin.module(finalize-memref-to-llvm), finalize-memref-to-llvm)' | FileCheck "%s" --check-prefix=OURS

// A pass that would use the bindings' own memref patterns finds nothing left to lower.
// RUN: memref-opt "%s" --convert-to-llvm | FileCheck "%s" --check-prefix=OURS
// OURS: llvm.call @__memref_check_size_1
// OURS: llvm.mlir.constant(6 : index)

func.func @outer(%n: index) -> memref<?xi4> {
  %0 = memref.alloca(%n) : memref<?xi4>
  return %0 : memref<?xi4>
}

module @inner {
  func.func @f() {
    %0 = memref.alloc() : memref<6xi4>
    return
  }
}
