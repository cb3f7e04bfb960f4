// RUN: not memref-opt "%s" --no-such-flag 2>&1 | FileCheck "%s" --check-prefix=FLAG
// FLAG: memref-opt: error: unknown option or bad pass 'no-such-flag'
// RUN: not memref-opt "%s" --finalize-memref-to-llvm=wide 2>&1 | FileCheck "%s" --check-prefix=OPTION
// OPTION: error: finalize-memref-to-llvm has no option 'wide'
// RUN: not memref-opt "%s" --finalize-memref-to-llvm=index-bitwidth=x 2>&1 | FileCheck "%s" --check-prefix=NUMBER
// NUMBER: error: index-bitwidth must be a number
// RUN: not memref-opt "%s" --finalize-memref-to-llvm=index-bitwidth=7 2>&1 | FileCheck "%s" --check-prefix=RANGE
// RANGE: error: {{.*}}8 to 64
// RUN: not memref-opt "%s" --verify-each=maybe 2>&1 | FileCheck "%s" --check-prefix=BOOLEAN
// BOOLEAN: error: --verify-each must be true or false
// RUN: not memref-opt "%s" --emit=c 2>&1 | FileCheck "%s" --check-prefix=CHOICE
// CHOICE: error: argument --emit: invalid choice
// RUN: not memref-opt "%s" -o 2>&1 | FileCheck "%s" --check-prefix=VALUE
// VALUE: error: -o needs a value
// RUN: not memref-opt "%s" "%s" 2>&1 | FileCheck "%s" --check-prefix=FILES
// FILES: error: expected one input file, not 2
// RUN: not memref-opt "%s" --emit-bytecode --split-input-file 2>&1 | FileCheck "%s" --check-prefix=BYTECODE
// BYTECODE: error: --emit-bytecode writes one MLIR module
// RUN: not memref-opt "%s" --verify-diagnostics=some 2>&1 | FileCheck "%s" --check-prefix=MODE
// MODE: error: --verify-diagnostics takes all or only-expected
// RUN: not memref-opt "%s" --pass-pipeline=cse 2>&1 | FileCheck "%s" --check-prefix=ANCHOR
// ANCHOR: error: bad pass pipeline 'cse': expected 'builtin.module(...)'
// RUN: not memref-opt "%s" --pass-pipeline='builtin.module(cse{)' 2>&1 | FileCheck "%s" --check-prefix=BRACKETS
// BRACKETS: error: {{.*}}unbalanced brackets
// RUN: not memref-opt "%s" --pass-pipeline='builtin.module(func.func(finalize-memref-to-llvm))' 2>&1 | FileCheck "%s" --check-prefix=FUNCTION
// FUNCTION: error: {{.*}}finalize-memref-to-llvm
func.func private @f()
