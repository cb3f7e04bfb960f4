"""Ops whose results depend only on their operands, though how is not modelled."""

from __future__ import annotations

import re

from mlir import ir

from lowering.verify.machine.shapes import Shapes

_MATH = "exp exp2 log log2 log10 sqrt sin cos ceil floor fma copysign round"
# The name of each of these ops in the LLVM dialect, so that it is the same op once lowered.
_LOWERED_AS = {
    **{f"arith.{op}f": f"llvm.f{op}" for op in ("add", "sub", "mul", "div", "rem", "neg", "cmp")},
    **{f"arith.{op}f": f"llvm.intr.{op}" for op in ("maximum", "minimum", "maxnum", "minnum")},
    **{f"arith.{op}": f"llvm.{op}" for op in ("sitofp", "uitofp", "fptosi", "fptoui")},
    **{f"math.{op}": f"llvm.intr.{op}" for op in _MATH.split()},
    "arith.extf": "llvm.fpext",
    "arith.truncf": "llvm.fptrunc",
    "math.absf": "llvm.intr.fabs",
    "math.powf": "llvm.intr.pow",
}
# No two of these are the same function, so a value that uses the wrong one is wrong.
DISTINCT = frozenset(_LOWERED_AS.values())
COMMUTATIVE = frozenset(
    {"llvm.fadd", "llvm.fmul"}
    | {f"llvm.intr.{op}" for op in ("maximum", "minimum", "maxnum", "minnum")}
)
LANE_MOVES = frozenset(
    {"llvm.insertelement", "llvm.shufflevector", "llvm.intr.vector.insert", "vector.shuffle"}
    | {f"vector.{op}" for op in ("insert", "insertelement", "insert_strided_slice")}
)

_PURE_PREFIXES = (
    *("arith.", "math.", "complex.", "index.", "vector.", "llvm.", "affine.", "ub."),
    *("gpu.thread_id", "gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "gpu.global_id"),
    *("nvvm.read.ptx.sreg.", "rocdl.workitem.", "rocdl.workgroup."),
)
_IMPURE = ("llvm.call", "llvm.invoke", "llvm.inline_asm", "nvvm.read.ptx.sreg.clock")
_WITHOUT_MEANING = frozenset({"fastmath", "fastmathFlags", "overflowFlags"})


def fast_math_flags(op: ir.Operation) -> list[str]:
    attributes = op.attributes
    texts = (str(attributes[n]) for n in ("fastmath", "fastmathFlags") if n in attributes)
    words = (word for text in texts for word in re.findall(r"\w+", text.partition("<")[2]))
    return [word for word in words if word != "none"]


def function_name(op: ir.Operation, shapes: Shapes) -> str | None:
    """What to call the function that `op` computes; `None` if it may have effects."""
    name = op.name
    if not name.startswith(_PURE_PREFIXES) or name.startswith(_IMPURE):
        return None
    if len(op.regions) or not len(op.results):
        return None
    values = (*op.operands, *op.results)
    if any(slot.is_pointer for value in values for slot in shapes[value.type].slots):
        return None
    attributes = (op.attributes[n] for n in range(len(op.attributes)))
    meaningful = [repr(a) for a in attributes if a.name not in _WITHOUT_MEANING]
    return " ".join([_LOWERED_AS.get(name, name), *meaningful])
