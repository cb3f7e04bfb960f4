// An allocation may have a layout.
func.func @f() -> memref<2xf32, strided<[2]>> {
  %0 = memref.alloc() : memref<2xf32, strided<[2]>>
  return %0 : memref<2xf32, strided<[2]>>
}
