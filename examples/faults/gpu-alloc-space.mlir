// A device buffer may be in the global memory space.
func.func @f() -> memref<2xf32, 1> {
  %0 = gpu.wait async
  %m, %1 = gpu.alloc async [%0] () : memref<2xf32, 1>
  gpu.wait [%1]
  return %m : memref<2xf32, 1>
}
