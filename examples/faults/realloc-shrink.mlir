// A realloc may shrink its buffer.
func.func @f(%m: memref<3xf32>) -> memref<2xf32> {
  %0 = memref.realloc %m : memref<3xf32> to memref<2xf32>
  return %0 : memref<2xf32>
}
