"""Small changes to lowered code, and native runs that say whether one changes behaviour.

Nothing here uses the checker. A run is reduced to what the rules of rightness care about, so
that a free stride or another amount of used padding is no change.
"""

import ctypes
import gc
import itertools
import math
import os
import pickle
import re
import signal
import zlib
from typing import NamedTuple

from support.tools import need, run

RARE = 1_000_003
_OPCODES = {
    "add": ["sub", "mul", "or"],
    "sub": ["add"],
    "mul": ["add", "shl"],
    "urem": ["udiv", "srem"],
    "and": ["or"],
    "or": ["and"],
}
_PREDICATES = {"slt": ["sle", "ne", "ult"], "eq": ["ne"], "ne": ["eq"], "ugt": ["uge", "ult"]}
_ELEMENTS = ["i8", "i16", "i32", "f32", "i64"]


def mutants(text):
    """Every `(family, text)` that differs from `text` in one op."""
    lines, integers, sizes = text.split("\n"), [], []
    for number, line in enumerate(lines):
        if "llvm.func" in line or line.lstrip().startswith("^"):
            integers = re.findall(r"(%\w+): i64", line)
        if "llvm.func" in line:
            sizes = integers[:1] if "@f(" in line else []
        for family, changed in _changes(line, integers, sizes):
            if changed != line:
                yield family, "\n".join([*lines[:number], changed, *lines[number + 1 :]])
        if match := re.match(
            r"\s*(%\w+) = llvm\.(mlir\.constant|add|mul|sub|ptrtoint).* i64$", line
        ):
            integers = [*integers, match[1]]


def _changes(line, integers, sizes):
    if match := re.search(r"constant\((-?\d+) : (?:index|i64)\)", line):
        for value in {int(match[1]) + 1, int(match[1]) - 1, int(match[1]) * 2, 0}:
            yield "constant", _spliced(line, match, value)
    if match := re.search(r"= llvm\.(\w+) (%\w+), (%\w+)( overflow<.*>)? : i64", line):
        plain = line.replace(match[4] or "\0", "")
        for opcode in _OPCODES.get(match[1], ()):
            yield "opcode", plain.replace(f"llvm.{match[1]}", f"llvm.{opcode}")
        for flag in ("nsw", "nuw") if match[1] in ("add", "sub", "mul") else ():
            yield "flag", plain.replace(" : i64", f" overflow<{flag}> : i64")
        name = line.split()[0]
        for size in sizes:
            yield "rare size", "\n".join([
                line.replace(name, "%was", 1),
                f"%rare = llvm.mlir.constant({RARE} : i64) : i64",
                f'%is = llvm.icmp "eq" {size}, %rare : i64',
                "%off = llvm.zext %is : i1 to i64",
                f"{name} = llvm.add %was, %off : i64",
            ])  # fmt: skip
    if match := re.search(r'icmp "(\w+)"', line):
        for predicate in _PREDICATES.get(match[1], ()):
            yield "opcode", _spliced(line, match, predicate)
    if match := re.search(r"value .*\[(?:\d, )?(\d)\]", line):
        for position in {int(match[1]) ^ 1, int(match[1]) + 1}:
            yield "field", _spliced(line, match, position)
    if match := re.search(r"value .*\[([34]), ", line):
        yield "field", _spliced(line, match, 7 - int(match[1]))
    if match := re.search(r"(?:getelementptr .*, |alloca %\w+ x )([if]\d+)", line):
        for element in _ELEMENTS:
            yield "element type", _spliced(line, match, element)
    for match in (
        re.finditer(r"[ (\[](%\w+)(?! =)\b", line) if "@__memref_check" not in line else ()
    ):
        if match[1] in integers and "llvm.func" not in line and not line.lstrip().startswith("^"):
            for other in dict.fromkeys(integers[:2] + integers[-2:]):
                yield "operand", _spliced(line, match, other)
    if re.match(r'\s*(llvm.store|llvm.call @free|"llvm.intr.memcpy)', line):
        yield "deletion", ""


def _spliced(line, match, new):
    return f"{line[: match.start(1)]}{new}{line[match.end(1) :]}"


_SPY = """
#include <stdint.h>
int64_t spy[24], heap;
void *spy_malloc(int64_t n) { spy[16] = n; spy[17]++; return (void *)heap; }
void spy_free(void *p) { spy[18] = (int64_t)p; spy[19]++; }
void spy_stack(void *n) { spy[16] = (int64_t)n; spy[17]++; }
void spy_poison(char is) { spy[20] |= is & 1; }
void __memref_check_begin(void) {}
#define P(n) int64_t a##n
void __memref_check_0(P(0), P(1), P(2), P(3), P(4), P(5), P(6), P(7), P(8), P(9), P(10), P(11), P(12), P(13), P(14), P(15)) {
  int64_t all[] = {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15};
  for (int i = 0; i < 16; i++) spy[i] = all[i];
}
"""
_ARENA = 1 << 16
_PATTERN = bytes(zlib.crc32(b"%d" % n) % 251 for n in range(_ARENA))


class Case(NamedTuple):
    """One op in `@f`. `inputs` takes a buffer's address, and gives lists of flat arguments."""

    source: str
    inputs: object
    # The result's rank, and which of its offset and strides its type states.
    rank: int | None = None
    stated: tuple = ()
    # For an allocation: the bytes of an element, and the alignment.
    allocates: tuple | None = None
    # The mask of the bits of a scalar result.
    scalar: int = 0


def _reaches_memory(name, body):
    """Whether poison in a value would reach an address or a size. Junk can cancel; poison cannot."""
    tainted = {name}
    for line in body.split("llvm.func")[0].split("\n"):
        if not tainted.isdisjoint(re.findall(r"%\w+", line)) and "insertvalue" not in line:
            if re.search(r"llvm\.(alloca|load|store|call @malloc|intr.memcpy)", line):
                return True
            tainted.update(re.findall(r"^\s*(%\w+) =", line))
    return False


def _observable(text, number):
    """One module's functions under names of their own, with poison and allocas made visible."""

    def junk_on_overflow(match):
        name, op, operands, flags = match.groups()
        lines, value = [f"{name}_0 = llvm.{op} {operands} : i64"], f"{name}_0"
        for n, flag in enumerate(flags.split(", "), 1):
            tag = f"{name}_{n}"
            lines += [
                f'{tag}p = "llvm.intr.{flag[1]}{op}.with.overflow"({operands}) : (i64, i64) -> !llvm.struct<(i64, i1)>',
                f"{tag}o = llvm.extractvalue {tag}p[1] : !llvm.struct<(i64, i1)>",
                f"{tag}j = llvm.mlir.constant(6510615555426900570 : i64) : i64",
                f"{tag} = llvm.select {tag}o, {tag}j, {value} : i1, i64",
            ]
            value = tag
            if _reaches_memory(name, match.string[match.start() :]):
                lines.append(f"llvm.call @spy_poison({tag}o) : (i1) -> ()")
        return "\n".join([*lines, f"{name} = llvm.freeze {value} : i64"])

    def spy_on_stack(match):
        return (
            f"llvm.mlir.zero : !llvm.ptr\n%null = llvm.mlir.zero : !llvm.ptr\n"
            f"%end = llvm.getelementptr %null[{match[1]}] : (!llvm.ptr, i64) -> !llvm.ptr, {match[2]}\n"
            "llvm.call @spy_stack(%end) : (!llvm.ptr) -> ()"
        )

    body = re.sub(r"%(\d+)\b", r"%v\1", text[text.index("{\n") + 1 : text.rindex("}")])
    body = re.sub(r"^ *llvm\.func [^{\n]*(attributes \{.*\})?$", "", body, flags=re.MULTILINE)
    body = re.sub(
        r"(%\w+) = llvm\.(add|sub|mul) (%\w+, %\w+) overflow<(.*)> : i64", junk_on_overflow, body
    )
    body = re.sub(r"llvm\.alloca (%\w+) x ([if]\d+).*", spy_on_stack, body)
    for name in re.findall(r"llvm\.func (?:internal )?(@[\w.]+)", body):
        body = body.replace(f"{name}(", f"{name}_{number}(")
    return body.replace("@malloc(", "@spy_malloc(").replace("@free(", "@spy_free(")


def behaviours(case, texts, folder):
    """What each lowered module does on the case's inputs."""
    declared = re.findall(r"^ *(llvm\.func @__memref_check.*?\))", texts[0], re.MULTILINE)
    declared += ["llvm.func @spy_malloc(i64) -> !llvm.ptr", "llvm.func @spy_free(!llvm.ptr)"]
    declared += ["llvm.func @spy_stack(!llvm.ptr)", "llvm.func @spy_poison(i1)"]
    module = "\n".join([*declared, *(_observable(text, n) for n, text in enumerate(texts))])
    llvm = run(need("mlir-translate-22"), "--mlir-to-llvmir", stdin=module).stdout
    run(
        need("llc-22"),
        "-O0",
        "-filetype=obj",
        "-relocation-model=pic",
        "-o",
        folder / "m.o",
        stdin=llvm,
    )
    path = folder / f"{zlib.crc32(module.encode())}.so"
    run(need("gcc"), "-shared", "-fPIC", "-o", path, folder / "m.o", "-xc", "-", stdin=_SPY)
    library, arena = ctypes.CDLL(str(path)), ctypes.create_string_buffer(_ARENA)
    return [_in_child(case, library, arena, n) for n in range(len(texts))]


def _in_child(case, library, arena, number):
    reading, writing = os.pipe()
    # A child that collected an inherited MLIR context would wait for ever for its threads.
    gc.freeze()
    if (child := os.fork()) == 0:
        try:
            for crash in (
                signal.SIGSEGV,
                signal.SIGILL,
                signal.SIGFPE,
                signal.SIGBUS,
                signal.SIGABRT,
            ):
                signal.signal(crash, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
            inputs = case.inputs(ctypes.addressof(arena) + _ARENA // 2)
            seen = [_observe(case, library, arena, number, arguments) for arguments in inputs]
            os.write(writing, pickle.dumps(zlib.crc32(repr(seen).encode())))
        finally:
            os._exit(0)
    gc.unfreeze()
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else "crash"


def _observe(case, library, arena, number, arguments):
    spy, heap = (ctypes.c_int64 * 24).in_dll(library, "spy"), ctypes.c_int64.in_dll(library, "heap")
    runs = []
    for heap.value in range(1 << 40, (1 << 40) + 256, 16) if case.allocates else [0]:
        spy[:] = [0] * 24
        if not case.allocates:
            ctypes.memmove(arena, _PATTERN, _ARENA)
        library[f"f_{number}"](*map(ctypes.c_int64, arguments))
        runs.append((heap.value, list(spy)))
    shown = runs[0][1][len(arguments) :]
    seen = [zlib.crc32(arena.raw), *spy[18:21], shown[0] & case.scalar if case.scalar else 0]
    if case.rank is not None:
        sizes, layout = (
            shown[3 : 3 + case.rank],
            [shown[2], *shown[3 + case.rank : 3 + 2 * case.rank]],
        )
        used = [all(sizes), *(all(sizes) and size > 1 for size in sizes)]
        seen += [sizes, [v for k, v in enumerate(layout) if used[k] or k in case.stated]]
        seen += _allocation(case, runs, len(arguments), sizes) if case.allocates else shown[:2]
    return seen


def _allocation(case, runs, start, sizes):
    needed, alignment = math.prod(sizes) * case.allocates[0], case.allocates[1]
    requested, calls = runs[0][1][16] % 2**64, runs[0][1][17]
    if "alloca" in case.source:
        return [requested, calls, runs[0][1][start] == runs[0][1][start + 1]]
    gaps = [spy[start + 1] - heap for heap, spy in runs]
    # The runs' addresses are 16 apart, so rounding up may move one by 15 more than any of them.
    slack = max(gaps) + 16 if len(set(gaps)) > 1 else 0
    return [
        calls,
        all(spy[start] == heap for heap, spy in runs),
        not needed or all(spy[start + 1] % alignment == 0 for _, spy in runs),
        not needed or (min(gaps) >= 0 and max(gaps) + needed <= requested),
        requested <= max(needed, 1) + slack,
    ]


def grid(*axes):
    return [list(point) for point in itertools.product(*axes)]
