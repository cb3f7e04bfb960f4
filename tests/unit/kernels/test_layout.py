"""Layouts against what llc and ptxas really emit."""

import os
import random
import re
import shutil

import pytest
from support.tools import need, run

from lowering.kernels import Convention, kernel_args
from lowering.kernels.objects import read_object

SEED = int(os.environ.get("KERNEL_SEED", "1"))
SCALARS = ["i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64"]
ODD = ["i4", "i24", "i48", "i96"]
SPACES = ["", "", ", 1", ", 3", ", 4", ", #gpu.address_space<global>", ", #gpu.address_space<workgroup>", ", #gpu.address_space<private>"]  # fmt: skip


def random_type(rng, bare, scalars):
    pick = rng.choice
    shape = "".join(f"{pick([1, 4] if bare else [0, 4, '?'])}x" for _ in range(rng.randrange(4)))
    fields = ", ".join(rng.choices(["i8", "i16", "i128", "f64", "ptr<3>", "array<3 x i8>"], k=3))
    return pick(
        [
            *rng.choices(scalars, k=4),
            pick(["i128", "i256", "f8E4M3FN", "!llvm.ptr", "!llvm.ptr<3>"]),
            f"vector<{pick(['', '', '2x'])}{pick([1, 2, 3, 4, 5, 8, 16, 64])}x{pick(SCALARS)}>",
            f"complex<{pick(['f16', 'f32', 'f64'])}>",
            f"memref<{shape}{pick(SCALARS)}{pick(SPACES)}>",
            f"!llvm.struct<{pick(['', 'packed '])}({fields})>",
            "i8" if bare else "memref<*xf32>",
        ]
    )


def random_module(rng, count, bare, scalars):
    lines = []
    for k in range(count):
        args = ", ".join(
            f"%a{i}: {random_type(rng, bare, scalars)}" for i in range(rng.randrange(7))
        )
        lines.append(f"gpu.func @k{k}({args}) kernel {{ gpu.return }}")
    return "gpu.module @m {\n" + "\n".join(lines) + "\n}"


def compile_kernels(text, chip, width=64, bare=False, optimise=False, version=6):
    """The lowered module, and llc's assembly for it."""
    amd = chip.startswith("gfx")
    options = f"index-bitwidth={width} use-bare-ptr-memref-call-conv={int(bare)}"
    flag = f"rocdl=chipset={chip} " if amd else "nvvm="
    lowered = run(need("mlir-opt-22"), f"--convert-gpu-to-{flag}{options}", stdin=text).stdout
    functions = "\n".join(re.findall(r"llvm\.func .*\n.*\n *}", lowered))
    llvm = run(need("mlir-translate-22"), "--mlir-to-llvmir", stdin=functions).stdout
    triple = f"-mtriple={'amdgcn-amd-amdhsa' if amd else 'nvptx64-nvidia-cuda'}"
    if optimise:
        llvm = run(need("opt-22"), "-O2", "-S", triple, f"-mcpu={chip}", stdin=llvm).stdout
    if version != 6:
        llvm = llvm.replace("!llvm.module.flags = !{", "!llvm.module.flags = !{!99, ")
        llvm += f'!99 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}'
    return lowered, run(need("llc-22"), "-O0", triple, f"-mcpu={chip}", stdin=llvm).stdout


def amd_metadata(assembly):
    found = []
    for kernel in assembly.split("  - .agpr_count")[1:]:
        args = [dict(re.findall(r"\.(\w+): +(\w+)", arg)) for arg in kernel.split("      - ")[1:]]
        explicit = [a for a in args if not a["value_kind"].startswith("hidden_")]
        segment = int(re.search(r"kernarg_segment_size: (\d+)", kernel)[1])
        found.append(([(int(a["offset"]), int(a["size"])) for a in explicit], segment))
    return found


def places(kernel):
    return [arg[:2] for arg in kernel.args]


CONVENTIONS = [(64, False), (32, False), (64, True), (32, True)]


@pytest.mark.parametrize(("width", "bare"), CONVENTIONS)
def test_random_signatures_equal_amdgpu_metadata(width, bare):
    text = random_module(random.Random(f"{SEED}{width}{bare}"), 130, bare, SCALARS + ODD)
    lowered, assembly = compile_kernels(text, "gfx90a", width, bare)
    expected = amd_metadata(assembly)
    assert len(expected) == 130
    for report in (
        kernel_args(text, "gfx90a", kernel=Convention(width, bare)),
        kernel_args(lowered, "gfx90a"),
    ):
        assert [(places(k), k.segment) for k in report.kernels] == expected
    assert list(read_object(assembly.encode()).values()) == [args for args, _ in expected]


@pytest.mark.parametrize(("optimise", "version"), [(True, 6), (False, 4), (False, 5)])
def test_amdgpu_segments(optimise, version):
    text = random_module(random.Random(SEED), 25, False, SCALARS)
    _, assembly = compile_kernels(text, "gfx90a", optimise=optimise, version=version)
    kernels = kernel_args(text, "gfx90a", code_object_version=version).kernels
    ours = [k.optimized_segment if optimise else k.segment for k in kernels]
    assert ours == [segment for _, segment in amd_metadata(assembly)]


@pytest.mark.parametrize(("width", "bare"), CONVENTIONS)
def test_random_signatures_equal_ptx_parameters(width, bare):
    text = random_module(random.Random(f"{SEED}{width}{bare}"), 130, bare, SCALARS)
    lowered, ptx = compile_kernels(text, "sm_80", width, bare)
    expected = [
        [
            int(n) if n else int(bits) // 8
            for bits, n in re.findall(r"\.[ubf](\d+) [^\[\n]*(?:\[(\d+))?", entry)
        ]
        for entry in re.findall(r"\.entry \w+\(([^)]*)\)", ptx)
    ]
    assert len(expected) == 130
    for report in (
        kernel_args(text, "sm_80", kernel=Convention(width, bare)),
        kernel_args(lowered, "sm_80"),
    ):
        assert [[arg.size for arg in k.args] for k in report.kernels] == expected
        assert list(read_object(ptx.encode()).values()) == list(map(places, report.kernels))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit")
def test_offsets_equal_those_of_ptxas(tmp_path):
    text = random_module(random.Random(SEED), 60, False, SCALARS)
    (tmp_path / "k.ptx").write_text(compile_kernels(text, "sm_80")[1])
    run("ptxas", "-arch=sm_80", "k.ptx", "-o", "k.cubin", cwd=tmp_path)
    real = read_object((tmp_path / "k.cubin").read_bytes())
    for kernel in kernel_args(text, "sm_80").kernels:
        assert [size for _, size in real[kernel.name]] == [arg.size for arg in kernel.args]
        # ptxas aligns addresses, and its parameters start at one that is aligned to only 32.
        if all(arg.size <= 32 or "vector" not in arg.type for arg in kernel.args):
            assert real[kernel.name] == places(kernel)


@pytest.mark.parametrize(
    ("chip", "key", "expected"),
    [
        ("sm_80", "byval", [(0, 1), (8, 10), (18, 10), (28, 10)]),
        ("gfx90a", "byref", [(0, 1), (8, 10), (18, 10), (28, 10)]),
        ("sm_80", "byref", [(0, 1), (8, 8), (16, 8), (24, 8)]),
    ],
)
def test_pointees_that_lie_in_the_segment(chip, key, expected):
    pointer = f"!llvm.ptr {{llvm.{key} = !llvm.array<5 x i16>"
    text = f"llvm.func @k(i8, {pointer}, llvm.align = 8}}, {pointer}}}, {pointer}, llvm.align = 1}}) attributes {{gpu.kernel}}"
    assert places(kernel_args(text, chip).kernels[0]) == expected


def test_the_module_chooses_target_and_index_width():
    text = """gpu.module @m [#rocdl.target<chip = "gfx942", abi = "400">]
      attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32>>} {
      gpu.func @helper(%a: i8) { gpu.return }
      gpu.func @k(%i: index, %b: i8) workgroup(%w: memref<4xf32, 3>) kernel { gpu.return }
    }"""
    (kernel,) = kernel_args(text).kernels
    assert (kernel.device.chip, places(kernel), kernel.segment) == ("gfx942", [(0, 4), (4, 1)], 64)
