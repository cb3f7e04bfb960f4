// RUN: memref-opt "%s" | FileCheck "%s"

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

// The loop's operand is replaced, and it is still known to be outlived.
// CHECK-LABEL: func @carried_from_our_buffer
// CHECK-NOT: stackrestore
// CHECK:     return
func.func @carried_from_our_buffer(%n: index) {
  %first = memref.alloca() : memref<4xf32>
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %0 = memref.alloca() : memref<4xf32>
    %1 = memref.alloca() : memref<4xf32>
    scf.yield %0 : memref<4xf32>
  }
  return
}

func.func private @next(memref<4xf32>, memref<2xmemref<4xf32>>) -> memref<4xf32>

// CHECK-LABEL: func @passed_to_a_call
// CHECK: llvm.intr.stackrestore
func.func @passed_to_a_call(%n: index, %first: memref<4xf32>, %table: memref<2xmemref<4xf32>>) {
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %0 = memref.alloca() : memref<4xf32>
    %1 = func.call @next(%0, %table) : (memref<4xf32>, memref<2xmemref<4xf32>>) -> memref<4xf32>
    scf.yield %1 : memref<4xf32>
  }
  return
}

// CHECK-LABEL: func @used_after_its_trip
// CHECK-NOT: llvm.alloca
// CHECK:     scf.for
// CHECK:     llvm.alloca
// CHECK-NOT: stackrestore
// CHECK:     return
func.func @used_after_its_trip(%n: index, %m: memref<4xf32>) {
  scf.for %i = %n to %n step %n {
    %0 = memref.cast %m : memref<4xf32> to memref<*xf32>
    %token = async.execute {
      func.call @use(%0) : (memref<*xf32>) -> ()
      async.yield
    }
  }
  return
}

// CHECK-LABEL: func @loop_in_a_parallel_loop
// CHECK: scf.forall
// CHECK: llvm.alloca
// CHECK: scf.for
func.func @loop_in_a_parallel_loop(%n: index, %m: memref<4xf32>) {
  scf.forall (%i) in (%n) {
    scf.for %j = %n to %n step %n {
      %0 = memref.cast %m : memref<4xf32> to memref<*xf32>
      func.call @use(%0) : (memref<*xf32>) -> ()
    }
  }
  return
}

// CHECK-LABEL: func @linalg_body
// CHECK: linalg.generic
// CHECK: llvm.intr.stackrestore
func.func @linalg_body(%m: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%m : memref<f32>) {
  ^body(%x: f32):
    %0 = memref.alloca() : memref<f32>
    linalg.yield %x : f32
  }
  return
}

// CHECK-LABEL: gpu.func @kernel
// CHECK:     llvm.alloca
// CHECK:     scf.for
// CHECK-NOT: stackrestore
gpu.module @device {
  gpu.func @kernel(%n: index) kernel {
    scf.for %i = %n to %n step %n {
      %0 = memref.alloca() : memref<4xf32>
    }
    gpu.return
  }
}
