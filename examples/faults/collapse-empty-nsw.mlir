// With a last size of 0, the product of the others need not fit index.
func.func @f(%m: memref<?x?x?xf32>) -> memref<?xf32> {
  %0 = memref.collapse_shape %m [[0, 1, 2]] : memref<?x?x?xf32> into memref<?xf32>
  return %0 : memref<?xf32>
}
