// RUN: memref-opt "%s" --check | FileCheck "%s"
// RUN: memref-opt "%s" --check --emit=llvm-dialect | FileCheck "%s"
// CHECK: llvm.load

func.func @f(%bytes: memref<?xi8>, %shift: index) -> (i32, index) {
  %0 = memref.view %bytes[%shift][] : memref<?xi8> to memref<i32>
  %1 = memref.load %0[] : memref<i32>
  %2 = memref.extract_aligned_pointer_as_index %0 : memref<i32> -> index
  return %1, %2 : i32, index
}
