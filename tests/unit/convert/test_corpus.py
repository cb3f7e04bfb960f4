"""Programs as bufferization leaves them print their CHECK lines."""

import pytest
from support import native
from support.tools import FINISH, INPUTS, need, run, run_jit

import lowering

CORPUS = sorted((INPUTS / "corpus").glob("*.mlir"))
CPU_CORPUS = [path for path in CORPUS if not path.name.startswith("gpu")]


def check_output(path, module, level):
    run(need("FileCheck-22"), path, stdin=run_jit(module, level=level).stdout)


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_no_memref_op_is_left(path):
    lowered = lowering.lower(path.read_text())
    assert " memref." not in lowered
    assert "gpu.alloc" not in lowered


@pytest.mark.parametrize("path", CPU_CORPUS, ids=lambda path: path.stem)
def test_output_composes_with_mlir_opt(path):
    finished = run(need("mlir-opt-22"), *FINISH, stdin=lowering.lower(path.read_text())).stdout
    check_output(path, finished, "-O0")


@pytest.mark.parametrize(("level", "width"), [("-O0", 64), ("-O2", 64), ("-O0", 32)])
@pytest.mark.parametrize("path", CPU_CORPUS, ids=lambda path: path.stem)
def test_whole_program(path, level, width):
    if width == 32 and "printMemref" in path.read_text():
        pytest.skip("MLIR's printing library reads descriptors with a 64-bit index")
    options = lowering.Options(index_bitwidth=width)
    check_output(path, lowering.lower(path.read_text(), options, emit="llvm-dialect"), level)


@pytest.mark.parametrize("width", [64, 32])
def test_kernels_become_binaries(width):
    text = (INPUTS / "corpus" / "gpu_host.mlir").read_text()
    llvm_ir = native.to_llvm_ir(text, lowering.Options(index_bitwidth=width))
    assert ".entry scale_kernel" in llvm_ir
    assert "call void @mgpuLaunchKernel" in llvm_ir
