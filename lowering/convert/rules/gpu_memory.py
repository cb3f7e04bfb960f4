"""Device buffers, through the mgpu* functions of MLIR's runtime wrappers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from lowering.convert import functions, heap, tracing, traversal
from lowering.convert.builder import Operand
from lowering.convert.descriptor import Descriptor
from lowering.convert.layout import byte_count
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules.gpu_streams import split_operands, stream_for
from lowering.convert.rules.registry import lowers
from lowering.convert.types import Element


def _allocator(b: Rewriter) -> heap.Allocator:
    return heap.Allocator("mgpuMemAlloc", "mgpuMemFree", b.options.zero_size or "promote")


@lowers("gpu.alloc")
def alloc(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    info, operands = b.info(op.results[0]), split_operands(op)[1]
    shared = b.value(int("hostShared" in op.attributes), b.types.integer(8))
    alignment = heap.requested_alignment(op)
    results: list[Lowered] = []
    with stream_for(op, b, results) as stream:
        results.append(heap.allocate(b, _allocator(b), info, operands, alignment, stream, shared))
    return results


@lowers("gpu.dealloc")
def dealloc(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memref = b.ranked(split_operands(op)[1][0])
    results: list[Lowered] = []
    with stream_for(op, b, results) as stream:
        heap.free(b, _allocator(b), memref, stream)
    return results


@lowers("gpu.memcpy")
def memcpy(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    memrefs = [b.ranked(operand) for operand in split_operands(op)[1]]
    element = memrefs[0].info.element

    def copy_run(skip: ir.Value, count: Operand, stream: ir.Value, *addresses: ir.Value) -> None:
        size = byte_count(b, element, count)
        functions.call_unless(b, skip, _memcpy(b), *addresses, size, stream)

    return _on_dense_runs(op, b, "copy", memrefs, copy_run)


@lowers("gpu.memset")
def memset(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    target, value = split_operands(op)[1]
    memref, filler = b.ranked(target), b.operand(value)
    element, types = memref.info.element, b.types

    def fill_run(
        skip: ir.Value, count: Operand, stream: ir.Value, address: ir.Value, filler: ir.Value
    ) -> None:
        if element.bits and element.size in (2, 4):
            word, pointer = types.integer(element.size * 8), types.generic_pointer
            if not isinstance(element.type, ir.IntegerType):
                filler = b.op("llvm.bitcast", word.type, [filler])
            filler = b.resize(filler, types.integer(element.bits), word)
            count = b.resize(count, types.index, types.size_t)
            parameters = [pointer, word.type, types.size_t.type, pointer]
            function = functions.external(b, f"mgpuMemset{word.width}", parameters)
        else:
            function = _fill_by_doubling(b, element)
        functions.call_unless(b, skip, function, address, filler, count, stream)

    return _on_dense_runs(op, b, "fill", [memref], fill_run, filler)


def _on_dense_runs(
    op: ir.Operation,
    b: Rewriter,
    name: str,
    memrefs: Sequence[Descriptor],
    emit: Callable[..., None],
    *extra: ir.Value,
) -> list[Lowered]:
    """Emit `emit(skip, count, stream, *addresses, *extra)` for each run of adjacent elements."""
    sizes = traversal.common_sizes(*memrefs)
    empty = b.any_zero(sizes)
    tracing.trace_if(b, empty, f"empty buffer: skipping the device {name}")
    dense = traversal.dense_from(sizes, *memrefs)
    results: list[Lowered] = []
    with stream_for(op, b, results) as stream:
        if empty is True:
            pass
        elif dense == 0:
            addresses = [b.into_space(memref.first(b), 0) for memref in memrefs]
            emit(empty, b.product(sizes), stream, *addresses, *extra)
        else:

            def visit(*arguments: ir.Value) -> None:
                addresses = [b.into_space(address, 0) for address in arguments[: len(memrefs)]]
                count, stream, *rest = arguments[len(memrefs) :]
                emit(False, count, stream, *addresses, *rest)

            # A loop of no trips means that an empty run is never reached.
            outer = list(sizes[:dense])
            outer[-1] = b.select(empty, 0, outer[-1])
            shared = [b.value(b.product(sizes[dense:])), stream, *extra]
            traversal.for_each(b, f"device_{name}", outer, memrefs, visit, shared)
    return results


def _memcpy(b: Rewriter) -> functions.Function:
    pointer = b.types.generic_pointer
    return functions.external(b, "mgpuMemcpy", [pointer, pointer, b.types.size_t.type, pointer])


def _fill_by_doubling(b: Rewriter, element: Element) -> functions.Function:
    """The wrappers fill only 16 and 32 bits: copy one element in, then double what is filled."""
    pointer, index = b.types.generic_pointer, b.types.index.type

    def body(address: ir.Value, value: ir.Value, count: ir.Value, stream: ir.Value) -> None:
        slot = b.at(b.site_in(b.scope), b.alloca, 1, element.type)
        b.store(value, slot)
        functions.call(b, _memcpy(b), address, slot, byte_count(b, element, 1), stream)
        # The copy is asynchronous, and the slot dies with this function.
        functions.call(b, functions.external(b, "mgpuStreamSynchronize", [pointer]), stream)

        def double(filled: ir.Value) -> list[Operand]:
            left = b.binary("llvm.sub", count, filled)
            step = b.select(b.compare("slt", left, filled), left, filled)
            rest = b.advance(address, filled, element.type)
            functions.call(b, _memcpy(b), rest, address, byte_count(b, element, step), stream)
            return [b.add(filled, step)]

        functions.while_loop(b, [1], lambda filled: b.compare("slt", filled, count), double)

    parameters = [pointer, element.type, index, pointer]
    return functions.helper(b, f"device_fill_{element.name}", parameters, None, body)
