"""`size-overflow`: a size that provably does not fit `index`."""

from __future__ import annotations

from mlir import ir

from lowering import smt
from lowering.ir.target import Target
from lowering.ir.types import UnsupportedError
from lowering.lint import memory
from lowering.lint.certainty import certain
from lowering.lint.frame import Frame
from lowering.lint.paths import has_tests
from lowering.lint.program import FUNCTIONS, Function, Node, Program
from lowering.lint.site import Context, Rule, Settings, number_text, shape_text
from lowering.lint.unknowns import product, size_limit
from lowering.lint.world import ALLOCATIONS, Kind, is_empty
from lowering.report import Finding
from lowering.semantics.buffers import laid_out
from lowering.semantics.values import signed_max
from lowering.smt import Cond, Term

_REMEDY = "split the buffer, or lower with a wider index"
_MAKERS = (ALLOCATIONS - {"bufferization.clone"}) | memory.VIEWS
# Ops whose dynamic sizes are not bounded by those of another buffer.
_SIZED = ALLOCATIONS | {"memref.reinterpret_cast"}


def _bytes(program: Program, target: Target, type: ir.Type, sizes: tuple[Term, ...]) -> Term:
    """What a new buffer takes. Where layout or element is unknown, the least that it may."""
    elements = product(sizes)
    try:
        facts = program.facts(type)
        if not facts.is_identity and None not in (*facts.strides, facts.offset):
            dynamic = (size for size, n in zip(sizes, facts.shape, strict=True) if n is None)
            elements = laid_out(facts, dynamic).span
        elif not facts.is_identity:
            elements = 0
        return elements * target.storage(facts.element).size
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
    # A view takes no bytes of its own.
    return program.once(
        _fault_of, node.block.function.module.target, type, node.name in memory.VIEWS
    )


def _fault_of(program: Program, target: Target, type: ir.Type, is_view: bool) -> str | None:
    shape, limit = program.shape(type), signed_max(target.index_width)
    known = tuple(size for size in shape or () if size is not None)
    if known == shape and not is_view:
        total = _bytes(program, target, type, known)
        if isinstance(total, int) and total > limit:
            return f"'{type}' takes {number_text(total)} bytes, which does not fit"
    largest = max(known, default=0)
    return f"the size {largest} of '{type}' does not fit" if largest > limit else None


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    types = _stated_types(node)
    if node.name in _SIZED and None in (program.shape(types[0]) or ()):
        return True
    return any(_static_fault(program, node, type) for type in types)


def _is_plainly_small(context: Context, node: Node, sizes: tuple[Term, ...]) -> bool:
    """Whether a sample run gets here with sizes that fit, which spares building the formulas."""
    frame = context.frame
    values = tuple(map(frame.world.samples[0].value, sizes))
    target, type = frame.function.module.target, node.op.results[0].type
    total = frame.program.once(_bytes, target, type, values)
    fits = all(isinstance(n, int) and 0 <= n <= size_limit(frame) for n in (total, *values))
    is_uniform = Kind.COUNTER not in frame.world.kinds(*sizes)
    return fits and (values == sizes or (is_uniform and not has_tests(frame, node)))


def _too_large(frame: Frame, node: Node, sizes: tuple[Term, ...]) -> tuple[Cond, Term, Cond]:
    """When a size does not fit, the bytes allocated, and when either does not."""
    target, limit = frame.function.module.target, size_limit(frame)
    type = node.op.results[0].type
    total = _bytes(frame.program, target, type, sizes) if node.name in ALLOCATIONS else 0
    unfit = smt.any_of(*[smt.negate(smt.within(size, 0, limit)) for size in sizes])
    return unfit, total, smt.any_of(unfit, smt.gt(total, limit))


def _hazard(frame: Frame, settings: Settings, node: Node) -> Cond:
    """Any other op is at fault in its type, and so in the first call already."""
    if node.name not in _SIZED:
        return False
    return _too_large(frame, node, frame.memref(node.op.results[0]).sizes or ())[-1]


def _check(context: Context, node: Node) -> Finding | None:
    frame = context.frame
    index = f"a {frame.function.module.target.index_width}-bit index"
    # No pass can lower these, whether or not they are reached.
    for type in _stated_types(node):
        if fault := _static_fault(frame.program, node, type):
            return context.finding(node, f"{fault} {index}", _REMEDY)
    terms = frame.memref(node.op.results[0]).sizes or ()
    if _is_plainly_small(context, node, terms):
        return None
    unfit, total, hazard = _too_large(frame, node, terms)
    witness = certain(context, node, hazard, trusting=True)
    is_certain = witness is not None
    if not is_certain and context.must(node, smt.any_of(hazard, is_empty(terms))):
        witness = context.can(node, hazard, trusting=True)
    if witness is None:
        return None
    model = witness.model
    sizes = [model.value(size) for size in terms]
    shaped, remedy = f"{node.name} of shape {shape_text(sizes)}", _REMEDY
    if min(sizes) < 0:
        message = f"{node.name} is given the negative size {min(sizes)}"
        remedy = "a size is never below 0"
    elif model.holds(unfit):
        message = f"{shaped} has a size that does not fit {index}"
    else:
        taken = number_text(model.value(total))
        message = f"{shaped} takes {taken} bytes, which does not fit {index}"
    return context.finding(node, message + context.when(witness), remedy, is_certain=is_certain)


RULE = Rule(
    "size-overflow",
    "A size does not fit index at the chosen width.",
    _MAKERS | FUNCTIONS | {"memref.global"},
    _concerns,
    _check,
    _hazard,
)
