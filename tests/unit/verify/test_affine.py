"""An affine access that a tool lowers is checked, though it is no site."""

import functools
import re

import pytest
from support.tools import FINISH, need

from lowering.ir.source import Source
from lowering.report import Status
from lowering.verify import FunctionTool, Tool, verify_pair, verify_tool

M = "memref<?x8xf32>"
LOWER = ("--lower-affine", "--convert-scf-to-cf", "--finalize-memref-to-llvm", *FINISH)
COPY = f"""%x = affine.load %a[%i floordiv 8, %i mod 8] : {M}
  affine.store %x, %b[symbol(%n) - %i, 3] : {M}"""
# Each body, and how many sites it has.
BODIES = {
    "no site": (f"affine.for %i = 0 to %n {{\n{COPY}\n}}", 0),
    "a site": (f"affine.for %i = 0 to %n {{\n{COPY}\n}}\nmemref.dealloc %a : {M}", 1),
    "parallel": (f"affine.parallel (%i) = (0) to (16) {{\n{COPY}\n}}", 0),
    "no loop": (f"%i = arith.addi %n, %n : index\n{COPY}", 0),
}
FAULTS = {
    "stride": (r"llvm.mul(?=.*\n.*\n.*getelementptr)", "llvm.add"),
    "index": (r"constant\(3 : index\)", "constant(4 : index)"),
    "element size": (r"(getelementptr.*)f32", r"\1f64"),
    "no store": (r"llvm.store.*", ""),
}


def function(body):
    return f"func.func @f(%a: {M}, %b: {M}, %n: index) {{\n{body}\nreturn\n}}"


@functools.cache
def lowered(text, flags):
    return Tool([need("mlir-opt-19"), *flags]).run(text.encode()).output.decode()


def in_both_forms(source, flags, old="^", new=""):
    def lower(text):
        return re.sub(old, new, lowered(text, flags))

    yield verify_tool(Source(source), FunctionTool(lower))
    yield verify_pair(Source(source), Source(lower(source)))


@pytest.mark.parametrize("clean_up", [(), ("--canonicalize", "--cse")])
@pytest.mark.parametrize("name", BODIES)
def test_right_accesses_pass_and_are_not_counted(name, clean_up):
    body, sites = BODIES[name]
    for report in in_both_forms(function(body), (*LOWER, *clean_up)):
        assert (report.status, len(report.sites)) == (Status.OK, sites), str(report)
        assert "affine accesses are checked too" in str(report)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", BODIES)
def test_a_wrong_access_does_not_pass(name, fault):
    for report in in_both_forms(function(BODIES[name][0]), LOWER, *FAULTS[fault]):
        assert report.status != Status.OK, str(report)
        assert "this affine.store is not proved" in str(report)


def test_an_access_is_followed_into_its_caller():
    source = function(BODIES["no loop"][0]).replace("@f", "private @f")
    source += function(f"call @f(%b, %a, %n) : ({M}, {M}, index) -> ()").replace("@f", "@g", 1)
    for report in in_both_forms(source, ("--inline", *LOWER)):
        assert report.status == Status.OK, str(report)
    for report in in_both_forms(source, ("--inline", *LOWER), *FAULTS["index"]):
        assert "affine.store is not proved: the address should be" in str(report)


@pytest.mark.parametrize("flag", ["--lower-affine", "--finalize-memref-to-llvm"])
def test_accesses_that_are_left_get_a_note(flag):
    for report in in_both_forms(function(BODIES["no site"][0]), (flag,)):
        assert report.status == Status.OK and "are not checked" in str(report), str(report)
