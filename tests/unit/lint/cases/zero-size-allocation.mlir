// RUNTIME: cuda-driver
func.func @requests(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %a = gpu.alloc () : memref<10x0x2xf32> // error
  %b = gpu.alloc (%c0) : memref<?xf32> // error
  %c = gpu.alloc (%n) : memref<?xf32> // warning
  %d = gpu.alloc () : memref<f32>
  %e = gpu.alloc (%c4) : memref<?xf32>
  %host = memref.alloc() : memref<0xf32>
  %stack = memref.alloca() : memref<0xf32>
  %t = gpu.wait async
  %f, %u = gpu.alloc async [%t] (%n) : memref<?x0xf32> // error
  %one = arith.maxsi %n, %c1 : index
  %g = gpu.alloc (%one) : memref<?xf32>
  %some = arith.cmpi sgt, %n, %c0 : index
  scf.if %some {
    %h = gpu.alloc (%n) : memref<?xf32>
    %i = gpu.alloc (%n, %k) : memref<?x?xf32> // warning
  }
  %size = scf.if %some -> index {
    scf.yield %n : index
  } else {
    scf.yield %c1 : index
  }
  %j = gpu.alloc (%size) : memref<?xf32>
  scf.for %i = %c0 to %c4 step %c1 {
    %l = gpu.alloc (%i) : memref<?xf32> // warning
  }
  scf.for %i = %c1 to %n step %c1 {
    %l = gpu.alloc (%i, %n) : memref<?x?xf32>
  }
  return
}
func.func @unranked(%u: memref<*xf32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %u, %c0 : memref<*xf32>
  %m = memref.cast %u : memref<*xf32> to memref<?xf32>
  %same = memref.dim %m, %c0 : memref<?xf32>
  %a = gpu.alloc (%same) : memref<?xf32> // warning
  %some = arith.cmpi ne, %n, %c0 : index
  cf.assert %some, "empty"
  %b = gpu.alloc (%same) : memref<?xf32>
  return
}
func.func @switch(%n: index) {
  %c1 = arith.constant 1 : index
  %tag = arith.index_cast %n : index to i32
  cf.switch %tag : i32, [default: ^some(%n : index), 0: ^some(%c1 : index), 1: ^none]
^some(%size: index):
  %a = gpu.alloc (%size) : memref<?xf32>
  return
^none:
  %less = arith.subi %n, %c1 : index
  %b = gpu.alloc (%less) : memref<?xf32> // error
  return
}
func.func @counted_in_i32(%n: i32) {
  %zero = arith.constant 0 : i32
  %more = arith.constant 31 : i32
  %width = arith.constant 32 : i32
  %some = arith.cmpi ne, %n, %zero : i32
  %sum = arith.addi %n, %more : i32
  %rows = arith.divsi %sum, %width : i32
  %size = arith.index_cast %rows : i32 to index
  %a = gpu.alloc (%size) : memref<?xf32> // warning
  scf.if %some {
    %b = gpu.alloc (%size) : memref<?xf32>
  }
  return
}
func.func @divided_by_an_input(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %tiles = arith.ceildivui %n, %k : index
  %same = affine.apply affine_map<()[s0, s1] -> (s0 ceildiv s1)>()[%n, %k]
  %a = gpu.alloc (%tiles) : memref<?xf32> // warning
  %some = arith.cmpi ugt, %n, %c0 : index
  scf.if %some {
    %b = gpu.alloc (%tiles) : memref<?xf32>
    %c = gpu.alloc (%same) : memref<?xf32>
  }
  return
}
func.func @after_counting_to_four() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %end = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi slt, %i, %c4 : index
    scf.condition(%more) %i : index
  } do {
  ^body(%i: index):
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  %rest = arith.subi %c4, %end : index
  %a = gpu.alloc (%rest) : memref<?xf32> // error
  %one = arith.addi %rest, %c1 : index
  %b = gpu.alloc (%one) : memref<?xf32>
  return
}
