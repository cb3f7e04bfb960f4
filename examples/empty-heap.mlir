// An empty heap buffer, to show the zero-size policies.
func.func @main() {
  %buffer = memref.alloc() : memref<0x4xf32>
  memref.dealloc %buffer : memref<0x4xf32>
  return
}
