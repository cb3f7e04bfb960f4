// RUN: memref-opt "%s" --split-input-file --verify-diagnostics

func.func @too_large() {
  // expected-error @+1 {{'memref<4611686018427387905xi32>' takes 18446744073709551620 bytes, which does not fit a 64-bit index}}
  %0 = memref.alloc() : memref<4611686018427387905xi32>
  // expected-error @+1 {{cannot lower 'memref.alloca'}}
  %1 = memref.alloca() : memref<4294967296x4294967296xi8>
  // expected-error @+1 {{bytes and 63 for alignment}}
  %2 = memref.alloc() {alignment = 64} : memref<9223372036854775800xi8>
  // expected-error @+1 {{spans more elements than fit a 64-bit index}}
  %3 = memref.alloc() : memref<5xi8, strided<[4611686018427387904]>>
  // expected-error @+1 {{has an element at position -1, before its buffer starts}}
  %4 = memref.alloc() : memref<4xi8, strided<[-1], offset: 2>>
  // expected-error @+1 {{alignment 8589934592 is not a power of two up to 2^32}}
  %5 = memref.alloca() {alignment = 8589934592} : memref<i8>
  return
}

// expected-error @below {{takes 18446744073709551616 bytes}}
memref.global @huge : memref<4611686018427387904xi32> = uninitialized

// -----

module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32 : i32>>} {
  func.func @narrow(%wide: memref<2xi8, strided<[4294967296]>>) {
    // expected-error @+1 {{does not fit a 32-bit index}}
    %0 = memref.alloc() : memref<536870912xi32>
    // expected-error @+1 {{size 4294967296 of 'memref<0x4294967296xi8>' does not fit}}
    %1 = memref.alloc() : memref<0x4294967296xi8>
    // expected-error @+1 {{stride 4294967296 of}}
    %2 = memref.rank %wide : memref<2xi8, strided<[4294967296]>>
    return
  }
}
