// The byte count, 2^64 + 4, does not fit index.
func.func @f() -> memref<4611686018427387905xf32> {
  %0 = memref.alloc() : memref<4611686018427387905xf32>
  return %0 : memref<4611686018427387905xf32>
}
