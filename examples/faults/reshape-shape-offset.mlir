// The shape starts at the second element of its buffer.
func.func @f(%m: memref<2xf32>, %shape: memref<?xindex, strided<[1], offset: 1>>) -> memref<*xf32> {
  %0 = memref.reshape %m(%shape) : (memref<2xf32>, memref<?xindex, strided<[1], offset: 1>>) -> memref<*xf32>
  return %0 : memref<*xf32>
}
