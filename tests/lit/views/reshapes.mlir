// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @expand
// CHECK: %[[INNER:.*]] = llvm.extractvalue %{{.*}}[4, 0]
// CHECK: %[[OUTER:.*]] = llvm.mul %[[INNER]],
// CHECK: llvm.insertvalue %[[OUTER]], %{{.*}}[4, 0]
// CHECK: llvm.insertvalue %[[INNER]], %{{.*}}[4, 1]
func.func @expand(%m: memref<6xf32, strided<[?]>>) -> memref<2x3xf32, strided<[?, ?]>> {
  %0 = memref.expand_shape %m [[0, 1]] output_shape [2, 3] : memref<6xf32, strided<[?]>> into memref<2x3xf32, strided<[?, ?]>>
  return %0 : memref<2x3xf32, strided<[?, ?]>>
}

// A dimension that is a unit at run time does not give the group its stride.
// CHECK-LABEL: func @collapse
// CHECK-DAG: %[[OUTER:.*]] = llvm.extractvalue %{{.*}}[4, 0]
// CHECK-DAG: %[[INNER:.*]] = llvm.extractvalue %{{.*}}[4, 1]
// CHECK-DAG: %[[IS_UNIT:.*]] = llvm.icmp "eq"
// CHECK:     %[[STRIDE:.*]] = llvm.select %[[IS_UNIT]], %[[OUTER]], %[[INNER]]
// CHECK:     llvm.insertvalue %[[STRIDE]], %{{.*}}[4, 0]
func.func @collapse(%m: memref<3x?xf32, strided<[?, ?]>>) -> memref<?xf32, strided<[?]>> {
  %0 = memref.collapse_shape %m [[0, 1]] : memref<3x?xf32, strided<[?, ?]>> into memref<?xf32, strided<[?]>>
  return %0 : memref<?xf32, strided<[?]>>
}

// CHECK-LABEL: func @reshape
// CHECK: %[[NARROW:.*]] = llvm.load %{{.*}} -> i32
// CHECK: %[[SIZE:.*]] = llvm.zext %[[NARROW]] : i32 to i64
// CHECK: llvm.insertvalue %[[SIZE]], %{{.*}}[3, 0]
func.func @reshape(%m: memref<6xf32>, %shape: memref<1xi32>) -> memref<?xf32> {
  %0 = memref.reshape %m(%shape) : (memref<6xf32>, memref<1xi32>) -> memref<?xf32>
  return %0 : memref<?xf32>
}
