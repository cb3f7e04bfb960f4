// The first unit dimension goes, and the second, which has a step, stays.
func.func @f(%m: memref<2x2x?x2xf32>, %step: index) -> memref<2x1x2xf32, strided<[?, 4, ?]>> {
  %0 = memref.subview %m[0, 0, 0, 0] [1, 2, 1, 2] [1, 1, 2, %step]
    : memref<2x2x?x2xf32> to memref<2x1x2xf32, strided<[?, 4, ?]>>
  return %0 : memref<2x1x2xf32, strided<[?, 4, ?]>>
}
