"""The tables of docs/faults.md are true."""

import re

import pytest
from support.tools import ROOT, need

import lowering
from lowering.ir import bindings
from lowering.report import Status
from lowering.verify import FunctionTool, Options, Tool, verify_tool

PAGE = (ROOT / "docs" / "faults.md").read_text()
PASSES = dict(re.findall(r"(?m)^\| (\w+) \| `(--.*)` \|$", PAGE))
ROWS = re.findall(r"(?m)^\| `([\w-]+)` \| (\w+) \|([\d, ]+)\|([\d, ]+)\|", PAGE)
EXAMPLES = ROOT / "examples" / "faults"


def test_every_example_has_a_row():
    assert sorted(row[0] for row in ROWS) == sorted(path.stem for path in EXAMPLES.iterdir())


@pytest.mark.parametrize(("name", "passes", "wrong", "right"), ROWS, ids=[row[0] for row in ROWS])
def test_row(name, passes, wrong, right):
    def status(tool):
        source = lowering.Source.read(EXAMPLES / f"{name}.mlir")
        return verify_tool(source, tool, Options(isolate_failures=False)).status

    ours = lowering.Options(index_bitwidth=32 if passes == "index32" else None)
    assert status(FunctionTool(lambda text: lowering.lower(text, ours))) is Status.OK
    for versions, expected in ((wrong, Status.FINDINGS), (right, Status.OK)):
        for version in map(int, re.findall(r"\d+", versions)):
            if version <= bindings.VERSION:
                tool = Tool([need(f"mlir-opt-{version}"), *PASSES[passes].split()])
                assert status(tool) is expected, version
