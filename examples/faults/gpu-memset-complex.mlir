// Any element type can be filled.
func.func @f(%m: memref<2xcomplex<f32>>, %x: complex<f32>) {
  %0 = gpu.wait async
  %1 = gpu.memset async [%0] %m, %x : memref<2xcomplex<f32>>, complex<f32>
  gpu.wait [%1]
  return
}
