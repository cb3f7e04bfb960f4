// Each entry of the shape has four bytes.
func.func @f(%m: memref<2xf32>, %shape: memref<?xi32>) -> memref<*xf32> {
  %0 = memref.reshape %m(%shape) : (memref<2xf32>, memref<?xi32>) -> memref<*xf32>
  return %0 : memref<*xf32>
}
