"""No size of input hides a fault between the sites from a tool's check."""

import functools
import re

import pytest
from support.tools import FINISH, need

from lowering.ir.source import Source
from lowering.report import Status
from lowering.verify import FunctionTool, Options, Tool, between, session, verify_tool

M = "memref<?xf32>"
STORE = r"llvm.store %arg5, %arg1 : i64, !llvm.ptr\n\g<0>"
CALL = r"llvm.call @use.*"
ALIKE = f"""func.func @f#(%m: {M}, %n: index, %k: index) -> {M} {{
  %a = memref.alloc(%n) : {M}
  call @use(%a, %m) : ({M}, {M}) -> ()
  return %a : {M}
}}
"""
MODULE = f"func.func private @use({M}, {M})\n" + "".join(
    ALIKE.replace("#", str(n)) for n in range(1001)
)


@functools.cache
def lowered(text):
    tool = Tool([need("mlir-opt-19"), "--convert-scf-to-cf", "--finalize-memref-to-llvm", *FINISH])
    return tool.run(text.encode()).output.decode()


def planted(faults):
    """A tool that makes one edit in each function that `faults` names."""

    def lower(text):
        text = lowered(text)
        for function, (old, new) in faults.items():
            before, name, after = text.partition(f"llvm.func @{function}(")
            text = before + name + re.sub(old, new, after, count=1)
        return text

    return FunctionTool(lower)


def not_proved(report):
    return {site.function for site in report.sites if site.verdict != "proved"}


FIVE = r"(%\w+, %\w+, %\w+, %\w+, %\w+)"
FAULTS = {
    "f100": ("llvm.return", STORE),
    "f200": (
        r"(llvm.return) (%\w+) : (.*)",
        r"%z = llvm.insertvalue %arg5, \2[2] : \3\n\1 %z : \3",
    ),
    # These use only values that the function has anyway, in as many effects.
    "f300": (rf"call @use\({FIVE}, {FIVE}", r"call @use(\2, \1"),
    "f400": (rf"call @use\({FIVE}, {FIVE}", r"call @use(\1, \1"),
    "f500": (CALL, r"\g<0>\n\g<0>"),
}


def test_each_of_many_alike_functions_is_checked():
    assert not_proved(verify_tool(Source(MODULE), planted(FAULTS))) == set(FAULTS)


def test_a_function_of_many_sites_is_checked():
    allocas = "".join(f"%a{n} = memref.alloca() : memref<f32>\n" for n in range(1001))
    source = Source(f"func.func @f(%m: {M}, %n: index) {{\n{allocas}return\n}}")
    report = verify_tool(source, planted({"f": ("llvm.return", STORE)}))
    assert report.status == Status.FINDINGS


def test_few_large_functions_are_shared_between_processes(monkeypatch):
    allocas = "".join(f"%a{n} = memref.alloca() : memref<f32>\n" for n in range(300))
    function = f"func.func @f#(%m: {M}, %n: index) {{\n{allocas}return\n}}\n"
    source = Source("".join(function.replace("#", str(n)) for n in range(3)))
    shares, spread = [], session.spread
    monkeypatch.setattr(session, "spread", lambda *given: shares.append(given[1]) or spread(*given))
    report = verify_tool(source, planted({"f2": ("llvm.return", STORE)}), Options(jobs=2))
    assert not_proved(report) == {"f2"}
    assert shares[0] == 2


@pytest.mark.parametrize(("faults", "wrong"), [({}, set()), ({"f": (CALL, "")}, {"f"})])
def test_the_middle_of_a_deep_nest_is_checked(faults, wrong):
    level = "scf.for %i# = %k to %n step %k {\nmemref.store %v, %m[%i#] : " + M + "\n"
    source = f"""func.func private @use({M})
    func.func @f(%m: {M}, %n: index, %k: index, %v: f32) {{
      {"".join(level.replace("#", str(n)) for n in range(60))}
      func.call @use(%m) : ({M}) -> ()
      {"}" * 60}
      return
    }}"""
    assert not_proved(verify_tool(Source(source), planted(faults))) == wrong


def test_a_function_with_no_site_is_checked():
    source = MODULE + f"func.func @g(%m: {M}, %n: index) {{\nreturn\n}}"
    report = verify_tool(Source(source), planted({"g": ("llvm.return", STORE)}))
    assert "@g changes memory" in str(report)


def test_right_code_needs_no_second_pass(monkeypatch):
    monkeypatch.setattr(between.pairing, "check_functions", pytest.fail)
    source = f"""func.func private @show(memref<*xf32>)
    func.func @f(%n: index, %c: i1, %v: f32) -> {M} {{
      %c1 = arith.constant 1 : index
      %a = memref.alloc(%n) : {M}
      scf.for %i = %c1 to %n step %c1 {{
        scf.if %c {{ memref.store %v, %a[%i] : {M} }}
      }}
      %u = memref.cast %a : {M} to memref<*xf32>
      call @show(%u) : (memref<*xf32>) -> ()
      return %a : {M}
    }}"""
    assert verify_tool(Source(source), planted({})).status == Status.OK


def test_a_site_may_not_overwrite_the_descriptor_of_another():
    source = f"""func.func private @show(memref<*xf32>)
    func.func @f(%a: {M}, %b: {M}) {{
      %u = memref.cast %a : {M} to memref<*xf32>
      %w = memref.cast %b : {M} to memref<*xf32>
      call @show(%u) : (memref<*xf32>) -> ()
      return
    }}"""
    shared = r"(?s)((%\w+) = llvm.alloca.*?%\w+ = )llvm.alloca[^\n]*"
    tool = planted({"f": (shared, r"\1llvm.getelementptr \2[0] : (!llvm.ptr) -> !llvm.ptr, i8")})
    assert verify_tool(Source(source), tool).status == Status.FINDINGS
