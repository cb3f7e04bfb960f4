// The dynamic size is an operand; it cannot be found by dividing by 0.
func.func @f(%m: memref<?xf32>, %n: index) -> memref<?x0xf32> {
  %0 = memref.expand_shape %m [[0, 1]] output_shape [%n, 0] : memref<?xf32> into memref<?x0xf32>
  return %0 : memref<?x0xf32>
}
