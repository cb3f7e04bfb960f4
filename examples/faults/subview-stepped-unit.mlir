// The unit dimension that stays has a step.
func.func @f(%m: memref<2x2xf32>) -> memref<1xf32, strided<[4]>> {
  %0 = memref.subview %m[0, 0] [1, 1] [2, 1] : memref<2x2xf32> to memref<1xf32, strided<[4]>>
  return %0 : memref<1xf32, strided<[4]>>
}
