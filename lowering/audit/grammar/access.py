"""Ops that read and write elements, or ask about a memref."""

from __future__ import annotations

from collections.abc import Callable

from lowering.audit.grammar.allocation import draw_rank_erasure, erase_rank
from lowering.audit.grammar.buffer import ONE, Buffer, Number, Numbers, listed
from lowering.audit.grammar.case import RULES, Function, Rule, Step, attributes, require
from lowering.audit.grammar.choices import Choices
from lowering.audit.grammar.types import ALIGNMENTS, draw_layout

_INTEGER_ATOMICS = ("addi", "assign", "maxs", "maxu", "mins", "minu", "ori", "andi")
_FLOAT_ATOMICS = ("addf", "assign")
_ATOMIC_ELEMENTS = ("f32", "i32", "i64", "i8", "i16", "f64", "f16")
_PREFETCHES = ("", "write, locality<0>, data", "read, locality<1>, instr")


def _not_empty(type: Buffer) -> Buffer:
    shape = tuple(size._replace(value=size.value or 1) for size in type.shape)
    return type._replace(shape=shape).grounded()


def _draw_indices(type: Buffer, choose: Choices) -> tuple[Numbers, ...]:
    style = choose.pick("indices", ("dynamic", "last", "first", "mixed"), 0.3)
    indices = []
    for d, size in enumerate(type.shape):
        last = size.value - 1
        value = {"first": 0, "last": last}.get(style, choose.number(1, 0, max(last, 0)))
        indices.append(Number(value, style == "dynamic" or (style == "mixed" and d % 2 == 0)))
    return (tuple(indices),)


def _element_at(step: Step, f: Function) -> str:
    (indices,) = step.lists
    require(len(indices) == f.type.rank)
    require(all(0 <= i.value < size.value for i, size in zip(indices, f.type.shape, strict=True)))
    return f"{f.value}[{listed(map(f.operand, indices))}]"


def _draw_plain_access(op: str) -> Callable[[Buffer, Choices], Step]:
    def draw(type: Buffer, choose: Choices) -> Step:
        form = choose.detail("nontemporal", ("", "nontemporal"), 0.1)
        alignment = choose.detail("alignment", ALIGNMENTS[:5], 0.1)
        return Step(op, form, _draw_indices(type, choose), alignment=alignment)

    return draw


def _access_attributes(step: Step, f: Function) -> str:
    if step.alignment:
        f.since(22)
    return attributes(step, *["nontemporal = true"] * bool(step.form))


def _write_load(step: Step, f: Function) -> None:
    text = f"memref.load {_element_at(step, f)}{_access_attributes(step, f)} : {f.type}"
    f.returning(text, f.type.element)


def _write_store(step: Step, f: Function) -> None:
    require(f.writable)
    place = _element_at(step, f) + _access_attributes(step, f)
    f.do(f"memref.store {f.argument(f.type.element)}, {place} : {f.type}")


RULES["memref.load"] = Rule(_draw_plain_access("memref.load"), _write_load, _not_empty, weight=6)
RULES["memref.store"] = Rule(_draw_plain_access("memref.store"), _write_store, _not_empty, weight=5)


def _fit_atomic(type: Buffer) -> Buffer:
    element = type.element if type.element in _ATOMIC_ELEMENTS else "i32"
    return _not_empty(type)._replace(element=element)


def _atomic_kinds(type: Buffer) -> tuple[str, ...]:
    return _FLOAT_ATOMICS if type.element[0] == "f" else _INTEGER_ATOMICS


def _draw_atomic(type: Buffer, choose: Choices) -> Step:
    kind = choose.detail(f"kind {type.element[0]}", ("", *_atomic_kinds(type)[1:]), 0.8)
    return Step("memref.atomic_rmw", kind, _draw_indices(type, choose))


def _write_atomic(step: Step, f: Function) -> None:
    type, kinds = f.type, _atomic_kinds(f.type)
    require(f.writable and type.element in _ATOMIC_ELEMENTS and step.form in ("", *kinds))
    place = _element_at(step, f)
    operands = f"{step.form or kinds[0]} {f.argument(type.element)}, {place}"
    signature = f"({type.element}, {type}) -> {type.element}"
    f.returning(f"memref.atomic_rmw {operands} : {signature}", type.element)


def _write_generic_atomic(step: Step, f: Function) -> None:
    element = f.type.element
    require(f.writable and element in _ATOMIC_ELEMENTS)
    header = f"memref.generic_atomic_rmw {_element_at(step, f)} : {f.type}"
    value, body = f.argument(element), ""
    if step.form != "yields an outer value":
        # The plain body is lowered already, since MLIR's conversion takes no other.
        plain = "llvm.fmul" if element[0] == "f" else "llvm.mul"
        multiply = f"arith.mul{element[0]}" if step.form else plain
        value, body = "%new", f"  %new = {multiply} %old, {value} : {element}\n"
    body += f"  memref.atomic_yield {value} : {element}\n"
    f.returning(f"{header} {{\n^bb0(%old: {element}):\n{body}}}", element)


def _draw_generic_atomic(type: Buffer, choose: Choices) -> Step:
    form = choose.detail("body", ("", "arith in the body", "yields an outer value"))
    return Step("memref.generic_atomic_rmw", form, _draw_indices(type, choose))


RULES["memref.atomic_rmw"] = Rule(_draw_atomic, _write_atomic, _fit_atomic, weight=1)
RULES["memref.generic_atomic_rmw"] = Rule(
    _draw_generic_atomic,
    _write_generic_atomic,
    # The plain element is an integer, since `cmpxchg` takes no floats.
    lambda type: _fit_atomic(type._replace(element=type.element.replace("f32", "i32"))),
    weight=1,
)


def _draw_prefetch(type: Buffer, choose: Choices) -> Step:
    return Step("memref.prefetch", choose.detail("hint", _PREFETCHES), _draw_indices(type, choose))


def _write_prefetch(step: Step, f: Function) -> None:
    hint = step.form or "read, locality<3>, data"
    f.do(f"memref.prefetch {_element_at(step, f)}, {hint} : {f.type}")


RULES["memref.prefetch"] = Rule(_draw_prefetch, _write_prefetch, _not_empty, weight=1)


def _draw_copy(type: Buffer, choose: Choices) -> Step:
    other = draw_layout(choose, type.with_shape(type.shape), "other ")
    other = other._replace(space=choose.detail("other space", (type.space, 0, 1), 0.1))
    # Unranked copies differ in little but their element, so few are drawn.
    form = choose.pick("unranked", ("", "unranked"), 0.03) or choose.pick("direction", ("", "into"))
    return Step("memref.copy", form, other=other)


def _write_copy(step: Step, f: Function) -> None:
    assert step.other is not None
    erase_rank(step, f)
    require(step.other.rank == f.type.rank)
    other = step.other._replace(shape=f.type.shape, element=f.type.element, ranked=f.type.ranked)
    sides = [(f.value, f.type), (f.memref_argument(other.grounded()), other.grounded())]
    require(f.writable or step.form != "into")
    (source, source_type), (target, target_type) = sides[::-1] if step.form == "into" else sides
    require(not _may_overlap_itself(target_type))
    f.do(f"memref.copy {source}, {target} : {source_type} to {target_type}")


def _may_overlap_itself(type: Buffer) -> bool:
    steps = zip(type.strides, type.shape, strict=True)
    span = 0
    for stride, size in sorted((abs(a.value), b.value) for a, b in steps if b.value > 1):
        if stride <= span and type.count:
            return True
        span += stride * (size - 1)
    return False


RULES["memref.copy"] = Rule(_draw_copy, _write_copy, takes_unranked=True, weight=3)


def _draw_dim(type: Buffer, choose: Choices) -> Step:
    options = [*map(Number, range(type.rank)), Number(0, True)]
    return Step("memref.dim", draw_rank_erasure(choose), number=choose.pick("index", options, 0.8))


def _write_dim(step: Step, f: Function) -> None:
    erase_rank(step, f)
    require(0 <= step.number.value < f.type.rank)
    f.returning(f"memref.dim {f.value}, {f.operand(step.number)} : {f.type}", "index")


RULES["memref.dim"] = Rule(
    _draw_dim,
    _write_dim,
    fit=lambda type: type if type.rank else type.with_shape((ONE,)),
    takes_unranked=True,
)


def _query_rule(op: str, suffix: str, unranked_since: int) -> Rule:
    def write(step: Step, f: Function) -> None:
        erase_rank(step, f)
        if not f.type.ranked:
            f.since(unranked_since)
        f.returning(f"{op} {f.value} : {f.type}{suffix}", "index")

    def draw(type: Buffer, choose: Choices) -> Step:
        return Step(op, draw_rank_erasure(choose))

    return Rule(draw, write, takes_unranked=True, weight=1)


RULES["memref.rank"] = _query_rule("memref.rank", "", 17)
RULES["memref.extract_aligned_pointer_as_index"] = _query_rule(
    "memref.extract_aligned_pointer_as_index", " -> index", 19
)


def _write_metadata(step: Step, f: Function) -> None:
    types = [f.type.with_shape(()), *["index"] * (1 + 2 * f.type.rank)]
    f.returning(f"{step.op} {f.value} : {f.type} -> {listed(types)}", *types)


RULES["memref.extract_strided_metadata"] = Rule(
    lambda *_: Step("memref.extract_strided_metadata"), _write_metadata
)
