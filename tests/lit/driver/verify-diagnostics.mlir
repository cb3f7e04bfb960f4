// A wrong expectation fails, at lines of the whole file, and the good parts are still printed.
// RUN: not memref-opt "%s" --split-input-file --verify-diagnostics 2> "%t" | FileCheck "%s" --check-prefix=OUTPUT
// RUN: FileCheck "%s" < "%t"

// OUTPUT: func private @good
func.func private @good()

// -----

// CHECK: verify-diagnostics.mlir:14:8: error: unexpected error: cannot lower
// CHECK: verify-diagnostics.mlir:13:6: error: expected error "too small" was not produced
func.func @wrong_text() {
  // expected-error @+1 {{too small}}
  %0 = memref.alloc() : memref<4611686018427387905xi32>
  return
}

// -----

// CHECK-NOT: mlir:
func.func @matched() {
  %0 = memref.alloc() : memref<4611686018427387905xi32>
  // expected-error-re @above {{takes {{[0-9]+}} bytes}}
  return
}
