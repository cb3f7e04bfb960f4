// RUN: memref-opt "%s" --split-input-file | FileCheck "%s"

// CHECK-LABEL: func @index_from_dlti
// CHECK: llvm.alloca %{{.*}} x i32 : (i32) -> !llvm.ptr
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32 : i32>>} {
  module @nested {
    func.func @index_from_dlti() {
      %0 = memref.alloca() : memref<2xindex>
      return
    }
  }
}

// -----

// With 32-bit pointers and this layout, an i96 takes 12 bytes.
// CHECK-LABEL: func @data_layout
// CHECK: %[[BYTES:.*]] = llvm.mlir.constant(48 : i32)
// CHECK: llvm.call @malloc(%[[BYTES]]) : (i32)
module attributes {llvm.data_layout = "e-p:32:32-i64:32"} {
  func.func @data_layout() {
    %0 = memref.alloc() : memref<4xi96>
    return
  }
}

// -----

// CHECK-LABEL: gpu.module @amd
// CHECK:      %[[SLOT:.*]] = llvm.alloca %{{.*}} -> !llvm.ptr<5>
// CHECK-NEXT: llvm.addrspacecast %[[SLOT]] : !llvm.ptr<5> to !llvm.ptr
// CHECK:      llvm.alloca %{{.*}} -> !llvm.ptr<5>
gpu.module @amd [#rocdl.target] {
  gpu.func @kernel() kernel {
    %0 = memref.alloca() : memref<2xf32>
    %1 = memref.alloca() : memref<2xf32, #gpu.address_space<private>>
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @nvidia
// CHECK-NEXT: llvm.func @malloc
// CHECK:      llvm.alloca %{{.*}} -> !llvm.ptr{{$}}
// CHECK:      llvm.addrspacecast %{{.*}} to !llvm.ptr<1>
gpu.module @nvidia [#nvvm.target] {
  gpu.func @kernel() kernel {
    %0 = memref.alloca() : memref<2xf32, #gpu.address_space<private>>
    %1 = memref.alloc() : memref<2xf32, #gpu.address_space<global>>
    gpu.return
  }
}

// -----

// A declaration that the module has is used, and a helper's name gives way to the user's.
// CHECK:       llvm.func internal @[[CHECK_SIZE:__memref_check_size_1.v[0-9]+]](
// CHECK-NOT:   llvm.func @malloc
// CHECK:       func.func @names
// CHECK:       llvm.call @[[CHECK_SIZE]](
// CHECK:       call @malloc(
func.func private @malloc(index) -> !llvm.ptr
func.func private @__memref_check_size_1()
func.func @names(%n: index) {
  %0 = memref.alloc(%n) : memref<?xf32>
  return
}
