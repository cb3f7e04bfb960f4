// RUN: memref-opt "%s" | FileCheck "%s" --check-prefixes=CHECK,EXACT
// RUN: memref-opt "%s" --zero-size=promote | FileCheck "%s" --check-prefixes=CHECK,PROMOTE
// RUN: memref-opt "%s" --zero-size null | FileCheck "%s" --check-prefixes=CHECK,NULL

// CHECK-LABEL: func @empty
// EXACT:    %[[BYTES:.*]] = llvm.mlir.constant(0 : index)
// EXACT:    llvm.call @malloc(%[[BYTES]])
// PROMOTE:  %[[BYTES:.*]] = llvm.mlir.constant(1 : index)
// PROMOTE:  llvm.call @malloc(%[[BYTES]])
// NULL-NOT: llvm.call
// CHECK:    return
func.func @empty() {
  %0 = memref.alloc() : memref<4x0xf32>
  memref.dealloc %0 : memref<4x0xf32>
  return
}

// CHECK-LABEL: func @never_empty
// CHECK-NEXT: llvm.mlir.constant(16 : index)
// CHECK-NEXT: llvm.call @malloc
// CHECK-NEXT: llvm.call @free
func.func @never_empty() {
  %0 = memref.alloc() : memref<4xf32>
  memref.dealloc %0 : memref<4xf32>
  return
}

// CHECK-LABEL: func @stack_is_unchanged
// CHECK-NEXT: %[[COUNT:.*]] = llvm.mlir.constant(0 : index)
// CHECK-NEXT: llvm.alloca %[[COUNT]]
func.func @stack_is_unchanged() {
  %0 = memref.alloca() : memref<0xf32>
  return
}
