"""Right lowerings of ordinary programs are proved, and wrong ones beside them are not."""

import pytest
from support.tools import FINISH, MEMREF_OPT, need

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Status
from lowering.verify import Options, Tool, verify_pair, verify_tool

M = "memref<?xf32>"
FORWARD = Options(assume=frozenset(["nonnegative-strides"]))
needs_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="reads MLIR 22's output")


def function(body):
    return Source(f"""func.func @f(%m: {M}, %n: index, %d: index, %p: i1, %x: f32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return
    }}""")


def mlir_22():
    prepare = ["--expand-strided-metadata", "--lower-affine", "--finalize-memref-to-llvm"]
    return Tool([need("mlir-opt-22"), *prepare, *FINISH])


def paired(source, tool, right="", wrong=""):
    text = tool.run(source.data).output.decode()
    assert right in text
    return verify_pair(source, Source(text.replace(right, wrong), "after.mlir"), FORWARD)


ALLOC = f"%a = memref.alloc(%n) {{alignment = 64}} : {M}\n"
SELECT = f"%s = arith.select %p, %a, %m : {M}\n"
STORE = f"memref.store %x, %s[%c0] : {M}"
CHOICES = {
    "select": ALLOC + SELECT + STORE,
    "stack": f"%a = memref.alloca(%n) : {M}\n{SELECT}{STORE}",
    "two buffers": ALLOC + ALLOC.replace("%a ", "%b ") + SELECT.replace("%m", "%b") + STORE,
    "compared": f"""{ALLOC}%u = memref.extract_aligned_pointer_as_index %a : {M} -> index
      %v = memref.extract_aligned_pointer_as_index %m : {M} -> index
      %same = arith.cmpi eq, %u, %v : index
      %i = arith.select %same, %c0, %c1 : index
      memref.store %x, %m[%i] : {M}""",
    "if": f"""{ALLOC}%s = scf.if %p -> {M} {{ scf.yield %a : {M} }} else {{ scf.yield %m : {M} }}
      {STORE}""",
}


@pytest.mark.parametrize("name", CHOICES)
def test_a_buffer_may_be_first_used_in_a_choice(name):
    assert paired(function(CHOICES[name]), Tool([MEMREF_OPT])).status is Status.OK


@needs_22
@pytest.mark.parametrize(
    "wrong", ["llvm.mlir.constant(32 : index)", "llvm.mlir.constant(65 : index)"]
)
def test_a_chosen_buffer_is_still_held_to_its_alignment(wrong):
    report = paired(function(CHOICES["select"]), mlir_22(), "llvm.mlir.constant(64 : index)", wrong)
    assert report.sites[0].kind


INDEX = f"\nmemref.store %x, %m[%i] : {M}"
AFFINE = "%i = affine.apply affine_map<()[n, d] -> (n {} d)>()[%n, %d]"
COMPUTED = {
    "affine floordiv": AFFINE.format("floordiv") + INDEX,
    "a count of tiles": f"""{AFFINE.format("ceildiv")}
      scf.for %k = %c0 to %i step %c1 {{ memref.store %x, %m[%k] : {M} }}""",
    "floordivsi": "%i = arith.floordivsi %n, %d : index" + INDEX,
    "index.ceildivs": "%i = index.ceildivs %n, %d" + INDEX,
    "delinearize": "%i, %j = affine.delinearize_index %n into (%d) : index, index" + INDEX,
    "absi": f"""%w = arith.index_cast %n : index to i16
      %v = math.absi %w : i16
      %i = arith.index_cast %v : i16 to index{INDEX}""",
}


@needs_22
@pytest.mark.parametrize("name", COMPUTED)
def test_an_index_may_come_from_an_op_that_the_tool_expands(name):
    source = function(COMPUTED[name])
    assert paired(source, mlir_22()).status is Status.OK
    assert (
        paired(source, mlir_22(), "-> !llvm.ptr, f32", "-> !llvm.ptr, f64").status is not Status.OK
    )


@needs_22
def test_an_expansion_relates_sizes_however_far_back_it_is():
    pairs = "memref<?x2xf32>"
    stores = "\n".join(f"memref.store %x, %e[%d, %c0] : {pairs}" for _ in range(9))
    source = function(f"""
      %e = memref.expand_shape %m [[0, 1]] output_shape [%n, 2] : {M} into {pairs}
      {stores}
      %size = memref.dim %e, %c0 : {pairs}
      %a = memref.alloc(%size) : {pairs}
      %c = memref.collapse_shape %a [[0, 1]] : {pairs} into {M}""")
    assert verify_tool(source, mlir_22(), FORWARD).status is Status.OK
