// REQUIRES: bindings-22
// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @aligned_access
// CHECK: llvm.getelementptr inbounds|nuw
// CHECK: llvm.load %{{.*}} {alignment = 16 : i64}
// CHECK: llvm.store %{{.*}} {alignment = 32 : i64, nontemporal}
func.func @aligned_access(%m: memref<64xf32>, %i: index) {
  %0 = memref.load %m[%i] {alignment = 16} : memref<64xf32>
  memref.store %0, %m[%i] {alignment = 32, nontemporal = true} : memref<64xf32>
  return
}

// CHECK-LABEL: func @assume_alignment
// CHECK: %[[FIRST:.*]] = llvm.getelementptr
// CHECK: llvm.intr.assume %{{.*}} ["align"(%[[FIRST]],
func.func @assume_alignment(%m: memref<4xf32, strided<[1], offset: ?>>) {
  %0 = memref.assume_alignment %m, 16 : memref<4xf32, strided<[1], offset: ?>>
  return
}

// CHECK-LABEL: func @distinct_objects
// CHECK-NOT: llvm.intr.assume
func.func @distinct_objects(%a: memref<f32>, %b: memref<f32>, %c: memref<?xi8>) {
  %0:3 = memref.distinct_objects %a, %b, %c : memref<f32>, memref<f32>, memref<?xi8>
  return
}
