"""Whatever a small edit does to a valid input, the result is right or a clean error."""

import os
import random
import re

from mlir import ir
from support.tools import INPUTS

import lowering
from lowering.ir import bindings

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
