// RUN: memref-opt "%s" --finalize-memref-to-llvm | FileCheck "%s"

// The count is the constant just before the alloca, so no other zero can stand in for it.

// CHECK-LABEL: func @middle
// CHECK:      %[[SIZE0:.*]] = llvm.mlir.constant(32 : index) : i64
// CHECK-NEXT: %[[SIZE1:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: %[[SIZE2:.*]] = llvm.mlir.constant(18 : index) : i64
// CHECK-NEXT: %[[STRIDE2:.*]] = llvm.mlir.constant(1 : index) : i64
// CHECK-NEXT: %[[STRIDE0:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: %[[POINTER:.*]] = llvm.alloca %[[COUNT]] x f32 : (i64) -> !llvm.ptr
// CHECK:      llvm.insertvalue %[[POINTER]], %{{.*}}[0]
// CHECK:      llvm.insertvalue %[[POINTER]], %{{.*}}[1]
// CHECK:      llvm.insertvalue %[[SIZE0]], %{{.*}}[3, 0]
// CHECK:      llvm.insertvalue %[[SIZE1]], %{{.*}}[3, 1]
// CHECK:      llvm.insertvalue %[[SIZE2]], %{{.*}}[3, 2]
// CHECK:      llvm.insertvalue %[[STRIDE0]], %{{.*}}[4, 0]
// CHECK:      llvm.insertvalue %[[SIZE2]], %{{.*}}[4, 1]
// CHECK:      llvm.insertvalue %[[STRIDE2]], %{{.*}}[4, 2]
func.func @middle() -> memref<32x0x18xf32> {
  %0 = memref.alloca() : memref<32x0x18xf32>
  return %0 : memref<32x0x18xf32>
}
