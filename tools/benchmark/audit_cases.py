"""Audit's own cases as one program, for a compiler and a runner to get through once."""

import itertools
import os
import re
import subprocess

from lowering.audit.plan import RULES, Dialect, Plan

# What MLIR 22 or its runner cannot take, or would spend its time on for other reasons.
_LEFT_OUT = re.compile(
    r"nontemporal|instr|realloc|reshape|generic_atomic|scope\.return|expand_shape.*\?|"
    r"alloca?\(.*(strided|affine_map)|vector<8xi1>|f128|f16|f4|[<x]\[|xmemref|<memref"
)


def runnable(count: int, compiler: str) -> str:
    """`count` functions, from the cases that `compiler` lowers wholly."""
    plan = Plan([op for op in RULES if not op.startswith("gpu")], count, 0, Dialect())
    functions = (plan[number] for number in range(count))
    texts = [
        function.text()
        for function in functions
        if not function.oversize
        and not any(b.space or b.reach()[1] > 1 << 20 for b in function.buffers)
        and not _LEFT_OUT.search(function.text())
    ]
    kept = itertools.cycle(_lowered_by(compiler, [text for text in texts if "global" not in text]))
    return _module(list(itertools.islice(kept, count))) + "func.func @main() { return }"


def _module(texts: list[str]) -> str:
    return "".join(text.replace("@case", f"@case{n}") for n, text in enumerate(texts))


def _lowered_by(compiler: str, texts: list[str]) -> list[str]:
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    done = subprocess.run(
        compiler.split(), input=_module(texts), text=True, capture_output=True, env=environment
    )
    if done.returncode == 0 and not re.search(r"memref\.|unrealized", done.stdout):
        return texts
    half = len(texts) // 2
    return _lowered_by(compiler, texts[:half]) + _lowered_by(compiler, texts[half:]) if half else []
