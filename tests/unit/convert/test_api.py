"""The Python API."""

import sys

import pytest
from mlir import ir
from mlir.passmanager import PassManager
from support.tools import run

import lowering
from lowering.ir import bindings

EMPTY = "func.func @f() {\n  %0 = memref.alloca() : memref<10x0x2xf32>\n  return\n}"
TOO_LARGE = "func.func @g() {\n  %0 = memref.alloc() : memref<4611686018427387905xi32>\n  return\n}"
ZERO_ALLOCA = "%0 = llvm.mlir.constant(0 : index) : i64\n    %1 = llvm.alloca %0 x f32"
needs_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19 has no Python passes")


def test_lower_text():
    assert ZERO_ALLOCA in lowering.lower(EMPTY)


def test_lower_module_in_place():
    module = ir.Module.parse(EMPTY, ir.Context())
    lowering.lower_module(module)
    assert ZERO_ALLOCA in str(module)


def test_an_error_leaves_a_valid_module_and_names_every_op():
    module = ir.Module.parse(f"{TOO_LARGE}\n{EMPTY}\n{TOO_LARGE.replace('@g', '@h')}", ir.Context())
    with pytest.raises(lowering.Error) as caught:
        lowering.lower_module(module)
    assert [finding.position.line for finding in caught.value.findings] == [2, 10]
    assert module.operation.verify()
    assert ZERO_ALLOCA in str(module)


def test_an_invalid_module_is_refused():
    module = ir.Module.parse(EMPTY, ir.Context())
    alloca = module.body.operations[0].regions[0].blocks[0].operations[0]
    alloca.result.set_type(ir.Type.parse("memref<?xf32>", module.context))
    with pytest.raises(lowering.Error, match=r"-:2:8: error: 'memref.alloca' op"):
        lowering.lower_module(module)


@pytest.mark.parametrize("options", [{"index_bitwidth": 3}, {"zero_size": "maybe"}])
def test_bad_options(options):
    with pytest.raises(lowering.Error, match="must be"):
        lowering.lower(EMPTY, lowering.Options(**options))


@needs_22
def test_pass_manager():
    with ir.Context():
        module, manager = ir.Module.parse(EMPTY), PassManager("builtin.module")
        lowering.add_pass(manager)
        manager.add("convert-func-to-llvm")
        manager.run(module.operation)
        assert "llvm.func @f" in str(module)
        assert ZERO_ALLOCA in str(module)
        with pytest.raises(ir.MLIRError, match="does not fit"):
            manager.run(ir.Module.parse(TOO_LARGE).operation)


def test_what_19_lacks_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(bindings, "VERSION", 19)
    with ir.Context(), pytest.raises(lowering.Error, match="needs MLIR 22"):
        lowering.add_pass(PassManager())
    with pytest.raises(lowering.Error, match="needs MLIR 22"):
        lowering.lower(EMPTY, emit="llvm-ir")


def test_long_chains_and_deep_nests_need_no_deep_recursion():
    types = ["memref<4xf32>", "memref<?xf32>"]
    casts = "".join(
        f"%m{n + 1} = memref.cast %m{n} : {types[n % 2]} to {types[1 - n % 2]}\n"
        for n in range(3000)
    )
    nest = "".join(f"scf.for %i{n} = %n to %n step %n {{\n" for n in range(900))
    text = f"func.func @f(%n: index) -> memref<4xf32> {{\n%m0 = memref.alloc() : memref<4xf32>\n{casts}{nest}"
    text += f"%a = memref.alloca() : memref<f32>\n{'}' * 900}\nreturn %m3000 : memref<4xf32>\n}}"
    lowered = lowering.lower(text)
    assert (lowered.count("llvm.insertvalue"), lowered.count("stackrestore")) == (5, 1)


def test_lowering_text_imports_no_dialect_module_and_leaves_the_bindings_as_they_were():
    script = """if True:
        import sys, lowering
        text = "func.func @f() { %0 = memref.alloca() : memref<f32> return }"
        lowering.lower(text)
        print([name for name in sys.modules if name.startswith("mlir.dialects")])
        from mlir import ir
        print(type(ir.Module.parse(text, ir.Context()).body.operations[0]).__name__)
    """
    assert run(sys.executable, "-c", script).stdout.split() == ["[]", "FuncOp"]
