// A buffer with a zero dimension has no elements. MLIR 19 allocates 20 floats for this one.
// CHECK:      %[[COUNT:.*]] = llvm.mlir.constant(0 : index) : i64
// CHECK-NEXT: llvm.alloca %[[COUNT]] x f32
func.func @empty() {
  %buffer = memref.alloca() : memref<10x0x2xf32>
  return
}
