// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK-LABEL: func @dim
// CHECK-DAG: %[[DYNAMIC:.*]] = llvm.extractvalue %{{.*}}[3, 1]
// CHECK-DAG: %[[STATIC:.*]] = llvm.mlir.constant(7 : index)
// CHECK-NOT: llvm.alloca
// CHECK:     llvm.select %{{.*}}, %[[STATIC]], %[[DYNAMIC]]
func.func @dim(%m: memref<7x?xf32>, %d: index) -> index {
  %0 = memref.dim %m, %d : memref<7x?xf32>
  return %0 : index
}

// CHECK-LABEL: func @rank
// CHECK: %[[RANK:.*]] = llvm.extractvalue %{{.*}}[0] : !llvm.struct<(i64, ptr)>
// CHECK: builtin.unrealized_conversion_cast %[[RANK]] : i64 to index
func.func @rank(%m: memref<*xf32>) -> index {
  %0 = memref.rank %m : memref<*xf32>
  return %0 : index
}

// CHECK-LABEL: func @metadata
// CHECK-NOT: llvm.insertvalue
// CHECK:     %[[STRIDE:.*]] = llvm.extractvalue %{{.*}}[4, 0]
// CHECK:     builtin.unrealized_conversion_cast %[[STRIDE]] : i64 to index
func.func @metadata(%m: memref<4xf32, strided<[?]>>) -> index {
  %0:4 = memref.extract_strided_metadata %m : memref<4xf32, strided<[?]>> -> memref<f32>, index, index, index
  return %0#3 : index
}

// CHECK-LABEL: func @address_of_view
// CHECK: %[[ALIGNED:.*]] = llvm.extractvalue %{{.*}}[1]
// CHECK: %[[SHIFTED:.*]] = llvm.getelementptr %[[ALIGNED]][%{{.*}}] : {{.*}}, i8
// CHECK: llvm.ptrtoint %[[SHIFTED]]
func.func @address_of_view(%bytes: memref<?xi8>, %shift: index) -> index {
  %0 = memref.view %bytes[%shift][] : memref<?xi8> to memref<2xi32>
  %1 = memref.extract_aligned_pointer_as_index %0 : memref<2xi32> -> index
  return %1 : index
}

// CHECK-LABEL: func @dim_as_affine_symbol
// CHECK: %[[SIZE:.*]] = builtin.unrealized_conversion_cast %{{.*}} : i64 to index
// CHECK: affine.for
// CHECK: affine.for %{{.*}} = 0 to %[[SIZE]]
func.func @dim_as_affine_symbol(%m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  affine.for %i = 0 to 4 {
    %size = memref.dim %m, %c0 : memref<?xf32>
    affine.for %j = 0 to %size {
    }
  }
  return
}

// A cast within the loop would not be a valid affine symbol.
// CHECK-LABEL: func @dim_as_a_symbol
// CHECK: %[[SIZE:.*]] = affine.apply
// CHECK: affine.for %{{.*}} = 0 to %[[SIZE]]
func.func @dim_as_a_symbol(%n: index) {
  %c0 = arith.constant 0 : index
  affine.for %i = 0 to 2 {
    %size = affine.apply affine_map<()[n] -> (n + 1)>()[%n]
    %m = memref.alloc(%size) : memref<?xf32>
    %end = memref.dim %m, %c0 : memref<?xf32>
    affine.for %j = 0 to %end {}
  }
  return
}
