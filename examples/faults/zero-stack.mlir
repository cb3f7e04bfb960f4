// An empty buffer takes no stack.
func.func @f() -> memref<5x0x3xf32> {
  %0 = memref.alloca() : memref<5x0x3xf32>
  return %0 : memref<5x0x3xf32>
}
