// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK: llvm.mlir.global private constant @table(dense<{{.*}}> : tensor<2x2xi32>) {addr_space = 0 : i32, alignment = 64 : i64} : !llvm.array<2 x array<2 x i32>>
memref.global "private" constant @table : memref<2x2xi32> = dense<[[1, 2], [3, 4]]> {alignment = 64}

// CHECK: llvm.mlir.global external @elsewhere() {addr_space = 3 : i32} : !llvm.array<4 x f32>{{$}}
memref.global "private" @elsewhere : memref<4xf32, 3>

// CHECK:      llvm.mlir.global external @empty() {addr_space = 0 : i32} : !llvm.array<3 x array<0 x f32>> {
// CHECK-NEXT: llvm.mlir.undef
memref.global @empty : memref<3x0xf32> = dense<>

// CHECK: llvm.mlir.global external @backwards(dense<[3, 1, 2, 1, 1]> : tensor<5xi8>)
memref.global @backwards : memref<3xi8, strided<[-2], offset: 4>> = dense<[1, 2, 3]>

// CHECK: llvm.mlir.global external @scalar(5 : i32)
memref.global @scalar : memref<i32> = dense<5>

// CHECK-LABEL: func @read
// CHECK-NEXT: %[[ADDRESS:.*]] = llvm.mlir.addressof @scalar
// CHECK-NEXT: llvm.load %[[ADDRESS]]
func.func @read() -> i32 {
  %0 = memref.get_global @scalar : memref<i32>
  %1 = memref.load %0[] : memref<i32>
  return %1 : i32
}
