// The runtime's memrefCopy reads 64-bit descriptor fields.
func.func @f(%from: memref<2xf32, strided<[2]>>, %to: memref<2xf32>) {
  memref.copy %from, %to : memref<2xf32, strided<[2]>> to memref<2xf32>
  return
}
