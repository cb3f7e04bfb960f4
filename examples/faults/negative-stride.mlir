// The index times the stride is negative.
func.func @f(%m: memref<2xf32, strided<[-1], offset: 1>>, %i: index) -> f32 {
  %0 = memref.load %m[%i] : memref<2xf32, strided<[-1], offset: 1>>
  return %0 : f32
}
