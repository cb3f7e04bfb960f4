"""Random chains of views over a numbered buffer, run natively, against NumPy."""

import itertools
import math
import os
import random

import numpy as np
import pytest
from support import native

import lowering
from lowering.ir import bindings

ROUNDS = int(os.environ.get("VIEW_CHAIN_ROUNDS", "1"))
CHAINS = 60
ELEMENTS = 512


class Chain:
    """Writes a function while it applies the same views to an array."""

    def __init__(self, rng, element):
        self.rng, self.element = rng, element
        self.lines, self.names = [], itertools.count()
        self.base = np.arange(ELEMENTS)
        self.value, self.array = "%buffer", self.base
        self.shape, self.strides, self.offset = [ELEMENTS], [1], 0
        self.type = f"memref<{ELEMENTS}x{element}>"

    def emit(self, text):
        name = f"%v{next(self.names)}"
        self.lines.append(f"{name} = {text}")
        return name

    def operand(self, number):
        constant = self.emit(f"arith.constant {number} : index")
        return self.emit(f"func.call @hide({constant}) : (index) -> index")

    def mixed(self, numbers):
        """Each number as the type states it (`None` if dynamic) and as the op spells it."""
        stated = [n if self.rng.random() < 0.5 else None for n in numbers]
        spelt = [
            self.operand(n) if s is None else str(n) for n, s in zip(numbers, stated, strict=True)
        ]
        return stated, ", ".join(spelt)

    def become(self, op, joiner, array, shape, strides, offset):
        def show(number):
            return "?" if number is None else str(number)

        dimensions = "".join(f"{show(size)}x" for size in shape)
        layout = f"strided<[{', '.join(map(show, strides))}], offset: {show(offset)}>"
        type = f"memref<{dimensions}{self.element}, {layout}>"
        self.value = self.emit(f"{op} : {self.type} {joiner} {type}")
        self.array, self.shape, self.strides, self.offset = (
            array,
            list(shape),
            list(strides),
            offset,
        )
        self.type = type

    def reinterpret(self):
        sizes = [self.rng.choice([0, 1, 1, 2, 2, 3, 4, 4]) for _ in range(self.rng.randint(0, 4))]
        sign = self.rng.choice([1, 1, -1])
        strides = [sign * math.prod(max(n, 1) for n in sizes[d + 1 :]) for d in range(len(sizes))]
        offset = 256 if sign > 0 else 300
        array = np.lib.stride_tricks.as_strided(self.base[offset:], sizes, [8 * s for s in strides])
        (stated_offset,), offsets = self.mixed([offset])
        (shape, size_list), (stated, stride_list) = self.mixed(sizes), self.mixed(strides)
        op = f"memref.reinterpret_cast {self.value} to offset: [{offsets}], sizes: [{size_list}], strides: [{stride_list}]"
        self.become(op, "to", array, shape, stated, stated_offset)

    def forget(self):
        """Makes the layout dynamic, so that the next op's type needs no inference."""
        unknown = [None] * len(self.shape)
        self.become(f"memref.cast {self.value}", "to", self.array, self.shape, unknown, None)

    def subview(self):
        self.forget()
        picks = []
        for extent in self.array.shape:
            step = self.rng.choice([1, 1, 2, -1])
            start = self.rng.randrange(extent) if extent else 0
            whole = range(start, extent if step > 0 else -1, step) if extent else range(0)
            picks.append(
                (
                    start,
                    self.rng.choice(
                        [len(whole)] * 4
                        + [min(1, len(whole))] * 2
                        + [0] * (self.rng.random() < 0.3)
                    ),
                    step,
                )
            )
        array = self.array
        for axis, (start, size, step) in enumerate(picks):
            stop = start + size * step
            array = array[
                (slice(None),) * axis
                + (slice(start, stop if stop >= 0 else None, step) if size else slice(0, 0), ...)
            ]
        offsets = ", ".join(self.operand(start) for start, _, _ in picks)
        steps = ", ".join(self.operand(step) for _, _, step in picks)
        shape, sizes = self.mixed([size for _, size, _ in picks])
        dropped = tuple(d for d, size in enumerate(shape) if size == 1 and self.rng.random() < 0.5)
        shape = [size for d, size in enumerate(shape) if d not in dropped]
        op = f"memref.subview {self.value}[{offsets}] [{sizes}] [{steps}]"
        self.become(op, "to", array.squeeze(dropped), shape, [None] * len(shape), None)

    def transpose(self):
        order = self.rng.sample(range(len(self.shape)), len(self.shape))
        before, after = (", ".join(f"d{d}" for d in dims) for dims in (sorted(order), order))
        op = f"memref.transpose {self.value} ({before}) -> ({after})"
        shape, strides = [self.shape[d] for d in order], [self.strides[d] for d in order]
        self.become(op, "to", self.array.transpose(order), shape, strides, self.offset)

    def erase_shape(self):
        unknown = [None] * len(self.shape)
        self.become(f"memref.cast {self.value}", "to", self.array, unknown, unknown, None)

    def expand(self):
        if not 0 < len(self.shape) < 5:
            return
        self.erase_shape()
        axis = self.rng.randrange(len(self.shape))
        sizes = list(self.array.shape)
        inner = self.rng.choice([n for n in range(1, 5) if sizes[axis] % n == 0])
        sizes[axis : axis + 1] = [sizes[axis] // inner, inner]
        shape = [None] * len(sizes)
        # MLIR 19 allows a group one dynamic size.
        if bindings.VERSION < 22 or self.rng.random() < 0.5:
            shape[axis + 1] = inner
        spelt = ", ".join(
            self.operand(n) if s is None else str(n) for n, s in zip(sizes, shape, strict=True)
        )
        op = f"memref.expand_shape {self.value} {groups(len(sizes), axis)} output_shape [{spelt}]"
        self.become(op, "into", self.array.reshape(sizes), shape, [None] * len(sizes), None)

    def collapse(self):
        sizes, strides = list(self.array.shape), self.array.strides
        axes = [
            d
            for d in range(len(sizes) - 1)
            if 0 in sizes or 1 in sizes[d : d + 2] or strides[d] == strides[d + 1] * sizes[d + 1]
        ]
        if not axes:
            return
        self.erase_shape()
        axis = self.rng.choice(axes)
        op = f"memref.collapse_shape {self.value} {groups(len(sizes), axis)}"
        sizes[axis : axis + 2] = [sizes[axis] * sizes[axis + 1]]
        self.become(
            op, "into", self.array.reshape(sizes), [None] * len(sizes), [None] * len(sizes), None
        )

    def through_a_call(self):
        unranked = f"memref<*x{self.element}>"
        erased = self.emit(f"memref.cast {self.value} : {self.type} to {unranked}")
        back = self.emit(f"func.call @same({erased}) : ({unranked}) -> {unranked}")
        self.value = self.emit(f"memref.cast {back} : {unranked} to {self.type}")

    def show_all(self, value, type):
        """Prints the sizes and then the elements, in loops that `memref.dim` bounds."""
        rank = self.array.ndim
        zero, one = (self.emit(f"arith.constant {n} : index") for n in (0, 1))
        sizes = [self.emit(f"memref.dim {value}, {self.operand(d)} : {type}") for d in range(rank)]
        self.lines += [f"func.call @show({size}) : (index) -> ()" for size in sizes]
        self.lines += [
            f"scf.for %i{d} = {zero} to {size} step {one} {{" for d, size in enumerate(sizes)
        ]
        loaded = self.emit(
            f"memref.load {value}[{', '.join(f'%i{d}' for d in range(rank))}] : {type}"
        )
        number = self.emit(f"arith.index_cast {loaded} : {self.element} to index")
        self.lines += [f"func.call @show({number}) : (index) -> ()", "}" * rank]
        return [*self.array.shape, *self.array.flatten()]

    def show_a_copy(self):
        dense = f"memref<{'?x' * self.array.ndim}{self.element}>"
        target = self.emit(
            f"memref.alloc({', '.join(map(self.operand, self.array.shape))}) : {dense}"
        )
        sides = [(self.value, self.type), (target, dense)]
        if self.rng.random() < 0.3:
            unranked = f"memref<*x{self.element}>"
            erased = [
                self.emit(f"memref.cast {value} : {type} to {unranked}") for value, type in sides
            ]
            self.lines.append(
                f"func.call @copy({', '.join(erased)}) : ({unranked}, {unranked}) -> ()"
            )
        else:
            self.lines.append(f"memref.copy {self.value}, {target} : {self.type} to {dense}")
        return self.show_all(target, dense)


def groups(rank, axis):
    return [[d, d + 1] if d == axis else [d] for d in range(rank) if d != axis + 1]


@pytest.mark.parametrize("round", range(ROUNDS))
@pytest.mark.parametrize(
    ("element", "width", "level"), [("i32", 64, "-O2"), ("i24", 32, "-O0"), ("i96", 64, "-O0")]
)
def test_views_match_numpy(element, width, level, round):
    rng = random.Random(f"{element} {round}")
    buffer, unranked = f"memref<{ELEMENTS}x{element}>", f"memref<*x{element}>"
    functions = [
        f"func.func @same(%u: {unranked}) -> {unranked} {{ return %u : {unranked} }}",
        f"func.func @copy(%a: {unranked}, %b: {unranked}) {{ memref.copy %a, %b : {unranked} to {unranked}\n return }}",
    ]
    body = f"""
      %buffer = memref.alloc() : {buffer}
      %end = arith.constant {ELEMENTS} : index
      scf.for %i = %c0 to %end step %c1 {{
        %number = arith.index_cast %i : index to {element}
        memref.store %number, %buffer[%i] : {buffer}
      }}
    """
    expected = []
    for number in range(CHAINS):
        chain = Chain(rng, element)
        chain.reinterpret()
        steps = [chain.subview, chain.transpose, chain.expand, chain.collapse, chain.collapse]
        for step in rng.choices([*steps, chain.through_a_call], k=rng.randint(0, 5)):
            if chain.shape or step == chain.through_a_call:
                step()
        expected += chain.show_all(chain.value, chain.type) + chain.show_a_copy()
        lines = "\n".join(chain.lines)
        functions.append(f"func.func @chain{number}(%buffer: {buffer}) {{\n{lines}\nreturn\n}}")
        body += f"func.call @chain{number}(%buffer) : ({buffer}) -> ()\n"
    text = native.program(body, "\n".join(functions))
    assert native.printed(text, lowering.Options(index_bitwidth=width), level) == expected
