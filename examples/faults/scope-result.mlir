// A scope may return a value whose type is not LLVM's.
func.func @f(%i: index) -> index {
  %0 = memref.alloca_scope -> index {
    memref.alloca_scope.return %i : index
  }
  return %0 : index
}
