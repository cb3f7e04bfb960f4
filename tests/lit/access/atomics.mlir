// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: llvm.func internal @__memref_atomic_addi_i24
// CHECK: llvm.trunc %{{.*}} : i32 to i24
// CHECK: llvm.cmpxchg %{{.*}} acq_rel monotonic : !llvm.ptr, i32

// CHECK-LABEL: llvm.func internal @__memref_atomic_update_f32
// CHECK: arith.mulf %{{.*}}, %arg1
// CHECK: llvm.cmpxchg %{{.*}} : !llvm.ptr, i32

// CHECK-LABEL: func @updates
// CHECK: llvm.atomicrmw fadd %{{.*}}, %arg2 acq_rel
// CHECK: llvm.call @__memref_atomic_addi_i24(%{{.*}}, %arg3)
// CHECK: llvm.call @__memref_atomic_update_f32(%{{.*}}, %arg2)
func.func @updates(%floats: memref<f32>, %odd: memref<i24>, %x: f32, %n: i24) {
  %0 = memref.atomic_rmw addf %x, %floats[] : (f32, memref<f32>) -> f32
  %1 = memref.atomic_rmw addi %n, %odd[] : (i24, memref<i24>) -> i24
  %2 = memref.generic_atomic_rmw %floats[] : memref<f32> {
  ^body(%current: f32):
    %new = arith.mulf %current, %x : f32
    memref.atomic_yield %new : f32
  }
  return
}
