memref.global @huge : memref<4294967296x4294967296xi8> // error
func.func @static(%given: memref<4611686018427387904xi16>) { // error
  %a = memref.alloc() : memref<4294967296x4294967296xi32> // error
  %b = memref.alloca() : memref<2305843009213693952xi32> // error
  %c = memref.alloc() : memref<2305843009213693951xi32>
  %d = memref.alloc() : memref<4294967296x4294967296x0xi32>
  %e = memref.alloc() : memref<3xi32, strided<[2305843009213693952]>> // error
  %f = gpu.alloc () : memref<2305843009213693952xi24> // error
  return
}
func.func @dynamic(%n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4294967296 = arith.constant 4294967296 : index
  %unknown = memref.alloc(%n, %k) : memref<?x?xi32>
  %a = memref.alloc(%c4294967296, %c4294967296) : memref<?x?xi32> // error
  %b = memref.alloc(%c4294967296, %c4294967296, %c0) : memref<?x?x?xi32>
  %square = arith.muli %c4294967296, %c4294967296 : index
  %c = memref.alloc(%square) : memref<?xi8> // error
  %unless_empty = memref.alloc(%n) : memref<?x4294967296x4294967296xi8> // warning
  %empty = memref.alloc(%c0) : memref<?x4294967296x4294967296xi8>
  %negative = arith.subi %c1, %c2 : index
  %d = memref.alloc(%negative) : memref<?xf32> // error
  %large = arith.cmpi sge, %n, %c4294967296 : index
  scf.if %large {
    %e = memref.alloc(%n, %n) : memref<?x?xi8> // error
  }
  %never = arith.cmpi slt, %c2, %c1 : index
  scf.if %never {
    %f = memref.alloc(%square) : memref<?xi8>
  }
  return
}
func.func private @square(%n: index) {
  %a = memref.alloc(%n, %n) : memref<?x?xf32> // error
  return
}
func.func @caller() {
  %c4 = arith.constant 4 : index
  %c4294967296 = arith.constant 4294967296 : index
  func.call @square(%c4) : (index) -> ()
  func.call @square(%c4294967296) : (index) -> ()
  return
}
module @narrow attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32>>} {
func.func @at_32_bits(%wide: i64) {
  %c65536 = arith.constant 65536 : index
  %a = memref.alloc() : memref<2147483647xi8>
  %b = memref.alloc() : memref<2147483648xi8> // error
  %c = memref.alloc(%c65536) : memref<?x8192xf32> // error
  %d = memref.alloc() : memref<268435456xindex>
  %big = arith.constant 4294967301 : i64
  %cut = arith.index_cast %big : i64 to index
  %e = memref.alloc(%cut) : memref<?xi8> // error
  %unknown = arith.index_cast %wide : i64 to index
  %f = memref.alloc(%unknown) : memref<?xi8>
  return
}
}
func.func @on_one_trip(%m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %large = arith.constant 576460752303423488 : index
  scf.for %i = %c0 to %c5 step %c1 {
    %n = arith.muli %i, %large : index
    %a = memref.alloc(%n) : memref<?xf32> // error
    %b = memref.alloc(%n) : memref<?xf16>
    %left = arith.subi %c4, %i : index
    %c = memref.alloc(%left) : memref<?xf32>
  }
  scf.for %i = %c0 to %c6 step %c1 {
    %left = arith.subi %c4, %i : index
    %c = memref.alloc(%left) : memref<?xf32> // error
  }
  %square = arith.muli %large, %large : index
  %view = memref.reinterpret_cast %m to offset: [0], sizes: [%square], strides: [1] : memref<?xf32> to memref<?xf32> // error
  return
}
