"""Handlers for ops that only compute."""

from __future__ import annotations

import math
import re
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir import llvm_types
from lowering.ir.types import UnsupportedError
from lowering.semantics import integers
from lowering.semantics.affine import apply_map
from lowering.semantics.buffers import vscale
from lowering.semantics.pointers import address, offset_pointer
from lowering.semantics.values import Bits, any_poison, poisoned, scalars, select
from lowering.smt import Term
from lowering.smt.models import is_address
from lowering.smt.terms import Poly
from lowering.verify.machine.events import UNRESOLVED, Block
from lowering.verify.machine.machine import HANDLERS, Machine, handles
from lowering.verify.machine.memory import unknown_integer
from lowering.verify.machine.shapes import fitted
from lowering.verify.machine.state import FLAG_ATTRIBUTES

_INTEGER = re.compile(r"(-?\d+)(?: : \w+)?")
_DENSE = re.compile(
    r'dense<(?P<lanes>[^"(>]+)> : vector<(?P<sizes>(?:\d+x)*)(?:index|i\d+|(?P<float>b?f\w+))>'
)
_INTEGER_ATTRIBUTES = frozenset({*FLAG_ATTRIBUTES, "overflowFlags", "is_int_min_poison"})
_GEP_ATTRIBUTES = frozenset({"elem_type", "rawConstantIndices", "inbounds"})
_DYNAMIC_INDEX = -(1 << 31)
# A polynomial past these is replaced by an unknown; repeated squaring would never finish.
_MAX_MONOMIALS, _MAX_DEGREE = 600, 300


@handles("llvm.mlir.constant", "arith.constant", "index.constant", "index.bool.constant")
def _constant(m: Machine, op: ir.Operation) -> Any:
    key = op.attributes["value"], op.result.type
    value = m.program.decoded.get(key)
    if value is None:
        text, width = str(key[0]), m.shapes[key[1]].integer
        number = _INTEGER.fullmatch({"true": "1", "false": "0"}.get(text, text))
        if width and number:
            value = Bits(smt.signed(int(number[1]), width), width)
        else:
            value = _other_constant(m, text, key[1])
        m.program.decoded[key] = value
    return value


def _other_constant(m: Machine, text: str, type: ir.Type) -> Any:
    """An unknown named by its lanes, so that a row of one constant can equal another constant."""
    shape, dense = m.shapes[type], _DENSE.fullmatch(text)
    if dense is None or not shape.slots:
        return m.uninterpreted(f"constant {text}", (), type)
    count = math.prod(map(int, re.findall(r"\d+", dense["sizes"])))
    lanes = re.findall(r"[^][, ]+", dense["lanes"])
    length, rows = count // len(shape.slots), []
    for n, slot in enumerate(shape.slots):
        row = lanes[n * length : (n + 1) * length] if len(lanes) > 1 else lanes
        name = f"constant {row[:1] if len(set(row)) == 1 else row}{length}{dense['float'] or ''}"
        rows.append(Bits(unknown_integer(f"{name}:{slot.width}", slot.width, 0), slot.width))
    return shape.of(iter(rows))


@handles("llvm.mlir.undef", "llvm.mlir.poison", "ub.poison")
def _poison(m: Machine, op: ir.Operation) -> Any:
    return m.shapes[op.result.type].poison


@handles("llvm.mlir.zero")
def _zero(m: Machine, op: ir.Operation) -> Any:
    shape = m.shapes[op.result.type]
    return shape.of(Bits(0, slot.width) for slot in shape.slots)


@handles("llvm.intr.vscale", "vector.vscale")
def _vscale(m: Machine, op: ir.Operation) -> Bits:
    return Bits(vscale(), m.shapes[op.result.type].integer)


@handles("llvm.mlir.addressof")
def _address_of(m: Machine, op: ir.Operation) -> Bits:
    return address_of_global(m, op.attributes["global_name"], m.shapes[op.result.type].integer)


def address_of_global(m: Machine, symbol: ir.Attribute, width: int) -> Bits:
    pointer = address(str(symbol), width)
    m.memory.add(Block("global", pointer))
    return Bits(pointer, width)


def _position(m: Machine, op: ir.Operation) -> tuple[int, ...]:
    attribute = op.attributes["position"]
    position: tuple[int, ...] | None = m.program.decoded.get(attribute)
    if position is None:
        position = m.program.decoded[attribute] = tuple(attribute)
    return position


@handles("llvm.extractvalue")
def _extract(m: Machine, op: ir.Operation) -> Any:
    value = m.env[op.operands[0]]
    for index in _position(m, op):
        if type(value) is Bits:
            return NotImplemented
        value = value[index]
    return value


@handles("llvm.insertvalue")
def _insert(m: Machine, op: ir.Operation) -> Any:
    operands, env = op.operands, m.env
    result = _replaced(env[operands[0]], _position(m, op), 0, env[operands[1]])
    if m.packed is not None:
        m.packed.append((op, result))
    return result


def _replaced(container: Any, position: tuple[int, ...], depth: int, member: Any) -> Any:
    if type(container) is Bits:
        raise UnsupportedError("the members of a large array are not modelled")
    members, index = [*container], position[depth]
    if depth + 1 < len(position):
        member = _replaced(members[index], position, depth + 1, member)
    members[index] = member
    return tuple(members)


@handles("builtin.unrealized_conversion_cast")
def _bridge(m: Machine, op: ir.Operation) -> Any:
    operands, results = op.operands, op.results
    if len(operands) == 1 == len(results):
        # The usual cast, between a type and what it lowers to.
        operand = operands[0]
        source, result = m.shapes[operand.type], m.shapes[op.result.type]
        if source.poison == result.poison and (value := m.env.get(operand)) is not None:
            return value
    values, shapes = m.values(operands), [m.shapes[result.type] for result in results]
    if len(shapes) != 1:
        found = iter(scalars(values))
        if len(scalars(values)) != sum(len(shape.slots) for shape in shapes):
            return NotImplemented
        return [fitted([next(found) for _ in shape.slots], shape) for shape in shapes]
    if len(values) == 1:
        source = m.shapes[op.operands[0].type]
        types = op.operands[0].type, op.result.type
        if all(isinstance(type, ir.IntegerType) for type in types):
            m.undefined_if(True, op, f"{UNRESOLVED} from {types[0]} to {types[1]}")
        if source.memref and shapes[0].integer and shapes[0].slots[0].is_pointer:
            return values[0][1]
        if source.integer and (descriptor := m.from_bare_pointer(values[0], shapes[0])):
            return descriptor
    return fitted(values, shapes[0]) or NotImplemented


@handles("llvm.bitcast", "arith.bitcast", "llvm.addrspacecast")
def _reinterpret(m: Machine, op: ir.Operation) -> Any:
    value, shape = m.env[op.operands[0]], m.shapes[op.result.type]
    if type(value) is not Bits or type(shape.poison) is not Bits:
        return NotImplemented
    return integers.evaluate("llvm.zext", (value,), shape.poison.width)


@handles("llvm.freeze")
def _freeze(m: Machine, op: ir.Operation) -> Any:
    value = m.env[op.operands[0]]
    pairs = zip(scalars(value), scalars(m.fresh(op.result, "frozen")), strict=True)
    frozen = (select(old.poison, new, old._replace(poison=False)) for old, new in pairs)
    return m.shapes[op.result.type].of(frozen)


@handles("llvm.select", "arith.select")
def _select(m: Machine, op: ir.Operation) -> Any:
    condition, then, otherwise = m.values(op.operands)
    if not m.shapes[op.operands[0].type].integer:
        return NotImplemented
    return m.chosen(poisoned(select(condition.is_true, then, otherwise), condition.poison))


@handles(*integers.COMPARISONS)
def _compare(m: Machine, op: ir.Operation) -> Any:
    if not m.shapes[op.result.type].integer:
        return NotImplemented
    if op.name == "index.cmp":
        predicate = integers.PREDICATES.index(str(op.attributes["pred"]).split()[-1].rstrip(">"))
    else:
        m.checked(op, frozenset({"predicate"}))
        predicate = op.attributes["predicate"].value
    return integers.compare(predicate, *m.values(op.operands))


def _integer(m: Machine, op: ir.Operation) -> Any:
    width = m.shapes[op.result.type].integer
    if not width:
        return NotImplemented
    name, operands = op.name, m.values(op.operands)
    if len(op.attributes):
        flags = m.flags_of(op)
        m.checked(op, _INTEGER_ATTRIBUTES)
    else:
        flags = m.program.flags.of(op, name)
    if name in integers.DIVISIONS:
        m.undefined_if(integers.undefined_when(name, operands), op, "a division by zero")
    if name.endswith(("mul", "muli")) and _too_large(*operands):
        return m.unmodelled("a very large polynomial", width)._replace(poison=any_poison(operands))
    result = integers.evaluate(name, operands, width, flags)
    if flags:
        clean = [o if o.poison is False else o._replace(poison=False) for o in operands]
        own = result if clean == operands else integers.evaluate(name, clean, width, flags)
        m.flagged.append((m.time, own.poison, op))
    if name in ("llvm.ptrtoint", "llvm.inttoptr"):
        _keep_address_space(m, op, operands[0])
    if name == "llvm.inttoptr":
        m.note_pointers([result])
    elif _too_large(result):
        return m.unmodelled("a very large polynomial", width)._replace(poison=result.poison)
    return result


HANDLERS.update(dict.fromkeys(integers.RULES, _integer))


def _keep_address_space(m: Machine, op: ir.Operation, value: Bits) -> None:
    """On GPUs, addrspacecast changes an address in a way that going through an integer does not."""
    is_exposed = op.name == "llvm.ptrtoint"
    space = m.shapes[(op.operands[0] if is_exposed else op.result).type].space
    addresses = list(filter(is_address, smt.leaves(value.term)))
    if is_exposed:
        for atom in addresses:
            m.exposed.setdefault(atom, set()).add(space)
    elif addresses and all(space not in m.exposed.get(atom, {space}) for atom in addresses):
        raise UnsupportedError("a change of address space through an integer is not modelled")


def _too_large(*factors: Bits) -> bool:
    monomials, degree = 1, 0
    for factor in factors:
        if type(factor.term) is Poly:
            monomials *= len(factor.term.parts)
            degree += max(map(len, factor.term.parts))
    return monomials > _MAX_MONOMIALS or degree > _MAX_DEGREE


@handles(*(f"llvm.intr.{s}{op}.with.overflow" for s in "su" for op in ("add", "sub", "mul")))
def _with_overflow(m: Machine, op: ir.Operation) -> Any:
    if not m.shapes[op.operands[0].type].integer:
        return NotImplemented
    return integers.with_overflow(op.name.split(".")[2], *m.values(op.operands))


@handles("llvm.intr.ptrmask")
def _mask_pointer(m: Machine, op: ir.Operation) -> Bits:
    pointer, mask = m.values(op.operands)
    result = integers.evaluate("llvm.and", (pointer, mask.resized(pointer.width)), pointer.width)
    m.note_pointers([result])
    return result


@handles("affine.apply", "affine.min", "affine.max")
def _affine(m: Machine, op: ir.Operation) -> Bits:
    operands = m.values(op.operands)
    width = m.shapes.target.index_width
    result, *others = apply_map(op.attributes["map"].value, [bits.signed for bits in operands])
    for other in others:
        extreme = smt.minimum if op.name == "affine.min" else smt.maximum
        result = extreme(smt.signed(result, width), smt.signed(other, width))
    return Bits(result, width, any_poison(operands))


@handles("llvm.getelementptr")
def _element_pointer(m: Machine, op: ir.Operation) -> Any:
    attributes = op.attributes
    if len(attributes) != 2:
        m.checked(op, _GEP_ATTRIBUTES)
    key = attributes["elem_type"], attributes["rawConstantIndices"], op.result.type
    plan = m.program.decoded.get(key)
    if plan is None:
        plan = m.program.decoded[key] = _plan_steps(m, *key)
    base, *indices = m.values(op.operands)
    dynamic, flags = iter(indices), m.program.flags.of(op, "llvm.getelementptr")
    steps = tuple([(index or next(dynamic), scale) for index, scale in plan[1]])
    result, broken = offset_pointer(base, steps, plan[0], flags)
    if flags:
        m.flagged.append((m.time, broken, op))
    if (
        m.memory.blocks
        and base.term != 0
        and any(m.memory.blocks_in(index.term) for index in indices)
    ):
        m.note_pointers([result])
    return result


def _plan_steps(
    m: Machine, element: ir.Attribute, indices: ir.Attribute, result: ir.Type
) -> tuple[int, list[tuple[Bits | None, Term]]]:
    """The pointer's index width, and each index (`None` if an operand) with its scale."""
    target, space = m.shapes.target, llvm_types.pointer_space(result)
    if space is None:
        raise UnsupportedError("a vector of pointers is not modelled")
    type = element.value
    steps: list[tuple[Bits | None, Term]] = []
    for depth, index in enumerate(indices):
        if depth and (struct := llvm_types.struct_parts(type)):
            if index == _DYNAMIC_INDEX:
                raise UnsupportedError("a struct's field must be a constant")
            offsets = target.field_offsets(map(target.storage, struct[0]), packed=struct[1])
            steps.append((Bits(offsets[index], 64), 1))
            type = struct[0][index]
            continue
        if depth:
            array = llvm_types.array_parts(type)
            type = array[1] if array else type.element_type
        steps.append((None if index == _DYNAMIC_INDEX else Bits(index, 32), m.shapes.size(type)))
    return target.layout.pointer(space).index_bits, steps
