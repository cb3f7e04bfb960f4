import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tools import MEMREF_CHECK, run

from lowering.explain import explain
from lowering.report import Error


def test_a_zero_dimension():
    done = run(MEMREF_CHECK, "explain", "--format=json", "memref<10x0x2xf32>")
    found = json.loads(done.stdout)
    keys = ("elements", "bytes", "sizes", "strides", "offset")
    assert [found[key] for key in keys] == [0, 0, [10, 0, 2], [0, 2, 1], 0]
    count, alloca = found["alloca"]
    name = re.fullmatch(r"(%\w+) = llvm.mlir.constant\(0 : index\) : i64", count)[1]
    assert f"llvm.alloca {name} x f32" in alloca


def test_formulas():
    found = explain("memref<?x4x?xi24>")
    assert (found.elements, found.strides) == ("4 * d0 * d2", ("4 * d2", "d2", 1))
    assert eval(found.bytes, {"d0": 3, "d2": 5}) == 240
    assert "%d2" in "".join(found.alloca)
    assert explain("memref<?x0xf32>").bytes == 0
    assert explain("memref<?x4x?xi24>", [3, 5]).bytes == 240
    assert explain("memref<2xvector<[4]xf32>>").bytes == "32 * vscale"


dimension = st.tuples(
    st.integers(0, 3), st.booleans(), st.integers(-4, 9).filter(bool), st.booleans()
)


@settings(max_examples=60)
@given(st.lists(dimension, max_size=3), st.booleans())
def test_a_strided_formula_gives_the_highest_address(dimensions, dynamic_offset):
    shape = "".join("?x" if hidden else f"{size}x" for size, hidden, _, _ in dimensions)
    strides = ", ".join("?" if hidden else str(stride) for _, _, stride, hidden in dimensions)
    found = explain(
        f"memref<{shape}i16, strided<[{strides}], offset: {'?' if dynamic_offset else 40}>>"
    )
    values = {"offset": 40}
    for d, (size, _, stride, _) in enumerate(dimensions):
        values |= {f"d{d}": size, f"s{d}": stride}
    reaches = itertools.product(
        *([i * stride for i in range(size)] for size, _, stride, _ in dimensions)
    )
    expected = max((41 + sum(reach) for reach in reaches), default=0)
    assert eval(f"{found.elements}, {found.bytes}", values) == (expected, 2 * expected)


@pytest.mark.parametrize(
    ("type", "rows"),
    [
        ("memref<f64>", ["0 | []"]),
        ("memref<2x2xf32>", [" 0 | [0,0] [0,1]", " 8 | [1,0] [1,1]"]),
        (
            "memref<2x2xi8, strided<[1, 3], offset: 1>>",
            ["0 | .     [0,0] [1,0]", "3 | .     [0,1] [1,1]"],
        ),
        ("memref<3xi8, strided<[-1], offset: 2>>", ["0 | [2] [1] [0]"]),
        ("memref<2x2xi8, strided<[1, 1]>>", ["0 | [0,0]   [0,1]+1 [1,1]"]),
        ("memref<1000000000x1000xi8>", []),
        ("memref<?xi8>", []),
    ],
)
def test_pictures(type, rows):
    assert explain(type).picture.splitlines() == rows


def test_the_descriptor_follows_the_index_width():
    fields = explain("memref<5xf32>", index_bitwidth=32).descriptor
    assert fields[1:] == (("aligned", 8, 8, None), ("offset", 16, 4, 0), ("size[0]", 20, 4, 5), ("stride[0]", 24, 4, 1))  # fmt: skip


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("", "expected"),
        ("memref<4xf32>) { return }", "trailing"),
        ("tensor<4xf32>", "not a ranked memref"),
        ("memref<4x\udcff>", "error"),
        ("memref<4xé>", "error"),
        ("memref<4294967296x4294967296xi32>", "fit"),
        ("memref<4xf32, affine_map<(d0) -> (d0 floordiv 2)>>", "not strided"),
        ('memref<4xf32, "odd">', "address space"),
    ],
)
def test_bad_types(type, message):
    with pytest.raises(Error, match=message):
        explain(type)


def test_the_command_refuses_with_status_2():
    assert (
        "takes 1 dynamic sizes"
        in run(MEMREF_CHECK, "explain", "memref<?xf32>", "--sizes=1,2", status=2).stderr
    )
