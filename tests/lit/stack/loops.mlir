// RUN: memref-opt %s | FileCheck %s

func.func private @use(memref<*xf32>)

// CHECK-LABEL: func @released_each_trip
// CHECK:      scf.for
// CHECK-NEXT: %[[SAVED:.*]] = llvm.intr.stacksave
// CHECK:      llvm.alloca
// CHECK-NEXT: llvm.intr.stackrestore %[[SAVED]]
func.func @released_each_trip(%n: index) {
  scf.for %i = %n to %n step %n {
    %0 = memref.alloca() : memref<4xf32>
  }
  return
}

// CHECK-LABEL: func @carried
// CHECK-NOT: stackrestore
// CHECK:     return
func.func @carried(%n: index, %first: memref<4xf32>) {
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %0 = memref.alloca() : memref<4xf32>
    scf.yield %0 : memref<4xf32>
  }
  return
}

// CHECK-LABEL: func @one_slot
// CHECK: %[[SLOT:.*]] = llvm.alloca
// CHECK: scf.for
// CHECK: llvm.store %{{.*}}, %[[SLOT]]
func.func @one_slot(%n: index, %m: memref<4xf32>) {
  scf.for %i = %n to %n step %n {
    %0 = memref.cast %m : memref<4xf32> to memref<*xf32>
    func.call @use(%0) : (memref<*xf32>) -> ()
  }
  return
}

// CHECK-LABEL: func @slot_for_each_thread
// CHECK-NOT: llvm.alloca
// CHECK:     scf.parallel
// CHECK:     llvm.alloca
// CHECK:     llvm.intr.stackrestore
func.func @slot_for_each_thread(%n: index, %m: memref<4xf32>) {
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    %0 = memref.cast %m : memref<4xf32> to memref<*xf32>
    func.call @use(%0) : (memref<*xf32>) -> ()
  }
  return
}

// CHECK-LABEL: func @alloca_scope
// CHECK:      %[[SAVED:.*]] = llvm.intr.stacksave
// CHECK:      llvm.alloca
// CHECK-NEXT: %[[VALUE:.*]] = llvm.load
// CHECK-NEXT: llvm.intr.stackrestore %[[SAVED]]
// CHECK-NEXT: return %[[VALUE]]
func.func @alloca_scope() -> f32 {
  %result = memref.alloca_scope -> f32 {
    %0 = memref.alloca() : memref<f32>
    %1 = memref.load %0[] : memref<f32>
    memref.alloca_scope.return %1 : f32
  }
  return %result : f32
}
