// RUN: memref-opt -allow-unregistered-dialect -mlir-disable-threading -verify-each=0 < "%s" | FileCheck "%s"
// RUN: memref-opt --allow-unregistered-dialect --mlir-print-op-generic "%s" | FileCheck "%s" --check-prefix=GENERIC
// RUN: memref-opt --allow-unregistered-dialect --mlir-print-debuginfo --mlir-print-local-scope "%s" | FileCheck "%s" --check-prefix=PLACES
// RUN: memref-opt --allow-unregistered-dialect --emit-bytecode "%s" -o "%t"
// RUN: memref-opt --allow-unregistered-dialect --mlir-timing "%t" 2> "%t.times" | FileCheck "%s"
// RUN: FileCheck "%s" --check-prefix=TIMES < "%t.times"
// RUN: not memref-opt "%s" 2>&1 | FileCheck "%s" --check-prefix=UNREGISTERED
// RUN: memref-opt --version | FileCheck "%s" --check-prefix=VERSION

// CHECK:   "other.region"
// CHECK:   llvm.alloca
// GENERIC: "llvm.alloca"
// TIMES:   finalize-memref-to-llvm
// VERSION: memref-opt {{[0-9]+\.[0-9]+}}
// UNREGISTERED: flags.mlir:17:{{[0-9]+}}: error: {{.*}}unregistered
func.func @f() {
  "other.region"() ({
    // PLACES: llvm.alloca {{.*}} loc("{{.*}}flags.mlir":19:10)
    %0 = memref.alloca() : memref<2xf32>
    // PLACES: llvm.mlir.addressof @malloc {{.*}} loc("named"("model.py":7:3))
    %1 = memref.alloc() : memref<2xf32> loc("named"("model.py":7:3))
    "other.end"(%0, %1) : (memref<2xf32>, memref<2xf32>) -> ()
  }) : () -> ()
  return
}
