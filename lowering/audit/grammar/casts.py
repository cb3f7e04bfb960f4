"""Ops that give a buffer another type and keep its elements where they are."""

from __future__ import annotations

from lowering.audit.grammar.allocation import draw_rank_erasure, erase_rank
from lowering.audit.grammar.buffer import ZERO, Buffer, Number, Numbers
from lowering.audit.grammar.case import RULES, Function, Rule, Step, require
from lowering.audit.grammar.choices import Choices
from lowering.audit.grammar.types import ALIGNMENTS, SPACES, draw_layout, draw_shape

_CASTS = ("", "to unranked", "unranked", "state sizes", "hide layout", "state layout")


def _with_dynamic(numbers: Numbers, dynamic: bool) -> Numbers:
    return tuple(Number(n.value, dynamic) for n in numbers)


def _write_cast(step: Step, f: Function) -> None:
    result = f.type._replace(ranked=step.form != "to unranked")
    erase_rank(step, f)
    source = f.type
    if source.ranked and step.form in ("", "state sizes"):
        result = result._replace(shape=_with_dynamic(source.shape, not step.form))
    elif step.form in ("hide layout", "state layout"):
        hide = step.form == "hide layout"
        offset = Number(source.offset.value, hide)
        result = result._replace(layout=_with_dynamic(source.strides, hide), offset=offset)
    require(source.ranked or result.ranked)
    f.define(f"memref.cast {f.value} : {source} to {result}", result, f.owner)


RULES["memref.cast"] = Rule(
    lambda _, choose: Step("memref.cast", choose.pick("cast", _CASTS, 0.85)),
    _write_cast,
    takes_unranked=True,
    is_view=True,
    weight=4,
)


def _draw_space_cast(type: Buffer, choose: Choices) -> Step:
    space = choose.detail("new space", [space for space in SPACES if space != type.space])
    return Step("memref.memory_space_cast", draw_rank_erasure(choose), number=Number(space))


def _write_space_cast(step: Step, f: Function) -> None:
    erase_rank(step, f)
    require(step.number.value in SPACES and not step.number.dynamic)
    result = f.type._replace(space=step.number.value)
    f.define(f"memref.memory_space_cast {f.value} : {f.type} to {result}", result)


RULES["memref.memory_space_cast"] = Rule(
    _draw_space_cast, _write_space_cast, takes_unranked=True, is_view=True, weight=1
)


def _draw_reinterpret(type: Buffer, choose: Choices) -> Step:
    other = draw_layout(choose, Buffer(draw_shape(choose, "new ")), "new ")
    return Step("memref.reinterpret_cast", draw_rank_erasure(choose), other=other)


def _write_reinterpret(step: Step, f: Function) -> None:
    assert step.other is not None
    erase_rank(step, f)
    result = step.other._replace(element=f.type.element, space=f.type.space)
    # An argument stands for a buffer of any length; one that the case made has its own.
    require(f.is_first or not result.count or result.reach()[1] <= f.type.count)
    value = f.value
    fields = (
        f"offset: {f.mixed((result.offset,))}, sizes: {f.mixed(result.shape)}, "
        f"strides: {f.mixed(result.strides)}"
    )
    f.define(f"memref.reinterpret_cast {value} to {fields} : {f.type} to {result}", result)


RULES["memref.reinterpret_cast"] = Rule(
    _draw_reinterpret, _write_reinterpret, takes_unranked=True, is_view=True, weight=4
)


def _draw_assumption(type: Buffer, choose: Choices) -> Step:
    alignment = choose.detail("alignment", ALIGNMENTS[1:6], 0.8)
    return Step("memref.assume_alignment", alignment=alignment)


def _write_assumption(step: Step, f: Function) -> None:
    # Only an argument can be trusted to be aligned.
    require(step.alignment and f.is_first)
    require(f.type.offset.dynamic or f.type.offset == ZERO or f.type.offset.value % 4096 == 0)
    text = f"memref.assume_alignment {f.value}, {step.alignment} : {f.type}"
    if f.dialect.version >= 21:
        f.define(text, f.type, f.owner)
    else:
        f.do(text)


RULES["memref.assume_alignment"] = Rule(_draw_assumption, _write_assumption, is_view=True, weight=1)


def _write_distinct(step: Step, f: Function) -> None:
    f.since(22)
    values = f"{f.value}, {f.memref_argument(f.type)}"
    text = f"memref.distinct_objects {values} : {f.type}, {f.type}"
    other = f.fresh().replace("%", "%other")
    f.types[other] = str(f.type)
    f.define(text, f.type, f.owner, also=f", {other}")


RULES["memref.distinct_objects"] = Rule(
    lambda *_: Step("memref.distinct_objects"), _write_distinct, is_view=True, weight=1
)
