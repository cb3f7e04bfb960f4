// RUN: memref-opt "%s" | FileCheck "%s"
// RUN: memref-opt "%s" --no-size-checks | FileCheck "%s" --check-prefix=UNCHECKED

// CHECK: llvm.func internal @__memref_check_size_2
// CHECK: llvm.intr.umul.with.overflow
// CHECK: llvm.intr.trap

// The limit is (2^63 - 1 - 63) / 4: the padding counts.
// CHECK-LABEL: func @dynamic
// CHECK: %[[LIMIT:.*]] = llvm.mlir.constant(2305843009213693936 : index)
// CHECK: llvm.call @__memref_check_size_2(%{{.*}}, %{{.*}}, %[[LIMIT]])
// CHECK: llvm.call @malloc

// UNCHECKED-NOT: trap
// UNCHECKED:     llvm.call @malloc
func.func @dynamic(%n: index, %m: index) {
  %0 = memref.alloc(%n, %m) {alignment = 64} : memref<?x?xi32>
  return
}
