"""`memref-check verify` as users run it, with tools that fail in every way."""

import json
import sys

import pytest
from support.tools import INPUTS, MEMREF_CHECK, MEMREF_OPT, need, run

from lowering.ir.source import Source
from lowering.report import Error, Kind, Status, Verdict
from lowering.verify import FunctionTool, Options, Outcome, Tool, verify_output, verify_tool

CONVERT = "--finalize-memref-to-llvm"
EMPTY = """func.func @f() -> memref<10x0x2xf32> {
  %m = memref.alloca() : memref<10x0x2xf32>
  return %m : memref<10x0x2xf32>
}
"""
THREE = """func.func @f(%n: index) {
  %a = memref.alloc(%n) : memref<?xf32>
  %b = memref.alloc() : memref<TYPE>
  memref.dealloc %a : memref<?xf32>
  return
}
"""


@pytest.fixture
def before(tmp_path):
    path = tmp_path / "ünï code.mlir"
    path.write_text(EMPTY)
    return path


def verify(*arguments, **options):
    return run(MEMREF_CHECK, "verify", *arguments, **options)


def script(text):
    return Tool([sys.executable, "-S", "-c", text], timeout=30)


def test_a_finding_reads_like_a_compilers(before):
    lines = verify(before, "--", need("mlir-opt-19"), CONVERT, status=1).stdout.splitlines()
    assert lines[:3] == [
        f"{before}:2:8: error: oversized: memref<10x0x2xf32> has 0 elements, but 20 are allocated",
        "  %m = memref.alloca() : memref<10x0x2xf32>",
        "       ^",
    ]
    assert "constant(20 : index)" in lines[3] and "llvm.alloca" in lines[4]
    assert lines[-1] == "1 site: 1 refuted"


def test_json_and_sarif(before):
    tool = ["--", need("mlir-opt-19"), CONVERT, "{}"]
    document = json.loads(verify("--format=json", before, *tool, status=1).stdout)
    (site,) = document["sites"]
    assert (site["function"], site["op"], site["location"]) == (
        "f",
        "memref.alloca",
        f"{before}:2:8",
    )
    assert (site["verdict"], site["kind"], site["expected"], site["actual"]) == (
        "refuted",
        "oversized",
        0,
        80,
    )
    assert site["counterexample"] == {"size0": 10, "size1": 0, "size2": 2}
    assert document["instrumented"] and document["summary"]["refuted"] == 1
    (result,) = json.loads(verify("--format=sarif", before, *tool, status=1).stdout)["runs"][0][
        "results"
    ]
    assert result["ruleId"] == "oversized"
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 2


def test_two_files_in_any_ordinary_form(before, tmp_path):
    after = tmp_path / "after.mlir"
    after.write_bytes(
        b"\xef\xbb\xbf" + run(MEMREF_OPT, before).stdout.replace("\n", "\r\n").encode()
    )
    assert "1 proved" in verify("-", after, stdin=EMPTY).stdout


def test_dumps_of_a_pass(before, tmp_path):
    flags = [f"--mlir-print-ir-{when}=finalize-memref-to-llvm" for when in ("before", "after")]
    done = run(need("mlir-opt-19"), before, "--cse", CONVERT, *flags)
    whole, first, second = (tmp_path / name for name in ("whole", "first", "second"))
    whole.write_text(done.stderr + done.stdout)
    split = done.stderr.rindex("// -----// IR Dump After")
    first.write_text(done.stderr[:split])
    second.write_text(done.stderr[split:])
    assert f"{whole}:4:15: error: oversized" in verify(whole, status=1).stdout
    assert f"{first}:4:15: error: oversized" in verify(first, second, status=1).stdout


def test_the_dump_of_obligations_is_what_z3_reads(tmp_path):
    import z3

    dump = tmp_path / "queries.smt2"
    source = INPUTS / "corpus" / "softmax_heads.mlir"
    verify(source, f"--dump-smt={dump}", "--", MEMREF_OPT)
    queries = dump.read_text().split("(push)")[1:]
    solver = z3.Solver()
    solver.from_string(queries[0].partition("(check-sat)")[0])
    assert solver.check() == z3.unsat


def test_out_writes_a_lit_suite(before, tmp_path):
    verify(before, "--out", tmp_path / "suite", "--", need("mlir-opt-19"), CONVERT, status=1)
    assert [path.name.split("-")[0] for path in sorted((tmp_path / "suite").glob("*.*"))] == [
        "lit.cfg.py",
        "oversized",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "expected AFTER"),
        (["x", "--", "cat"], "not both"),
        (["--timeout=0", "--", "cat"], "positive number"),
    ],
)
def test_bad_usage(before, arguments, message):
    done = verify(before, *arguments, status=2)
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("program", "kind", "outcome"),
    [
        ("import os; os.abort()", Kind.CRASH, Outcome.CRASHED),
        ("raise SystemExit(3)", Kind.CRASH, Outcome.CRASHED),
        ("raise SystemExit('error: no')", Kind.CRASH, Outcome.REFUSED),
        ("while True: print('x' * 100000)", Kind.CRASH, Outcome.FLOODED),
        ("pass", Kind.INVALID_OUTPUT, None),
        ("import sys; sys.stdout.buffer.write(bytes(range(256)))", Kind.INVALID_OUTPUT, None),
        ("import sys; print(sys.stdin.read()[:-20])", Kind.INVALID_OUTPUT, None),
        ("import sys; print(sys.stdin.read())", Kind.NOT_LOWERED, None),
    ],
)
def test_a_tool_that_fails(program, kind, outcome):
    report = verify_tool(Source(EMPTY), script(program))
    assert [site.kind for site in report.sites] == [kind]
    assert (report.failure and report.failure.outcome) == outcome


def test_a_failure_counts_even_with_no_site():
    assert verify_tool(Source("module {}"), script("raise SystemExit(1)")).status == Status.FINDINGS


def test_a_tool_that_drops_the_function_is_not_proved():
    assert verify_tool(Source(EMPTY), script("print('module {}')")).status == Status.UNDECIDED


def test_a_tool_that_ignores_its_input_is_paired():
    after = run(need("mlir-opt-19"), CONVERT, stdin=EMPTY).stdout
    report = verify_tool(Source(EMPTY), FunctionTool(lambda _: after))
    assert (report.sites[0].kind, report.instrumented) == (Kind.OVERSIZED, False)


def test_a_rank_past_the_limit_is_kept_from_the_tool_and_hides_nothing():
    deep = f"func.func @g() {{\n%0 = memref.alloca() : memref<{'1x' * 257}f32>\nreturn\n}}"
    report = verify_tool(Source(EMPTY + deep), lowering_with(lambda text: "1x1x1x" in text))
    assert [(s.kind or s.verdict).value for s in report.sites] == ["oversized", "unsupported"]
    assert report.failure is None


def lowering_with(fails):
    tool = Tool([need("mlir-opt-19"), CONVERT])

    def lower(text):
        if fails(text):
            raise Error("it went wrong")
        return tool.run(text.encode()).output.decode()

    return FunctionTool(lower)


def test_the_op_on_which_a_tool_fails_hides_no_other():
    report = verify_tool(
        Source(THREE.replace("TYPE", "13xi8")), lowering_with(lambda text: "13x" in text)
    )
    assert [site.kind for site in report.sites] == [None, Kind.CRASH, None]
    assert report.summary["proved"] == 2


def test_refusing_a_size_that_does_not_fit_is_right():
    source = Source(THREE.replace("TYPE", "1073741824x2xi8"))
    report = verify_tool(source, Tool([MEMREF_OPT, f"{CONVERT}=index-bitwidth=32"]))
    assert (report.status, report.blamed_lines) == (Status.OK, (3,))
    assert "rightly refused" in report.sites[1].message
    once = verify_tool(
        source, Tool([MEMREF_OPT, f"{CONVERT}=index-bitwidth=32"]), Options(isolate_failures=False)
    )
    assert [site.verdict for site in once.sites] == [
        Verdict.REFUTED,
        Verdict.PROVED,
        Verdict.REFUTED,
    ]


def test_the_real_output_is_judged_and_the_tool_settles_the_rest():
    source, tool = Source(THREE.replace("TYPE", "3xi8")), lowering_with(lambda _: False)
    cleaned = run(need("mlir-opt-19"), "--canonicalize", CONVERT, stdin=source.data.decode()).stdout
    assert verify_output(source, Source(cleaned), tool).status == Status.OK
    wrong = tool.run(source.data).output.replace(b"constant(3 : index)", b"constant(2 : index)")
    assert verify_output(source, Source(wrong), tool).sites[1].kind is Kind.UNDERSIZED


GLOBALS = """memref.global "private" constant @a : memref<2x2xi32> = dense<[[1, 2], [3, 4]]> {alignment = 64}
memref.global @b : memref<f32> = dense<1.5>
memref.global @c : memref<2xi16, strided<[3], offset: 1>> = dense<[5, 6]>
"""


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("", "", [None, None, None]),
        ("[3, 4]", "[3, 5]", [Kind.DESCRIPTOR, None, None]),
        ("alignment = 64", "alignment = 32", [Kind.MISALIGNED, None, None]),
        ("1.500000e+00", "2.500000e+00", [None, Kind.DESCRIPTOR, None]),
        ("external @b", "external constant @b", [None, Kind.DESCRIPTOR, None]),
        ("5, 6]", "6, 5]", [None, None, Kind.DESCRIPTOR]),
    ],
)
def test_globals(old, new, kinds):
    from lowering import lower

    tool = FunctionTool(lambda text: lower(text).replace(old, new))
    assert [site.kind for site in verify_tool(Source(GLOBALS), tool).sites] == kinds


def test_globals_with_resources():
    source = """memref.global @g : memref<2xi32> = dense_resource<r>
    {-# dialect_resources: { builtin: { r: "0x040000000100000002000000" } } #-}"""
    tool = lowering_with(lambda _: False)
    assert verify_tool(Source(source), tool).status == Status.OK
    wrong = FunctionTool(
        lambda text: tool.run(text.encode()).output.decode().replace("02000000", "03000000")
    )
    assert verify_tool(Source(source), wrong).sites[0].kind is Kind.DESCRIPTOR
