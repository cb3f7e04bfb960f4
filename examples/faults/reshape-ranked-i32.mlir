// An entry of the shape must be widened to index.
func.func @f(%m: memref<?xf32>, %shape: memref<2xi32>) -> memref<?x2xf32> {
  %0 = memref.reshape %m(%shape) : (memref<?xf32>, memref<2xi32>) -> memref<?x2xf32>
  return %0 : memref<?x2xf32>
}
