"""The cases that are one step simpler than a given one."""

from __future__ import annotations

from collections.abc import Iterator

from lowering.audit.features import LADDER, complexity
from lowering.audit.grammar import RULES, Case, Function, Step, write
from lowering.audit.grammar.buffer import ONE, ZERO, Buffer, Number, Numbers
from lowering.audit.grammar.types import ALIGNMENTS, ELEMENTS

_TWO = Number(2)


def simpler_than(function: Function) -> list[Function]:
    """Valid cases only, the simplest first."""
    bound = complexity(function)
    written = (write(case, function.dialect) for case in set(_cases(function)))
    by_order = {complexity(f): f for f in sorted(filter(None, written), key=lambda f: str(f.case))}
    return [by_order[order] for order in sorted(by_order) if order < bound]


def with_shape(case: Case, shape: Numbers) -> Case:
    """The case on a buffer of another shape, whose rank may differ too."""
    rank = case.start.rank

    def adapted(type: Buffer) -> Buffer:
        layout = type.layout
        if layout is not None and len(shape) != rank:
            layout = tuple(stride.times(_TWO) for stride in Buffer(shape).strides)
        return type._replace(shape=shape, layout=layout).grounded()

    def step_for(step: Step) -> Step:
        if len(shape) != rank:
            step = step._replace(lists=((Number(0, True),) * len(shape),) * len(step.lists))
        follows = step.other is not None and step.other.rank == rank and not RULES[step.op].is_view
        return step._replace(other=adapted(step.other)) if step.other and follows else step

    return case._replace(start=adapted(case.start), steps=tuple(map(step_for, case.steps)))


def _cases(function: Function) -> Iterator[Case]:
    case = function.case
    steps = case.steps
    yield case._replace(constants=False)
    for cut in range(1, len(steps)):
        yield case._replace(steps=steps[:cut])
        yield case._replace(steps=_without(steps, cut))
        if before := write(case._replace(steps=steps[:cut]), function.dialect):
            yield case._replace(start=before.type, steps=steps[cut:])
            yield case._replace(start=before.type, steps=steps[cut : cut + 1])
    # An op's lists have a number for each dimension, so they change along with the type.
    plain = tuple(_plain_lists(step) for step in steps)
    for start in _types(case.start):
        yield case._replace(start=start)
        yield case._replace(start=start, steps=plain)
    if case.start.rank != 1:
        yield with_shape(case, (_rounded_up(case.start.count),))
    for d in range(case.start.rank):
        shorter = tuple(_step_without(step, d, case.start.rank) for step in steps)
        yield case._replace(start=_type_without(case.start, d), steps=shorter)
        # An op that changes the rank needs a dimension dropped on both sides.
        if (other := steps[0].other) is not None and other.rank != case.start.rank:
            for e in range(other.rank):
                shorter = _replaced(steps, 0, _step_without(steps[0], e, other.rank))
                yield case._replace(start=_type_without(case.start, d), steps=shorter)
    for position, step in enumerate(steps):
        for simpler in _steps(step):
            yield case._replace(steps=_replaced(steps, position, simpler))


def _steps(step: Step) -> Iterator[Step]:
    yield from (step._replace(form=form) for form in RULES[step.op].forms)
    yield from (step._replace(alignment=n) for n in ALIGNMENTS[:4] if step.alignment)
    yield from (step._replace(number=n) for n in (ZERO, ONE, Number(step.number.value)))
    yield _plain_lists(step)
    for position, numbers in enumerate(step.lists):
        for simpler in _each_changed(numbers, (ZERO, ONE)):
            yield step._replace(lists=_replaced(step.lists, position, simpler))
    if step.other is not None:
        yield from (step._replace(other=other) for other in _types(step.other))
        for d in range(step.other.rank):
            yield _step_without(step, d, step.other.rank)


def _plain_lists(step: Step) -> Step:
    """With every index and offset 0, and every step 1; for a subview, sizes of at most 2."""
    if len(step.lists) == 4:
        offsets, sizes, steps, dropped = step.lists
        small = tuple(n._replace(value=min(n.value, 2)) for n in sizes)
        lists = (_all(offsets, 0), small, _all(steps, 1), dropped)
        return step._replace(lists=lists)
    return step._replace(lists=tuple(_all(numbers, 0) for numbers in step.lists))


def _all(numbers: Numbers, value: int) -> Numbers:
    return tuple(n._replace(value=value) for n in numbers)


def _types(type: Buffer) -> Iterator[Buffer]:
    identity = type._replace(layout=None, offset=ZERO)
    small = tuple(n._replace(value=min(n.value, 2)) for n in type.shape)
    yield from (identity, type._replace(ranked=True))
    yield from (type._replace(space=space) for space in (0, 1))
    yield from (
        type._replace(element=element) for element in ELEMENTS[: ELEMENTS.index(type.element)]
    )
    yield Buffer(small)
    for shape in (small, (_TWO,) * type.rank, *_each_changed(type.shape, (_TWO,))):
        yield type._replace(shape=shape).grounded()
    if type.layout is not None:
        yield type._replace(layout=identity.strides, offset=ZERO)
        for offset in (ZERO, ONE, Number(0, True)):
            yield type._replace(offset=offset).grounded()
        for layout in _each_changed(type.layout, (ONE, Number(1, True), Number(-1))):
            yield type._replace(layout=layout).grounded()
            yield type._replace(layout=layout, offset=ZERO).grounded()


def _each_changed(numbers: Numbers, plain: Numbers) -> Iterator[Numbers]:
    for position, number in enumerate(numbers):
        # A `?` becomes 3 where 2 would make two strides equal.
        lower = [Number(n) for n in LADDER if n < (4 if number.dynamic else number.value)]
        rounded = _rounded_up(number.value)
        for simpler in (*plain, Number(number.value), number._replace(value=2), *lower, rounded):
            yield _replaced(numbers, position, simpler)


def _rounded_up(value: int) -> Number:
    return Number(next((rung for rung in LADDER if rung >= value), value))


def _step_without(step: Step, d: int, rank: int) -> Step:
    lists = tuple(
        _without(numbers, d) if len(numbers) == rank else numbers for numbers in step.lists
    )
    if step.other is not None and step.other.rank == rank:
        return step._replace(lists=lists, other=_type_without(step.other, d))
    return step._replace(lists=lists)


def _type_without(type: Buffer, d: int) -> Buffer:
    layout = None if type.layout is None else _without(type.layout, d)
    return type._replace(shape=_without(type.shape, d), layout=layout)


def _without[T](items: tuple[T, ...], position: int) -> tuple[T, ...]:
    return items[:position] + items[position + 1 :]


def _replaced[T](items: tuple[T, ...], position: int, item: T) -> tuple[T, ...]:
    return (*items[:position], item, *items[position + 1 :])
