"""Visits the elements of memrefs of one shape: as one dense run if it can, or else in loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from lowering.convert import functions
from lowering.convert.builder import Builder, Operand
from lowering.convert.descriptor import Descriptor


def common_sizes(*memrefs: Descriptor) -> list[Operand]:
    """The sizes that all must have, each as a number if any of them knows it."""
    return [
        next((size for size in sizes if isinstance(size, int)), sizes[0])
        for sizes in zip(*(memref.sizes for memref in memrefs), strict=True)
    ]


def dense_from(sizes: Sequence[Operand], *memrefs: Descriptor) -> int:
    """The first dimension from which all the memrefs are known to have no gaps."""
    return max(_dense_from(sizes, memref) for memref in memrefs)


def _dense_from(sizes: Sequence[Operand], memref: Descriptor) -> int:
    if memref.info.facts.is_identity:
        return 0
    expected: int | None = 1
    for dimension in reversed(range(len(sizes))):
        size, stride = sizes[dimension], memref.strides[dimension]
        if isinstance(size, int) and size == 1:
            continue
        if not isinstance(stride, int) or stride != expected:
            return dimension + 1
        expected = stride * size if isinstance(size, int) else None
    return 0


def for_each(
    b: Builder,
    name: str,
    sizes: Sequence[Operand],
    memrefs: Sequence[Descriptor],
    visit: Callable[..., None],
    extra: Sequence[ir.Value] = (),
) -> None:
    """Emit `visit(*addresses, *extra)` for each index of the leading dimensions, of `sizes`."""
    looped = [d for d, size in enumerate(sizes) if not (isinstance(size, int) and size == 1)]
    starts = [memref.first(b) for memref in memrefs]
    if not looped:
        visit(*starts, *extra)
        return
    rank, count = len(looped), len(memrefs)
    element, kind = memrefs[0].info.element.type, memrefs[0].info.element.name
    # For each loop: its size, then its stride in each memref.
    steps = [b.value(n) for d in looped for n in (sizes[d], *(m.strides[d] for m in memrefs))]

    def body(*arguments: ir.Value) -> None:
        loops = [arguments[count + d * (count + 1) :][: count + 1] for d in range(rank)]
        if rank > 1:
            # The outer sizes of an empty buffer may be too large to count through.
            with functions.leave_if(b, b.any_zero([loop[0] for loop in loops])):
                functions.return_(b)
        nest(loops, arguments[:count], arguments[count + len(steps) :])

    def nest(
        loops: Sequence[Sequence[ir.Value]], addresses: Sequence[ir.Value], rest: Sequence[ir.Value]
    ) -> None:
        if not loops:
            visit(*addresses, *rest)
            return
        size, *strides = loops[0]

        def trip(counter: ir.Value) -> None:
            moved = [
                b.advance(address, b.mul(counter, stride, flags="nsw"), element)
                for address, stride in zip(addresses, strides, strict=True)
            ]
            nest(loops[1:], moved, rest)

        functions.counted_loop(b, size, trip)

    arguments = [*starts, *steps, *extra]
    parameters = [argument.type for argument in arguments]
    function = functions.helper(b, f"{name}_{rank}d_{kind}", parameters, None, body, element)
    functions.call(b, function, *arguments)
