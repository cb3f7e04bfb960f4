// A buffer in another memory space can be freed.
func.func @f(%m: memref<2xf32, 1>) {
  memref.dealloc %m : memref<2xf32, 1>
  return
}
