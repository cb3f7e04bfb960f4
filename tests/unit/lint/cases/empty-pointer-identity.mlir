func.func @on_the_stack(%n: index) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %live = memref.alloca() : memref<4xf32>
  %also = memref.alloca() : memref<4xf32>
  %none = memref.alloca() : memref<0xf32>
  %maybe = memref.alloca(%n) : memref<?xf32>
  %l = memref.extract_aligned_pointer_as_index %live : memref<4xf32> -> index
  %a = memref.extract_aligned_pointer_as_index %also : memref<4xf32> -> index
  %e = memref.extract_aligned_pointer_as_index %none : memref<0xf32> -> index
  %m = memref.extract_aligned_pointer_as_index %maybe : memref<?xf32> -> index
  %0 = arith.cmpi eq, %l, %e : index // error
  %1 = arith.cmpi ne, %m, %l : index // warning
  %2 = arith.cmpi eq, %l, %a : index
  %3 = arith.cmpi eq, %e, %e : index
  %4 = arith.cmpi eq, %e, %c0 : index
  %low = arith.remui %e, %c16 : index
  %5 = arith.cmpi eq, %low, %c0 : index
  %wide_l = arith.index_cast %l : index to i64
  %wide_e = arith.index_cast %e : index to i64
  %6 = arith.cmpi eq, %wide_l, %wide_e : i64 // error
  %some = arith.cmpi ne, %n, %c0 : index
  scf.if %some {
    %7 = arith.cmpi eq, %m, %l : index
  }
  %slice = memref.subview %also[0][0][1] : memref<4xf32> to memref<0xf32, strided<[1]>>
  %s = memref.extract_aligned_pointer_as_index %slice : memref<0xf32, strided<[1]>> -> index
  %8 = arith.cmpi eq, %s, %l : index
  %base, %offset, %size, %stride = memref.extract_strided_metadata %none : memref<0xf32> -> memref<f32>, index, index, index
  %b = memref.extract_aligned_pointer_as_index %base : memref<f32> -> index
  %9 = index.cmp eq(%b, %l) // error
  return
}
func.func @on_the_heap(%given: memref<?xf32>) {
  %none = memref.alloc() : memref<0xf32>
  %e = memref.extract_aligned_pointer_as_index %none : memref<0xf32> -> index
  %g = memref.extract_aligned_pointer_as_index %given : memref<?xf32> -> index
  %0 = arith.cmpi eq, %e, %g : index
  return
}
func.func private @same(%list: memref<2xindex>) -> i1 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.load %list[%c0] : memref<2xindex>
  %b = memref.load %list[%c1] : memref<2xindex>
  %same = arith.cmpi eq, %a, %b : index // error
  return %same : i1
}
func.func @through_a_list(%flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %live = memref.alloca() : memref<4xf32>
  %none = memref.alloca() : memref<0xf32>
  %list = memref.alloc() : memref<2xindex>
  %l = memref.extract_aligned_pointer_as_index %live : memref<4xf32> -> index
  %e = memref.extract_aligned_pointer_as_index %none : memref<0xf32> -> index
  memref.store %l, %list[%c0] : memref<2xindex>
  memref.store %e, %list[%c1] : memref<2xindex>
  %same = func.call @same(%list) : (memref<2xindex>) -> i1
  %kept = bufferization.dealloc (%live : memref<4xf32>) if (%flag) retain (%none : memref<0xf32>) // error
  bufferization.dealloc (%none : memref<0xf32>) if (%flag)
  return
}
func.func @spelt_otherwise(%n: index, %m: memref<4xf32>) -> (i1, i1, i1) {
  %c0 = arith.constant 0 : index
  %a = memref.alloca(%n) : memref<?xf32>
  %p = memref.extract_aligned_pointer_as_index %a : memref<?xf32> -> index
  %q = memref.extract_aligned_pointer_as_index %m : memref<4xf32> -> index
  %apart = arith.subi %p, %q : index
  %0 = arith.cmpi eq, %apart, %c0 : index // warning
  %end = arith.addi %p, %n : index
  %1 = arith.cmpi eq, %end, %q : index // warning
  %some = arith.cmpi ne, %n, %c0 : index
  %none = arith.cmpi eq, %n, %c0 : index
  %2 = arith.cmpi eq, %p, %q : index
  %same = arith.andi %some, %2 : i1
  %3 = arith.cmpi ne, %p, %q : index
  %distinct = arith.ori %3, %none : i1
  %4 = arith.cmpi eq, %p, %q : index // warning
  %wrong = arith.andi %none, %4 : i1
  return %same, %distinct, %wrong : i1, i1, i1
}
