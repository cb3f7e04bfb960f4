// No pass or registered pipeline reaches the bindings' own memref patterns.
// RUN: not memref-opt "%s" --split-input-file --convert-openmp-to-llvm 2>&1 | FileCheck "%s" --check-prefix=OURS
// RUN: not memref-opt "%s" --split-input-file --sparsifier 2>&1 | FileCheck "%s" --check-prefix=OURS
// OURS: does not fit a 64-bit index
func.func @too_large() -> memref<4611686018427387905xi32> {
  %0 = memref.alloc() : memref<4611686018427387905xi32>
  return %0 : memref<4611686018427387905xi32>
}

// ----- func.func private @after_the_marker()

// A pass on GPU modules is nested, its vendor and width apply, and ours still runs last.
// RUN: not memref-opt "%s" --split-input-file --convert-gpu-to-nvvm=index-bitwidth=32 --reconcile-unrealized-casts --convert-linalg-to-loops | FileCheck "%s"
// CHECK:     func private @after_the_marker
// CHECK:     llvm.func @kernel
// CHECK-NOT: unrealized_conversion_cast
// CHECK:     func @host
// CHECK:     llvm.store
gpu.module @device {
  gpu.func @kernel(%i: index, %x: f32) private(%m: memref<4xf32, #gpu.address_space<private>>) kernel {
    memref.store %x, %m[%i] : memref<4xf32, #gpu.address_space<private>>
    gpu.return
  }
}
func.func @host(%m: memref<4xf32>, %x: f32) {
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return
}
