"""Layouts against math.prod, NumPy and mlir-opt-22."""

import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlir import ir
from support.tools import need, run

import lowering
from lowering.ir import bindings

ELEMENTS = {
    "i8": np.int8,
    "f16": np.float16,
    "i32": np.int32,
    "f64": np.float64,
    "complex<f64>": np.complex128,
}
shapes = st.lists(st.integers(0, 6), max_size=6)


def memref(shape, element="f32", layout=""):
    return f"memref<{''.join(f'{size}x' for size in shape)}{element}{layout}>"


@given(shapes, st.sampled_from(sorted(ELEMENTS)))
def test_dense_layout(shape, element):
    layout, array = lowering.layout_of(memref(shape, element)), np.empty(shape, ELEMENTS[element])
    assert (layout.elements, layout.bytes, layout.offset) == (math.prod(shape), array.nbytes, 0)
    assert layout.strides == tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))
    # NumPy makes up the strides of an empty array.
    if array.size:
        assert tuple(stride * layout.element_bytes for stride in layout.strides) == array.strides


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(-9, 9).filter(bool)), max_size=4),
    st.integers(0, 40),
)
def test_strided_layout_reaches_its_highest_element(dimensions, offset):
    shape, strides = [size for size, _ in dimensions], [stride for _, stride in dimensions]
    type = memref(shape, layout=f", strided<{strides}, offset: {offset}>")
    positions = [offset + int(np.dot(index, strides)) for index in np.ndindex(*shape)]
    if min(positions, default=0) < 0:
        with pytest.raises(lowering.Error, match="before its buffer starts"):
            lowering.layout_of(type)
    else:
        assert lowering.layout_of(type).elements == max(positions, default=-1) + 1


def test_dynamic_parts_are_none_until_sizes_are_given():
    assert lowering.layout_of("memref<3x?x4xi24>")[:5] == (
        None,
        None,
        (3, None, 4),
        (None, 4, 1),
        0,
    )
    assert lowering.layout_of("memref<3x?x4xi24>", [5])[:5] == (60, 240, (3, 5, 4), (20, 4, 1), 0)
    assert lowering.layout_of("memref<?x0xf32>").bytes == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tensor<2xf32>"], "not a ranked memref"),
        ([""], "expected"),
        (["memref<2x"], "expected"),
        (["memref<?xf32>", [1, 2]], "takes 1 dynamic sizes"),
        (["memref<?xf32>", [-1]], "takes 1 dynamic sizes"),
        (["memref<4611686018427387905xi32>"], "does not fit"),
    ],
)
def test_bad_types(arguments, message):
    with pytest.raises(lowering.Error, match=message):
        lowering.layout_of(*arguments)


def allocas_in(text, arguments):
    """Each function's alloca count and descriptor integers, by running its straight-line code."""
    results = []
    module = ir.Module.parse(text, bindings.make_context())
    for function in module.body.operations:
        if function.operation.name != "func.func":
            continue
        block = function.regions[0].blocks[0]
        values, found = dict(zip(block.arguments, arguments, strict=True)), {}
        for view in block.operations:
            op = view.operation
            operands = [values.get(operand) for operand in op.operands]
            if op.name == "llvm.mlir.constant":
                values[op.result] = op.attributes["value"].value
            elif (
                op.name in ("llvm.mul", "builtin.unrealized_conversion_cast")
                and None not in operands
            ):
                values[op.result] = math.prod(operands)
            elif op.name == "llvm.alloca":
                found["count"] = operands[0]
            elif op.name == "llvm.insertvalue" and operands[1] is not None:
                found[tuple(op.attributes["position"])] = operands[1]
        results.append(found)
    return results


def test_random_shapes_match_mlir_22():
    rng, functions, counts, arguments = random.Random(7), [], [], [0, 1, 5]
    for number in range(3000):
        picks = [
            rng.choice([0, 1, 1, 2, 3, 7, 32, "%a0", "%a1", "%a2", "%a2"])
            for _ in range(rng.randint(0, 5))
        ]
        type = memref(["?" if isinstance(pick, str) else pick for pick in picks])
        operands = ", ".join(pick for pick in picks if isinstance(pick, str))
        counts.append(math.prod(arguments[int(p[2])] if isinstance(p, str) else p for p in picks))
        functions.append(
            f"func.func @f{number}(%a0: index, %a1: index, %a2: index) -> {type} {{\n"
            f"  %0 = memref.alloca({operands}) : {type}\n  return %0 : {type}\n}}"
        )
    text = "\n".join(functions)
    ours = allocas_in(lowering.lower(text), arguments)
    assert [found["count"] for found in ours] == counts
    theirs = run(need("mlir-opt-22"), "--finalize-memref-to-llvm", stdin=text).stdout
    assert ours == allocas_in(theirs, arguments)


def test_a_returned_static_alloca_reads_as_mlir_22s():
    shapes = (s for rank in range(5) for s in itertools.product((0, 1, 3), repeat=rank))
    text = "".join(
        f"func.func @f{n}() -> {type} {{ %0 = memref.alloca() : {type} return %0 : {type} }}\n"
        for n, type in enumerate(map(memref, shapes))
    )
    theirs = run(need("mlir-opt-22"), "--finalize-memref-to-llvm", stdin=text).stdout
    assert lowering.lower(text) == theirs
