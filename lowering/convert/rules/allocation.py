"""Buffers on the stack and on the heap."""

from __future__ import annotations

from mlir import ir

from lowering.convert import heap
from lowering.convert.descriptor import Descriptor
from lowering.convert.layout import Layout, byte_count
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.registry import Deferred, lowers
from lowering.ir.walk import body_of


@lowers("memref.alloca")
def alloca(op: ir.Operation, b: Rewriter) -> Descriptor:
    result = op.result
    info = b.info(result)
    element = info.element
    requested = heap.requested_alignment(op)
    layout = b.new_layout(info, op.operands)
    offset, sizes, strides, count = layout
    elsewhere = b.stack.buffer_site(b, result, is_static=isinstance(count, int))
    spelt = None
    if result in b.returned:
        count, spelt = _spell_out(b, layout)
    arguments = count, element.type, element.space, element.alignment_to_state(requested)
    pointer = b.at(elsewhere, b.alloca, *arguments) if elsewhere else b.alloca(*arguments)
    memref = Descriptor(b.site, info, pointer, pointer, offset, sizes, strides)
    if spelt is not None:
        positions = b.types.descriptor_positions(len(sizes))
        pointers = b.struct(info.struct, [pointer, pointer], positions[:2])
        memref.struct = b.struct(info.struct, [b.local(offset), *spelt], positions[2:], pointers)
    return memref


def _spell_out(b: Rewriter, layout: Layout) -> tuple[ir.Value, list[ir.Value]]:
    """The count, and the sizes and strides, with constants as MLIR's FileCheck tests expect.

    That is the sizes, the strides from the innermost, and the count. One that follows a stride of
    1 is that dimension's size again, and has no constant of its own.
    """
    sizes, products = list(map(b.local, layout.sizes)), []
    dimension, repeated = len(sizes), None
    for product in (*reversed(layout.strides), layout.elements):
        is_constant = type(product) is int
        products.append(
            sizes[dimension] if is_constant and product == repeated else b.local(product)
        )
        dimension -= 1
        repeated = layout.sizes[dimension] if is_constant and product == 1 and sizes else None
    count = products.pop()
    return count, sizes + products[::-1]


@lowers("memref.alloc")
def alloc(op: ir.Operation, b: Rewriter) -> Descriptor:
    alignment = heap.requested_alignment(op)
    return heap.allocate(
        b, heap.host_allocator(b.options), b.info(op.result), op.operands, alignment
    )


@lowers("memref.dealloc")
def dealloc(op: ir.Operation, b: Rewriter) -> None:
    heap.free(b, heap.host_allocator(b.options), b.ranked(op.operands[0]))


@lowers("memref.realloc")
def realloc(op: ir.Operation, b: Rewriter) -> Descriptor:
    """Always a new buffer: C's realloc keeps no alignment, and size 0 is undefined for it."""
    operands = iter(op.operands)
    old = b.ranked(next(operands))
    allocator, info = heap.host_allocator(b.options), b.info(op.result)
    new = heap.allocate(b, allocator, info, operands, heap.requested_alignment(op))
    old_size, new_size = old.sizes[0], new.sizes[0]
    if not any(isinstance(size, int) and size == 0 for size in (old_size, new_size)):
        kept = b.select(b.compare("slt", old_size, new_size), old_size, new_size)
        b.memcpy(new.aligned, old.aligned, byte_count(b, info.element, kept))
    heap.free(b, allocator, old)
    return new


@lowers("memref.alloca_scope")
def alloca_scope(op: ir.Operation, b: Rewriter) -> Deferred:
    def inline_body() -> None:
        b.stack.release(b, body_of(op))
        *body, terminator = body_of(op).operations
        for inner in body:
            inner.move_before(op)
        for result, value in zip(op.results, terminator.operands, strict=True):
            result.replace_all_uses_with(value)

    b.stack.release_after(b, op)
    return Deferred(inline_body)
