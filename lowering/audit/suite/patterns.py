"""FileCheck patterns that may tell a faulty lowering from every right one.

Right lowerings order, share and fold their constants as they like. So a pattern either starts at
the op that uses a value and then finds its definition, in any order, or forbids something for
which no right lowering has a reason.
"""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from lowering.ir import bindings
from lowering.ir.source import Source
from lowering.ir.target import Target
from lowering.ir.types import MemRef, UnsupportedError, is_memref, memref_of
from lowering.ir.walk import operations_in
from lowering.report import Kind
from lowering.verify import Site

_VALUE = "%[[{}:[0-9]+]]"
_ALLOCATIONS = ("memref.alloca", "memref.alloc", "gpu.alloc")
# Every lowering builds the results of these from constants, and passes no field through.
_BUILDERS = (*_ALLOCATIONS, "memref.get_global", "memref.view", "memref.reinterpret_cast")


class Pattern(NamedTuple):
    """Directives, and a weaker form that the faulty output must pass.

    That shows that it fails for the fault, and not for its style.
    """

    directives: list[str]
    weaker: list[str]


def patterns_for(text: str, site: Site, faulty: str) -> Iterator[Pattern]:
    """The candidates for a specimen, the most telling first. The caller tries each."""
    if site.kind in (Kind.NOT_LOWERED, Kind.CRASH, Kind.INVALID_OUTPUT):
        yield _forbidding(site.op)
    context = bindings.make_context(allow_unregistered=True, threads=False)
    module = Source(text).parse(context)
    op = next((op for op in operations_in(module.operation) if op.name == site.op), None)
    if op is None:
        return
    try:
        types = [memref_of(v.type) for v in (*op.results, *op.operands) if is_memref(v.type)]
        element_size = Target.of(op).storage(types[0].element).size if types else 1
    except UnsupportedError:
        return
    if site.kind in (Kind.UNDERSIZED, Kind.OVERSIZED) and site.op == "memref.alloca":
        yield from _stack_size(types[0])
    if site.kind is Kind.MISALIGNED:
        yield from _alignment(op)
    if site.kind is Kind.DESCRIPTOR and site.op in _BUILDERS:
        yield from _descriptor_field(types[0], site.subject)
    if site.kind is Kind.POISON:
        for flag in ("nuw", "nsw", "inbounds"):
            if any(flag in line for line in site.lowered):
                yield _forbidding(flag)
    if site.kind is Kind.FREE and len(op.operands) == 1:
        yield _forbidding("llvm.extractvalue %{{.*}}[1]")
        if not re.search(r"llvm\.call @(?!__memref)", faulty):
            yield Pattern(["CHECK: llvm.call @{{.*[fF]ree}}("], [])
    if site.kind is Kind.ADDRESS and "llvm.mul" not in faulty and "llvm.shl" not in faulty:
        yield from _element_type("llvm.getelementptr", "{{.*}},", types[0])
    if site.op == "memref.reshape":
        yield from _shape_entries(types[-1])
    yield from _narrow_pointers(faulty)
    yield from _wrong_numbers(text, site, types, element_size)


def _forbidding(text: str) -> Pattern:
    return Pattern([f"CHECK-NOT: {text}"], [])


def _constant_operand(use: str, name: str, value: int) -> Pattern:
    start = f"CHECK-DAG: {use.replace('%VALUE', _VALUE.format(name))}"
    definition = f"CHECK-DAG: %[[{name}]] = llvm.mlir.constant("
    return Pattern([start, f"{definition}{value} :"], [start, definition])


def _stack_size(type: MemRef) -> Iterator[Pattern]:
    sizes = [size for size in type.shape if size is not None]
    if type.is_identity and len(sizes) == type.rank:
        *_, count = itertools.accumulate(sizes, operator.mul, initial=1)
        pattern = _constant_operand("llvm.alloca %VALUE x", "COUNT", count)
        yield pattern
        for directives, _ in _element_type("llvm.alloca", "%{{.*}} x", type):
            yield Pattern(directives, pattern.directives)


def _element_type(op: str, operands: str, type: MemRef) -> Iterator[Pattern]:
    """For the elements that lower to themselves."""
    if re.fullmatch(r"i\d+|b?f(16|32|64|80|128)", element := str(type.element)):
        # `i1` must not match `i16`.
        end = "{{( |$)}}" if len(element) == 2 else ""
        yield Pattern([f"CHECK: {op} {operands} {element}{end}"], [f"CHECK: {op}"])


def _alignment(op: ir.Operation) -> Iterator[Pattern]:
    lowered = {"memref.alloca": "llvm.alloca", "memref.global": "llvm.mlir.global"}.get(op.name)
    if lowered and "alignment" in op.attributes:
        alignment = ir.IntegerAttr(op.attributes["alignment"]).value
        start = f"CHECK: {lowered}"
        yield Pattern([start, f"CHECK-SAME: alignment = {alignment} :"], [start])


def _descriptor_field(type: MemRef, subject: str) -> Iterator[Pattern]:
    fields = {"offset": ("2", type.offset)}
    for d in range(type.rank):
        fields[f"size {d}"] = f"3, {d}", type.shape[d]
        fields[f"stride {d}"] = f"4, {d}", type.strides[d]
    position, value = fields.get(subject, ("", None))
    if value is not None:
        use = f"llvm.insertvalue %VALUE, %{{{{.*}}}}[{position}]"
        yield _constant_operand(use, subject.split()[0].upper(), value)


def _narrow_pointers(faulty: str) -> Iterator[Pattern]:
    for width in sorted(set(re.findall(r"llvm\.inttoptr \S+ : (i8|i16|i32) to", faulty))):
        yield _forbidding(f"llvm.inttoptr %{{{{.*}}}} : {width} to")


def _shape_entries(shape: MemRef) -> Iterator[Pattern]:
    """A reshape must load the entries of its shape as they are, and then convert them."""
    yield from _element_type("llvm.load", "%{{.*}} ->", shape)
    if isinstance(shape.element, ir.IntegerType):
        yield _forbidding(f"unrealized_conversion_cast %{{{{.*}}}} : {shape.element} to")


def _wrong_numbers(
    text: str, site: Site, types: list[MemRef], element_size: int
) -> Iterator[Pattern]:
    """The wrong value itself, where it is none of the numbers that follow from the input."""
    suspects = [site.actual // element_size, site.actual] if isinstance(site.actual, int) else []
    if site.kind in (Kind.ADDRESS, Kind.COPY):
        suspects = [int(n) for n in re.findall(r"constant\((\d+) ", "".join(site.lowered))]
    innocent = {0, 1, 2, *map(int, re.findall(r"(?<!%)(?<![%a-wyz\d])\d+", text))}
    for type in types:
        stated = itertools.takewhile(bool, reversed(type.shape))
        innocent.update(itertools.accumulate(filter(None, stated), operator.mul))
    innocent |= {number * element_size for number in innocent}
    if site.op not in _ALLOCATIONS:
        innocent |= {1 << shift for shift in range(8)}
    for number in dict.fromkeys(suspects):
        if number not in innocent:
            yield _forbidding(f"llvm.mlir.constant({number} :")
            yield _forbidding(f"llvm.getelementptr %{{{{.*}}}}[{number}]")
