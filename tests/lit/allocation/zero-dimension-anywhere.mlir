// RUN: memref-opt "%s" --finalize-memref-to-llvm | FileCheck "%s"

// CHECK-LABEL: func @first
// CHECK:      %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @first() {
  %0 = memref.alloca() : memref<0x3x2xf32>
  return
}

// CHECK-LABEL: func @last
// CHECK:      %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @last() {
  %0 = memref.alloca() : memref<3x2x0xf32>
  return
}

// CHECK-LABEL: func @beside_dynamic
// CHECK-NOT:  llvm.call
// CHECK:      %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @beside_dynamic(%n: index) {
  %0 = memref.alloca(%n) : memref<?x0x4xf32>
  return
}

// CHECK-LABEL: func @beside_huge
// CHECK:      %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @beside_huge() {
  %0 = memref.alloca() : memref<4294967296x0x4294967297xf32>
  return
}
