// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: llvm.func internal @__memref_copy_1d
// CHECK: %[[VALUE:.*]] = llvm.load %{{.*}} -> i24
// CHECK: llvm.store %[[VALUE]]

// A unit dimension's stride leaves no gap, and an i24 takes four bytes.
// CHECK-LABEL: func @dense
// CHECK: %[[BYTES:.*]] = llvm.mlir.constant(24 : index)
// CHECK: "llvm.intr.memcpy"(%{{.*}}, %{{.*}}, %[[BYTES]])
func.func @dense(%a: memref<2x1x3xi24, strided<[3, 99, 1], offset: ?>>, %b: memref<2x1x3xi24>) {
  memref.copy %a, %b : memref<2x1x3xi24, strided<[3, 99, 1], offset: ?>> to memref<2x1x3xi24>
  return
}

// CHECK-LABEL: func @strided
// CHECK: llvm.call @__memref_copy_1d_i24(
func.func @strided(%a: memref<?xi24, strided<[2]>>, %b: memref<?xi24>) {
  memref.copy %a, %b : memref<?xi24, strided<[2]>> to memref<?xi24>
  return
}

// CHECK-LABEL: func @empty
// CHECK-NOT: memcpy
// CHECK-NOT: llvm.call
// CHECK:     return
func.func @empty(%a: memref<?x0xf32, strided<[?, ?]>>, %b: memref<?x0xf32>) {
  memref.copy %a, %b : memref<?x0xf32, strided<[?, ?]>> to memref<?x0xf32>
  return
}

// CHECK-LABEL: func @unranked
// CHECK: llvm.call @__memref_copy_any_rank_f32_unless(
func.func @unranked(%a: memref<*xf32>, %b: memref<*xf32>) {
  memref.copy %a, %b : memref<*xf32> to memref<*xf32>
  return
}

// CHECK-LABEL: func @elements_of_one_name
// CHECK: llvm.call @[[RANKED:[a-z0-9_]+]](
// CHECK-NOT: llvm.call @[[RANKED]](
// CHECK: return
func.func @elements_of_one_name(%a: memref<2xmemref<?xi32>, strided<[2]>>, %b: memref<2xmemref<*xi32>, strided<[2]>>) {
  memref.copy %a, %a : memref<2xmemref<?xi32>, strided<[2]>> to memref<2xmemref<?xi32>, strided<[2]>>
  memref.copy %b, %b : memref<2xmemref<*xi32>, strided<[2]>> to memref<2xmemref<*xi32>, strided<[2]>>
  return
}
