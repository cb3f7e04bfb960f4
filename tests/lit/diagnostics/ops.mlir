// RUN: memref-opt "%s" --split-input-file --verify-diagnostics

func.func @dma(%a: memref<8xf32>, %b: memref<8xf32, 1>, %tag: memref<1xi32>, %i: index) {
  // expected-error @+1 {{cannot lower 'memref.dma_start': LLVM has no DMA}}
  memref.dma_start %a[%i], %b[%i], %i, %tag[%i] : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  // expected-error @+1 {{--affine-data-copy-generate}}
  memref.dma_wait %tag[%i], %i : memref<1xi32>
  return
}

func.func @atomics(%small: memref<f8E5M2>, %x: f8E5M2, %odd: memref<i384>, %n: i384) {
  // expected-error @+1 {{LLVM has no arithmetic on 'f8E5M2'}}
  %0 = memref.atomic_rmw addf %x, %small[] : (f8E5M2, memref<f8E5M2>) -> f8E5M2
  // expected-error @+1 {{LLVM has no atomic access of 48 bytes}}
  %1 = memref.atomic_rmw addi %n, %odd[] : (i384, memref<i384>) -> i384
  return
}

// -----

// expected-error @+1 {{LLVM has no globals of scalable vectors}}
memref.global @scalable : memref<vector<[4]xf32>> = uninitialized
// expected-error @+1 {{its layout puts two different values at position 1}}
memref.global @overlap : memref<2x2xi8, strided<[1, 1]>> = dense<[[1, 2], [3, 4]]>
// expected-error @+1 {{its gaps are over the limit}}
memref.global @gaps : memref<2xi8, strided<[1000000000]>> = dense<[1, 2]>
// expected-error @+1 {{needs a dense<> value}}
memref.global @sparse : memref<2xi8, strided<[2]>> = sparse<[[0]], [1]>

// -----

func.func private @free(i32)
memref.global @malloc : memref<f32>
func.func @conflict(%m: memref<f32>) {
  // expected-error @+1 {{but the module has @malloc as a variable}}
  %0 = memref.alloc() : memref<f32>
  // expected-error @+1 {{but the module has @free as '(i32) -> ()'}}
  memref.dealloc %m : memref<f32>
  return
}
