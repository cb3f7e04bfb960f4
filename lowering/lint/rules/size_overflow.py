"""`size-overflow`: a size that provably does not fit `index`."""

from __future__ import annotations

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import memory
from lowering.lint.frame import Frame
from lowering.lint.program import FUNCTIONS, Function, Module, Node, Program
from lowering.lint.site import Context, Rule, Settings, shape_text
from lowering.lint.world import ALLOCATIONS, is_empty
from lowering.report import Finding
from lowering.semantics.buffers import laid_out
from lowering.semantics.values import signed_max
from lowering.smt import Cond, Term

_REMEDY = "split the buffer, or lower with a wider index"
_MAKERS = (ALLOCATIONS - {"bufferization.clone"}) | memory.VIEWS


def _bytes(module: Module, type: ir.Type, sizes: tuple[Term, ...]) -> Term:
    """What a new buffer takes. Where layout or element is unknown, the least that it may."""
    elements = smt.product(sizes)
    try:
        facts = module.facts(type)
        if not facts.is_identity and None not in (*facts.strides, facts.offset):
            dynamic = (size for size, n in zip(sizes, facts.shape, strict=True) if n is None)
            elements = laid_out(facts, dynamic).span
        elif not facts.is_identity:
            elements = 0
        return elements * module.target.storage(facts.element).size
    except UnsupportedError:
        return elements


def _stated_types(node: Node) -> list[ir.Type]:
    if node.name == "memref.global":
        return [node.op.attributes["type"].value.maybe_downcast()]
    if node.name in FUNCTIONS:
        function = node.block.function.module.symbols[node.op.attributes["sym_name"].value]
        # What a call passes is reported where it is made.
        if isinstance(function, Function) and function.body and not function.is_called:
            return [argument.type for argument in function.body[0].block.arguments]
        return []
    return [node.op.results[0].type]


def _static_fault(program: Program, node: Node, type: ir.Type) -> str | None:
    module, shape = node.block.function.module, program.shape(type)
    if shape is None:
        return None
    limit = signed_max(module.target.index_width)
    known = tuple(size for size in shape if size is not None)
    # A view takes no bytes of its own.
    if known == shape and node.name not in memory.VIEWS:
        total = _bytes(module, type, known)
        if isinstance(total, int) and total > limit:
            return f"'{type}' takes {_number(total)} bytes, which does not fit"
    largest = max(known, default=0)
    return f"the size {largest} of '{type}' does not fit" if largest > limit else None


def _number(value: int) -> str:
    return str(value) if value.bit_length() < 256 else f"over 2^{value.bit_length() - 1}"


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    types = _stated_types(node)
    if node.name in ALLOCATIONS and None in (program.shape(types[0]) or ()):
        return True
    return any(_static_fault(program, node, type) for type in types)


def _hazards(frame: Frame, buffer: ir.Value) -> tuple[Term, list[Cond]]:
    module, sizes = frame.function.module, frame.memref(buffer).sizes or ()
    limit = signed_max(module.target.index_width)
    unfit = smt.any_of(*[smt.negate(smt.within(size, 0, limit)) for size in sizes])
    if sum(not isinstance(size, int) for size in sizes) > 8:
        return 0, [unfit]
    total = _bytes(module, buffer.type, sizes)
    return total, [unfit, smt.all_of(smt.gt(total, limit), smt.negate(is_empty(sizes)))]


def _check(context: Context, node: Node) -> Finding | None:
    frame = context.frame
    index = f"a {frame.function.module.target.index_width}-bit index"
    # No pass can lower these, whether or not they are reached.
    for type in _stated_types(node):
        if fault := _static_fault(frame.program, node, type):
            return context.finding(node, f"{fault} {index}", _REMEDY)
    buffer, path = node.op.results[0], frame.path(node)
    total, (unfit, *too_many) = _hazards(frame, buffer)
    hazard = smt.any_of(unfit, *too_many)
    if not context.reasoner.must(path, hazard):
        return None
    if (witness := context.reasoner.can(path, hazard, trusting=True)) is None:
        return None
    model = witness.model
    sizes = [model.value(size) for size in frame.memref(buffer).sizes or ()]
    if min(sizes) < 0:
        message = f"{node.name} is given the negative size {min(sizes)}"
        return context.finding(node, message + context.when(witness), "a size is never below 0")
    message = f"{node.name} of shape {shape_text(sizes)} "
    if model.holds(unfit):
        message += "has a size that"
    else:
        message += f"takes {_number(model.value(total))} bytes, which"
    return context.finding(node, f"{message} does not fit {index}{context.when(witness)}", _REMEDY)


RULE = Rule(
    "size-overflow",
    "A size does not fit index at the chosen width.",
    _MAKERS | FUNCTIONS | {"memref.global"},
    _concerns,
    _check,
)
