// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @identity
// CHECK: %[[ROW:.*]] = llvm.mul %{{.*}} overflow<nsw, nuw>
// CHECK: %[[POSITION:.*]] = llvm.add %[[ROW]], %{{.*}} overflow<nsw, nuw>
// CHECK: %[[ADDRESS:.*]] = llvm.getelementptr inbounds{{(\|nuw)?}} %{{.*}}[%[[POSITION]]]
// CHECK: llvm.load %[[ADDRESS]] {nontemporal}
func.func @identity(%m: memref<?x?xf32>, %i: index, %j: index) -> f32 {
  %0 = memref.load %m[%i, %j] {nontemporal = true} : memref<?x?xf32>
  return %0 : f32
}

// Only the product with the stride that is known to be positive keeps nuw.
// CHECK-LABEL: func @any_sign
// CHECK: llvm.mul %{{.*}} overflow<nsw> :
// CHECK: llvm.mul %{{.*}} overflow<nsw, nuw> :
// CHECK: llvm.add %{{.*}} overflow<nsw> :
// CHECK: %[[ADDRESS:.*]] = llvm.getelementptr inbounds %
// CHECK: llvm.store %arg3, %[[ADDRESS]] :
func.func @any_sign(%m: memref<4x4xf32, strided<[?, 2]>>, %i: index, %j: index, %x: f32) {
  memref.store %x, %m[%i, %j] : memref<4x4xf32, strided<[?, 2]>>
  return
}

// CHECK-LABEL: func @converted_element
// CHECK: %[[VALUE:.*]] = llvm.load %{{.*}} -> !llvm.struct<(f32, f32)>
// CHECK: llvm.store %[[VALUE]]
func.func @converted_element(%a: memref<complex<f32>>, %b: memref<complex<f32>>) {
  %0 = memref.load %a[] : memref<complex<f32>>
  memref.store %0, %b[] : memref<complex<f32>>
  return
}

// CHECK-LABEL: func @prefetch
// CHECK: %[[ADDRESS:.*]] = llvm.getelementptr %
// CHECK: "llvm.intr.prefetch"(%[[ADDRESS]]) <{cache = 1 : i32, hint = 2 : i32, rw = 1 : i32}>
func.func @prefetch(%m: memref<4xf32>, %i: index) {
  memref.prefetch %m[%i], write, locality<2>, data : memref<4xf32>
  return
}
