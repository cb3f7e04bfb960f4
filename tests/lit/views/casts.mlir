// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @ranked
// CHECK-NEXT: %[[STRUCT:.*]] = builtin.unrealized_conversion_cast %arg0
// CHECK-NEXT: builtin.unrealized_conversion_cast %[[STRUCT]] : {{.*}} to memref<?xf32>
func.func @ranked(%m: memref<4xf32>) -> memref<?xf32> {
  %0 = memref.cast %m : memref<4xf32> to memref<?xf32>
  return %0 : memref<?xf32>
}

// CHECK-LABEL: func @to_unranked
// CHECK: %[[SLOT:.*]] = llvm.alloca
// CHECK: llvm.store %{{.*}}, %[[SLOT]]
// CHECK: llvm.insertvalue %[[SLOT]], %{{.*}}[1] : !llvm.struct<(i64, ptr)>
func.func @to_unranked(%m: memref<4xf32>) -> memref<*xf32> {
  %0 = memref.cast %m : memref<4xf32> to memref<*xf32>
  return %0 : memref<*xf32>
}

// CHECK-LABEL: func @round_trip
// CHECK-NOT: llvm.alloca
// CHECK:     llvm.load %{{.*}} -> f32
func.func @round_trip(%m: memref<f32>) -> f32 {
  %0 = memref.cast %m : memref<f32> to memref<*xf32>
  %1 = memref.cast %0 : memref<*xf32> to memref<f32>
  %2 = memref.load %1[] : memref<f32>
  return %2 : f32
}

// CHECK-LABEL: func @memory_space
// CHECK-COUNT-2: llvm.addrspacecast %{{.*}} : !llvm.ptr<3> to !llvm.ptr
func.func @memory_space(%m: memref<4xf32, 3>) -> memref<4xf32> {
  %0 = memref.memory_space_cast %m : memref<4xf32, 3> to memref<4xf32>
  return %0 : memref<4xf32>
}

// CHECK-LABEL: func @stride_becomes_stated
// CHECK: %[[STRIDE:.*]] = llvm.mlir.constant(4 : index)
// CHECK: llvm.insertvalue %[[STRIDE]], %{{.*}}[4, 0]
func.func @stride_becomes_stated(%m: memref<1xf32, strided<[?]>>) -> memref<1xf32, strided<[4]>> {
  %0 = memref.cast %m : memref<1xf32, strided<[?]>> to memref<1xf32, strided<[4]>>
  return %0 : memref<1xf32, strided<[4]>>
}
