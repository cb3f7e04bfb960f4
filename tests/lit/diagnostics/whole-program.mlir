// RUN: memref-opt "%s" --emit=llvm-dialect --finalize-memref-to-llvm=index-bitwidth=32 --split-input-file --verify-diagnostics

func.func @tensor() {
  // expected-error @+1 {{'tensor.empty' has no conversion to the LLVM dialect here}}
  %0 = tensor.empty() : tensor<2xf32>
  return
}

// -----

// MLIR's vector pass would read these 32-bit elements as 64-bit ones.
func.func @vector_of_index(%i: index) -> vector<2xindex> {
  // expected-error @+1 {{MLIR's passes leave}}
  %m = memref.alloc() : memref<4xindex>
  %0 = vector.load %m[%i] : memref<4xindex>, vector<2xindex>
  return %0 : vector<2xindex>
}

// -----

// expected-error @+1 {{a resource holds index in 64 bits}}
memref.global @indices : memref<1xindex> = dense_resource<blob>
{-# dialect_resources: { builtin: { blob: "0x080000000100000000000000" } } #-}
