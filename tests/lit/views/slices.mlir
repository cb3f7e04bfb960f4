// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @reinterpret_cast
// CHECK: %[[STRIDE:.*]] = builtin.unrealized_conversion_cast %arg1
// CHECK: llvm.insertvalue %[[STRIDE]], %{{.*}}[4, 0]
func.func @reinterpret_cast(%m: memref<*xf32>, %stride: index) -> memref<4xf32, strided<[?], offset: 3>> {
  %0 = memref.reinterpret_cast %m to offset: [3], sizes: [4], strides: [%stride] : memref<*xf32> to memref<4xf32, strided<[?], offset: 3>>
  return %0 : memref<4xf32, strided<[?], offset: 3>>
}

// The last dimension is the one that goes.
// CHECK-LABEL: func @rank_reducing_subview
// CHECK: %[[STRIDE:.*]] = llvm.extractvalue %{{.*}}[4, 1]
// CHECK: llvm.insertvalue %[[STRIDE]], %{{.*}}[4, 1]
func.func @rank_reducing_subview(%m: memref<?x?x?xf32, strided<[?, ?, ?]>>) -> memref<1x4xf32, strided<[?, ?]>> {
  %0 = memref.subview %m[0, 0, 0] [1, 4, 1] [1, 1, 1] : memref<?x?x?xf32, strided<[?, ?, ?]>> to memref<1x4xf32, strided<[?, ?]>>
  return %0 : memref<1x4xf32, strided<[?, ?]>>
}

// CHECK-LABEL: func @transpose
// CHECK: %[[SIZE:.*]] = llvm.extractvalue %{{.*}}[3, 0]
// CHECK: llvm.insertvalue %[[SIZE]], %{{.*}}[3, 2]
func.func @transpose(%m: memref<?x2x3xf32>) -> memref<2x3x?xf32, strided<[3, 1, 6]>> {
  %0 = memref.transpose %m (a, b, c) -> (b, c, a) : memref<?x2x3xf32> to memref<2x3x?xf32, strided<[3, 1, 6]>>
  return %0 : memref<2x3x?xf32, strided<[3, 1, 6]>>
}
