func.func @static(%m: memref<10x0x2xf32>, %i: index, %x: f32) {
  %v = memref.load %m[%i, %i, %i] : memref<10x0x2xf32> // error
  memref.store %x, %m[%i, %i, %i] : memref<10x0x2xf32> // error
  %a = memref.atomic_rmw addf %x, %m[%i, %i, %i] : (f32, memref<10x0x2xf32>) -> f32 // error
  %b = affine.load %m[0, 0, 0] : memref<10x0x2xf32> // error
  return
}
func.func @unknown_size_and_rank_zero(%m: memref<?xf32>, %s: memref<f32>) {
  %c0 = arith.constant 0 : index
  %v = memref.load %m[%c0] : memref<?xf32>
  %w = memref.load %s[] : memref<f32>
  return
}
func.func @arithmetic(%n: index) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %z = arith.subi %n, %n : index
  %m = memref.alloc(%z) : memref<?xf32>
  %v = memref.load %m[%c0] : memref<?xf32> // error
  %q = arith.divui %c3, %c4 : index
  %p = memref.alloc(%q) : memref<?xf32>
  %w = memref.load %p[%c0] : memref<?xf32> // error
  %r = arith.ceildivui %c3, %c4 : index
  %s = memref.alloc(%r) : memref<?xf32>
  %x = memref.load %s[%c0] : memref<?xf32>
  %t = affine.min affine_map<()[s0] -> (s0, 0)>()[%n]
  %u = memref.alloc(%t) : memref<?xf32>
  %y = memref.load %u[%c0] : memref<?xf32> // error
  return
}
func.func @casts(%e: memref<0xf32>) {
  %c0 = arith.constant 0 : index
  %u = memref.cast %e : memref<0xf32> to memref<*xf32>
  %m = memref.cast %u : memref<*xf32> to memref<?xf32>
  %v = memref.load %m[%c0] : memref<?xf32> // error
  %d = memref.dim %u, %c0 : memref<*xf32>
  %i = arith.index_cast %d : index to i32
  %j = arith.index_cast %i : i32 to index
  %a = memref.alloca(%j) : memref<?xf32>
  %w = memref.load %a[%c0] : memref<?xf32> // error
  return
}
func.func @views(%m: memref<8x8xf32>, %bytes: memref<64xi8>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = memref.subview %m[0, 0][1, %c0][1, 1] : memref<8x8xf32> to memref<?xf32, strided<[1]>>
  %a = memref.load %s[%c0] : memref<?xf32, strided<[1]>> // error
  %v = memref.view %bytes[%c0][%c0] : memref<64xi8> to memref<?xf32>
  %b = memref.load %v[%c0] : memref<?xf32> // error
  %e = memref.alloc(%n, %c0) : memref<?x?xf32>
  %f = memref.collapse_shape %e [[0, 1]] : memref<?x?xf32> into memref<?xf32>
  %g = memref.load %f[%c0] : memref<?xf32> // error
  %t = memref.transpose %e (i, j) -> (j, i) : memref<?x?xf32> to memref<?x?xf32, strided<[1, ?]>>
  %d = memref.dim %t, %c0 : memref<?x?xf32, strided<[1, ?]>>
  scf.for %i = %c0 to %d step %c1 {
    %h = memref.load %e[%c0, %i] : memref<?x?xf32>
  }
  %r = memref.reinterpret_cast %e to offset: [0], sizes: [4], strides: [1] : memref<?x?xf32> to memref<4xf32>
  %k = memref.load %r[%c0] : memref<4xf32> // error
  %grown = memref.realloc %f : memref<?xf32> to memref<4xf32>
  %l = memref.load %grown[%c0] : memref<4xf32>
  return
}
func.func @view_of_a_placeholder(%shared: memref<0xi8, 3>) {
  %c0 = arith.constant 0 : index
  %v = memref.reinterpret_cast %shared to offset: [0], sizes: [4], strides: [1] : memref<0xi8, 3> to memref<4xi8, 3>
  %a = memref.load %v[%c0] : memref<4xi8, 3>
  return
}
func.func @loops_of_no_trips(%m: memref<0xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %d = memref.dim %m, %c0 : memref<0xf32>
  scf.for %i = %c0 to %d step %c1 {
    %v = memref.load %m[%i] : memref<0xf32>
  }
  scf.for %i = %n to %n step %c1 {
    %v = memref.load %m[%i] : memref<0xf32>
  }
  affine.for %i = 0 to min affine_map<()[s0, s1] -> (s0, s1)>()[%n, %d] {
    %v = affine.load %m[%i] : memref<0xf32>
  }
  affine.parallel (%i, %j) = (0, 0) to (4, symbol(%d)) {
    %v = affine.load %m[%j] : memref<0xf32>
  }
  scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %d) step (%c1, %c1) {
    %v = memref.load %m[%j] : memref<0xf32>
  }
  scf.forall (%i, %j) in (4, %d) {
    %v = memref.load %m[%j] : memref<0xf32>
  }
  %r = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi ne, %i, %d : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %v = memref.load %m[%i] : memref<0xf32>
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  %s = scf.while (%i = %d) : (index) -> index {
    %more = arith.cmpi ugt, %i, %c0 : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %v = memref.load %m[%i] : memref<0xf32>
    %next = arith.divui %i, %c2 : index
    scf.yield %next : index
  }
  %after = memref.load %m[%c0] : memref<0xf32> // error
  return
}
func.func @loops_that_run(%m: memref<0xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c1 {
    %v = memref.load %m[%i] : memref<0xf32> // error
  }
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<0xf32> // error
  }
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %v = memref.load %m[%i] : memref<0xf32> // error
  }
  %r = scf.while (%i = %c0) : (index) -> index {
    %v = memref.load %m[%i] : memref<0xf32> // error
    %next = arith.addi %i, %c1 : index
    %more = arith.cmpi slt, %next, %c0 : index
    scf.condition(%more) %next : index
  } do {
  ^body(%i: index):
    scf.yield %i : index
  }
  return
}
func.func @guards(%m: memref<?xf32>, %flag: i1) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %d = memref.dim %m, %c0 : memref<?xf32>
  %empty = arith.cmpi eq, %d, %c0 : index
  scf.if %empty {
    %v = memref.load %m[%c0] : memref<?xf32> // error
  } else {
    %v = memref.load %m[%c0] : memref<?xf32>
  }
  affine.if affine_set<()[s0] : (s0 - 1 >= 0)>()[%d] {
    %v = memref.load %m[%c0] : memref<?xf32>
  } else {
    %v = memref.load %m[%c0] : memref<?xf32> // error
  }
  scf.index_switch %d
  case 0 {
    %v = memref.load %m[%c0] : memref<?xf32> // error
    scf.yield
  }
  default {
    %v = memref.load %m[%c0] : memref<?xf32>
  }
  %n = arith.select %flag, %c0, %c4 : index
  %a = memref.alloc(%n) : memref<?xf32>
  %maybe = memref.load %a[%c0] : memref<?xf32>
  scf.if %flag {
    %v = memref.load %a[%c0] : memref<?xf32> // error
  }
  return
}
func.func @guarded_empty(%m: memref<0xf32>, %i: index, %flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %d = memref.dim %m, %c0 : memref<0xf32>
  %inside = arith.cmpi ult, %i, %d : index
  %both = arith.andi %inside, %flag : i1
  scf.if %both {
    %v = memref.load %m[%i] : memref<0xf32>
  }
  %either = arith.ori %inside, %flag : i1
  scf.if %either {
    %v = memref.load %m[%i] : memref<0xf32> // error
  }
  %n = arith.maxsi %d, %c1 : index
  %a = memref.alloc(%n) : memref<?xf32>
  %w = memref.load %a[%c0] : memref<?xf32>
  cf.assert %inside, "out of bounds"
  %x = memref.load %m[%i] : memref<0xf32>
  return
}
func.func @early_return(%m: memref<0xf32>) {
  %c0 = arith.constant 0 : index
  %d = memref.dim %m, %c0 : memref<0xf32>
  %empty = index.cmp eq(%d, %c0)
  cf.cond_br %empty, ^done, ^work
^work:
  %v = memref.load %m[%c0] : memref<0xf32>
  cf.br ^done
^dead:
  %w = memref.load %m[%c0] : memref<0xf32>
  cf.br ^dead
^done:
  return
}
func.func private @abort()
func.func private @require_some(%n: index) {
  %c0 = arith.constant 0 : index
  %none = arith.cmpi eq, %n, %c0 : index
  scf.if %none {
    func.call @abort() : () -> ()
  }
  return
}
func.func @guard_in_a_callee(%m: memref<0xf32>) {
  %c0 = arith.constant 0 : index
  %d = memref.dim %m, %c0 : memref<0xf32>
  func.call @require_some(%d) : (index) -> ()
  %v = memref.load %m[%c0] : memref<0xf32>
  return
}
func.func private @first(%m: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %v = memref.load %m[%c0] : memref<?xf32> // error
  return %v : f32
}
func.func private @first_of_some(%m: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %v = memref.load %m[%c0] : memref<?xf32>
  return %v : f32
}
func.func private @fill(%m: memref<0xf32>, %n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    memref.store %x, %m[%i] : memref<0xf32>
  }
  return
}
func.func private @make(%n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) : memref<?xf32>
  return %m : memref<?xf32>
}
func.func @calls(%z: memref<0xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %some = func.call @make(%c4) : (index) -> memref<?xf32>
  %none = func.call @make(%c0) : (index) -> memref<?xf32>
  %a = func.call @first(%some) : (memref<?xf32>) -> f32
  %b = func.call @first(%none) : (memref<?xf32>) -> f32
  %c = func.call @first_of_some(%some) : (memref<?xf32>) -> f32
  %d = memref.dim %none, %c0 : memref<?xf32>
  %any = arith.cmpi sgt, %d, %c0 : index
  scf.if %any {
    %e = func.call @first_of_some(%none) : (memref<?xf32>) -> f32
  }
  func.call @fill(%z, %d, %a) : (memref<0xf32>, index, f32) -> ()
  %v = memref.load %some[%c0] : memref<?xf32>
  %w = memref.load %none[%c0] : memref<?xf32> // error
  return
}
func.func @recursive(%m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %v = memref.load %m[%c0] : memref<?xf32>
  func.call @recursive(%m) : (memref<?xf32>) -> ()
  return
}
func.func @carried(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %none = memref.alloc(%c0) : memref<?xf32>
  %last = scf.for %i = %c0 to %c4 step %c1 iter_args(%m = %none) -> memref<?xf32> {
    %later = arith.cmpi ne, %i, %c0 : index
    scf.if %later {
      %v = memref.load %m[%c0] : memref<?xf32>
    }
    %size = arith.addi %i, %c1 : index
    %grown = memref.realloc %m(%size) : memref<?xf32> to memref<?xf32>
    scf.yield %grown : memref<?xf32>
  }
  %w = memref.load %last[%c0] : memref<?xf32>
  %same = scf.for %i = %c0 to %n step %c1 iter_args(%m = %none) -> memref<?xf32> {
    scf.yield %m : memref<?xf32>
  }
  %x = memref.load %same[%c0] : memref<?xf32> // error
  %left = scf.for %i = %c0 to %c4 step %c1 iter_args(%k = %c4) -> index {
    %less = arith.subi %k, %c1 : index
    scf.yield %less : index
  }
  %rest = memref.alloc(%left) : memref<?xf32>
  %y = memref.load %rest[%c0] : memref<?xf32> // error
  return
}
func.func @sized_by_the_trip(%n: index, %whole: memref<10xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  scf.for %i = %c0 to %n step %c1 {
    %m = memref.alloc(%i) : memref<?xf32>
    %v = memref.load %m[%c0] : memref<?xf32> // error
    scf.for %j = %c0 to %i step %c1 {
      %w = memref.load %m[%j] : memref<?xf32>
    }
  }
  scf.for %i = %c0 to %c10 step %c4 {
    %size = affine.min affine_map<(d0) -> (4, 10 - d0)>(%i)
    %tile = memref.subview %whole[%i][%size][1] : memref<10xf32> to memref<?xf32, strided<[1], offset: ?>>
    %v = memref.load %tile[%c0] : memref<?xf32, strided<[1], offset: ?>>
  }
  return
}
func.func private @more() -> i1
func.func @counted_by_a_stranger() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = scf.while (%i = %c0) : (index) -> index {
    %more = func.call @more() : () -> i1
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  %m = memref.alloc(%n) : memref<?xf32>
  %v = memref.load %m[%c0] : memref<?xf32>
  return
}
func.func @masks(%m: memref<0xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %mask = vector.create_mask %c0 : vector<4xi1>
  %lane = vector.extract %mask[0] : i1 from vector<4xi1>
  scf.if %lane {
    %v = memref.load %m[%c0] : memref<0xf32>
  }
  %padded = vector.transfer_read %m[%c0], %x : memref<0xf32>, vector<4xf32>
  %masked = vector.transfer_read %m[%c0], %x, %mask {in_bounds = [true]} : memref<0xf32>, vector<4xf32>
  %plain = vector.transfer_read %m[%c0], %x {in_bounds = [true]} : memref<0xf32>, vector<4xf32> // error
  %positive = arith.cmpf ogt, %x, %x : f32
  scf.if %positive {
    %v = vector.load %m[%c0] : memref<0xf32>, vector<4xf32> // error
  }
  return
}
memref.global "private" constant @sizes : memref<2xindex> = dense<[3, 0]>
func.func @through_memory(%flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %cell = memref.alloca() : memref<index>
  memref.store %c0, %cell[] : memref<index>
  %n = memref.load %cell[] : memref<index>
  %m = memref.alloc(%n) : memref<?xf32>
  %v = memref.load %m[%c0] : memref<?xf32> // error
  %other = memref.alloca() : memref<index>
  memref.store %c0, %other[] : memref<index>
  scf.if %flag {
    memref.store %c4, %other[] : memref<index>
  }
  %k = memref.load %other[] : memref<index>
  %p = memref.alloc(%k) : memref<?xf32>
  %w = memref.load %p[%c0] : memref<?xf32>
  %sizes = memref.get_global @sizes : memref<2xindex>
  %zero = memref.load %sizes[%c1] : memref<2xindex>
  %q = memref.alloc(%zero) : memref<?xf32>
  %x = memref.load %q[%c0] : memref<?xf32> // error
  return
}
func.func @under_a_test_of_data(%m: memref<0xf32>, %data: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %x = memref.load %data[%c0] : memref<4xi32>
  %negative = arith.cmpi slt, %x, %zero : i32
  scf.if %negative {
    %v = memref.load %m[%c0] : memref<0xf32> // error
  }
  return
}
func.func @tiles(%m: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %minus1 = arith.constant -1 : index
  %none = arith.subi %n, %n : index
  %tile = memref.subview %m[%n, %n][%n, %none][1, 1] : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
  %empty = memref.alloc(%n, %none) : memref<?x?xf32>
  %beyond = memref.subview %empty[%n, %n][%n, %n][1, 1] : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
  scf.for %i = %c0 to %n step %c1 {
    %0 = memref.load %tile[%i, %i] : memref<?x?xf32, strided<[?, 1], offset: ?>> // error
    %1 = memref.load %beyond[%i, %i] : memref<?x?xf32, strided<[?, 1], offset: ?>> // error
    scf.for %j = %c0 to %none step %c1 {
      %2 = memref.load %tile[%i, %j] : memref<?x?xf32, strided<[?, 1], offset: ?>>
    }
    scf.for %j = %minus1 to %none step %c1 {
      %3 = memref.load %tile[%i, %j] : memref<?x?xf32, strided<[?, 1], offset: ?>> // error
    }
  }
  return
}
