"""Making one regression test, and confirming that it fails on the fault and on nothing right."""

from __future__ import annotations

import functools
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lowering.audit.suite.patterns import patterns_for
from lowering.audit.suite.references import filecheck_passes, right_lowering, right_lowerings
from lowering.ir.source import Source
from lowering.report import Error, Kind, Status
from lowering.verify import FunctionTool, Options, Outcome, Run, Site, Tool, verify_tool

_RUN = "%tool < %s | FileCheck %s"
_RUN_REFUSED = "not %tool < %s 2>&1 | FileCheck %s"
# What lit or FileCheck would take for a directive, wherever on a line it is.
_KEYWORD = re.compile(r"RUN|CHECK|COM|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE|END")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_FUNCTION = re.compile(r"func\.func (@\w+)\(")
_NONNEGATIVE = "nonnegative-strides"


class Specimen(NamedTuple):
    """An input and how the tool fails on it. `output` stands in for the tool if there is none."""

    text: str
    site: Site
    output: str | None = None


class Test(NamedTuple):
    name: str
    text: str
    # Whether it was seen to fail on the faulty tool and to pass on a right lowering.
    confirmed: bool


def make_test(
    specimens: Iterable[Specimen], tool: Tool | None, options: Options, index_width: int | None
) -> Test:
    """A FileCheck test of the first specimen that allows one, or else a proof of the first."""
    first = None
    for specimen in specimens:
        first = first or specimen
        if text := next(_filecheck_tests(specimen, tool, index_width), None):
            return Test(_name(first.site), text, True)
    assert first is not None
    return _proof_test(first, tool, options, index_width)


def with_distinct_names(tests: Sequence[Test | None]) -> list[Test | None]:
    seen: Counter[str] = Counter()

    def renamed(test: Test) -> Test:
        seen[test.name] += 1
        number = f"-{seen[test.name]}" * (seen[test.name] > 1)
        return test._replace(name=f"{test.name.removesuffix('.mlir')}{number}.mlir")

    return [test and renamed(test) for test in tests]


def _name(site: Site) -> str:
    assert site.kind
    op = re.sub(r"\W", "-", site.op.removeprefix("memref."), flags=re.ASCII).replace("_", "-")
    return f"{site.kind.value}-{op}.mlir"


def _filecheck_tests(specimen: Specimen, tool: Tool | None, width: int | None) -> Iterator[str]:
    text, site, output = specimen
    run = tool.run(text.encode()) if tool else Run(Outcome.FINISHED, (output or "").encode())
    faulty = run.output.decode(errors="replace")
    try:
        rights = right_lowerings(text, width)
    except Error:
        if site.kind is Kind.OVERFLOW and run.outcome is Outcome.FINISHED:
            yield _layout(_RUN_REFUSED, ["CHECK: error"], specimen)
        return
    functions = _FUNCTION.findall(text)
    if not functions or (len(functions) > 1 and run.outcome is Outcome.FINISHED):
        return
    # A global's definition comes before the function that uses it.
    label = [f"CHECK-LABEL: func {functions[0]}("] * (site.op != "memref.global")
    for directives, weaker in patterns_for(text, site, faulty):
        test = _layout(_RUN, label + directives, specimen)
        if run.outcome is Outcome.FINISHED:
            own = label if tool else []
            if filecheck_passes("\n".join(own + directives), faulty):
                continue
            if own + weaker and not filecheck_passes("\n".join(own + weaker), faulty):
                continue
        if all(filecheck_passes(test, right) for right in rights):
            yield test


def _proof_test(specimen: Specimen, tool: Tool | None, options: Options, width: int | None) -> Test:
    """Where no pattern can tell right from wrong, the test asks for the proof."""
    source, kind = Source(specimen.text), specimen.site.kind
    options = options._replace(isolate_failures=False)
    fails = False
    # Assuming more keeps an unrelated fault in negative strides from failing this test.
    for assume in (options.assume | {_NONNEGATIVE}, options.assume):
        if "strided<" in specimen.text or assume == options.assume:
            report = tool and verify_tool(source, tool, options._replace(assume=assume))
            if fails := bool(report and any(site.kind is kind for site in report.sites)):
                options = options._replace(assume=assume)
                break
    right = FunctionTool(functools.partial(right_lowering, index_width=width))
    passes = verify_tool(source, right, options).status is Status.OK
    flags = [f"--assume={name}" for name in sorted(options.assume)]
    for flag, symbols in (
        ("allocator", options.allocators),
        ("aligned-allocator", options.aligned_allocators),
        ("deallocator", options.deallocators),
    ):
        flags += [shlex.quote(f"--{flag}={symbol}").replace("%", "%%") for symbol in symbols]
    run = " ".join(["memref-check verify", *flags, "%s -- %tool | FileCheck %s"])
    text = _layout(run, ["CHECK-NOT: error:", "CHECK: proved"], specimen)
    return Test(_name(specimen.site), text, fails and passes)


def trigger_values(site: Site) -> dict[str, int]:
    """The counterexample, unless any values would do."""
    return {} if site.is_always_wrong else dict(site.counterexample or {})


def _layout(run: str, directives: Sequence[str], specimen: Specimen) -> str:
    site = specimen.site
    values = ", ".join(f"{name} = {n}" for name, n in trigger_values(site).items())
    story = f"The fault that this guards against: {site.message}{', when ' * bool(values)}{values}."
    story = "".join(c if c.isprintable() else " " for c in story)
    comment = textwrap.wrap(_KEYWORD.sub(lambda word: word[0].lower(), story), 77)
    body = _STRING.sub(lambda string: _KEYWORD.sub(_escaped, string[0]), specimen.text)
    blocks = [[f"RUN: {run}"], comment, directives]
    return "\n".join("".join(f"// {line}\n" for line in block) for block in blocks) + body


def _escaped(word: re.Match[str]) -> str:
    """The same text inside an MLIR string, with its first letter in hexadecimal."""
    return f"\\{ord(word[0][0]):02X}{word[0][1:]}"
