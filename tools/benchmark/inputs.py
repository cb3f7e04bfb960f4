"""Inputs to time, made from a seed."""

import pathlib
import random
import re

ROOT = pathlib.Path(__file__).resolve().parents[2]
CPU_CORPUS = [
    path for path in sorted(ROOT.glob("tests/inputs/corpus/*.mlir")) if "gpu" not in path.name
]

# What `programs` can put around each program, given it and a number.
IN_A_MODULE = "module {{\n{}}}\n"
WITH_A_MAP = "{}  func.func private @m(memref<4xf32, affine_map<(i) -> (i + {})>>)\n"


def allocation(
    rng: random.Random, op: str = "alloca", *, is_static: bool = False
) -> tuple[str, str]:
    """An op of random shape whose dynamic sizes are `%n`, and its type."""
    sizes = [0, 1, 2, 3, 4, 7, 10, 16] + ["?"] * (not is_static)
    shape = rng.choices(sizes, k=rng.randint(0, 4))
    type = (
        f"memref<{''.join(f'{size}x' for size in shape)}{rng.choice(['f32', 'f64', 'i8', 'i32'])}>"
    )
    return f"memref.{op}({', '.join(['%n'] * shape.count('?'))}) : {type}", type


def allocas(rng: random.Random, count: int, per_function: int, *, is_static: bool = False) -> str:
    """Allocas whose descriptors stay within their function."""
    lines = []
    for function in range(count // per_function):
        lines.append(f"func.func @f{function}(%n: index) {{")
        lines += [
            f"  %{n} = {allocation(rng, is_static=is_static)[0]}" for n in range(per_function)
        ]
        lines.append("  return\n}")
    return "\n".join(lines)


def returned_allocas(rng: random.Random, count: int) -> str:
    """Every descriptor has to be packed, to be returned."""
    return "".join(
        f"func.func @f{n}(%n: index) -> {type} {{\n  %0 = {op}\n  return %0 : {type}\n}}\n"
        for n, (op, type) in enumerate(allocation(rng) for _ in range(count))
    )


def passed_allocas(rng: random.Random, count: int, per_function: int) -> str:
    """Every descriptor has to be packed, for a call."""
    callees: dict[str, int] = {}
    lines = []
    for function in range(count // per_function):
        lines.append(f"func.func @f{function}(%n: index) {{")
        for n, (op, type) in enumerate(allocation(rng) for _ in range(per_function)):
            callee = callees.setdefault(type, len(callees))
            lines += [f"  %{n} = {op}", f"  call @use{callee}(%{n}) : ({type}) -> ()"]
        lines.append("  return\n}")
    return "\n".join([*(f"func.func private @use{n}({t})" for t, n in callees.items()), *lines])


def runnable_allocations(rng: random.Random, count: int) -> str:
    """Functions that each return an allocation, and a `main` that calls them all once."""
    made = [allocation(rng, rng.choice(["alloc", "alloca"])) for _ in range(count)]
    functions = (
        f"func.func @f{n}(%n: index) -> {type} {{\n  %0 = {op}\n  return %0 : {type}\n}}\n"
        for n, (op, type) in enumerate(made)
    )
    calls = (f"  %{n} = call @f{n}(%n) : (index) -> {type}\n" for n, (_, type) in enumerate(made))
    main = f"func.func @main() {{\n  %n = arith.constant 3 : index\n{''.join(calls)}  return\n}}"
    return "".join(functions) + main


def programs(rng: random.Random, lines: int, around: str = "{}") -> str:
    """The corpus in random order, with fresh names, up to a number of lines."""
    texts = [path.read_text() for path in CPU_CORPUS]
    bodies = [text[text.index("module {\n") + 9 : text.rindex("}")] for text in texts]
    parts: list[str] = []
    while lines > 0:
        part = around.format(rng.choice(bodies), rng.randrange(100))
        parts.append(re.sub(r"@(\w+)", rf"@\1_{len(parts)}", part))
        lines -= parts[-1].count("\n")
    return "".join(parts)


def nested_loops(rng: random.Random, depth: int) -> str:
    """Twenty nests, with a buffer and an access at every level."""
    functions = []
    for function in range(20):
        levels = []
        for level in range(depth):
            type = f"memref<{rng.randint(1, 9)}xindex>"
            levels.append(
                f"scf.for %i{level} = %n to %n step %n {{\n%m{level} = memref.alloca() : {type}\n"
                f"memref.store %n, %m{level}[%i{level}] : {type}\n"
            )
        body = "".join(levels) + "}" * depth
        functions.append(f"func.func @f{function}(%n: index) {{\n{body}\nreturn\n}}\n")
    return "".join(functions)


def kernels(rng: random.Random, count: int) -> str:
    types = ["i8", "i64", "f32", "index", "memref<?x4xf32>", "vector<3xf32>"]
    signatures = (
        ", ".join(
            f"%a{n}: {type}" for n, type in enumerate(rng.choices(types, k=rng.randint(0, 6)))
        )
        for _ in range(count)
    )
    body = "".join(
        f"gpu.func @k{n}({s}) kernel {{ gpu.return }}\n" for n, s in enumerate(signatures)
    )
    return f"gpu.module @m {{\n{body}}}"


def larger_corpus_run(path: pathlib.Path) -> str:
    """A corpus program whose `main` runs a thousand times, so that start-up does not count."""
    text = path.read_text().replace("@main()", "@once()")
    main = """func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %many = arith.constant 1000 : index
      scf.for %i = %c0 to %many step %c1 { func.call @once() : () -> () }
      return
    }"""
    return f"{text[: text.rindex('}')]}{main}}}"


def accesses(rng: random.Random, count: int) -> str:
    """Loads and stores on static shapes, which xDSL lowers too."""
    functions = []
    for function in range(count // 50):
        type = f"memref<{rng.randint(1, 64)}x{rng.randint(1, 64)}xf32>"
        pairs = (
            f"  %{n} = memref.load %m[%i, %j] : {type}\n  memref.store %{n}, %m[%j, %i] : {type}\n"
            for n in range(25)
        )
        signature = f"@f{function}(%m: {type}, %i: index, %j: index)"
        functions.append(f"func.func {signature} {{\n{''.join(pairs)}  return\n}}\n")
    return "".join(functions)
