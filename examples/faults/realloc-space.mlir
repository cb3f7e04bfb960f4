// A buffer in another memory space can grow.
func.func @f(%m: memref<2xf32, 1>) -> memref<3xf32, 1> {
  %0 = memref.realloc %m : memref<2xf32, 1> to memref<3xf32, 1>
  return %0 : memref<3xf32, 1>
}
