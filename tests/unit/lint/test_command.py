import json
import random
import re

import pytest
from support.tools import INPUTS, MEMREF_CHECK, ROOT, need, run

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.lint import RULES, Options, lint
from lowering.report import Error, Status

HAZARDS = (ROOT / "examples" / "hazards.mlir").read_text()
CASES = ROOT / "tests" / "unit" / "lint" / "cases"


def check(*arguments, status=1, **options):
    return run(MEMREF_CHECK, "lint", *arguments, status=status, **options)


def rules(text, **options):
    return [finding.rule for finding in lint(text, Options(**options)).findings]


def test_a_finding_has_its_line_values_and_remedy():
    found = json.loads(check("--format=json", "-", stdin=HAZARDS).stdout)["findings"]
    assert [(f["rule"], f["severity"], f["location"]) for f in found] == [
        ("empty-access", "error", "<stdin>:4:12"),
        ("stack-growth", "warning", "<stdin>:12:16"),
    ]
    assert [note["location"] for note in found[0]["notes"]] == [
        "<stdin>:14:12",
        "<stdin>:15:12",
        None,
    ]
    assert "%steps = 1025" in found[1]["message"]
    assert "alloca_scope" in found[1]["notes"][-1]["message"]


def test_many_files_and_one_that_is_bad(tmp_path):
    odd = tmp_path / "a 'b' %s <script> é.mlir"
    odd.write_bytes(b"\xef\xbb\xbf" + HAZARDS.replace("\n", "\r\n").encode())
    clean = INPUTS / "corpus" / "softmax_heads.mlir"
    assert check(clean, status=0).stdout == ""
    done = check(clean, tmp_path / "absent.mlir", odd, status=2)
    assert "absent.mlir: error: cannot read" in done.stderr
    assert done.stdout == check("-", stdin=HAZARDS).stdout.replace("<stdin>", str(odd))


def test_sarif(tmp_path):
    (tmp_path / "a b.mlir").write_text(HAZARDS)
    (log,) = json.loads(check("--format=sarif", "a b.mlir", cwd=tmp_path).stdout)["runs"]
    assert [rule["id"] for rule in log["tool"]["driver"]["rules"]] == list(RULES)
    assert [(r["ruleId"], r["level"]) for r in log["results"]] == [("empty-access", "error"), ("stack-growth", "warning")]  # fmt: skip
    place = log["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20b.mlir", 4)


def test_options_reach_the_rules():
    done = check("-", "--ignore=empty-access", "--stack-limit=2K", "--stack-report", stdin=HAZARDS)
    assert "empty-access" not in done.stdout
    assert "%steps = 3" in done.stdout
    assert "stack: @main: 1024 * %steps bytes" in done.stdout
    assert rules(HAZARDS, select=["empty-access", "zero-grid"]) == ["empty-access"]
    large = "func.func @f() { %a = memref.alloc() : memref<1073741824xf32> return }"
    assert (rules(large), rules(large, index_bitwidth=32)) == ([], ["size-overflow"])


@pytest.mark.parametrize(
    "options", [{"runtime": "x"}, {"select": ["x"]}, {"ignore": [""]}, {"index_bitwidth": 0}]
)
def test_bad_options(options):
    with pytest.raises(Error):
        lint("", Options(**options))


@pytest.mark.parametrize(
    "attribute",
    ['llvm.target_triple = "odd"', "dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 0>>"],
)
def test_a_target_that_is_not_known(attribute):
    with pytest.raises(Error, match="<stdin>:1:1: error"):
        lint(f"module attributes {{{attribute}}} {{}}")


LOAD = "  %value = memref.load %values[%c0] : memref<?xf32>"


@pytest.mark.parametrize(
    ("replacement", "is_silent"),
    [
        (f"{LOAD} // NOLINT", True),
        (f"{LOAD} // known, NOLINT(zero-grid, empty-access)", True),
        (f"// NOLINTNEXTLINE(empty-access)\n{LOAD}", True),
        (f"// NOLINTBEGIN\n\n{LOAD}\n// NOLINTEND", True),
        (f"{LOAD} // NOLINT(zero-grid)", False),
        (f"{LOAD} // NOLINTNEXTLINE", False),
        (f"// NOLINT\n{LOAD}", False),
        (f"// NOLINTBEGIN(empty-access)\n// NOLINTEND(empty-access)\n{LOAD}", False),
        (LOAD.replace(" :", ' {note = "// NOLINT"} :'), False),
    ],
)
def test_suppression(replacement, is_silent):
    report = lint(HAZARDS.replace(LOAD, replacement))
    assert (len(report.findings), len(report.suppressed)) == (2 - is_silent, is_silent)


@pytest.mark.parametrize("flag", ["--emit-bytecode", "--mlir-print-op-generic"])
def test_other_forms(flag):
    given = run(need(f"mlir-opt-{bindings.VERSION}"), flag, stdin=HAZARDS.encode()).stdout
    assert rules(given) == ["empty-access", "stack-growth"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", 0),
        ("%a = memref.alloca() : memref<10x0x2xf32> %b = memref.alloca() : memref<3xi24>", 12),
        ("%a = memref.alloca(%n) : memref<?x4xf16>", "8 * %n"),
        ("%a = memref.alloca() : memref<vector<[4]xf32>>", "16 * vscale"),
        ("affine.for %i = 0 to 10 step 3 { %a = memref.alloca() : memref<i64> }", 32),
        (
            "affine.for %i = 0 to %n { memref.alloca_scope { %a = memref.alloca() : memref<i64> } }",
            8,
        ),
        (
            "scf.if %c { %a = memref.alloca() : memref<i64> } else { %a = memref.alloca() : memref<i8> }",
            8,
        ),
        (
            "memref.alloca_scope { %a = memref.alloca() : memref<i64> } " * 2
            + "%b = memref.alloca() : memref<i8>",
            9,
        ),
    ],
)
def test_stack_report(body, expected):
    text = f"func.func @f(%n: index, %c: i1) {{ {body} return }}"
    assert [(use.function, use.bytes) for use in lint(text, Options(stack_report=True)).stack] == [("f", expected)]  # fmt: skip


def function(body):
    constants = "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index"
    return f"func.func @f(%v0: index, %e: memref<0xf32>) {{ {constants}\n{body}\nreturn }}"


def test_long_chains_and_deep_nests_need_no_recursion():
    chain = "".join(f"%v{n + 1} = arith.addi %v{n}, %c1 : index\n" for n in range(3000))
    end = "%n = arith.constant 3000 : index %a = arith.subi %v3000, %v0 : index %z = arith.subi %a, %n : index"
    access = "%m = memref.alloc(%z) : memref<?xf32> %x = memref.load %m[%c0] : memref<?xf32>"
    assert rules(function(f"{chain} {end} {access}")) == ["empty-access"]
    nest = "".join(f"scf.for %i{n} = %c0 to %v0 step %c1 {{" for n in range(600))
    inner = "%x = memref.load %e[%c0] : memref<0xf32>\n%a = memref.alloca() : memref<f32>"
    assert rules(function(nest + inner + "}" * 600)) == ["empty-access", "stack-growth"]


def test_formulas_that_explode_are_let_go():
    squares = "".join(f"%s{n} = arith.addi %v{n}, %c1 : index %v{n + 1} = arith.muli %s{n}, %s{n} : index\n" for n in range(100))  # fmt: skip
    access = "%m = memref.alloc(%v100) : memref<?xf32> %x = memref.load %m[%c0] : memref<?xf32>"
    assert lint(function(squares + access)).status is Status.OK


def test_too_many_different_calls_are_undecided(monkeypatch):
    monkeypatch.setattr("lowering.lint.contexts._SPARE_VISITS", 50)
    calls = "".join(
        f"""func.func private @f{n}(%n: index) {{
          %one = arith.constant 1 : index
          %a = arith.addi %n, %n : index
          %b = arith.addi %a, %one : index
          func.call @f{n + 1}(%a) : (index) -> ()
          func.call @f{n + 1}(%b) : (index) -> ()
          return
        }}"""
        for n in range(30)
    )
    last = "func.func private @f30(%n: index) { %m = memref.alloc(%n) : memref<?xi8> return }"
    report = lint(calls + last)
    assert report.status is Status.UNDECIDED
    assert "too many different calls" in report.undecided[0].message


@pytest.mark.parametrize("path", sorted(CASES.glob("*.mlir")), ids=lambda path: path.stem)
def test_mutants_give_a_report_or_a_clean_error(path):
    rng, text, checked = random.Random(1), Source.read(path).data.decode(), 0
    tokens = list(re.finditer(r"%\w+|\^\w+|\b\d+\b|\b(?:eq|ne|slt|ugt|addi|subi)\b", text))
    for _ in range(25):
        at = rng.randrange(len(tokens))
        token, other = tokens[at], rng.choice(tokens[max(at - 6, 0) : at + 1])
        mutant = text[: token.start()] + other[0] + text[token.end() :]
        try:
            lint(mutant, Options("cuda-driver", stack_report=True))
            checked += 1
        except Error as error:
            assert error.findings[0].position.line
    assert checked
