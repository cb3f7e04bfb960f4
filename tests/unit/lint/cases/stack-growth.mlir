func.func @fixed_trips() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c100 = arith.constant 100 : index
  %c1024 = arith.constant 1024 : index
  %c1025 = arith.constant 1025 : index
  %c4096 = arith.constant 4096 : index
  %outside = memref.alloca() : memref<4000000xi8>
  scf.for %i = %c0 to %c1024 step %c1 {
    %a = memref.alloca() : memref<1024xi8>
  }
  scf.for %i = %c0 to %c1025 step %c1 {
    %a = memref.alloca() : memref<1024xi8> // error
  }
  scf.for %i = %c0 to %c4096 step %c4 {
    %a = memref.alloca() : memref<1024xi8>
  }
  affine.for %i = 0 to 100 {
    affine.for %j = 0 to 100 {
      %a = memref.alloca() : memref<1024xi8> // error
    }
  }
  scf.parallel (%i, %j) = (%c0, %c0) to (%c100, %c100) step (%c1, %c1) {
    %a = memref.alloca() : memref<1024xi8> // error
  }
  scf.for %i = %c0 to %c0 step %c1 {
    %a = memref.alloca() : memref<4000000xi8>
  }
  return
}
func.func @together() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  scf.for %i = %c0 to %c1000 step %c1 {
    %a = memref.alloca() : memref<1024xi8>
    %b = memref.alloca() : memref<1024xi8> // error
  }
  return
}
func.func @unbounded(%n: index, %m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c1 {
    %a = memref.alloca() : memref<f32> // warning
    %empty = memref.alloca() : memref<4x0xf32>
    %u = memref.cast %m : memref<?xf32> to memref<*xf32> // warning
    %ranked = memref.cast %u : memref<*xf32> to memref<?xf32>
    %heap = memref.alloc() : memref<1024xi8>
  }
  scf.for %i = %c0 to %c4 step %c1 {
    %a = memref.alloca(%n) : memref<?xf32> // warning
    %u = memref.cast %m : memref<?xf32> to memref<*xf32>
  }
  return
}
func.func @bounded_by_guards(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %few = arith.minui %n, %c16 : index
  scf.for %i = %c0 to %few step %c1 {
    %a = memref.alloca() : memref<1024xi8>
  }
  scf.for %i = %c0 to %n step %c1 {
    %first = arith.cmpi eq, %i, %c0 : index
    scf.if %first {
      %a = memref.alloca() : memref<1024xi8>
    }
    %next = arith.addi %i, %c1 : index
    %last = arith.cmpi eq, %next, %n : index
    scf.if %last {
      %a = memref.alloca() : memref<1024xi8>
    }
    %parity = arith.remui %i, %c2 : index
    %even = arith.cmpi eq, %parity, %c0 : index
    scf.if %even {
      %a = memref.alloca() : memref<1024xi8> // warning
    }
  }
  %small = arith.cmpi ule, %n, %c64 : index
  cf.assert %small, "too many"
  scf.for %i = %c0 to %n step %c1 {
    %a = memref.alloca(%n) : memref<?xf32>
  }
  return
}
func.func private @scratch() {
  %a = memref.alloca() : memref<1024xi8>
  return
}
func.func @released(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    func.call @scratch() : () -> ()
    memref.alloca_scope {
      %a = memref.alloca() : memref<1024xi8>
    }
    gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %u, %v) in (%bx = %c1, %by = %c1, %bz = %c1) {
      %a = memref.alloca() : memref<1024xi8>
      gpu.terminator
    }
  }
  return
}
func.func private @few_trips(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %a = memref.alloca() : memref<1024xi8>
  }
  return
}
func.func private @many_trips(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %a = memref.alloca() : memref<1024xi8> // error
  }
  return
}
func.func @caller() {
  %c8 = arith.constant 8 : index
  %c2000 = arith.constant 2000 : index
  func.call @few_trips(%c8) : (index) -> ()
  func.call @many_trips(%c8) : (index) -> ()
  func.call @many_trips(%c2000) : (index) -> ()
  return
}
func.func private @more() -> i1
func.func @whiles(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1024 = arith.constant 1024 : index
  %c1025 = arith.constant 1025 : index
  scf.while : () -> () {
    %more = func.call @more() : () -> i1
    scf.condition(%more)
  } do {
    %a = memref.alloca() : memref<1024xi8> // warning
    scf.yield
  }
  %r = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi slt, %i, %c1024 : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %a = memref.alloca() : memref<1024xi8>
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  %s = scf.while (%i = %c1025) : (index) -> index {
    %more = arith.cmpi ne, %i, %c0 : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %a = memref.alloca() : memref<1024xi8> // error
    %next = arith.subi %i, %c1 : index
    scf.yield %next : index
  }
  %t = scf.while (%i = %n) : (index) -> index {
    %more = arith.cmpi ugt, %i, %c1 : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %a = memref.alloca() : memref<1024xi8>
    %next = arith.shrui %i, %c1 : index
    scf.yield %next : index
  }
  return
}
func.func @branches() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1024 = arith.constant 1024 : index
  cf.br ^short(%c0 : index)
^short(%i: index):
  %a = memref.alloca() : memref<1024xi8>
  %next = arith.addi %i, %c1 : index
  %more = arith.cmpi ult, %next, %c1024 : index
  cf.cond_br %more, ^short(%next : index), ^between
^between:
  %b = memref.alloca() : memref<4000000xi8>
  cf.br ^forever
^forever:
  %d = memref.alloca() : memref<1024xi8> // warning
  cf.br ^forever
}
func.func @triangles() {
  affine.for %i = 0 to 44 {
    affine.for %j = affine_map<(d0) -> (d0)>(%i) to 44 {
      %a = memref.alloca() : memref<1024xi8>
    }
  }
  affine.for %i = 0 to 45 {
    affine.for %j = affine_map<(d0) -> (d0)>(%i) to 45 {
      %a = memref.alloca() : memref<1024xi8> // error
    }
  }
  affine.for %i = 0 to 1400 {
    %a = memref.alloca(%i) : memref<?xi8>
  }
  affine.for %i = 0 to 1500 {
    %a = memref.alloca(%i) : memref<?xi8> // error
  }
  return
}
func.func private @unranked() -> memref<*xf32>
func.func @now_and_then(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c100 = arith.constant 100 : index
  %c102400 = arith.constant 102400 : index
  %c102401 = arith.constant 102401 : index
  scf.for %i = %c0 to %c102400 step %c1 {
    %r1 = arith.remui %i, %c100 : index
    %due1 = arith.cmpi eq, %r1, %c0 : index
    scf.if %due1 {
      %a = memref.alloca() : memref<1024xi8>
    }
  }
  scf.for %i = %c0 to %c102401 step %c1 {
    %r2 = arith.remui %i, %c100 : index
    %due2 = arith.cmpi eq, %r2, %c0 : index
    scf.if %due2 {
      %a = memref.alloca() : memref<1024xi8> // error
    }
  }
  scf.for %i = %c0 to %n step %c1 {
    %r3 = arith.remui %i, %c2 : index
    %odd = arith.cmpi ne, %r3, %c0 : index
    scf.if %odd {
      %a = memref.alloca() : memref<1024xi8> // warning
    }
  }
  return
}
func.func @restored_or_returned(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %top = llvm.intr.stacksave : !llvm.ptr
    %a = memref.alloca() : memref<1024xi8>
    llvm.intr.stackrestore %top : !llvm.ptr
  }
  scf.for %i = %c0 to %n step %c1 {
    %u = func.call @unranked() : () -> memref<*xf32> // warning
  }
  return
}
func.func @together_across_a_branch(%b: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  scf.for %i = %c0 to %c1000 step %c1 {
    %always = memref.alloca() : memref<1024xi8>
    scf.if %b {
      %also = memref.alloca() : memref<1024xi8> // error
    }
  }
  scf.for %i = %c0 to %c1000 step %c1 {
    scf.if %b {
      %either = memref.alloca() : memref<1024xi8>
    } else {
      %or = memref.alloca() : memref<1024xi8>
    }
  }
  return
}
func.func @steps_by_a_map() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2048 = arith.constant 2048 : index
  %0 = scf.while (%i = %c0) : (index) -> index {
    %go = arith.cmpi slt, %i, %c2048 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %fits = memref.alloca() : memref<1024xi8>
    %next = affine.apply affine_map<(d0) -> (d0 + 2)>(%i)
    scf.yield %next : index
  }
  %1 = scf.while (%i = %c0) : (index) -> index {
    %go = arith.cmpi slt, %i, %c2048 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %over = memref.alloca() : memref<1025xi8> // error
    %narrow = arith.index_cast %i : index to i32
    %wide = arith.index_cast %narrow : i32 to index
    %next = affine.apply affine_map<(d0)[s0] -> (d0 + s0 * 2)>(%wide)[%c1]
    scf.yield %next : index
  }
  %2 = scf.while (%i = %c1) : (index) -> index {
    %go = arith.cmpi slt, %i, %c2048 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %fits = memref.alloca() : memref<1024xi8>
    %next = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
    scf.yield %next : index
  }
  return
}
func.func private @may_write(memref<i32>)
func.func @counts_in_memory(%skip: i1) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %i = memref.alloca() : memref<i32>
  %j = memref.alloca() : memref<i32>
  %step = memref.alloca() : memref<i32>
  %given_away = memref.alloca() : memref<i32>
  memref.store %c0, %i[] : memref<i32>
  memref.store %c1, %step[] : memref<i32>
  scf.while : () -> () {
    %now = memref.load %i[] : memref<i32>
    %go = arith.cmpi slt, %now, %c32 : i32
    scf.condition(%go)
  } do {
    %fits = memref.alloca() : memref<32768xi8>
    affine.store %c0, %j[] : memref<i32>
    scf.while : () -> () {
      %now = affine.load %j[] : memref<i32>
      %go = arith.cmpi ne, %now, %c32 : i32
      scf.condition(%go)
    } do {
      %over = memref.alloca() : memref<1025xi8> // error
      %now = affine.load %j[] : memref<i32>
      %by = memref.load %step[] : memref<i32>
      %next = arith.addi %by, %now : i32
      affine.store %next, %j[] : memref<i32>
      scf.yield
    }
    %now = memref.load %i[] : memref<i32>
    %next = arith.addi %now, %c1 : i32
    memref.store %next, %i[] : memref<i32>
    scf.yield
  }
  memref.store %c0, %i[] : memref<i32>
  scf.while : () -> () {
    %now = memref.load %i[] : memref<i32>
    %go = arith.cmpi slt, %now, %c32 : i32
    scf.condition(%go)
  } do {
    %may_never_end = memref.alloca() : memref<4xi8> // warning
    scf.if %skip {
      %now = memref.load %i[] : memref<i32>
      %next = arith.addi %now, %c1 : i32
      memref.store %next, %i[] : memref<i32>
    }
    scf.yield
  }
  memref.store %c0, %given_away[] : memref<i32>
  scf.while : () -> () {
    %now = memref.load %given_away[] : memref<i32>
    %next = arith.addi %now, %c1 : i32
    memref.store %next, %given_away[] : memref<i32>
    %go = arith.cmpi slt, %now, %c32 : i32
    scf.condition(%go)
  } do {
    %may_never_end = memref.alloca() : memref<4xi8> // warning
    func.call @may_write(%given_away) : (memref<i32>) -> ()
    scf.yield
  }
  return
}
func.func @counts_through_a_pointer() {
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c1024 = llvm.mlir.constant(1024 : i32) : i32
  %i = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c1, %i : i32, !llvm.ptr
  cf.br ^test
^test:
  %now = llvm.load %i : !llvm.ptr -> i32
  %go = llvm.icmp "sle" %now, %c1024 : i32
  cf.cond_br %go, ^body, ^end
^body:
  %fits = memref.alloca() : memref<1024xi8>
  %again = llvm.load %i : !llvm.ptr -> i32
  %next = llvm.add %again, %c1 : i32
  llvm.store %next, %i : i32, !llvm.ptr
  cf.br ^test
^end:
  return
}
func.func @unequal_steps(%test: i1) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c2048 = arith.constant 2048 : index
  %0 = scf.while (%i = %c0) : (index) -> index {
    %go = arith.cmpi slt, %i, %c2048 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %fits = memref.alloca() : memref<1024xi8>
    %next = scf.if %test -> index {
      %near = arith.addi %i, %c2 : index
      scf.yield %near : index
    } else {
      %far = arith.addi %i, %c3 : index
      scf.yield %far : index
    }
    scf.yield %next : index
  }
  %1 = scf.while (%i = %c2048) : (index) -> index {
    %go = arith.cmpi sgt, %i, %c0 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %may_not_fit = memref.alloca() : memref<1025xi8> // warning
    %is_odd = arith.index_cast %i : index to i1
    %step = arith.select %is_odd, %c3, %c2 : index
    %next = arith.subi %i, %step : index
    scf.yield %next : index
  }
  %2 = scf.while (%i = %c0) : (index) -> index {
    %go = arith.cmpi slt, %i, %c3 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %may_never_end = memref.alloca() : memref<4xi8> // warning
    %on = arith.addi %i, %c2 : index
    %next = arith.select %test, %on, %i : index
    scf.yield %next : index
  }
  %3 = scf.while (%i = %c0) : (index) -> index {
    %go = arith.cmpi slt, %i, %c3 : index
    scf.condition(%go) %i : index
  } do {
  ^body(%i: index):
    %goes_the_wrong_way = memref.alloca() : memref<4xi8> // warning
    %is_odd = arith.index_cast %i : index to i1
    %step = arith.select %is_odd, %c3, %c2 : index
    %next = arith.subi %i, %step : index
    scf.yield %next : index
  }
  return
}
func.func @counts_through_a_cast() {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %cell = memref.alloca() : memref<1xindex>
  %i = memref.cast %cell : memref<1xindex> to memref<?xindex>
  memref.store %c0, %cell[%c0] : memref<1xindex>
  scf.while : () -> () {
    %fits = memref.alloca() : memref<1024xi8>
    %now = memref.load %i[%c0] : memref<?xindex>
    %next = affine.apply affine_map<(d0) -> (d0 + 1)>(%now)
    memref.store %next, %i[%c0] : memref<?xindex>
    %go = arith.cmpi slt, %next, %c9 : index
    scf.condition(%go)
  } do {
    scf.yield
  }
  return
}
