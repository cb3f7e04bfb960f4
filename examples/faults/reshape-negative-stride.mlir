// The shape may be read backwards.
func.func @f(%m: memref<?xf32>, %shape: memref<2xindex, strided<[-1], offset: 1>>) -> memref<2x?xf32> {
  %0 = memref.reshape %m(%shape) : (memref<?xf32>, memref<2xindex, strided<[-1], offset: 1>>) -> memref<2x?xf32>
  return %0 : memref<2x?xf32>
}
