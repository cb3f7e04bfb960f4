// RUN: memref-opt "%s" --split-input-file --verify-diagnostics

module attributes {llvm.target_triple = "m68k-unknown-linux"} {
  func.func @f() {
    // expected-error @+1 {{the data layout of 'm68k-unknown-linux' is not known}}
    %0 = memref.alloca() : memref<f32>
    return
  }
}

// -----

module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 128 : i32>>} {
  func.func @f() {
    // expected-error @+1 {{8 to 64}}
    %0 = memref.alloca() : memref<f32>
    return
  }
}
