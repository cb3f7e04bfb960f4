"""Each edge case has the outcome that its header states, natively and under valgrind."""

import re
import signal

import pytest
from support import native
from support.tools import INPUTS, need, run

import lowering

CASES = sorted((INPUTS / "cases").glob("*.mlir"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_outcome(path, level):
    text = path.read_text()
    if not native.parses(text):
        pytest.skip("these bindings cannot parse the case")
    outcome, _, expected = re.search(r"OUTCOME: (.*)", text)[1].partition(" ")
    options = lowering.Options().with_pass_options("".join(re.findall(r"OPTIONS: (.*)", text)))
    if outcome == "refused":
        with pytest.raises(lowering.Error, match=r"<stdin>:\d+:\d+: error: .*does not fit"):
            lowering.lower(text, options)
        return
    program = native.build(text, options, level)
    if outcome == "stops":
        assert -run(program, status=None).returncode in (signal.SIGILL, signal.SIGTRAP)
        return
    output = run(need("valgrind"), "-q", "--error-exitcode=7", program).stdout
    assert re.fullmatch(re.escape(expected).replace(r"\?", r"-?\d+"), output.strip())
