"""Textual pass pipelines, and where in them our pass has to run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir
from mlir.passmanager import PassManager

from lowering.report import Error

PASS_NAME = "finalize-memref-to-llvm"
# These include the bindings' own memref patterns, so no memref op may be left for them.
BRING_MEMREF_PATTERNS = frozenset(
    {
        "convert-gpu-to-nvvm",
        "convert-gpu-to-rocdl",
        "convert-openmp-to-llvm",
        "convert-to-llvm",
        "gpu-to-llvm",
    }
)

_NESTED = re.compile(r"([\w.]+)\s*\((.*)\)", re.DOTALL)


class Step(NamedTuple):
    """A pass with its options, or the name of an op with the steps to run on each."""

    name: str
    options: str = ""
    nested: tuple[Step, ...] | None = None

    def __str__(self) -> str:
        if self.nested is None:
            return self.name + self.options
        return f"{self.name}({','.join(map(str, self.nested))})"

    def runs_any(self, names: frozenset[str] | set[str]) -> bool:
        return self.name in names or any(step.runs_any(names) for step in self.nested or ())

    @property
    def involves_our_pass(self) -> bool:
        return self.runs_any(BRING_MEMREF_PATTERNS | {PASS_NAME})


def steps_of(flags: Sequence[str], pipeline: str | None, context: ir.Context) -> list[Step]:
    """The steps of pass flags and then of a `--pass-pipeline`. An unknown pass is an `Error`."""
    steps = [_nested_as_needed(step, context) for flag in flags for step in _parse(flag)]
    if pipeline is not None:
        whole = _parse(pipeline)
        if [step.name for step in whole] not in (["builtin.module"], ["any"]):
            raise Error(f"bad pass pipeline '{pipeline}': expected 'builtin.module(...)'")
        steps += whole[0].nested or ()
    return _expanded(steps, "builtin.module", context)


def manager_for(anchor: str, text: str, context: ir.Context) -> PassManager:
    try:
        return PassManager.parse(f"{anchor}({text})", context)
    except ValueError as error:
        reason = str(error).strip().partition("\n")[0].rpartition("error: ")[2]
        raise Error(f"unknown option or bad pass '{text}': {reason}") from None


def _nested_as_needed(step: Step, context: ir.Context) -> Step:
    """As in mlir-opt, a flag for a pass on functions or GPU modules runs it on each."""
    try:
        PassManager.parse(f"builtin.module({step})", context)
    except ValueError as error:
        if anchor := re.search(r"restricted to '([\w.]+)'", str(error)):
            return Step(anchor[1], nested=(step,))
    return step


def _expanded(steps: Sequence[Step], anchor: str, context: ir.Context) -> list[Step]:
    """Spell out each registered pipeline that lowers memrefs, so that ours can take its part."""
    result = []
    for step in steps:
        if step.nested is not None:
            result.append(step._replace(nested=tuple(_expanded(step.nested, step.name, context))))
        elif step.name == PASS_NAME:
            result.append(step)
        else:
            (whole,) = _parse(str(manager_for(anchor, str(step), context)))
            is_spelt_out = whole.involves_our_pass and not step.involves_our_pass
            result += whole.nested or () if is_spelt_out else [step]
    return result


def _parse(text: str) -> list[Step]:
    steps = []
    for element in _split(text):
        if nested := _NESTED.fullmatch(element):
            steps.append(Step(nested[1], nested=tuple(_parse(nested[2]))))
        else:
            name, brace, options = element.partition("{")
            steps.append(Step(name.strip(), brace + options))
    return steps


def _split(text: str) -> list[str]:
    """The elements of `a, b{x=1,2}, c(d, e)`."""
    elements, depth, start = [], 0, 0
    for token in re.finditer(r"""[({]|[)}]|,|"[^"]*"|'[^']*'""", text):
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth < 0:
            break
        if token[0] == "," and depth == 0:
            elements.append(text[start : token.start()])
            start = token.end()
    if depth:
        raise Error(f"bad pass pipeline '{text}': unbalanced brackets")
    return [element.strip() for element in (*elements, text[start:]) if element.strip()]
