// A pointer has 64 bits even when index has 32.
func.func @f() -> memref<2xf32> {
  %0 = memref.alloc() {alignment = 64} : memref<2xf32>
  return %0 : memref<2xf32>
}
