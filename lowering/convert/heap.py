"""Asks an allocator for a buffer and gives it back, under a zero-size policy."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mlir import ir

from lowering.convert import functions, tracing
from lowering.convert.builder import Condition, Operand
from lowering.convert.descriptor import Descriptor
from lowering.convert.layout import byte_count
from lowering.convert.options import Options, ZeroSize
from lowering.convert.rewriter import Rewriter
from lowering.convert.types import Element, IntType, MemRefInfo
from lowering.ir.types import UnsupportedError

_MAX_ALIGNMENT = 1 << 32


class Allocator(NamedTuple):
    allocate: str
    free: str
    policy: ZeroSize
    # Whether `allocate` takes an alignment first and wants a multiple of it, as aligned_alloc does.
    aligns: bool = False


@functools.cache
def host_allocator(options: Options) -> Allocator:
    aligns = options.use_aligned_alloc
    if options.use_generic_functions:
        allocate = "_mlir_memref_to_llvm_aligned_alloc" if aligns else "_mlir_memref_to_llvm_alloc"
        return Allocator(
            allocate, "_mlir_memref_to_llvm_free", options.zero_size or "promote", aligns
        )
    allocate = "aligned_alloc" if aligns else "malloc"
    return Allocator(allocate, "free", options.zero_size or "exact", aligns)


def requested_alignment(op: ir.Operation) -> int | None:
    attributes = op.attributes
    if "alignment" not in attributes:
        return None
    alignment = int(attributes["alignment"].value)
    if alignment & (alignment - 1) or alignment > _MAX_ALIGNMENT:
        raise UnsupportedError(f"alignment {alignment} is not a power of two up to 2^32")
    return alignment or None


def allocate(
    b: Rewriter,
    allocator: Allocator,
    info: MemRefInfo,
    operands: Iterable[ir.Value],
    requested: int | None,
    *extra: ir.Value,
) -> Descriptor:
    """A new buffer. `operands` are its dynamic sizes and symbols; `extra` go to the allocator."""
    element, size_t = info.element, b.types.size_t
    alignment = _alignment_to_arrange(b, allocator, element, requested)
    layout = b.new_layout(info, operands, alignment - 1)
    sizes = layout.sizes
    size = byte_count(b, element, layout.elements)
    empty: Condition = False
    if allocator.policy != "exact":
        empty = is_empty(b, sizes, size)
        action = "asking for 1 byte" if allocator.policy == "promote" else "using null"
        tracing.trace_if(b, empty, f"empty buffer: {action}")
        if allocator.policy == "promote":
            size, empty = b.select(empty, 1, size, size_t), False
    if empty is True:
        pointer = aligned = b.null()
    else:
        pointer = _request(
            b, allocator, b.add(size, alignment - 1, size_t), alignment, empty, extra
        )
        aligned = pointer if allocator.aligns else _align_up(b, pointer, alignment)
    if element.space:
        is_same = aligned is pointer
        pointer = b.into_space(pointer, element.space)
        aligned = pointer if is_same else b.into_space(aligned, element.space)
    if isinstance(empty, bool) and allocator.policy == "null":
        b.is_null[pointer] = empty
    return Descriptor(b.site, info, pointer, aligned, layout.offset, sizes, layout.strides)


def _request(
    b: Rewriter,
    allocator: Allocator,
    padded_size: Operand,
    alignment: int,
    skip: Condition,
    extra: Sequence[ir.Value],
) -> ir.Value:
    sizes = [padded_size]
    if allocator.aligns:
        sizes = [alignment, _round_down(b, padded_size, alignment)]
    width = _size_parameter(b, allocator.allocate)
    parameters = [width.type] * len(sizes) + [value.type for value in extra]
    function = functions.external(b, allocator.allocate, parameters, b.types.generic_pointer)
    sizes = [b.resize(size, b.types.size_t, width) for size in sizes]
    return functions.call_unless(b, skip, function, *sizes, *extra)


def free(b: Rewriter, allocator: Allocator, memref: Descriptor, *extra: ir.Value) -> None:
    allocated, shape = b.value(memref.allocated), memref.info.facts.shape
    is_null: Condition | None = False
    # Rank 0 tells nothing: it may be the base buffer of an empty memref.
    if allocator.policy == "null" and not (shape and all(shape)):
        is_null = b.is_null.get(allocated)
    if is_null is True:
        return
    pointer = b.into_space(allocated, 0) if memref.info.element.space else allocated
    if is_null is None:
        is_null = b.compare("eq", pointer, b.null())
    parameters = [b.types.generic_pointer, *(value.type for value in extra)]
    function = functions.external(b, allocator.free, parameters)
    functions.call_unless(b, is_null, function, pointer, *extra)


def is_empty(b: Rewriter, sizes: Sequence[Operand], byte_size: Operand) -> Condition:
    if all(isinstance(size, int) for size in sizes):
        return b.any_zero(sizes)
    return b.compare("eq", byte_size, 0, b.types.size_t)


def _alignment_to_arrange(
    b: Rewriter, allocator: Allocator, element: Element, requested: int | None
) -> int:
    """The alignment that we must ask for or pad to; 1 if any allocator's result will do."""
    word = b.types.size_t.width // 8
    needed = max(requested or 1, element.alignment)
    if allocator.aligns:
        # Some aligned_alloc implementations refuse less than a pointer's size.
        return max(needed, word if requested else 16)
    # malloc suits every scalar type of C, but not a vector, nor a small block's larger alignment.
    given = 2 * word if element.bits and word == 8 else 8
    return 1 if needed == element.alignment and needed <= given else needed


def _size_parameter(b: Rewriter, name: str) -> IntType:
    """`size_t`, unless MLIR's own passes declare the allocator, which they do with an index."""
    unit, index = b.scope.unit, b.types.index
    if index is b.types.size_t:
        return index
    if (existing := unit.lookup(name)) is not None:
        declared = str(functions.declared_type(existing))
        takes_index = f"({index.type}" in declared or "(index" in declared
    else:
        takes_index = name == "malloc" and unit.returns_unranked
    return index if takes_index else b.types.size_t


def _round_down(b: Rewriter, size: Operand, alignment: int) -> Operand:
    if isinstance(size, int):
        return size & -alignment
    return b.binary("llvm.and", size, -alignment, b.types.size_t)


def _align_up(b: Rewriter, pointer: ir.Value, alignment: int) -> ir.Value:
    """Step forward from `pointer`, which keeps its provenance as inttoptr would not."""
    if alignment == 1:
        return pointer
    size_t = b.types.size_t
    negated = b.binary("llvm.sub", 0, b.op("llvm.ptrtoint", size_t.type, [pointer]), size_t)
    gap = b.binary("llvm.and", negated, alignment - 1, size_t)
    return b.advance(pointer, gap, b.types.byte, within=size_t)
