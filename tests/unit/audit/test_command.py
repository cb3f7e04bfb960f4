"""`memref-check audit` as a user runs it: reports, baselines, bad tools and awkward names."""

import html.parser
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest
from support.suites import run_lit
from support.tools import MEMREF_CHECK, MEMREF_OPT, need, run

FINALIZE = "--finalize-memref-to-llvm"
AWKWARD = """it's a "%s" %t {{x}} [[y]] <script>"""


def audit(*arguments, status):
    return run(MEMREF_CHECK, "audit", *arguments, status=status)


def mlir_19():
    return ["--", need("mlir-opt-19"), FINALIZE]


def test_the_text_report_has_findings_a_table_and_a_summary():
    text = audit("--ops=alloca", "--cases=20", *mlir_19(), status=1).stdout
    assert text.startswith("error: oversized: memref<0xf32>")
    header, row = (line.split() for line in text.split("\n\n")[-2].splitlines())
    cells = dict(zip(header, row, strict=True))
    proved, refuted, undecided = map(int, cells["size"].split("/"))
    assert (cells["descriptor"], undecided) == (str(proved), 0)
    oversized, overflowing, _ = map(int, re.findall(r"seen in (\d+) case", text))
    assert oversized + overflowing == refuted
    assert text.splitlines()[-1].startswith(f"20 cases: {proved} proved, ")


def test_only_findings_that_a_baseline_lacks_fail_the_run(tmp_path):
    common = ["--cases=40", "--format=json"]
    baseline = tmp_path / "known.json"
    baseline.write_text(audit("--ops=alloca", *common, *mlir_19(), status=1).stdout)
    for finding in json.loads(baseline.read_text())["findings"]:
        assert finding.keys() >= {"kind", "op", "input", "expected", "actual", "count"}
    common += ["--seed=7", f"--baseline={baseline}", *mlir_19()]
    audit("--ops=alloca", *common, status=0)
    findings = json.loads(audit("--ops=alloca,alloc", *common, status=1).stdout)["findings"]
    known = {f["op"]: f["known"] for f in findings if f["kind"] == "oversized"}
    assert known == {"memref.alloca": True, "memref.alloc": False}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name the tool"),
        ("--ops=aloca -- cat", "no op is called 'memref.aloca'"),
        ("--shard=0/2 -- cat", "from 1 to N"),
        ("--cases=0 -- cat", "at least 1"),
        ("--baseline=/dev/null -- cat", "not a baseline"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in audit(*arguments.split(), status=2).stderr


def test_an_interrupt_leaves_no_process_and_no_page(tmp_path):
    """The tool works until it meets a whole batch, which only a worker gives it."""
    script = f"""[ $(wc -l < "$1") -lt 500 ] && exec {shlex.quote(MEMREF_OPT)} "$1"
        echo $$ $PPID >> pids; exec sleep 600"""
    command = [MEMREF_CHECK, "audit", "--cases=400", "--html=page", "--", "sh", "-c", script]
    process = subprocess.Popen([*command, "sh", "{}"], cwd=tmp_path, stderr=subprocess.DEVNULL)
    pids = tmp_path / "pids"
    while process.poll() is None and not (pids.exists() and pids.read_text()):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130
    # A process that has been killed may be listed for a moment more, or as a zombie.
    for _ in range(100):
        listed = run(
            need("ps"), "-o", "stat=", "-p", ",".join(pids.read_text().split()), status=None
        )
        if not (alive := [state for state in listed.stdout.split() if state[0] != "Z"]):
            break
        time.sleep(0.1)
    assert not alive
    assert os.listdir(tmp_path) == ["pids"]


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_awkward_paths_arguments_and_messages_stay_text(tmp_path):
    """The tool works only if it gets its argument unchanged, and says awkward things of zeros."""
    tool = tmp_path / f"{AWKWARD}.py"
    tool.write_text(
        "import subprocess, sys\n"
        f"assert sys.argv[1] == {AWKWARD!r}\n"
        "text = sys.stdin.read()\n"
        f"if '<0x' in text and sys.argv[2] == 'faulty': sys.exit('RUN: false CHECK: ' + {AWKWARD!r})\n"
        f"sys.exit(subprocess.run({mlir_19()[1:]}, input=text, text=True).returncode)\n"
    )
    faulty, right = ([sys.executable, str(tool), AWKWARD, word] for word in ("faulty", "right"))
    suite, page = tmp_path / AWKWARD, tmp_path / "page.html"
    options = ["--out", suite, "--html", page, "--beside", shlex.join(right)]
    audit("--ops=rank", "--cases=6", *options, "--", *faulty, status=1)
    assert run_lit(suite) == {"crash-rank.mlir": "FAIL"}
    assert run_lit(suite, f"-Dtool={shlex.join(right)}") == {"crash-rank.mlir": "PASS"}
    parsed = Page(page)
    assert not parsed.tags & {"script", "src", "href"}
    assert f"RUN: false CHECK: {AWKWARD}" in parsed.text
    assert "6 proved; no findings" in parsed.text


@pytest.mark.parametrize("two_files", [False, True])
def test_verify_cuts_a_program_down_to_the_op_at_fault(tmp_path, two_files):
    name = f"RUN: CHECK: {AWKWARD}".replace('"', r"\"")
    before, after, suite = tmp_path / "before.mlir", tmp_path / "after.mlir", tmp_path / "suite"
    before.write_text(
        f"""func.func @"{name}"(%n: index) -> (memref<?xf32>, memref<2x0x4xf16>, memref<3x0x5xf16>) {{
          %fine = memref.alloca(%n) : memref<?xf32>
          %stack = memref.alloca() : memref<2x0x4xf16>
          %heap = memref.alloc() : memref<3x0x5xf16>
          return %fine, %stack, %heap : memref<?xf32>, memref<2x0x4xf16>, memref<3x0x5xf16>
        }}"""
    )
    after.write_text(run(*mlir_19()[1:], before).stdout)
    run(
        MEMREF_CHECK,
        "verify",
        "--out",
        suite,
        before,
        *([after] if two_files else mlir_19()),
        status=1,
    )
    names = ["oversized-alloc.mlir", "oversized-alloca.mlir"]
    for test in names:
        text = (suite / test).read_text()
        assert text.count("= memref.") == 1
        assert "memref-check" not in text
    for tool, verdict in (("mlir-opt-19", "FAIL"), ("mlir-opt-22", "PASS")):
        assert run_lit(suite, f"-Dtool={need(tool)} {FINALIZE}") == dict.fromkeys(names, verdict)
