// A view may step backwards, so no arithmetic on its strides may claim nuw.
func.func @first_column(%m: memref<?x?xf32, strided<[?, ?], offset: ?>>, %row: index) -> f32 {
  %c0 = arith.constant 0 : index
  %x = memref.load %m[%row, %c0] : memref<?x?xf32, strided<[?, ?], offset: ?>>
  memref.store %x, %m[%c0, %row] : memref<?x?xf32, strided<[?, ?], offset: ?>>
  return %x : f32
}
