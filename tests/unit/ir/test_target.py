"""The facts that the pass and the checker share, against LLVM itself."""

import re

import pytest
from mlir import ir
from support.tools import need, run

from lowering.convert.types import Types
from lowering.ir import bindings, triples
from lowering.ir.data_layout import DataLayout
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError, memref_of

TRIPLES = [
    "x86_64-unknown-linux-gnu", "x86_64-apple-macosx", "x86_64-pc-windows-msvc", "i686-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu", "arm64-apple-macosx", "armv7-unknown-linux-gnueabihf", "riscv32-unknown-elf",
    "riscv64-unknown-linux-gnu", "powerpc64le-unknown-linux-gnu", "wasm32-unknown-unknown", triples.NVPTX,
    triples.AMDGPU,
]  # fmt: skip
# Each builtin type, and how LLVM IR spells what it lowers to.
TYPES = {
    **{f"i{bits}": f"i{bits}" for bits in (1, 4, 8, 9, 24, 33, 64, 65, 96, 128, 129, 256, 300)},
    "index": "i64", "f8E5M2": "i8", "f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double",
    "f80": "x86_fp80", "f128": "fp128", "complex<f64>": "{double, double}", "complex<i24>": "{i24, i24}",
    "vector<f32>": "<1 x float>", "vector<3xf32>": "<3 x float>", "vector<3xi1>": "<3 x i1>",
    "vector<9xi1>": "<9 x i1>", "vector<3xi24>": "<3 x i24>", "vector<5xi8>": "<5 x i8>",
    "vector<3xi8>": "<3 x i8>", "vector<64xf32>": "<64 x float>", "vector<2xf80>": "<2 x x86_fp80>",
    "vector<3x5x3xf16>": "[3 x [5 x <3 x half>]]", "memref<*xf32>": "{i64, ptr}",
    "memref<?xf32, 3>": "{ptr addrspace(3), ptr addrspace(3), i64, [1 x i64], [1 x i64]}",
    "!llvm.struct<packed (i8, i64)>": "<{i8, i64}>", "!llvm.array<3 x struct<(i64, i8)>>": "[3 x {i64, i8}]",
}  # fmt: skip


@pytest.mark.parametrize("triple", TRIPLES)
def test_sizes_and_alignments_are_llvms(triple):
    measures = [
        f"ptrtoint (ptr getelementptr ({spelling}) to i32)"
        for type in TYPES.values()
        for spelling in (f"{type}, ptr null, i32 1", f"{{i8, {type}}}, ptr null, i32 0, i32 1")
    ]
    text = "\n".join(
        f"define i32 @f{n}() {{ ret i32 {measure} }}" for n, measure in enumerate(measures)
    )
    folded = run(
        need("opt-22"), f"-mtriple={triple}", "-passes=instcombine", "-S", stdin=text
    ).stdout
    target, context = Target(triple), bindings.make_context()
    assert f'target datalayout = "{target.layout.text}"' in folded
    numbers = list(map(int, re.findall(r"ret i32 (\d+)", folded)))
    expected = dict(zip(TYPES, zip(numbers[::2], numbers[1::2], strict=True), strict=True))
    parsed = {name: ir.Type.parse(name, context) for name in TYPES}
    assert {name: target.storage(type)[:2] for name, type in parsed.items()} == expected
    convert = Types(target, context).convert
    assert {name: target.storage(convert(type))[:2] for name, type in parsed.items()} == expected


def test_dlti_overrides_the_host():
    entries = [
        "index, 32 : i32",
        "!llvm.ptr<1>, dense<32> : vector<3xi64>",
        "i64, dense<[32, 64]> : vector<2xi64>",
        '"dlti.alloca_memory_space", 5 : ui64',
    ]
    spec = ", ".join(f"#dlti.dl_entry<{entry}>" for entry in entries)
    module = ir.Module.parse(
        f"module attributes {{dlti.dl_spec = #dlti.dl_spec<{spec}>}} {{}}", bindings.make_context()
    )
    target = Target.of(module.operation)
    layout = target.layout
    assert (
        target.index_width,
        layout.pointer(1).bits,
        layout.integer_alignment(64),
        layout.alloca_space,
    ) == (32, 32, 4, 5)
    assert Target.of(module.operation, 16).index_width == 16


@pytest.mark.parametrize("text", ["p:0:8", "i64", "i64:24", "p1:x:y"])
def test_malformed_data_layout(text):
    with pytest.raises(UnsupportedError, match="malformed entry"):
        DataLayout(text)


@pytest.mark.parametrize(
    "shape", ["", "3x", "10x0x2x", "0x3x", "3x?x4x", "?x0x5x", "2x3x0x", "1x1x7x"]
)
def test_stated_strides_are_mlirs(shape):
    type = ir.Type.parse(f"memref<{shape}f32>", bindings.make_context())
    strides, _ = type.get_strides_and_offset()
    assert memref_of(type).strides == tuple(None if stride < 0 else stride for stride in strides)
