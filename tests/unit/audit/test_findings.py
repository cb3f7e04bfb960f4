"""Audit finds each planted fault and each known fault of MLIR, and nothing in a right tool."""

import functools
import gc
import json
import os
import re
import shlex
import sys

import pytest
from mlir import ir
from support import planted
from support.suites import run_lit
from support.tools import MEMREF_OPT, need

import lowering
from lowering.audit import Baseline, Settings, audit
from lowering.audit.batch import Batch
from lowering.audit.bench import Bench
from lowering.audit.features import edges_of
from lowering.audit.grammar import write
from lowering.audit.marking import marked_module_of
from lowering.audit.plan import Dialect, Plan, plainest
from lowering.ir import bindings
from lowering.report import Error, Kind, Status
from lowering.verify import FunctionTool, Options, Outcome, Run, Tool

CASES = int(os.environ.get("AUDIT_CASES", "300"))
QUICK = Options(solver_timeout=0.2)
FINALIZE = "--finalize-memref-to-llvm"
needs_22 = pytest.mark.skipif(bindings.VERSION < 22, reason="19 cannot read MLIR 22's output")

# The op of each minimal input.
MINIMAL = {
    "one_short": "memref.alloca() : memref<64xf32>",
    "never_empty": "memref.alloca() : memref<0xf32>",
    "heap_slack": "memref.alloc() : memref<2xf32>",
    "wraps_sizes": "memref.alloc() : memref<4611686018427387905xf32>",
    "weak_alignment": "memref.alloca() {alignment = 64 : i64} : memref<2xf32>",
    "wrong_inner_size": "memref.alloca() : memref<2x4xf32>",
    "byte_addresses": "memref.load %arg0[%arg1] : memref<2xi24>",
    "false_nuw": "memref.load %arg0[%arg1] : memref<2xf32, strided<[?], offset: 1>>",
    "no_free": "memref.dealloc %arg0 : memref<2xf32>",
    "frees_aligned": "memref.dealloc %arg0 : memref<2xf32>",
    "device_leak": "gpu.dealloc async [%token0] %arg0 : memref<2xf32>",
    "short_copy": "memref.copy %arg0, %arg1 : memref<2xf32> to memref<2xf32>",
    "gives_up": "memref.rank %arg0 : memref<2xi24>",
    "bad_type": "memref.alloca() : memref<2xi24>",
    "dies": "memref.rank %arg0 : memref<0xf32>",
}


class Planted(FunctionTool):
    """A wrapper in this process, which is much faster than starting two programs."""

    def __init__(self, fault):
        wrapper = planted.FAULTS[fault].wrapper
        super().__init__(lambda text: wrapper(text, lowering.lower), fault)

    def run(self, text):
        try:
            return super().run(text)
        except planted.CrashError:
            return Run(Outcome.CRASHED, summary="died")
        except TimeoutError:
            return Run(Outcome.TIMED_OUT)


def lit(suite, tool, *arguments):
    return run_lit(suite, f"-Dtool={tool}", *arguments)


@functools.cache
def findings_of(fault, suite=None):
    settings = Settings(planted.FAULTS[fault].ops, 60, jobs=1, out=suite)
    return audit(Planted(fault), settings, QUICK).findings


@pytest.mark.parametrize("fault", MINIMAL)
def test_a_planted_fault_is_one_finding_with_a_minimal_input_and_a_test(fault, tmp_path):
    if fault == "false_nuw" and bindings.VERSION < 22:
        pytest.skip("19's getelementptr has no nuw")
    (finding,) = findings_of(fault, tmp_path)
    assert finding.kind == planted.FAULTS[fault].kind
    assert MINIMAL[fault] in finding.input
    assert finding.test.confirmed
    assert finding.test.name.startswith(f"{finding.kind.value}-")
    filecheck = f"-Dfilecheck={need('FileCheck-22')}"
    faulty = shlex.join([sys.executable, planted.__file__, fault, MEMREF_OPT])
    assert lit(tmp_path, faulty, filecheck) == {finding.test.name: "FAIL"}
    assert lit(tmp_path, MEMREF_OPT, filecheck) == {finding.test.name: "PASS"}


def test_there_is_a_planted_fault_of_each_kind():
    assert {planted.FAULTS[fault].kind for fault in MINIMAL} == {kind.value for kind in Kind}


def test_a_crash_hides_no_other_fault():
    oversized, crash = findings_of("dies_and_overallocates")
    assert (oversized.kind, crash.kind) == ("oversized", "crash")
    assert "memref<2xi24>" in crash.input
    assert oversized.count >= findings_of("never_empty")[0].count - crash.count


def test_cases_that_fail_only_together_are_reported_together():
    (finding,) = findings_of("dies_in_company")
    assert finding.input.count("func.func") == 2
    assert "memref<2xi24>" in finding.input
    assert "memref<?xf32>" in finding.input


@pytest.mark.parametrize("ops", [("rank", "prefetch"), ("prefetch", "rank")])
def test_cases_that_fail_only_in_one_order_are_reported_in_it(ops):
    class Ordered(FunctionTool):
        def run(self, text):
            dies = re.search(rf"(?s)memref.{ops[0]} .*memref.{ops[1]} ", text.decode())
            return Run(Outcome.CRASHED, summary="died") if dies else super().run(text)

    dialect, bench = Dialect(bindings.VERSION), Bench(Ordered(lowering.lower), QUICK)
    # The second kind is the rarer, so bisection takes it first.
    cases = [plainest(f"memref.{op}", dialect) for op in (*[ops[0]] * 6, ops[1])]
    ((_, company),) = Batch(bench, [], is_first=True).judge(cases).conflicts.values()
    assert [function.case.steps[0].op for function in company] == [f"memref.{op}" for op in ops]


def test_a_common_crash_is_not_bisected_for_every_case():
    report = audit(Planted("dies"), Settings(["rank"], 400, jobs=1))
    (finding,) = report.findings
    assert finding.set_aside == report.summary["set_aside"] > 10
    assert finding.count + finding.set_aside + report.summary["proved"] == 400


@pytest.mark.parametrize("reported", [slice(1), slice(-1, None)], ids=["first", "last"])
def test_the_report_does_not_depend_on_which_errors_a_tool_reports(reported):
    def report(reported):
        def lower(text):
            lines = enumerate(text.splitlines(), 1)
            dynamic = re.compile(r"rank \S+ : memref<[\dx]*\?x").search
            errors = [f"-:{n}:1: error: no" for n, line in lines if dynamic(line)]
            if errors:
                raise Error(*errors[reported])
            return lowering.lower(text)

        return audit(FunctionTool(lower), Settings(["rank", "dim"], 300, jobs=1)).to_json()

    whole = report(slice(None))
    assert [f["triggers"] for f in whole["findings"]] == [("dynamic size", "memref.rank")]
    assert whole["summary"]["set_aside"] > 0
    assert report(reported) == whole


def test_a_rare_crash_is_shrunk_too():
    class Rare(FunctionTool):
        def run(self, text):
            if b"xi96" in text:
                return Run(Outcome.CRASHED, summary="died")
            return super().run(text)

    (finding,) = audit(Rare(lowering.lower), Settings(["rank", "dim"], 120, jobs=1)).findings
    assert finding.count <= 4
    assert "memref<2xi96>" in finding.input
    assert finding.triggers == ("i96", "unusual element")


@pytest.mark.parametrize(("gap", "most_runs"), [(20, 9 + 4 + 8), (3, 70)])
def test_cases_like_a_culprit_are_not_bisected_for_and_do_not_end_the_audit(gap, most_runs):
    class Rare(FunctionTool):
        def run(self, text):
            runs.append(text)
            return Run(Outcome.CRASHED, summary="died") if crashes(text) else super().run(text)

    def is_odd(function):
        return "several dynamic sizes in a group" in edges_of(function)

    crashes = re.compile(rb"expand_shape \S+ \[\[0, 1.*output_shape \[%arg\d, %arg\d").search
    plan, runs = Plan(["memref.expand_shape"], 300, 0, Dialect(bindings.VERSION)), []
    cases = [function for function in map(plan.swept, range(150)) if not is_odd(function)]
    culprit = next(f for f in map(plan.swept, range(150)) if crashes(f.text().encode()))
    cases[::gap] = culprits = [write(culprit.case, plan.dialect) for _ in cases[::gap]]
    outcomes = Batch(Bench(Rare(lowering.lower), QUICK), [], is_first=False).judge(cases)
    assert not outcomes.gave_up
    assert outcomes.tally.cases["proved"] == len(cases) - len(culprits)
    # One bisection of them all, one of the like cases, and then a run each until one is shrunk.
    assert len(runs) <= most_runs


@pytest.mark.parametrize("fault", sorted(set(MINIMAL) - {"false_nuw", "device_leak"}))
def test_a_case_of_one_op_gets_the_same_verdict_without_markers(fault):
    ops = [f"memref.{op}" for op in planted.FAULTS[fault].ops]
    plan = Plan(ops, 200, 0, Dialect(bindings.VERSION))
    cases = [function for function in map(plan.swept, range(60)) if function]
    assert marked_module_of(cases, marks_all=False).unmarked

    def verdicts(marks_all):
        bench, found, pending = Bench(Planted(fault), QUICK), {}, cases
        bench.marks_all = marks_all
        while pending:
            some, pending = bench.advance(pending)
            found |= {one.function: [(s.verdict, s.kind) for s in one.sites] for one in some}
        return found

    assert verdicts(False) == verdicts(True)


@needs_22
def test_a_tool_that_changes_what_is_returned_is_given_markers():
    passes = ["--buffer-results-to-out-params=modify-public-functions", FINALIZE]
    report = audit(Tool([need("mlir-opt-22"), *passes]), Settings(["alloc"], 2))
    assert report.summary["proved"] == 2


@pytest.mark.parametrize("tool", [Tool([MEMREF_OPT]), FunctionTool(lowering.lower)])
def test_a_run_leaves_no_context_for_the_collector(tool):
    ops = ["memref.reshape", "memref.transpose", "memref.copy"]
    plan = Plan(ops, 90, 0, Dialect(bindings.VERSION))
    cases, bench = [plan[n] for n in range(90)], Bench(tool, QUICK)
    gc.collect()
    gc.disable()
    try:
        before = ir.Context._get_live_count()
        assert bench.attempt(cases).failure is None
        assert ir.Context._get_live_count() == before
    finally:
        gc.enable()


def test_a_stray_access_is_reported_alike_however_it_ends():
    def report(summary, words):
        class Dying(FunctionTool):
            def run(self, text):
                return Run(Outcome.CRASHED, b"", words, summary)

        return audit(Dying(lowering.lower), Settings(["rank"], 10)).to_json()

    fault = report("died (Segmentation fault)", "")
    assert fault == report("died (Aborted)", "LLVM ERROR: out of memory")
    assert fault != report("died (Aborted)", "Assertion `rank > 0' failed.")


def test_a_hang_is_narrowed_to_its_case():
    (finding,) = findings_of("hangs")
    assert (finding.kind, finding.triggers) == ("crash", ("dynamic size", "memref.rank"))
    assert "hangs" in finding.message


def test_the_run_ends_early_if_bisection_makes_no_headway():
    def lower(text):
        return "cut off" if text.count("memref.rank") > 2 else lowering.lower(text)

    report = audit(FunctionTool(lower), Settings(["rank"], 1100, jobs=1))
    assert [finding.kind for finding in report.findings] == ["invalid-output"]
    assert report.summary["set_aside"] == report.undecided[0].count > 700


def test_nothing_is_reported_on_memref_opt():
    report = audit(Tool([MEMREF_OPT]), Settings(cases=CASES))
    assert (report.findings, report.undecided, report.not_lowered) == ([], [], [])
    assert report.summary["proved"] == CASES
    assert report.status is Status.OK
    assert {"gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset"} <= report.table.keys()


@pytest.mark.parametrize(
    "options",
    [
        lowering.Options(zero_size="exact", use_generic_functions=True),
        lowering.Options(zero_size="promote", use_aligned_alloc=True),
        lowering.Options(zero_size="null", index_bitwidth=32),
    ],
    ids=lambda options: options.zero_size,
)
def test_every_zero_size_policy_is_right(options):
    ops = ["alloc", "dealloc", "realloc", "gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset"]
    tool = FunctionTool(lambda text: lowering.lower(text, options))
    report = audit(tool, Settings(ops, CASES // 4, jobs=1))
    assert report.status is Status.OK
    assert report.dialect.index_width == (options.index_bitwidth or 64)


def test_the_zero_dimension_tests_tell_mlir_19_from_right_lowerings(tmp_path):
    faulty = f"{need('mlir-opt-19')} {FINALIZE}"
    report = audit(Tool(faulty.split()), Settings(["alloca", "alloc"], 40, out=tmp_path))
    oversized = [finding for finding in report.findings if finding.kind == "oversized"]
    assert [finding.op for finding in oversized] == ["memref.alloc", "memref.alloca"]
    assert all("memref-check" not in finding.test.text for finding in oversized)
    right = f"{need('mlir-opt-22')} {FINALIZE}"
    for filecheck, flags in (("filecheck", ""), (need("FileCheck-22"), "--canonicalize --cse {}")):
        for tool, verdict in ((faulty, "FAIL"), (f"{right} {flags}", "PASS"), (MEMREF_OPT, "PASS")):
            verdicts = lit(tmp_path, tool, f"-Dfilecheck={filecheck}", "--filter=oversized")
            assert list(verdicts.values()) == [verdict] * 2, (tool, filecheck)


@needs_22
@pytest.mark.parametrize(
    ("passes", "op", "kind", "evidence"),
    [
        (FINALIZE, "load", "poison", "nuw"),
        (FINALIZE, "reshape", "invalid-output", "xi32>"),
        (f"{FINALIZE}=index-bitwidth=32", "alloc", "descriptor", "aligned pointer"),
        ("--expand-strided-metadata", "expand_shape", "crash", "output_shape [%arg1, %arg2]"),
    ],
)
def test_the_known_faults_of_mlir_22(passes, op, kind, evidence):
    report = audit(Tool([need("mlir-opt-22"), passes]), Settings([op], 70), QUICK)
    assert any(f.kind == kind and evidence in f.message + f.input for f in report.findings)


def test_a_fault_is_the_same_in_a_run_of_one_case():
    tool = Tool([need("mlir-opt-19"), FINALIZE])
    plan = Plan(["memref.reshape"], 100, 0, Dialect(19))
    case = next(f for f in map(plan.swept, range(70)) if "2xi32>" in f.text())
    bench = Bench(tool, Options())
    (together, _), _ = bench.advance([case, plan[0]])
    assert [symptom.kind for symptom in together.faults()] == [Kind.INVALID_OUTPUT]
    assert bench.alone(case).faults().keys() == together.faults().keys()


def test_ops_left_to_other_passes_are_summed_up_and_are_no_finding():
    tool = Tool([need("mlir-opt-19"), FINALIZE])
    report = audit(tool, Settings(["rank", "subview", "gpu.memset"], 30))
    assert (report.findings, report.not_lowered) == ([], ["memref.subview", "gpu.memset"])
    assert report.status is Status.UNDECIDED


def test_the_report_depends_on_the_seed_but_not_on_the_jobs():
    def report(seed, jobs):
        return audit(Planted("dies"), Settings(["rank", "dim"], 120, seed, jobs)).to_json()

    first = report(1, 1)
    assert first == report(1, 3)
    assert first["table"] != report(2, 1)["table"]


def test_the_shards_add_up_to_the_whole_run():
    def counts(shard):
        report = audit(Planted("never_empty"), Settings(["alloca"], 50, jobs=1, shard=shard))
        return report.summary["cases"], report.summary["refuted"]

    parts = [counts((part, 3)) for part in (1, 2, 3)]
    assert tuple(map(sum, zip(*parts, strict=True))) == counts((1, 1))


def test_a_case_that_kills_the_checker_is_undecided_and_hides_no_other():
    def lower(text):
        return os._exit(9) if "xi24" in text else lowering.lower(text)

    report = audit(FunctionTool(lower), Settings(["rank"], 30, jobs=1))
    (doubt,) = report.undecided
    assert "xi24" in doubt.input
    assert report.summary["proved"] == 30 - doubt.count


@pytest.mark.parametrize(
    ("stored", "is_known"),
    [
        ("died (Segmentation fault): ", True),
        ("died (Aborted): LLVM ERROR: out of memory", True),
        ("died (Aborted): Assertion failed", False),
    ],
)
def test_a_baseline_may_name_any_end_of_a_memory_error(stored, is_known, tmp_path):
    path = tmp_path / "known.json"
    path.write_text(json.dumps({"findings": [{"kind": "crash", "cause": stored, "triggers": []}]}))
    report = audit(Tool(["sh", "-c", "kill -BUS $$"]), Settings(cases=1))
    assert [f.known for f in Baseline([path]).applied_to(report).findings] == [is_known]
