"""Integer ops, by the verifier's semantics, in a width at which unknown values never wrap."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from mlir import ir

from lowering import smt
from lowering.ir.types import static
from lowering.lint.program import Node
from lowering.lint.unknowns import product, width_of
from lowering.lint.world import Kind, Memref, is_empty
from lowering.semantics import integers
from lowering.semantics.affine import apply_map
from lowering.semantics.buffers import filled
from lowering.semantics.values import Bits
from lowering.smt import Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

type Rule = Callable[[Frame, Node, ir.Value], Term | Memref | None]

CONSTANTS = frozenset(
    {"arith.constant", "index.constant", "index.bool.constant", "llvm.mlir.constant"}
)
ADDS = frozenset({"arith.addi", "index.add", "llvm.add"})
SUBTRACTS = frozenset({"arith.subi", "index.sub", "llvm.sub"})
CASTS = frozenset(
    [
        "arith.index_cast",
        "arith.index_castui",
        "arith.extsi",
        "arith.extui",
        "arith.trunci",
        "index.casts",
        "index.castu",
        "llvm.sext",
        "llvm.zext",
        "llvm.trunc",
        "builtin.unrealized_conversion_cast",
    ]
)
MULTIPLIES = frozenset({"arith.muli", "index.mul", "llvm.mul"})
LEFT_SHIFTS = frozenset({"arith.shli", "index.shl", "llvm.shl"})
RIGHT_SHIFTS = frozenset(
    ["arith.shrsi", "arith.shrui", "index.shrs", "index.shru", "llvm.ashr", "llvm.lshr"]
)
# An index that these make keeps its true value, so that a size that overflows is seen to.
_EXACT = ADDS | SUBTRACTS | MULTIPLIES | LEFT_SHIFTS | CASTS
_WIDE = 512
_SYMBOLIC_DIVISOR = re.compile(r"(?:div|mod) s(\d+)")


def constant(node: Node) -> int | None:
    attribute = node.op.attributes["value"]
    if isinstance(attribute, ir.BoolAttr):
        return int(attribute.value)
    if not isinstance(attribute, ir.IntegerAttr):
        return None
    type = attribute.type
    if isinstance(type, ir.IntegerType) and type.width > 64:
        # The bindings abort on a value of over 64 bits.
        return int(str(attribute).split()[0], 0)
    return int(attribute.value)


def predicate(node: Node) -> int:
    if node.name == "index.cmp":
        return integers.PREDICATES.index(str(node.op.attributes["pred"]).split()[-1].rstrip(">"))
    return int(node.op.attributes["predicate"].value)


def integer(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    type, operands, name = value.type, list(node.op.operands), node.name
    width, widths = width_of(frame, type), [width_of(frame, v.type) or 0 for v in operands]
    if width is None or 0 in widths:
        return None
    terms = [frame.term(operand) for operand in operands]
    if (name in LEFT_SHIFTS or name in RIGHT_SHIFTS) and not isinstance(terms[1], int):
        return None
    is_constant = all(isinstance(term, int) for term in terms)
    bits = [
        Bits(t, w if is_constant or w == 1 else _WIDE) for t, w in zip(terms, widths, strict=True)
    ]
    if name in integers.COMPARISONS:
        return integers.compare(predicate(node), *bits).term
    if width == 1:
        return integers.evaluate(name, bits, 1).unsigned
    is_index = isinstance(type, ir.IndexType)
    frame.world.has_narrow_arithmetic |= not (is_constant or is_index)
    is_exact = not is_constant or (name in _EXACT and is_index)
    result = integers.evaluate(name, bits, _WIDE if is_exact else width).term
    return _unless_by_zero(frame, value, result, terms[1:] if name in integers.DIVISIONS else [])


def _unless_by_zero(frame: Frame, value: ir.Value, result: Term, divisors: list[Term]) -> Term:
    """Dividing by zero is undefined, so it shows nothing about the quotient."""
    by_zero = is_empty(divisors)
    if by_zero is False:
        return result
    low, high = smt.bounds(result)
    limits = (low, max(high, low + 1))
    return smt.ite(
        by_zero, frame.world.variable(Kind.OPAQUE, limits, frame, frame.program.home(value)), result
    )


def _conversion(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    """What a partial lowering leaves between `index` and an integer."""
    operands = node.op.operands
    if len(operands) == 1 and width_of(frame, operands[0].type) and width_of(frame, value.type):
        return frame.term(operands[0])
    return None


def _affine(frame: Frame, node: Node, value: ir.Value) -> Term:
    map = node.op.attributes["map"].value
    operands = [frame.term(operand) for operand in node.op.operands]
    result = extreme(apply_map(map, operands), greatest=node.name == "affine.max")
    divisors = [operands[map.n_dims + int(n)] for n in _SYMBOLIC_DIVISOR.findall(str(map))]
    return _unless_by_zero(frame, value, result, divisors)


def _basis(frame: Frame, node: Node, dynamic: list[ir.Value], rank: int) -> tuple[Term, ...]:
    """The extents of all dimensions but the outermost, which need not be stated."""
    stated = map(static, node.op.attributes["static_basis"])
    extents = filled(stated, map(frame.term, dynamic))
    return extents[len(extents) - rank + 1 :]


def _delinearize(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    if "static_basis" not in node.op.attributes:
        return None
    linear, *dynamic = node.op.operands
    basis = _basis(frame, node, dynamic, len(node.op.results))
    number = ir.OpResult(value).result_number
    result = smt.floor_div(frame.term(linear), product(basis[number:]))
    if number:
        result = smt.modulo(result, basis[number - 1])
    return _unless_by_zero(frame, value, result, list(basis))


def _linearize(frame: Frame, node: Node, value: ir.Value) -> Term:
    indices, dynamic = node.operand_groups()
    basis = _basis(frame, node, dynamic, len(indices))
    return smt.total(frame.term(index) * product(basis[d:]) for d, index in enumerate(indices))


def extreme(terms: list[Term], greatest: bool) -> Term:
    found = terms[0]
    for term in terms[1:]:
        found = smt.maximum(found, term) if greatest else smt.minimum(found, term)
    return found


def _vscale(frame: Frame, node: Node, value: ir.Value) -> Term:
    return frame.world.vscale(frame)


OPS: dict[str, Rule] = {
    **dict.fromkeys(integers.COMPARISONS, integer),
    **dict.fromkeys(CONSTANTS, lambda frame, node, value: constant(node)),
    **dict.fromkeys(["affine.apply", "affine.min", "affine.max"], _affine),
    **dict.fromkeys(["vector.vscale", "llvm.intr.vscale"], _vscale),
    "builtin.unrealized_conversion_cast": _conversion,
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
    "index.sizeof": lambda frame, node, value: width_of(frame, value.type),
    "llvm.mlir.zero": lambda frame, node, value: 0,
}
