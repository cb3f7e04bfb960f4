// cmpxchg takes no floats.
func.func @f(%m: memref<2xf32>, %i: index, %x: f32) -> f32 {
  %0 = memref.generic_atomic_rmw %m[%i] : memref<2xf32> {
  ^bb0(%old: f32):
    %new = llvm.fmul %old, %x : f32
    memref.atomic_yield %new : f32
  }
  return %0 : f32
}
