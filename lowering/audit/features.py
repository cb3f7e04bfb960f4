"""What is unusual about a case, in words: failures that share a cause share these."""

from __future__ import annotations

from collections.abc import Iterator

from lowering.audit.grammar import RULES, Function
from lowering.audit.grammar.buffer import ONE, ZERO, Buffer, Number
from lowering.audit.grammar.types import ALIGNMENTS, ELEMENTS

# The values that a shrunk number is rounded down to, where its exact value does not matter.
LADDER = (2, 3, 4, 8, 16, 64, 256, 1 << 12, 1 << 16, 1 << 24, 1 << 31, 1 << 32, 1 << 62)
_PLAIN_ELEMENTS = ("f32", "i32")


def edges_of(function: Function) -> frozenset[str]:
    """How a case departs from the plainest one. Those of a minimal case are what triggers it."""
    return frozenset(_edges(function))


def signatures_of(function: Function) -> list[frozenset[str]]:
    """For each step, its op and what is unusual about it."""
    return [frozenset([step.op, *RULES[step.op].edges(step)]) for step in function.case.steps]


def oddest_step(function: Function) -> frozenset[str]:
    """The signature of the step that is likeliest to spoil a run; of equals, the last."""
    return max(signatures_of(function)[::-1], key=len)


def traits_of(function: Function) -> frozenset[str]:
    """Its edges, and the plain or exact facts that a trigger may also depend on."""
    traits = set(_edges(function))
    for step in function.case.steps:
        traits |= {f"{step.op} form {step.form}", f"alignment = {step.alignment}"}
    for type in function.buffers:
        traits |= {f"rank = {type.rank}", type.element, f"space {type.space}"}
        traits.add("identity" if type.layout is None else "strided")
        traits.add("static" if type.is_static else "dynamic")
        for d, size in enumerate(type.shape):
            traits |= {f"size = {size}", f"size {d} = {size}", f"size {d - type.rank} = {size}"}
    return frozenset(traits)


def gist(triggers: frozenset[str]) -> frozenset[str]:
    """Less the ranks and magnitudes, in which minimal cases of one cause may well differ."""
    sized = "too large for index" in triggers
    vague = ("rank", "size >=", "step on", *(("size =", "unusual") if sized else ()))
    return frozenset(trigger for trigger in triggers if not trigger.startswith(vague))


def complexity(function: Function) -> tuple[int, int, int, int, int, str]:
    """The order in which the shrinker prefers cases."""
    text = function.text()
    # Rank 1 is plainer than rank 0, which is plainer than rank 2.
    ranks = sum(2 * type.rank or 3 for type in function.buffers)
    sizes = [size.value for type in function.buffers for size in type.shape]
    steps = function.case.steps
    oddity = sum(_place(step.form, RULES[step.op].forms) for step in steps)
    oddity += sum(_place(step.alignment, ALIGNMENTS) for step in steps)
    oddity += sum(size > 1 << 16 and size not in LADDER for size in sizes)
    oddity += sum(_place(type.element, ELEMENTS) for type in function.buffers)
    return (
        len(steps),
        len(gist(edges_of(function))),
        ranks,
        oddity,
        len(text) + sum(sizes),
        text,
    )


def _place(item: object, preferred: tuple[object, ...]) -> int:
    return preferred.index(item) if item in preferred else len(preferred)


def _edges(function: Function) -> Iterator[str]:
    if function.case.constants:
        yield "constant operands"
    if function.oversize:
        yield "too large for index"
    for step in function.case.steps:
        yield step.op
        yield from RULES[step.op].edges(step)
        if step.form:
            yield step.form
        if step.alignment:
            yield "alignment"
    for type in function.buffers:
        yield from _type_edges(type)


def _type_edges(type: Buffer) -> Iterator[str]:
    if type.element not in _PLAIN_ELEMENTS:
        yield from ("unusual element", type.element)
    if type.space:
        yield "memory space"
    if not type.ranked:
        yield "unranked"
        return
    yield from (f"rank >= {rank}" for rank in range(2, type.rank + 1))
    if not type.rank:
        yield "rank 0"
    if sum(size.dynamic for size in type.shape) > 1:
        yield "several dynamic sizes"
    for size in type.shape:
        yield from _size_edges(size)
    if type.layout is not None:
        yield "strided"
        if type.offset != ZERO:
            yield "offset"
        if type.offset.dynamic:
            yield "dynamic offset"
        for stride in type.layout:
            if stride.dynamic or stride.value < 0:
                yield "stride may be negative"
            if not stride.dynamic and stride.value <= 0:
                yield "negative stride" if stride.value else "zero stride"
            elif abs(stride.value) >= 1 << 31:
                yield "large stride"


def _size_edges(size: Number) -> Iterator[str]:
    if size.dynamic:
        yield "dynamic size"
    elif size in (ZERO, ONE) or (size.value not in LADDER and size.value < 1 << 16):
        yield f"size = {size}"
    if not size.dynamic:
        yield from (f"size >= {rung}" for rung in LADDER[1:] if size.value >= rung)
