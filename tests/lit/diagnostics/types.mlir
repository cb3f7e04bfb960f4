// RUN: memref-opt "%s" --verify-diagnostics

func.func @types(%s: index) {
  // expected-error @+1 {{is not strided; run --normalize-memrefs first}}
  %0 = memref.alloc() : memref<8xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>
  // expected-error @+1 {{memory space "fast" has no LLVM address space}}
  %1 = memref.alloc() : memref<8xf32, "fast">
  // expected-error @+1 {{LLVM has no address space -1}}
  %2 = memref.alloc() : memref<8xf32, -1>
  // expected-error @+1 {{'tf32' has no LLVM type}}
  %3 = memref.alloca() : memref<8xtf32>
  // expected-error @+1 {{'vector<[2]x4xf32>' has no LLVM type}}
  %4 = memref.alloca() : memref<vector<[2]x4xf32>>
  // expected-error @+1 {{its layout divides in 's0 floordiv 2'}}
  %5 = memref.alloc()[%s] : memref<8xf32, affine_map<(i)[s] -> (i * (s floordiv 2))>>
  return
}
