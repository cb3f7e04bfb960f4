"""Two vectors are the same only if every lane is."""

import pytest

from lowering.ir.source import Source
from lowering.report import Verdict
from lowering.verify import Options, verify_pair

ZEROS = "llvm.mlir.constant(dense<0.0> : vector<2xf32>)"
POISON = "llvm.mlir.poison"


def built(start, inserts, mask):
    lines = [f"%v0 = {start} : vector<2xf32>"]
    for n, (scalar, position) in enumerate(inserts):
        lines += [
            f"%i{n} = llvm.mlir.constant({position} : i32) : i32",
            f"%v{n + 1} = llvm.insertelement %{scalar}, %v{n}[%i{n} : i32] : vector<2xf32>",
        ]
    return "\n".join(
        [*lines, f"%v = llvm.shufflevector %v{len(inserts)}, %v0 {mask} : vector<2xf32>"]
    )


@pytest.mark.parametrize(
    ("start", "inserts", "mask", "is_same"),
    [
        (POISON, [("x", 0), ("y", 1)], [0, 1], True),
        (POISON, [("y", 0), ("x", 1)], [1, 0], True),
        (ZEROS, [("y", 0), ("y", 1), ("x", 0)], [0, 1], True),
        (POISON, [("y", 0), ("x", 1)], [0, 1], False),
        (POISON, [("x", 0)], [0, 1], False),
        (ZEROS, [("x", 0), ("y", 1)], [0, -1], False),
        (ZEROS, [("x", 0), ("y", 1)], [0, 3], False),
        (ZEROS, [("x", 0), ("y", 1), ("y", 2)], [0, 1], False),
    ],
)
def test_a_stored_vector_is_compared_by_its_lanes(start, inserts, mask, is_same):
    before = f"""func.func @f(%m: memref<vector<2xf32>>, %x: f32, %y: f32) {{
      {built(ZEROS, [("x", 0), ("y", 1)], [0, 1])}
      memref.store %v, %m[] : memref<vector<2xf32>>
      return
    }}"""
    after = f"""llvm.func @f(%base: !llvm.ptr, %data: !llvm.ptr, %offset: i64, %x: f32, %y: f32) {{
      {built(start, inserts, mask)}
      llvm.store %v, %data : vector<2xf32>, !llvm.ptr
      llvm.return
    }}"""
    (site,) = verify_pair(Source(before), Source(after, "after.mlir"), Options()).sites
    assert site.verdict is (Verdict.PROVED if is_same else Verdict.UNSUPPORTED)
