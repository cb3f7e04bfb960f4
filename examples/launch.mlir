// A kernel of a memref and a scalar, and its launch.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @fill(%buffer: memref<4xf32>, %flag: i8) kernel {
      gpu.return
    }
  }
  func.func @main(%buffer: memref<4xf32>, %flag: i8) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%buffer : memref<4xf32>, %flag : i8)
    return
  }
}
