"""What memref, arith and llvm ops mean, over symbolic values."""
