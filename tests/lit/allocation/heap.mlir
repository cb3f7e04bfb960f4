// RUN: memref-opt "%s" | FileCheck "%s" --check-prefixes=CHECK,LIBC
// RUN: memref-opt "%s" --finalize-memref-to-llvm=use-aligned-alloc | FileCheck "%s" --check-prefixes=CHECK,ALIGNED
// RUN: memref-opt "%s" -finalize-memref-to-llvm='use-generic-functions=1' | FileCheck "%s" --check-prefixes=CHECK,GENERIC
// RUN: memref-opt "%s" --finalize-memref-to-llvm='index-bitwidth=32' | FileCheck "%s" --check-prefixes=CHECK,LIBC

// CHECK-LABEL: func @padded_element
// LIBC:    %[[BYTES:.*]] = llvm.mlir.constant(12 : {{.*}}) : i64
// LIBC:    %[[POINTER:.*]] = llvm.call @malloc(%[[BYTES]])
// LIBC:    llvm.call @free(%[[POINTER]])
// ALIGNED: %[[SIXTEEN:.*]] = llvm.mlir.constant(16 : index)
// ALIGNED: llvm.call @aligned_alloc(%[[SIXTEEN]], %[[SIXTEEN]])
// GENERIC: %[[POINTER:.*]] = llvm.call @_mlir_memref_to_llvm_alloc(
// GENERIC: llvm.call @_mlir_memref_to_llvm_free(%[[POINTER]])
func.func @padded_element() {
  %0 = memref.alloc() : memref<3xi24>
  memref.dealloc %0 : memref<3xi24>
  return
}

// The pointer is aligned at its own width, and the one that malloc gave is freed.
// CHECK-LABEL: func @aligned
// LIBC: %[[BYTES:.*]] = llvm.mlir.constant(79 : {{.*}}) : i64
// LIBC: %[[POINTER:.*]] = llvm.call @malloc(%[[BYTES]])
// LIBC: llvm.ptrtoint %[[POINTER]] : !llvm.ptr to i64
// LIBC: llvm.call @free(%[[POINTER]])
func.func @aligned() {
  %0 = memref.alloc() {alignment = 64} : memref<4xi32>
  memref.dealloc %0 : memref<4xi32>
  return
}

// CHECK-LABEL: func @memory_space
// LIBC: %[[FAR:.*]] = llvm.addrspacecast %{{.*}} : !llvm.ptr to !llvm.ptr<1>
// LIBC: %[[NEAR:.*]] = llvm.addrspacecast %[[FAR]] : !llvm.ptr<1> to !llvm.ptr
// LIBC: llvm.call @free(%[[NEAR]])
func.func @memory_space() {
  %0 = memref.alloc() : memref<3xf32, 1>
  memref.dealloc %0 : memref<3xf32, 1>
  return
}

// CHECK-LABEL: func @scalable
// LIBC: %[[PER_VSCALE:.*]] = llvm.mlir.constant(48 : {{.*}}) : i64
// LIBC: %[[VSCALE:.*]] = "llvm.intr.vscale"() : () -> i64
// LIBC: llvm.mul %[[VSCALE]], %[[PER_VSCALE]]
func.func @scalable() {
  %0 = memref.alloc() : memref<3xvector<[4]xf32>>
  return
}

// CHECK-LABEL: func @shrink
// LIBC: %[[BYTES:.*]] = llvm.mlir.constant(16 : {{.*}}) : i64
// LIBC: %[[NEW:.*]] = llvm.call @malloc(%[[BYTES]])
// LIBC: "llvm.intr.memcpy"(%[[NEW]], %{{.*}}, %[[BYTES]])
// LIBC: llvm.call @free
func.func @shrink(%old: memref<8xi32>) {
  %0 = memref.realloc %old : memref<8xi32> to memref<4xi32>
  return
}
