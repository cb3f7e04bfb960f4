"""Every mutant of right output that changes behaviour is refuted, and none that keeps it is.

Set MEMREF_TEST_SCALE=20 to try every mutant.
"""

import collections
import os
import random

import pytest
from support.mutants import RARE, Case, behaviours, grid, mutants
from support.tools import FINISH, MEMREF_OPT, need

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Kind, Status
from lowering.verify import FunctionTool, Options, Tool, verify_pair, verify_tool

pytestmark = [
    pytest.mark.skipif(bindings.VERSION < 22, reason="reads MLIR 22's flags"),
    pytest.mark.filterwarnings("ignore:record_property"),
]

PER_CASE = 12 * int(os.environ.get("MEMREF_TEST_SCALE", "1"))
ANY_1D, ANY_2D = (
    f"memref<{'?x' * n}i32, strided<[{', '.join('?' * n)}], offset: ?>>" for n in (1, 2)
)
SIZES = [0, 1, 2, 3, 7, RARE, 2**40]


def function(arguments, op):
    return f"func.func @f({arguments}) {{\n  {op}\n  return\n}}\n"


def shapes(count, element, room):
    """Sizes up to the largest whose bytes fit."""
    largest = (2**63 - 1 - room) // element
    points = [
        *grid(*([SIZES] * count)),
        [largest] + [1] * (count - 1),
        [1] * (count - 1) + [largest],
    ]
    points += [[0, 2**62], [2**62, 0], [0, 2**63 - 1]] * (count == 2)
    return [p for p in points if 0 in p or p[0] * p[-1] ** (count - 1) <= largest]


def views(at, negative):
    """Two-dimensional descriptors over the buffer at `at`."""
    strides = [(9, 2), (1, 5), (0, 1)] + [(-9, 2), (3, -20), (-2, 9)] * negative
    small = [
        [at - 64, at, o, n, m, *s] for o, n, m, s in grid([200, 301], [0, 1, 3], [0, 1, 4], strides)
    ]
    return [*small, [at - 64, at, RARE, 3, 4, 9, 2]]


def accesses(at, negative):
    found = [[*v, i, j] for v in views(at, negative) for i in range(v[3]) for j in range(v[4])]
    # The rare offset is far away, so move the pointer back.
    return [[v[0], v[1] - 4 * RARE, *v[2:]] if v[2] == RARE else v for v in found]


def cases(negative):
    yield "alloc", Case(
        function("%n: index, %m: index", "%r = memref.alloc(%n, %m) {alignment = 64} : memref<?x3x?xi32>"),
        lambda _: shapes(2, 12, 64 * negative), 3, (0, 3), (4, 64),
    )  # fmt: skip
    yield "empty alloc", Case(
        function("%n: index", "%r = memref.alloc(%n) : memref<?x0x2xi16>"),
        lambda _: grid(SIZES), 3, (0, 2, 3), (2, 2),
    )  # fmt: skip
    yield "alloca", Case(
        function("%n: index, %m: index", "%r = memref.alloca(%n, %m) : memref<?x?x2xi8>"),
        lambda _: shapes(2, 2, 0),
        3, (0, 2, 3), (1, 1),
    )  # fmt: skip
    yield "load", Case(
        function(f"%m: {ANY_2D}, %i: index, %j: index", f"%r = memref.load %m[%i, %j] : {ANY_2D}"),
        lambda at: accesses(at, negative), scalar=2**32 - 1,
    )  # fmt: skip
    yield "store", Case(
        function(f"%v: i32, %m: {ANY_2D}, %i: index, %j: index", f"memref.store %v, %m[%i, %j] : {ANY_2D}"),
        lambda at: [[-77, *access] for access in accesses(at, negative)],
    )  # fmt: skip
    yield "dealloc", Case(
        function(f"%m: {ANY_1D}", f"memref.dealloc %m : {ANY_1D}"), lambda at: [[at - 64, at, 0, 4, 1]]
    )  # fmt: skip
    yield "view", Case(
        function("%m: memref<?xi8>, %s: index, %n: index", "%r = memref.view %m[%s][%n] : memref<?xi8> to memref<2x?x3xi32>"),
        lambda at: [[at - 64, at, 0, k, 1, s, n] for k, s, n in grid([RARE, 2**62], [0, 8, 2**41], SIZES) if s + 24 * n <= k],
        3, (0, 2, 3),
    )  # fmt: skip
    yield "subview", Case(
        function(f"%m: {ANY_2D}, %o: index, %n: index", f"%r = memref.subview %m[%o, 1] [%n, 2] [1, 2] : {ANY_2D} to {ANY_2D.replace('?x?', '?x2')}"),
        lambda at: [[*v, o, n] for v in views(at, negative) if v[4] == 4 for o in range(v[3] + 1) for n in range(v[3] + 1 - o)],
        2,
    )  # fmt: skip
    yield "copy", Case(
        function("%a: memref<?x3xi32>, %b: memref<?x3xi32>", "memref.copy %a, %b : memref<?x3xi32> to memref<?x3xi32>"),
        lambda at: [[at - 8, at, 0, n, 3, 3, 1, at - 9000, at - 8000, 0, n, 3, 3, 1] for n in (0, 1, 2, 5)],
    )  # fmt: skip
    if negative:
        yield "strided copy", Case(
            function(f"%a: {ANY_2D}, %b: {ANY_2D}", f"memref.copy %a, %b : {ANY_2D} to {ANY_2D}"),
            lambda at: [[*v, at - 9000, at - 8000, 77, *v[3:5], *s] for v in views(at, True)[:-1] for s in ((2, 11), (-5, 1), (5, -1))]
            + [[v[0], v[1] - 4 * RARE, *v[2:], at - 9000, at - 8000, 77, 3, 4, 2, 11] for v in views(at, True)[-1:]],
        )  # fmt: skip


def lowerings():
    """Each tool, and whether it is right on negative strides."""
    prepare = ["--expand-strided-metadata", "--lower-affine", "--finalize-memref-to-llvm"]
    yield "mlir-opt-22", [*prepare, *FINISH], False
    yield "memref-opt", ["--emit=llvm-dialect"], True


@pytest.mark.parametrize(
    ("program", "flags", "negative", "case"),
    [
        pytest.param(*lowering, case, id=f"{lowering[0]}-{name}")
        for lowering in lowerings()
        for name, case in cases(lowering[2])
    ],
)
def test_verdicts_agree_with_native_runs(program, flags, negative, case, tmp_path, record_property):
    tool = Tool([MEMREF_OPT if program == "memref-opt" else need(program), *flags])
    options = Options(assume=frozenset() if negative else frozenset(["nonnegative-strides"]))
    exchanged = []

    def lower(text):
        exchanged.extend([text, tool.run(text.encode()).output.decode()])
        return exchanged[-1]

    assert verify_tool(Source(case.source), FunctionTool(lower), options).status == Status.OK
    marked, right = exchanged
    candidates = list(dict.fromkeys(mutants(right)))
    random.Random(0).shuffle(candidates)
    judged = []
    for family, text in candidates[:PER_CASE]:
        report = verify_tool(Source(case.source), FunctionTool(lambda _, text=text: text), options)
        if report.sites[0].kind is not Kind.INVALID_OUTPUT:
            # The markers are ordinary calls to the pairing, which sees the same mutant.
            judged.append(
                (family, text, report, verify_pair(Source(marked), Source(text), options))
            )
    original, *mutated = behaviours(case, [right, *(text for _, text, *_ in judged)], tmp_path)
    assert original != "crash"
    counts, wrong = collections.Counter(), []
    for (family, text, *reports), behaviour in zip(judged, mutated, strict=True):
        expected = Status.OK if behaviour == original else Status.FINDINGS
        counts[family, expected.name] += 1
        if any(report.status != expected for report in reports):
            changed = [line.strip() for line in text.split("\n") if line not in right.split("\n")]
            wrong.append(
                (expected.name, changed, [(r.status.name, r.sites[0].message) for r in reports])
            )
    record_property("mutants", dict(counts))
    assert not wrong, "\n".join([*map(str, wrong), right])
