// RUN: memref-opt --split-input-file "%s" | FileCheck "%s"
// RUN: memref-opt --split-input-file --mlir-print-debuginfo "%s" | FileCheck "%s"
// RUN: memref-opt --split-input-file --mlir-print-debuginfo --mlir-print-local-scope "%s" \
// RUN:   | FileCheck "%s" --check-prefix=LOCATED

// Each part may give its own meaning to the name of a type or a resource.

// CHECK: struct<"pair", (i32)>
// CHECK: dense_resource<blob>
// CHECK: blob: "0x0400000001000000"
func.func private @f(!llvm.struct<"pair", (i32)>)
memref.global constant @g : memref<1xi32> = dense_resource<blob>
{-# dialect_resources: { builtin: { blob: "0x0400000001000000" } } #-}

// -----

// CHECK: struct<"pair", (i64)>
func.func private @f(!llvm.struct<"pair", (i64)>)

// -----

// CHECK: dense_resource<blob>
// CHECK: blob: "0x0400000002000000"
memref.global constant @g : memref<1xi32> = dense_resource<blob>
{-# dialect_resources: { builtin: { blob: "0x0400000002000000" } } #-}

// -----

func.func @first(%n: index) { %0 = memref.alloca(%n) : memref<?xi8> return }

// -----

// LOCATED: func @first
// LOCATED: llvm.intr.trap{{.*}} loc({{.*}}":[[LINE:[0-9]+]]:
// LOCATED: llvm.alloca{{.*}}":[[LINE]]:
func.func @second(%n: index) { %0 = memref.alloca(%n) : memref<?xi8> return }
