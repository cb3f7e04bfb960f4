"""Ops that only some releases have, or that the lowering to branches would remove."""

import pytest

from lowering.ir import bindings
from lowering.lint import Options, lint

needs_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19 has no such syntax")
LOAD = "%v = memref.load %empty[%c0] : memref<0xf32>"


def rules(body, arguments="%n: index", **options):
    constants = "".join(f"%c{i} = arith.constant {i} : index\n" for i in (0, 1, 3, 4))
    empty = "%empty = memref.alloc() : memref<0xf32>"
    text = f"func.func @f({arguments}) {{\n{constants}{empty}\n{body}\nreturn }}"
    report = lint(text, Options(**options))
    assert report.undecided == []
    return [finding.rule for finding in report.findings]


def load_from(size):
    return f"%a = memref.alloc({size}) : memref<?xf32>\n%v = memref.load %a[%c0] : memref<?xf32>"


@needs_22
@pytest.mark.parametrize(("start", "stop", "fires"), [(0, 200, True), (200, 3, False)])
def test_an_unsigned_loop(start, stop, fires):
    body = f"""%start = arith.constant {start} : i8
      %stop = arith.constant {stop} : i8
      %step = arith.constant 1 : i8
      scf.for unsigned %i = %start to %stop step %step : i8 {{ {LOAD} }}"""
    assert rules(body) == ["empty-access"] * fires


@needs_22
@pytest.mark.parametrize(
    ("op", "size", "fires"),
    [
        ("%p:2 = affine.delinearize_index %c3 into (4, 4) : index, index", "%p#0", True),
        ("%p:2 = affine.delinearize_index %c3 into (4, 4) : index, index", "%p#1", False),
        ("%p:2 = affine.delinearize_index %c4 into (%c4) : index, index", "%p#0", False),
        ("%p:2 = affine.delinearize_index %c4 into (%c4) : index, index", "%p#1", True),
        ("%p = affine.linearize_index [%c0, %c0] by (4, %n) : index", "%p", True),
        ("%p = affine.linearize_index [%c1, %c0] by (4) : index", "%p", False),
    ],
)
def test_indices_split_and_joined(op, size, fires):
    assert rules(f"{op}\n{load_from(size)}") == ["empty-access"] * fires


@pytest.mark.parametrize(("size", "fires"), [("?", True), ("8", False)])
def test_the_size_of_a_tensor_argument(size, fires):
    body = f"""%d = tensor.dim %t, %c0 : tensor<{size}xf32>
      %a = gpu.alloc (%d) : memref<?xf32>
      scf.for %i = %c0 to %d step %c1 {{ %s = memref.alloca() : memref<4xf32> }}"""
    found = rules(body, f"%t: tensor<{size}xf32>", runtime="cuda-driver")
    assert found == ["zero-size-allocation", "stack-growth"] * fires


@needs_22
@pytest.mark.parametrize(("size", "fires"), [("%c0", True), ("%n", False)])
def test_the_buffer_of_a_tensor(size, fires):
    body = f"""%t = tensor.empty({size}) : tensor<?xf32>
      %a = bufferization.to_buffer %t : tensor<?xf32> to memref<?xf32>
      %v = memref.load %a[%c0] : memref<?xf32>"""
    assert rules(body) == ["empty-access"] * fires


@pytest.mark.parametrize(("size", "fires"), [(4, True), (0, False)])
def test_a_gather_in_a_linalg_body(size, fires):
    body = f"""linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]}} outs(%out : memref<{size}xf32>) {{
      ^bb0(%old: f32):
        {LOAD}
        linalg.yield %v : f32
      }}"""
    assert rules(body, f"%out: memref<{size}xf32>") == ["empty-access"] * fires


def test_a_task_runs():
    assert rules(f"omp.task {{ {LOAD}\n omp.terminator }}") == ["empty-access"]


@pytest.mark.parametrize("extra", [0, 1])
def test_a_loop_that_makes_one_trip_too_many(extra):
    body = f"""%stop = arith.addi %n, %c{extra} : index
      scf.for %i = %c0 to %stop step %c1 {{
        %left = arith.subi %n, %i : index
        {load_from("%left")}
      }}"""
    assert rules(body) == ["empty-access"] * extra


def test_a_deep_nest_that_never_runs_is_decided():
    level = "scf.for %i{0} = %n to %n step %n {{\n%m{0} = memref.alloca() : memref<4xf32>\n"
    assert rules("".join(map(level.format, range(60))) + "}" * 60) == []


def test_a_guard_that_skips_the_last_trip():
    body = """%stop = arith.addi %n, %c1 : index
      scf.for %i = %c0 to %stop step %c1 {
        %left = arith.subi %n, %i : index
        %a = memref.alloc(%left, %k) : memref<?x?xf32>
        %more = arith.cmpi slt, %i, %n : index
        scf.if %more { %v = memref.load %a[%c0, %c0] : memref<?x?xf32> }
      }"""
    assert rules(body, "%n: index, %k: index") == []


COUNT = "%count = memref.load %cell[] : memref<index>\n%a = gpu.alloc (%count) : memref<?xf32>\n"
CLAMP = "memref.store %c1, %cell[] : memref<index>\n"
READ_BACK = """%cell = memref.alloca() : memref<index>
  gpu.memcpy %cell, %device : memref<index>, memref<index>\n"""


@pytest.mark.parametrize(
    ("argument", "body", "fires"),
    [
        ("%cell", COUNT + CLAMP, True),
        ("%cell", CLAMP + COUNT, False),
        ("%cell", f"scf.for %i = %c0 to %c4 step %c1 {{ {CLAMP} }}\n{COUNT}", False),
        ("%device", READ_BACK + COUNT, True),
        ("%device", READ_BACK + CLAMP + COUNT, False),
    ],
)
def test_a_size_that_is_read_from_outside(argument, body, fires):
    found = rules(body, f"{argument}: memref<index>", runtime="cuda-driver")
    assert found == ["zero-size-allocation"] * fires


@pytest.mark.parametrize(
    "query", ["gpu.subgroup_size : index", "gpu.num_subgroups : index", "index.sizeof"]
)
def test_what_the_hardware_gives_is_small_and_not_zero(query):
    body = f"""%k = {query}
      %a = gpu.alloc (%k) : memref<?xf32>
      scf.for %i = %c0 to %k step %c1 {{ %s = memref.alloca() : memref<4xf32> }}"""
    assert rules(body, runtime="cuda-driver") == []


def test_an_external_test_of_the_buffer_may_be_a_guard():
    text = """func.func private @has_data(memref<0xf32>) -> i1
      func.func @f(%m: memref<0xf32>, %i: index) {
        %go = call @has_data(%m) : (memref<0xf32>) -> i1
        scf.if %go { %v = memref.load %m[%i] : memref<0xf32> }
        return
      }"""
    assert lint(text).findings == []


@pytest.mark.parametrize(("stop", "count"), [("%n", 30), ("%c4", 22), ("%c1", 0)])
def test_every_level_of_a_deep_nest(stop, count):
    level = "scf.for %i{0} = %c0 to STOP step %c1 {{\n%m{0} = memref.alloca() : memref<4xf32>\n"
    nest = "".join(map(level.replace("STOP", stop).format, range(30))) + "}" * 30
    assert rules(nest) == ["stack-growth"] * count


ALLOCATES = "%m = memref.alloc(%n) : memref<?xf32>"
READS = "%v = memref.load %given[%n] : memref<?xf32>"
IN_A_LOOP = "affine.for %i = 0 to %n { %m = memref.alloca() : memref<1024xi8> }"
LAUNCHES = "gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) { gpu.terminator }"
SQUARES = "%s = arith.index_cast %n : index to i32 %t = arith.muli %s, %s : i32 %u = arith.index_cast %t : i32 to index %m = memref.alloc(%u) : memref<?xf32>"


@pytest.mark.parametrize(
    ("body", "last", "size", "rule"),
    [
        (ALLOCATES, 0, 1, "zero-size-allocation"),
        (ALLOCATES, -1, 1, "size-overflow"),
        (ALLOCATES, 1 << 62, 1, "size-overflow"),
        (SQUARES, 46341, 1, "size-overflow"),
        (READS, 1, 0, "empty-access"),
        (IN_A_LOOP, 1025, 1, "stack-growth"),
        (LAUNCHES, 0, 1, "zero-grid"),
        ("func.call @inner(%n) : (index) -> ()", 0, 1, "zero-size-allocation"),
    ],
)
def test_the_one_bad_call_among_many_is_found(body, last, size, rule):
    def call(number, n, size):
        return f"""%n{number} = arith.constant {n} : index
        %b{number} = memref.alloca() : memref<{size}xf32>
        %v{number} = memref.reinterpret_cast %b{number} to offset: [0], sizes: [%n0], strides: [1] : memref<{size}xf32> to memref<?xf32>
        func.call @helper(%n{number}, %v{number}) : (index, memref<?xf32>) -> ()\n"""

    def rules(calls):
        inner = ALLOCATES if "@inner" in body else ""
        text = f"""func.func private @inner(%n: index) {{ {inner} return }}
        func.func private @helper(%n: index, %given: memref<?xf32>) {{ {body} return }}
        func.func @main() {{ {calls} return }}"""
        report = lint(text, Options("cuda-driver", use_generic_functions=True))
        return [finding.rule for finding in report.findings]

    good = "".join(call(number, number + 1, 1) for number in range(40))
    assert (rules(good), rules(good + call(40, last, size))) == ([], [rule])
