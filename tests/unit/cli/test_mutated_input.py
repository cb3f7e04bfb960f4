"""Whatever a small edit does to a valid input, the result is right or a clean error."""

import os
import random
import re

from mlir import ir
from support.tools import INPUTS

import lowering
from lowering.ir import bindings
from lowering.kernels import kernel_args
from lowering.lint import Options, lint
from lowering.report import Status
from lowering.verify import verify_pair

MUTANTS = int(os.environ.get("INPUT_MUTANTS", "400"))
SAMPLES = [path.read_text() for path in sorted(INPUTS.glob("*/*.mlir"))]
NUMBERS = ["0", "1", "2", "3", "-1", "64", "2147483648"]
ELEMENTS = [
    "i1",
    "i24",
    "f80",
    "index",
    "tf32",
    "complex<f32>",
    "vector<3xf16>",
    "vector<[2]xi8>",
    "ui8",
]


def mutate(rng, text):
    lines = text.split("\n")
    line = rng.randrange(len(lines))
    match rng.randrange(6):
        case 0:
            return text[: rng.randrange(len(text))]
        case 1:
            return "\n".join(lines[:line] + lines[line + 1 :])
        case 2:
            return text.replace(rng.choice(["f32", "i32"]), rng.choice(ELEMENTS))
        case 3:
            return text.replace(
                rng.choice(["f32>", "i32>"]),
                rng.choice(["f32, 3>", "i32, 1>", "i32, strided<[2]>>"]),
            )
    # Change a number or a type everywhere, so that the module often stays valid.
    token = rng.choice(re.findall(r"(?<=[<x\[ ])\d+(?=[x,\] ])", text) or ["0"])
    return re.sub(rf"(?<=[<x\[ ]){token}(?=[x,\] ])", rng.choice(NUMBERS), text)


def test_mutants():
    rng, context, outcomes = random.Random(5), bindings.make_context(), set()
    for _ in range(MUTANTS):
        text = mutate(rng, rng.choice(SAMPLES))
        try:
            lowered = lowering.lower(text)
        except lowering.Error as error:
            assert all(finding.position.line for finding in error.findings), text
            # The output's verifier speaking would mean that we built something wrong.
            assert "'llvm." not in str(error), text
            outcomes.add("refused")
        else:
            assert " memref." not in lowered, text
            ir.Module.parse(lowered, context)
            outcomes.add("lowered")
    assert outcomes == {"refused", "lowered"}


def test_the_checkers_on_mutants():
    """What the pass lowers is not refuted; anything else gets a report or a located error."""
    rng, small, statuses = random.Random(6), [text for text in SAMPLES if len(text) < 3000], set()
    for _ in range(MUTANTS // 4):
        original = rng.choice(small)
        text = mutate(rng, original)
        try:
            lint(text, Options("opencl", stack_report=True))
            kernel_args(text, "sm_80")
            source, lowered = lowering.Source(text), lowering.lower(text)
            assert verify_pair(source, lowering.Source(lowered)).status != Status.FINDINGS, text
            statuses.add(verify_pair(source, lowering.Source(mutate(rng, lowered))).status)
        except lowering.Error as error:
            assert all(finding.position for finding in error.findings), text
    assert statuses >= {Status.OK, Status.FINDINGS}
