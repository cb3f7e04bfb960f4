// Memrefs through branches, loops, calls, and the ops of other dialects.
func.func private @use(memref<?xf32>)
func.func private @make() -> memref<*xf32>
func.func private @show(memref<*xf32>)
func.func @branches(%c: i1, %n: index, %x: f32) -> (memref<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %r = scf.if %c -> memref<?xf32> {
    %a = memref.alloc(%n) {alignment = 64} : memref<?xf32>
    memref.store %x, %a[%c0] : memref<?xf32>
    scf.yield %a : memref<?xf32>
  } else {
    %m = arith.addi %n, %n : index
    %b = memref.alloc(%m) : memref<?xf32>
    scf.yield %b : memref<?xf32>
  }
  func.call @use(%r) : (memref<?xf32>) -> ()
  %d = memref.dim %r, %c0 : memref<?xf32>
  return %r, %d : memref<?xf32>, index
}
func.func @carried(%n: index, %m: memref<?xf32>, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%b = %m, %s = %x) -> (memref<?xf32>, f32) {
    %d = memref.dim %b, %c0 : memref<?xf32>
    %new = memref.alloc(%d) {alignment = 32} : memref<?xf32>
    memref.copy %b, %new : memref<?xf32> to memref<?xf32>
    memref.dealloc %b : memref<?xf32>
    %v = memref.load %new[%i] : memref<?xf32>
    %w = memref.load %new[%i] : memref<?xf32>
    %t = arith.addf %v, %w : f32
    %u = math.exp %t : f32
    scf.yield %new, %u : memref<?xf32>, f32
  }
  memref.store %r#1, %r#0[%c0] : memref<?xf32>
  return %r#1 : f32
}
func.func @cfg(%n: index, %m: memref<?xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.br ^h(%c0 : index)
^h(%i: index):
  %k = arith.cmpi slt, %i, %n : index
  cf.cond_br %k, ^b, ^e
^b:
  %v = memref.load %m[%i] : memref<?xi32>
  %z = arith.cmpi eq, %v, %x : i32
  cf.cond_br %z, ^e, ^l
^l:
  %q = arith.divsi %x, %v : i32
  memref.store %q, %m[%i] : memref<?xi32>
  %j = arith.addi %i, %c1 : index
  cf.br ^h(%j : index)
^e:
  %ok = arith.cmpi ne, %n, %c0 : index
  cf.assert %ok, "empty"
  memref.store %x, %m[%c0] : memref<?xi32>
  return
}
func.func @unranked(%i: index, %m: memref<2x?xf32>) -> (memref<*xf32>, index) {
  %u = func.call @make() : () -> memref<*xf32>
  %d = memref.dim %u, %i : memref<*xf32>
  func.call @show(%u) : (memref<*xf32>) -> ()
  %c = memref.cast %m : memref<2x?xf32> to memref<*xf32>
  memref.copy %u, %c : memref<*xf32> to memref<*xf32>
  return %c, %d : memref<*xf32>, index
}
func.func @whiles(%m: memref<8xi32>, %x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.while (%i = %c0) : (index) -> index {
    %v = memref.load %m[%i] : memref<8xi32>
    %k = arith.cmpi ne, %v, %x : i32
    scf.condition(%k) %i : index
  } do {
  ^bb0(%i: index):
    %j = arith.addi %i, %c1 : index
    scf.yield %j : index
  }
  %y = memref.atomic_rmw addi %x, %m[%r] : (i32, memref<8xi32>) -> i32
  %s = memref.alloca_scope -> i32 {
    %t = memref.alloca() : memref<2xi32>
    memref.store %y, %t[%c1] : memref<2xi32>
    %l = memref.load %t[%c1] : memref<2xi32>
    memref.alloca_scope.return %l : i32
  }
  scf.for %i = %c0 to %c1 step %c1 {
    memref.store %s, %m[%i] : memref<8xi32>
  }
  scf.for %i = %c0 to %c0 step %c1 {
    memref.store %s, %m[%i] : memref<8xi32>
  }
  %g = memref.generic_atomic_rmw %m[%c1] : memref<8xi32> {
  ^bb0(%v: i32):
    %w = arith.muli %v, %x : i32
    memref.atomic_yield %w : i32
  }
  return %g : i32
}
func.func @others(%m: memref<8x8xf32>, %x: f32, %c: memref<4xcomplex<f32>>, %v: memref<4xvector<2x3xf32>>, %mm: memref<2xmemref<?xf32>>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloca() : memref<8x8xf32>
  linalg.fill ins(%x : f32) outs(%a : memref<8x8xf32>)
  affine.for %i = 0 to 8 {
    %l = memref.load %a[%i, %i] : memref<8x8xf32>
    affine.store %l, %m[%i, 0] : memref<8x8xf32>
  }
  %z = memref.load %c[%c1] : memref<4xcomplex<f32>>
  memref.store %z, %c[%c0] : memref<4xcomplex<f32>>
  %w = memref.load %v[%c1] : memref<4xvector<2x3xf32>>
  memref.store %w, %v[%c0] : memref<4xvector<2x3xf32>>
  %in = memref.load %mm[%c1] : memref<2xmemref<?xf32>>
  %slot = memref.alloca() : memref<memref<?xf32>>
  memref.store %in, %slot[] : memref<memref<?xf32>>
  %back = memref.load %slot[] : memref<memref<?xf32>>
  memref.store %x, %back[%c1] : memref<?xf32>
  return
}
