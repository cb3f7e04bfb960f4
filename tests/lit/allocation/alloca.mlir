// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @rank_0
// CHECK-NEXT: %[[COUNT:.*]] = llvm.mlir.constant(1 : index)
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
// CHECK-NEXT: return
func.func @rank_0() {
  %0 = memref.alloca() : memref<f32>
  return
}

// CHECK-LABEL: func @mixed
// CHECK-DAG: %[[N:.*]] = builtin.unrealized_conversion_cast %arg0
// CHECK-DAG: %[[LIMIT:.*]] = llvm.mlir.constant(192153584101141162 : index)
// CHECK-DAG: %[[THREE:.*]] = llvm.mlir.constant(3 : index)
// CHECK-DAG: %[[FOUR:.*]] = llvm.mlir.constant(4 : index)
// CHECK:     llvm.call @__memref_check_size_1(%[[N]], %[[LIMIT]])
// CHECK:     %[[STRIDE:.*]] = llvm.mul %[[N]], %[[FOUR]]
// CHECK:     %[[COUNT:.*]] = llvm.mul %[[STRIDE]], %[[THREE]]
// CHECK:     llvm.alloca %[[COUNT]] x f32
func.func @mixed(%n: index) {
  %0 = memref.alloca(%n) : memref<3x?x4xf32>
  return
}

// CHECK-LABEL: func @strided
// CHECK-NEXT: %[[COUNT:.*]] = llvm.mlir.constant(10 : index)
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @strided() {
  %0 = memref.alloca() : memref<4xf32, strided<[2], offset: 3>>
  return
}

// CHECK-LABEL: func @alignment
// CHECK: x i8 {alignment = 64 : i64}
// CHECK: x vector<8xf32> {alignment = 32 : i64}
// CHECK: x i128 {alignment = 16 : i64}
func.func @alignment() {
  %0 = memref.alloca() {alignment = 64} : memref<3xi8>
  %1 = memref.alloca() {alignment = 4} : memref<vector<8xf32>>
  %2 = memref.alloca() : memref<i128>
  return
}

// CHECK-LABEL: func @elements
// CHECK: x i4 :
// CHECK: x i32 :
// CHECK: x i64 :
// CHECK: x i8 :
// CHECK: x f80 :
// CHECK: x !llvm.struct<(f64, f64)> :
// CHECK: x vector<1xf16> :
// CHECK: x !llvm.array<2 x array<3 x vector<4xi64>>> :
// CHECK: x !llvm.array<2 x vector<[4]xf32>> :
// CHECK: x !llvm.struct<(ptr, ptr, i64)> :
func.func @elements() {
  %0 = memref.alloca() : memref<2xi4>
  %1 = memref.alloca() : memref<2xui32>
  %2 = memref.alloca() : memref<2xindex>
  %3 = memref.alloca() : memref<2xf8E5M2>
  %4 = memref.alloca() : memref<2xf80>
  %5 = memref.alloca() : memref<2xcomplex<f64>>
  %6 = memref.alloca() : memref<2xvector<f16>>
  %7 = memref.alloca() : memref<2xvector<2x3x4xindex>>
  %8 = memref.alloca() : memref<2xvector<2x[4]xf32>>
  %9 = memref.alloca() : memref<2xmemref<f32>>
  return
}
