// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @empty
// CHECK:      %[[ONE:.*]] = llvm.mlir.constant(1 : index)
// CHECK:      %[[STREAM:.*]] = llvm.call @mgpuStreamCreate()
// CHECK-NEXT: %[[POINTER:.*]] = llvm.call @mgpuMemAlloc(%[[ONE]], %[[STREAM]],
// CHECK-NEXT: llvm.call @mgpuMemFree(%[[POINTER]], %[[STREAM]])
// CHECK-NEXT: llvm.call @mgpuStreamSynchronize(%[[STREAM]])
// CHECK-NEXT: llvm.call @mgpuStreamDestroy(%[[STREAM]])
func.func @empty(%x: f32) {
  %t0 = gpu.wait async
  %m, %t1 = gpu.alloc async [%t0] () : memref<0xf32>
  %t2 = gpu.memset async [%t1] %m, %x : memref<0xf32>, f32
  %t3 = gpu.memcpy async [%t2] %m, %m : memref<0xf32>, memref<0xf32>
  %t4 = gpu.dealloc async [%t3] %m : memref<0xf32>
  gpu.wait [%t4]
  return
}

// CHECK-LABEL: func @synchronous
// CHECK: %[[SHARED:.*]] = llvm.mlir.constant(1 : i8)
// CHECK: llvm.call @mgpuMemAlloc(%{{.*}}, %{{.*}}, %[[SHARED]])
// CHECK: llvm.call @mgpuStreamSynchronize
// CHECK: llvm.call @mgpuMemset16(
// CHECK: llvm.call @mgpuStreamSynchronize
func.func @synchronous(%x: f16) {
  %m = gpu.alloc host_shared () : memref<4xf16>
  gpu.memset %m, %x : memref<4xf16>, f16
  return
}

// CHECK-LABEL: func @around_a_launch
// CHECK: %[[TOKEN:.*]] = gpu.launch async
// CHECK: %[[STREAM:.*]] = builtin.unrealized_conversion_cast %[[TOKEN]]
// CHECK: llvm.call @mgpuStreamSynchronize(%[[STREAM]])
// CHECK: llvm.call @mgpuStreamDestroy(%[[STREAM]])
func.func @around_a_launch(%n: index) {
  %t0 = gpu.wait async
  %m, %t = gpu.alloc async [%t0] () : memref<4xf32>
  %t1 = gpu.launch async [%t] blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
                               threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    gpu.terminator
  }
  gpu.wait [%t1]
  return
}
