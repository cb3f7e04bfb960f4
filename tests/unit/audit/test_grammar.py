"""The grammar gives valid cases, and the sweep has the edges that it promises."""

import functools
import os
import re

import pytest
from mlir import ir
from support.tools import need, run

from lowering.audit.features import complexity, edges_of
from lowering.audit.grammar import RULES, Case, Dialect, Step, write
from lowering.audit.grammar.buffer import ONE, ZERO, Buffer, Number
from lowering.audit.marking import marked_module_of, module_of
from lowering.audit.plan import Plan
from lowering.audit.simplify import simpler_than
from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.report import Error
from lowering.verify import FunctionTool, Options, verify_tool

CASES = int(os.environ.get("AUDIT_CASES", "1600"))
OURS = Dialect(bindings.VERSION)


@functools.cache
def cases(dialect=OURS, count=CASES, ops=tuple(RULES), seed=0):
    plan = Plan(ops, count, seed, dialect)
    return [plan[number] for number in range(plan.count)]


def verify(functions):
    ir.Module.parse("".join(module_of(functions)), bindings.make_context(threads=False))


@pytest.mark.parametrize("width", [64, 32])
def test_every_case_passes_the_verifier(width):
    verify(cases(Dialect(bindings.VERSION, width)))


@pytest.mark.parametrize("version", [17, 19, 20, 21, 22])
def test_each_version_of_mlir_reads_the_cases_for_it(version):
    text = "".join(
        marked_module_of(
            cases(Dialect(min(version, bindings.VERSION)), CASES // 2), marks_all=True
        ).parts
    )
    run(need(f"mlir-opt-{version}"), "-o", os.devnull, stdin=text)


@pytest.mark.parametrize("version", {19, bindings.VERSION})
def test_cases_are_marked_as_verify_marks_them(version):
    functions, texts = cases(Dialect(version)), []

    def refuse(text):
        texts.append(text)
        raise Error("no")

    options = Options(index_width=64, isolate_failures=False)
    verify_tool(Source("".join(module_of(functions))), FunctionTool(refuse), options)
    context = bindings.make_context(threads=False)
    ours, theirs = (
        sorted(op.get_asm(use_local_scope=True) for op in ir.Module.parse(text, context).body)
        for text in ("".join(marked_module_of(functions, marks_all=True).parts), texts[0])
    )
    assert ours == theirs


def test_every_simplification_is_valid_and_simpler():
    for function in cases()[::25]:
        candidates = simpler_than(function)
        verify(candidates)
        assert all(complexity(candidate) < complexity(function) for candidate in candidates)


def test_a_dynamic_step_can_shrink_to_a_static_one_that_keeps_strides_apart():
    lists = (ZERO, ZERO), (ONE, ONE), (ONE, Number(1, dynamic=True)), (ONE, ZERO)
    case = Case(Buffer((Number(2), Number(2))), (Step("memref.subview", lists=lists),))
    assert any("[1, 1] [1, 3]" in simpler.text() for simpler in simpler_than(write(case, OURS)))


def test_every_op_has_cases_and_some_are_chains():
    ops = {step.op for function in cases() for step in function.case.steps}
    assert RULES.keys() - ops == (set() if bindings.VERSION >= 22 else {"memref.distinct_objects"})
    assert max(len(function.case.steps) for function in cases()) == 4


def test_no_random_case_repeats_one_of_the_sweep():
    plan = Plan(["memref.rank"], 1000, 0, OURS)
    swept = {function.text() for function in map(plan.swept, range(1000)) if function}
    assert swept.isdisjoint(plan[number].text() for number in range(len(swept), 1000))


def test_the_sweep_has_each_edge_in_each_position():
    plan = Plan(["memref.alloca"], 10_000, 0, Dialect(bindings.VERSION))
    sweep = list(filter(None, map(plan.swept, range(plan.count))))
    shapes = {tuple(map(str, function.case.start.shape)) for function in sweep}
    seen = {(len(shape), d, size) for shape in shapes for d, size in enumerate(shape)}
    assert seen >= {(rank, d, edge) for rank in range(6) for d in range(rank) for edge in "01?"}
    assert () in shapes
    assert {size for _, _, size in seen} >= {str(n) for n in (2**31, 2**32, 2**63 - 1)}
    edges = set().union(*map(edges_of, sweep))
    assert edges >= {"i24", "vector<3xf32>", "alignment", "memory space", "negative stride"}
    assert edges >= {"dynamic offset", "too large for index", "several dynamic sizes"}


def test_a_short_run_starts_with_the_most_telling_edges():
    text = "".join(function.text() for function in cases(count=40, ops=("memref.alloca",)))
    for edge in ("<0x", "<?x", "xi24", "alignment = 64", "strided<"):
        assert edge in text


def test_the_seed_decides_the_random_cases_only():
    first, again, other = (
        [function.text() for function in cases.__wrapped__(count=200, seed=seed)]
        for seed in (1, 1, 2)
    )
    assert first == again
    assert first[:150] == other[:150]
    assert not set(first[150:]) >= set(other[150:])


def test_negative_strides_are_left_out_when_assumed_away():
    def negative(dialect):
        return any(re.search(r"[\[ ]-\d", function.text()) for function in cases(dialect))

    assert negative(Dialect(bindings.VERSION))
    assert not negative(Dialect(bindings.VERSION, negative_strides=False))


def test_only_lone_allocations_outgrow_a_narrow_index():
    for function in cases(Dialect(bindings.VERSION, 32)):
        if not function.oversize:
            assert all(type.count < 2**31 for type in function.buffers), function.text()
        else:
            assert len(function.case.steps) == 1
