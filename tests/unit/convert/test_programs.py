"""Whole programs in the dialects that MLIR's own passes convert."""

import pytest
from support import native
from support.tools import MEMREF_OPT, need, run

import lowering
from lowering.ir import bindings

MATRIX = """
  %m = memref.alloc(%n3) : memref<?x4xf32>
  %two = arith.constant 2.0 : f32
  scf.for %i = %c0 to %n3 step %c1 { scf.for %j = %c0 to %c4 step %c1 {
    memref.store %two, %m[%i, %j] : memref<?x4xf32>
  } }
"""
# Each leaves a float in %r.
PROGRAMS = {
    "affine": ("""
      %r = affine.for %i = 0 to 3 iter_args(%sum = %two) -> f32 {
        %size = memref.dim %m, %c0 : memref<?x4xf32>
        affine.for %j = 1 to %size { affine.store %sum, %m[%i, %j mod 4] : memref<?x4xf32> }
        %v = affine.load %m[%i, 2] : memref<?x4xf32>
        %next = arith.addf %sum, %v : f32
        affine.yield %next : f32
      }""", 16),
    "linalg": ("""
      %t = memref.alloca(%n3) : memref<4x?xf32>
      linalg.transpose ins(%m : memref<?x4xf32>) outs(%t : memref<4x?xf32>) permutation = [1, 0]
      %p = memref.alloca(%n3, %n3) : memref<?x?xf32>
      linalg.fill ins(%two : f32) outs(%p : memref<?x?xf32>)
      linalg.matmul ins(%m, %t : memref<?x4xf32>, memref<4x?xf32>) outs(%p : memref<?x?xf32>)
      linalg.exp ins(%m : memref<?x4xf32>) outs(%m : memref<?x4xf32>)
      %a = memref.load %p[%c2, %c1] : memref<?x?xf32>
      %b = memref.load %m[%c2, %c1] : memref<?x4xf32>
      %r = arith.addf %a, %b : f32""", 25),
    "vector transfers": ("""
      %pad = arith.constant 100.0 : f32
      %v = vector.transfer_read %m[%n2, %n1], %pad : memref<?x4xf32>, vector<2x4xf32>
      vector.transfer_write %v, %m[%n1, %c0] : vector<2x4xf32>, memref<?x4xf32>
      %w = vector.transfer_read %m[%n1, %c0], %pad : memref<?x4xf32>, vector<2x4xf32>
      %r = vector.multi_reduction <add>, %w, %two [0, 1] : vector<2x4xf32> to f32""", 508),
    "vector loads": ("""
      %v = vector.load %m[%n1, %c0] : memref<?x4xf32>, vector<4xf32>
      %mask = vector.create_mask %n3 : vector<4xi1>
      %r = vector.mask %mask { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32""", 6),
    "math": ("""
      %v = memref.load %m[%n1, %n1] : memref<?x4xf32>
      %e = math.erf %v : f32
      %three = arith.constant 3 : i32
      %k = math.ipowi %three, %three : i32
      %f = math.fpowi %v, %three : f32, i32
      %g = arith.sitofp %k : i32 to f32
      %h = math.fma %e, %f, %g : f32
      %r = math.floor %h : f32""", 34),
    "complex": ("""
      %z = complex.create %two, %two : complex<f32>
      %slot = memref.alloca() : memref<complex<f32>>
      memref.store %z, %slot[] : memref<complex<f32>>
      %w = memref.load %slot[] : memref<complex<f32>>
      %square = complex.mul %w, %w : complex<f32>
      %e = complex.exp %square : complex<f32>
      %sum = complex.add %square, %e : complex<f32>
      %r = complex.abs %sum : complex<f32>""", 8),
    "index, ub and cf": ("""
      %p = ub.poison : index
      %one = index.constant 1
      %i = index.ceildivs %n3, %n2
      %j = arith.floordivsi %n7, %n2 : index
      %ok = index.cmp ult(%one, %i)
      cf.assert %ok, "too small"
      %k = scf.index_switch %i -> index case 2 { scf.yield %j : index } default { scf.yield %p : index }
      %r = memref.load %m[%one, %k] : memref<?x4xf32>""", 2),
    "bufferization": ("""
      %true = arith.constant true
      %copy = bufferization.clone %m : memref<?x4xf32> to memref<?x4xf32>
      %other = memref.alloc() : memref<2xf32>
      %owned = bufferization.dealloc (%m, %other : memref<?x4xf32>, memref<2xf32>) if (%true, %true) retain (%copy : memref<?x4xf32>)
      %r = memref.load %copy[%n2, %n3] : memref<?x4xf32>""", 2),
    "math in an atomic update": ("""
      %old = memref.generic_atomic_rmw %m[%n1, %n1] : memref<?x4xf32> { ^body(%x: f32):
        %e = math.exp %x : f32
        memref.atomic_yield %e : f32
      }
      %r = memref.load %m[%n1, %n1] : memref<?x4xf32>""", 7),
    "affine vectors": ("""
      %v = affine.vector_load %m[1, 0] : memref<?x4xf32>, vector<4xf32>
      %r = vector.reduction <mul>, %v : vector<4xf32> into f32""", 16),
}  # fmt: skip


@pytest.mark.parametrize("width", [64, 32])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, width):
    body, expected = PROGRAMS[name]
    text = native.program(
        f"{MATRIX}{body}\n%out = arith.fptosi %r : f32 to i64\nfunc.call @p(%out) : (i64) -> ()"
    )
    assert native.printed(text, lowering.Options(index_bitwidth=width)) == [expected]


def test_an_unused_allocation_still_traps_beside_a_pass_that_folds():
    body = f"""{MATRIX}
      linalg.fill ins(%two : f32) outs(%m : memref<?x4xf32>)
      %negative = arith.subi %n0, %n1 : index
      %unused = memref.alloc(%negative) : memref<?xf32>"""
    assert run(native.build(native.program(body)), status=None).returncode < 0


@pytest.mark.parametrize("around", ["{}", "scf.execute_region {{ {} scf.yield }}\n"])
def test_a_block_that_nothing_reaches_is_dropped(around):
    blocks = f"""cf.br ^live
    ^dead:
      %m = memref.alloca(%n3) : memref<?xf32>
      %d = memref.dim %m, %c0 : memref<?xf32>
      {native.show("%d", "index")}cf.br ^dead
    ^live:
      {native.show("%n2", "index")}"""
    assert native.printed(native.program(around.format(blocks))) == [2]


def test_an_op_with_no_conversion_is_a_located_error():
    text = "func.func @f() -> tensor<2xf32> {\n  %0 = tensor.empty() : tensor<2xf32>\n  return %0 : tensor<2xf32>\n}"
    with pytest.raises(
        lowering.Error, match=r"<stdin>:2:8: error: 'tensor\.empty' has no conversion"
    ):
        lowering.lower(text, emit="llvm-dialect")


def test_llvm_ir_has_the_triple_and_data_layout():
    text = 'module attributes {llvm.target_triple = "riscv32-unknown-elf"} {}'
    llvm_ir = native.to_llvm_ir(text)
    assert 'target triple = "riscv32-unknown-elf"' in llvm_ir
    assert 'target datalayout = "e-m:e-p:32:32-i64:64-n32-S128"' in llvm_ir


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19's bindings cannot emit LLVM IR")
def test_a_nested_module_is_not_dropped_from_llvm_ir():
    with pytest.raises(lowering.Error, match="<stdin>:2:1: error: LLVM IR has no nested modules"):
        lowering.lower(
            "func.func private @f()\nmodule { func.func @g() { return } }", emit="llvm-ir"
        )


def test_debug_info_stays_with_its_function():
    text = """
      #file = #llvm.di_file<"a.c" in "">
      #unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
      #scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "f", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
      #here = loc(fused<#scope>["a.c":1:1])
      func.func @f(%n: index, %x: f32) {
        %m = memref.alloc(%n) : memref<?x3xf32> loc(#here)
        memref.store %x, %m[%n, %n] : memref<?x3xf32> loc(#here)
        return loc(#here)
      } loc(#here)"""
    lowered = run(MEMREF_OPT, "--emit=llvm-dialect", "--mlir-print-debuginfo", stdin=text).stdout
    done = run(need(f"mlir-translate-{bindings.VERSION}"), "--mlir-to-llvmir", stdin=lowered)
    assert (done.stdout.count("distinct !DISubprogram"), done.stderr) == (1, "")


def test_an_error_from_a_pass_that_succeeds_is_reported():
    type = "memref<4xf32, #gpu.address_space<global>>"
    text = f"func.func @f(%m: {type}, %i: index) -> vector<2xf32> {{\n%0 = vector.load %m[%i] : {type}, vector<2xf32>\nreturn %0 : vector<2xf32> }}"
    with pytest.raises(lowering.Error, match="memory space"):
        lowering.lower(text, emit="llvm-dialect")


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19's bindings cannot emit LLVM IR")
@pytest.mark.parametrize(
    ("element", "name", "problem"),
    [("i16", "blob", None), ("i16", "__elided__", "was elided"), ("i1", "blob", "of 8, 16")],
)
def test_a_resource_in_llvm_ir(element, name, problem):
    text = f"memref.global @g : memref<2x{element}> = dense_resource<{name}>\n"
    text += '{-# dialect_resources: { builtin: { blob: "0x0400000001000700" } } #-}'
    if problem is None:
        assert "[2 x i16] [i16 1, i16 7]" in lowering.lower(text, emit="llvm-ir")
    else:
        with pytest.raises(lowering.Error, match=f"<stdin>:1:1: error: .*{problem}"):
            lowering.lower(text, emit="llvm-ir")


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19's loop wrappers take no arguments")
def test_an_openmp_loop_wrapper_keeps_only_its_loop():
    text = """
      omp.private {type = private} @own : memref<4xf32>
      func.func @f(%shared: memref<4xf32>, %n: index, %x: f32) {
        omp.wsloop private(@own %shared -> %m : memref<4xf32>) {
          omp.simd {
            omp.loop_nest (%i) : index = (%n) to (%n) step (%n) {
              memref.store %x, %m[%i] : memref<4xf32>
              omp.yield
            }
          } {omp.composite}
        } {omp.composite}
        return
      }"""
    before, _, within = lowering.lower(text).partition("omp.loop_nest")
    assert ("llvm." in before, "llvm.store" in within) == (False, True)
