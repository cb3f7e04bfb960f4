"""Descriptors that leave a function in numbers share their constant fields."""

import random

import pytest
from support import native
from support.tools import MEMREF_OPT, run

import lowering


def reader(rank):
    """A function that prints a descriptor's integers, and the type that it takes."""
    type = f"memref<{'?x' * rank}i8, strided<[{', '.join('?' * rank)}], offset: ?>>"
    count = 1 + 2 * rank
    shown = "".join(native.show(f"%f#{n + 1}", "index") for n in range(count))
    results = ", ".join(["memref<i8>", *["index"] * count])
    fields = f"%f:{count + 1} = memref.extract_strided_metadata %m : {type} -> {results}"
    return f"func.func @read{rank}(%m: {type}) {{\n{fields}\n{shown}return\n}}\n", type


def passed_views(count):
    """A program that passes views of alike fields, from nested regions too, and what it prints."""
    rng, body, expected = random.Random(3), "%m = memref.alloca() : memref<99xi8>\n", []
    for n in range(count):
        rank = rng.randint(0, 3)
        numbers = rng.choices([1, 2, 3], k=1 + 2 * rank)
        fields = [f"%n{number}" if rng.random() < 0.2 else str(number) for number in numbers]
        stated = ["?" if field[0] == "%" else field for field in fields]
        shape = "".join(f"{size}x" for size in stated[1 : rank + 1])
        type = f"memref<{shape}i8, strided<[{', '.join(stated[rank + 1 :])}], offset: {stated[0]}>>"
        sizes, strides = ", ".join(fields[1 : rank + 1]), ", ".join(fields[rank + 1 :])
        loose = reader(rank)[1]
        passing = f"""
          %v{n} = memref.reinterpret_cast %m to offset: [{fields[0]}], sizes: [{sizes}],
            strides: [{strides}] : memref<99xi8> to {type}
          %w{n} = memref.cast %v{n} : {type} to {loose}
          func.call @read{rank}(%w{n}) : ({loose}) -> ()
        """
        body += f"scf.for %i = %c0 to %n1 step %c1 {{{passing}}}\n" if n % 3 else passing
        expected += numbers
    return native.program(body, "".join(reader(rank)[0] for rank in range(4))), expected


@pytest.mark.parametrize("width", [64, 32])
def test_each_has_its_own_fields(width):
    text, expected = passed_views(150)
    assert native.printed(text, lowering.Options(index_bitwidth=width)) == expected


def test_they_are_proved():
    assert "llvm.insertvalue" in run(MEMREF_OPT, "--check", stdin=passed_views(30)[0]).stdout


def test_one_more_of_a_shape_costs_only_its_pointers():
    def insertions(count):
        type = "memref<2x3x4xf32>"
        calls = (
            f"%{n} = memref.alloca() : {type}\ncall @f(%{n}) : ({type}) -> ()\n"
            for n in range(count)
        )
        return lowering.lower(f"func.func @f(%m: {type}) {{\n{''.join(calls)}return }}").count(
            "llvm.insertvalue"
        )

    assert insertions(1) == 9
    assert insertions(21) - insertions(20) == 2
