module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k() kernel {
    gpu.return
  }
}
func.func @constants() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch_func @kernels::@k blocks in (%c0, %c1, %c1) threads in (%c1, %c1, %c1) // error
  gpu.launch_func @kernels::@k blocks in (%c1, %c1, %c1) threads in (%c0, %c1, %c1) // error
  gpu.launch_func @kernels::@k blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
  gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c0) threads(%i, %j, %k) in (%bx = %c1, %by = %c1, %bz = %c1) { // error
    gpu.terminator
  }
  return
}
func.func @unguarded(%m: memref<?xf32>, %count: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  %blocks = arith.ceildivui %n, %c32 : index
  gpu.launch_func @kernels::@k blocks in (%blocks, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  %wide = arith.index_cast %count : i32 to index
  gpu.launch_func @kernels::@k blocks in (%c1, %c1, %c1) threads in (%wide, %c1, %c1) // warning
  %some = arith.cmpi sgt, %n, %c0 : index
  scf.if %some {
    %floor = arith.divui %n, %c32 : index
    gpu.launch_func @kernels::@k blocks in (%floor, %c1, %c1) threads in (%c1, %c1, %c1) // warning
    gpu.launch_func @kernels::@k blocks in (%wide, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  } else {
    gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) // error
  }
  return
}
func.func @never_zero(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %a = arith.maxui %n, %c1 : index
  gpu.launch_func @kernels::@k blocks in (%a, %c1, %c1) threads in (%c1, %c1, %c1)
  %none = arith.cmpi eq, %n, %c0 : index
  %b = arith.select %none, %c1, %n : index
  gpu.launch_func @kernels::@k blocks in (%b, %c1, %c1) threads in (%c1, %c1, %c1)
  %whole = arith.divui %n, %c32 : index
  %d = arith.addi %whole, %c1 : index
  gpu.launch_func @kernels::@k blocks in (%d, %c1, %c1) threads in (%c1, %c1, %c1)
  %e = arith.ori %n, %c1 : index
  gpu.launch_func @kernels::@k blocks in (%e, %c1, %c1) threads in (%c1, %c1, %c1)
  %f = arith.shli %c1, %k : index
  gpu.launch_func @kernels::@k blocks in (%f, %c1, %c1) threads in (%c1, %c1, %c1)
  scf.for %i = %c0 to %n step %c128 {
    %tile = affine.min affine_map<(d0)[s0] -> (128, s0 - d0)>(%i)[%n]
    gpu.launch_func @kernels::@k blocks in (%tile, %c1, %c1) threads in (%n, %c1, %c1)
  }
  return
}
func.func @guarded(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c31 = arith.constant 31 : index
  %c32 = arith.constant 32 : index
  %c256 = arith.constant 256 : index
  %some = arith.cmpi ne, %n, %c0 : index
  scf.if %some {
    %sum = arith.addi %n, %c31 : index
    %a = arith.divsi %sum, %c32 : index
    %b = affine.apply affine_map<()[s0] -> (s0 ceildiv 32)>()[%n]
    gpu.launch_func @kernels::@k blocks in (%a, %c1, %c1) threads in (%b, %c1, %c1)
    %less = arith.subi %n, %c1 : index
    %whole = arith.divui %less, %c32 : index
    %d = arith.addi %whole, %c1 : index
    %e = arith.muli %n, %c4 : index
    gpu.launch_func @kernels::@k blocks in (%d, %c1, %c1) threads in (%e, %c1, %c1)
    %f = arith.shrui %sum, %c5 : index
    %g = arith.minui %n, %c256 : index
    gpu.launch_func @kernels::@k blocks in (%f, %c1, %c1) threads in (%g, %c1, %c1)
    %h = arith.ceildivui %n, %g : index
    gpu.launch_func @kernels::@k blocks in (%h, %c1, %c1) threads in (%c1, %c1, %c1)
  }
  %all = arith.muli %n, %k : index
  %any = arith.cmpi ugt, %all, %c0 : index
  cf.assert %any, "nothing to do"
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%k, %c1, %c1)
  return
}
func.func @guard_is_too_late(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  %any = arith.cmpi ugt, %n, %c0 : index
  cf.assert %any, "nothing to do"
  return
}
func.func @guard_has_ended(%n: index, %flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.if %flag {
    %any = arith.cmpi ugt, %n, %c0 : index
    cf.assert %any, "nothing to do"
  }
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  scf.if %flag {
    gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
  }
  return
}
func.func @counting_down(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.while (%left = %n) : (index) -> index {
    %more = arith.cmpi ne, %left, %c0 : index
    scf.condition(%more) %left : index
  } do {
  ^body(%left: index):
    %also = arith.addi %left, %c1 : index
    gpu.launch_func @kernels::@k blocks in (%left, %c1, %c1) threads in (%also, %c1, %c1)
    %next = arith.subi %left, %c1 : index
    scf.yield %next : index
  }
  gpu.launch_func @kernels::@k blocks in (%r, %c1, %c1) threads in (%c1, %c1, %c1) // error
  return
}
func.func @opaque_guard(%n: index) {
  %c1 = arith.constant 1 : index
  %bits = math.ctpop %n : index
  %one = arith.cmpi eq, %bits, %c1 : index
  cf.assert %one, "not a power of two"
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
  return
}
func.func @loaded(%sizes: memref<2xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.load %sizes[%c0] : memref<2xindex>
  %some = arith.cmpi ne, %n, %c0 : index
  scf.if %some {
    %again = memref.load %sizes[%c0] : memref<2xindex>
    gpu.launch_func @kernels::@k blocks in (%again, %c1, %c1) threads in (%c1, %c1, %c1)
    %other = memref.load %sizes[%c1] : memref<2xindex>
    gpu.launch_func @kernels::@k blocks in (%other, %c1, %c1) threads in (%c1, %c1, %c1) // warning
  }
  return
}
func.func private @always_guarded(%n: index) {
  %c1 = arith.constant 1 : index
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
  return
}
func.func @given_zero(%n: index) {
  %c1 = arith.constant 1 : index
  gpu.launch_func @kernels::@k blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) // error
  return
}
func.func @caller(%n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  func.call @always_guarded(%c4) : (index) -> ()
  func.call @given_zero(%c0) : (index) -> ()
  %none = arith.cmpi sle, %n, %c0 : index
  cf.cond_br %none, ^done, ^work
^work:
  func.call @always_guarded(%n) : (index) -> ()
  cf.br ^done
^done:
  return
}
}
