// Two hazards that MLIR accepts: a read of an empty buffer, and a stack that grows.
func.func private @first(%values: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %value = memref.load %values[%c0] : memref<?xf32>
  return %value : f32
}

func.func @main(%steps: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %step = %c0 to %steps step %c1 {
    %scratch = memref.alloca() : memref<256xf32>
  }
  %batch = memref.alloc(%c0) : memref<?xf32>
  %value = func.call @first(%batch) : (memref<?xf32>) -> f32
  return %value : f32
}
