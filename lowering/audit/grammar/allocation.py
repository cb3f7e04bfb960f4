"""Ops that make and free buffers: the stack, the heap and globals."""

from __future__ import annotations

from lowering.audit.grammar.buffer import ONE, Buffer, Number
from lowering.audit.grammar.case import RULES, SYMBOL, Function, Rule, Step, attributes, require
from lowering.audit.grammar.choices import Choices
from lowering.audit.grammar.types import ALIGNMENTS, draw_shape

_GLOBAL_FORMS = ("", "zeros", "external", "constant", "public")
# A printer may spell out an initial value element by element.
_MAX_INITIALISED = 1 << 12


def allocation_operands(f: Function) -> str:
    """The sizes and the layout's symbols of an allocation of the case's first type."""
    type = f.type
    f.allocating(type)
    sizes = f.dynamic_operands(type.shape)
    symbols = f.dynamic_operands((type.offset, *(type.layout or ())))
    return f"({sizes})[{symbols}]" if symbols else f"({sizes})"


def _allocation_rule(op: str, owner: str | None) -> Rule:
    def draw(type: Buffer, choose: Choices) -> Step:
        return Step(op, alignment=choose.detail("alignment", ALIGNMENTS))

    def write(step: Step, f: Function) -> None:
        f.define(f"{op}{allocation_operands(f)}{attributes(step)} : {f.type}", f.type, owner)

    return Rule(draw, write, allocates=True, weight=12)


RULES["memref.alloca"] = _allocation_rule("memref.alloca", None)
RULES["memref.alloc"] = _allocation_rule("memref.alloc", "heap")


def draw_rank_erasure(choose: Choices) -> str:
    return choose.pick("unranked", ("", "unranked"), 0.2)


def erase_rank(step: Step, f: Function) -> None:
    """Make the function's argument unranked, if the step's form asks for it."""
    if step.form == "unranked":
        require(f.is_first)
        f.type = f.type._replace(ranked=False)


def _write_dealloc(step: Step, f: Function) -> None:
    require(f.owner in ("any", "heap"))
    erase_rank(step, f)
    f.do(f"memref.dealloc {f.value} : {f.type}")
    f.end()


RULES["memref.dealloc"] = Rule(
    lambda _, choose: Step("memref.dealloc", draw_rank_erasure(choose)),
    _write_dealloc,
    takes_unranked=True,
)


def _draw_realloc(type: Buffer, choose: Choices) -> Step:
    other = Buffer(draw_shape(choose, "new ", 1))
    if choose.detail("growth", (False, True)):
        other = Buffer((other.shape[0].plus(Number(type.count)),))
    return Step("memref.realloc", other=other, alignment=choose.detail("alignment", ALIGNMENTS))


def _write_realloc(step: Step, f: Function) -> None:
    assert step.other is not None
    source, result = f.type, f.type.with_shape(step.other.shape)
    require(f.owner in ("any", "heap") and source.layout is None)
    require(source.rank == result.rank == 1)
    value = f.value
    f.allocating(result)
    size = f"({f.dynamic_operands(result.shape)})".replace("()", "")
    text = f"memref.realloc {value}{size}{attributes(step)} : {source} to {result}"
    f.define(text, result, "heap")


RULES["memref.realloc"] = Rule(
    _draw_realloc,
    _write_realloc,
    fit=lambda type: type.with_shape(type.shape[:1] or (ONE,)),
    is_view=True,
)


def _static(type: Buffer) -> Buffer:
    def stated(numbers: tuple[Number, ...]) -> tuple[Number, ...]:
        return tuple(Number(n.value) for n in numbers)

    layout = None if type.layout is None else stated(type.layout)
    return type._replace(shape=stated(type.shape), layout=layout, offset=Number(type.offset.value))


def _write_global(step: Step, f: Function) -> None:
    type = f.type
    require(type.is_static and "[" not in type.element)
    f.allocating(type)
    initial = "" if step.form == "external" else " = uninitialized"
    if step.form in ("zeros", "constant"):
        require(type.element[0] in "ifbu" and type.count > 0 and type.reach()[1] < _MAX_INITIALISED)
        initial = " = dense<0>" if type.element[0] in "iu" else " = dense<0.0>"
    prefix = {"public": "", "constant": '"private" constant '}.get(step.form, '"private" ')
    f.symbols.append(f"memref.global {prefix}{SYMBOL}_data : {type}{initial}{attributes(step)}")
    f.define(f"memref.get_global {SYMBOL}_data : {type}", type)
    f.writable = step.form != "constant"


def _draw_global(type: Buffer, choose: Choices) -> Step:
    form = choose.detail("definition", _GLOBAL_FORMS, 0.7)
    return Step("memref.get_global", form, alignment=choose.detail("alignment", ALIGNMENTS))


RULES["memref.get_global"] = Rule(_draw_global, _write_global, _static, allocates=True, weight=4)


def _write_scope(step: Step, f: Function) -> None:
    type = f.type
    inner = f"%inner = memref.alloca{allocation_operands(f)} : {type}"
    require(not f.oversize)
    f.check(type)
    f.types["%inner"] = str(type)
    if step.form == "result":
        passed = f"memref.alloca_scope.return {f.argument('index')} : index"
        f.returning(f"memref.alloca_scope -> index {{\n  {inner}\n  {passed}\n}}", "index")
    else:
        f.do(f"memref.alloca_scope {{\n  {inner}\n}}")
    f.end()


RULES["memref.alloca_scope"] = Rule(
    lambda _, choose: Step("memref.alloca_scope", choose.detail("result", ("", "result"))),
    _write_scope,
    fit=lambda type: type.with_shape(type.shape),
    allocates=True,
    weight=1,
)
