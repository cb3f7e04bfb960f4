"""The value of an SSA value in a frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.ir.types import is_memref
from lowering.lint import arithmetic, contents, flow, launches, loops, memrefs, tensors
from lowering.lint.program import CALLS, Block, Node
from lowering.lint.unknowns import is_unwieldy, terms_in, unknown, width_of
from lowering.lint.world import Kind, Memref
from lowering.semantics import integers
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

_OPS = {**arithmetic.OPS, **memrefs.OPS, **contents.OPS, **launches.OPS, **tensors.OPS}
# Floats are not followed, and a test of one is taken to go either way.
_FLOAT_TESTS = frozenset({"arith.cmpf", "llvm.fcmp"})
# These have no operands, and yet are not inputs.
_NOT_INPUTS = frozenset({"ub.poison", "llvm.mlir.poison", "llvm.mlir.undef", "linalg.index"})


def evaluate(frame: Frame, value: ir.Value) -> Term | Memref:
    made_by = frame.program.definition(value)
    if isinstance(made_by, Block):
        found = _argument(frame, made_by, value)
    elif (rule := _OPS.get(made_by.name)) is not None:
        found = rule(frame, made_by, value)
    elif integers.is_modelled(made_by.name):
        found = arithmetic.integer(frame, made_by, value)
    else:
        found = loops.result(frame, made_by, value)
    if found is None:
        choices = flow.choices(frame, value)
        found = flow.merge(frame, value, choices) if choices else _unmodelled(frame, made_by, value)
    for term in terms_in(found):
        if is_unwieldy(frame, term):
            return unknown(frame, value, Kind.OPAQUE, terms_in(found))
    return found


def _argument(frame: Frame, block: Block, value: ir.Value) -> Term | Memref | None:
    if block.owner is None and block is block.region[0]:
        number = ir.BlockArgument(value).arg_number
        # A kernel's own buffers come after what is passed to it.
        if frame.call is None or number >= len(flow.passed(frame.call)):
            return unknown(frame, value, Kind.INPUT)
        return None
    if block.owner is not None and block.owner.name == "gpu.launch" and block is block.region[0]:
        return launches.region_argument(frame, block.owner, value)
    return loops.argument(frame, block, value)


def _unmodelled(frame: Frame, made_by: Node | Block, value: ir.Value) -> Term | Memref:
    if isinstance(made_by, Block):
        return unknown(frame, value, Kind.OPAQUE)
    name, operands = made_by.name, made_by.op.operands
    if name in CALLS:
        is_input = made_by.callee is not None and not made_by.callee.body
    else:
        is_source = not (len(operands) or made_by.regions or "value" in made_by.op.attributes)
        is_input = name in _FLOAT_TESTS or (is_source and name not in _NOT_INPUTS)
    if is_input:
        return _from_outside(frame, made_by, value)
    return unknown(frame, value, Kind.OPAQUE, _terms(frame, operands))


def _from_outside(frame: Frame, node: Node, value: ir.Value) -> Term | Memref:
    """An input. An external test of a size may be a guard, so it is not taken to be free."""
    is_test = node.name in CALLS and width_of(frame, value.type) == 1
    tested = _terms(frame, node.op.operands) if is_test else []
    if smt.leaves(*tested) or (is_test and any(is_memref(v.type) for v in node.op.operands)):
        return unknown(frame, value, Kind.OPAQUE, tested)
    return unknown(frame, value, Kind.INPUT)


def _terms(frame: Frame, operands: Sequence[ir.Value]) -> list[Term]:
    followed = (v for v in operands if is_memref(v.type) or not str(v.type).startswith(("f", "bf")))
    return [term for operand in followed for term in terms_in(frame.value(operand))]
