// Device and heap buffers that may be empty, with fills of every width and strided copies.
func.func @device(%n: index, %host: memref<?x4xf32, strided<[?, 1], offset: ?>>, %x: f32, %y: f64) {
  %t0 = gpu.wait async
  %a, %t1 = gpu.alloc async [%t0] (%n) : memref<?x4xf32>
  %t2 = gpu.memset async [%t1] %a, %x : memref<?x4xf32>, f32
  %t3 = gpu.memcpy async [%t2] %host, %a : memref<?x4xf32, strided<[?, 1], offset: ?>>, memref<?x4xf32>
  %t4 = gpu.dealloc async [%t3] %a : memref<?x4xf32>
  gpu.wait [%t4]
  %b = gpu.alloc host_shared (%n) : memref<?xf64>
  gpu.memset %b, %y : memref<?xf64>, f64
  gpu.dealloc %b : memref<?xf64>
  %e = gpu.alloc () : memref<3x0xf32>
  gpu.memset %e, %x : memref<3x0xf32>, f32
  gpu.dealloc %e : memref<3x0xf32>
  return
}
func.func @heap(%n: index, %m: index, %i: index, %x: f32) {
  %a = memref.alloc(%n) {alignment = 64} : memref<?xf32>
  %b = memref.realloc %a(%m) {alignment = 32} : memref<?xf32> to memref<?xf32>
  memref.store %x, %b[%i] : memref<?xf32>
  memref.dealloc %b : memref<?xf32>
  %e = memref.alloc() : memref<0xf32>
  %f = memref.alloc() : memref<2xf32>
  memref.dealloc %e : memref<0xf32>
  memref.dealloc %f : memref<2xf32>
  return
}
