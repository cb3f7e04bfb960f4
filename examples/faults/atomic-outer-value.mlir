// The body may yield a value from outside it.
func.func @f(%m: memref<2xf32>, %i: index, %x: f32) -> f32 {
  %0 = memref.generic_atomic_rmw %m[%i] : memref<2xf32> {
  ^bb0(%old: f32):
    memref.atomic_yield %x : f32
  }
  return %0 : f32
}
