// One dynamic size may stand between a size and a zero.
func.func @f(%m: memref<?xf32>, %n: index) -> memref<2x?x0xf32> {
  %0 = memref.expand_shape %m [[0, 1, 2]] output_shape [2, %n, 0] : memref<?xf32> into memref<2x?x0xf32>
  return %0 : memref<2x?x0xf32>
}
