"""The memref ops that only compute: views and queries. After MemRefOps.td."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir.target import Target
from lowering.ir.types import MemRef, memref_of, static
from lowering.semantics.affine import apply_map
from lowering.semantics.buffers import (
    Buffer,
    Unranked,
    as_stated,
    conforms,
    element_size,
    filled,
    laid_out,
    row_major,
)
from lowering.smt import Cond, Term


class Meaning(NamedTuple):
    """An op's results, and what it requires of its operands. An index is a `Term`."""

    results: Sequence[Buffer | Unranked | Term]
    requires: Cond = True


type Rule = Callable[..., Meaning]
RULES: dict[str, Rule] = {}


def meaning_of(op: ir.Operation, operands: Sequence[Any], target: Target) -> Meaning:
    """The meaning of an op in `RULES`."""
    return RULES[op.name](op, target, *operands)


def _means(name: str) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(f"memref.{name}", rule)


def _result_type(op: ir.Operation) -> MemRef:
    return memref_of(op.results[0].type)


def _mixed(op: ir.Operation, names: Sequence[str], operands: Sequence[Term]) -> list[Any]:
    """Lists such as `static_sizes`, with their dynamic entries taken from the operands."""
    values = iter(operands)
    return [filled(map(static, op.attributes[f"static_{name}"]), values) for name in names]


def _groups(op: ir.Operation) -> list[list[int]]:
    return [[entry.value for entry in group] for group in op.attributes["reassociation"]]


def rank_of(source: Buffer | Unranked) -> Term:
    return source.rank if isinstance(source, Unranked) else len(source.sizes)


@_means("rank")
def _rank(op: ir.Operation, target: Target, source: Buffer | Unranked) -> Meaning:
    return Meaning([rank_of(source)])


@_means("dim")
def _dim(op: ir.Operation, target: Target, source: Buffer | Unranked, index: Term) -> Meaning:
    size: Term = 0
    if isinstance(source, Unranked):
        size = source.size(index)
    else:
        for dimension, candidate in enumerate(source.sizes):
            size = smt.ite(dimension == 0 or smt.eq(index, dimension), candidate, size)
    return Meaning([size], smt.all_of(smt.within(index, 0, rank_of(source) - 1), smt.ge(size, 0)))


@_means("cast")
def _cast(op: ir.Operation, target: Target, source: Buffer | Unranked) -> Meaning:
    type = _result_type(op)
    if not type.ranked:
        return Meaning([source._replace(type=type)])
    same_rank = smt.eq(rank_of(source), type.rank)
    if same_rank is False:
        return Meaning([laid_out(type._replace(is_identity=True), [0] * type.rank)], False)
    buffer = source.with_rank(type.rank) if isinstance(source, Unranked) else source
    return Meaning([as_stated(buffer, type)], smt.all_of(same_rank, conforms(buffer, type)))


@_means("memory_space_cast")
def _memory_space_cast(op: ir.Operation, target: Target, source: Buffer | Unranked) -> Meaning:
    type = _result_type(op)
    width = target.layout.pointer(target.address_space(type)).bits
    allocated, aligned = (smt.unsigned(p, width) for p in (source.allocated, source.aligned))
    return Meaning([source._replace(type=type, allocated=allocated, aligned=aligned)])


@_means("assume_alignment")
def _assume_alignment(op: ir.Operation, target: Target, source: Buffer | Unranked) -> Meaning:
    # The definition speaks of "the underlying buffer". Lowerings take that for the aligned
    # pointer or for the first element, so a portable program aligns both.
    first = source.aligned + source.offset * element_size(source.type, target)
    alignment = op.attributes["alignment"].value
    aligned = [smt.eq(smt.modulo(address, alignment), 0) for address in (source.aligned, first)]
    return Meaning([source][: len(op.results)], smt.all_of(*aligned))


@_means("distinct_objects")
def _distinct_objects(op: ir.Operation, target: Target, *sources: Buffer) -> Meaning:
    return Meaning(sources)


@_means("extract_aligned_pointer_as_index")
def _aligned_pointer(op: ir.Operation, target: Target, source: Buffer | Unranked) -> Meaning:
    return Meaning([smt.signed(source.aligned, target.index_width)])


@_means("extract_strided_metadata")
def _strided_metadata(op: ir.Operation, target: Target, source: Buffer) -> Meaning:
    base = Buffer(_result_type(op), source.allocated, source.aligned, 0, (), ())
    return Meaning([base, source.offset, *source.sizes, *source.strides])


@_means("reinterpret_cast")
def _reinterpret_cast(op: ir.Operation, _: Target, source: Buffer, *operands: Term) -> Meaning:
    type = _result_type(op)
    (offset,), sizes, strides = _mixed(op, ("offsets", "sizes", "strides"), operands)
    given = Buffer(type, source.allocated, source.aligned, offset, sizes, strides)
    return Meaning([as_stated(given, type)], conforms(given, type))


@_means("view")
def _view(op: ir.Operation, target: Target, source: Buffer, shift: Term, *sizes: Term) -> Meaning:
    view = laid_out(_result_type(op), sizes)
    end = shift + view.elements * element_size(view.type, target)
    requires = smt.all_of(conforms(view, view.type), smt.ge(shift, 0), smt.le(end, source.sizes[0]))
    return Meaning(
        [view._replace(allocated=source.allocated, aligned=source.aligned + shift)], requires
    )


@_means("transpose")
def _transpose(op: ir.Operation, target: Target, source: Buffer) -> Meaning:
    order = op.attributes["permutation"].value
    sizes, strides = (tuple(apply_map(order, field)) for field in (source.sizes, source.strides))
    return Meaning([as_stated(source._replace(sizes=sizes, strides=strides), _result_type(op))])


@_means("subview")
def _subview(op: ir.Operation, target: Target, source: Buffer, *operands: Term) -> Meaning:
    type = _result_type(op)
    offsets, sizes, steps = _mixed(op, ("offsets", "sizes", "strides"), operands)
    requires = []
    for offset, size, step, limit in zip(offsets, sizes, steps, source.sizes, strict=True):
        ends = [smt.within(end, 0, limit - 1) for end in (offset, offset + (size - 1) * step)]
        requires += [smt.ge(size, 0), smt.within(offset, 0, limit)]
        requires.append(smt.implies(smt.gt(size, 0), smt.all_of(*ends)))
    kept = _kept_dimensions(op, source.type, type)
    view = source._replace(
        offset=source.position(offsets),
        sizes=tuple(sizes[k] for k in kept),
        strides=tuple(source.strides[k] * steps[k] for k in kept),
    )
    return Meaning([as_stated(view, type)], smt.all_of(*requires))


def _kept_dimensions(op: ir.Operation, source: MemRef, result: MemRef) -> list[int]:
    """Which of two adjacent unit dimensions goes changes no address; the strides say which."""
    sizes, steps = (list(map(static, op.attributes[f"static_{n}"])) for n in ("sizes", "strides"))
    kept: list[int] = []
    for k, (size, step) in enumerate(zip(sizes, steps, strict=True)):
        place = len(kept)
        if place == result.rank or (size == 1 and result.shape[place] != 1):
            continue
        stride = source.strides[k]
        differs = result.strides[place] != (
            None if stride is None or step is None else stride * step
        )
        if not (size == 1 and differs and _units(sizes[k:]) > _units(result.shape[place:])):
            kept.append(k)
    return kept


def _units(sizes: Sequence[int | None]) -> int:
    return next((k for k, size in enumerate(sizes) if size != 1), len(sizes))


@_means("expand_shape")
def _expand_shape(op: ir.Operation, target: Target, source: Buffer, *operands: Term) -> Meaning:
    (sizes,) = _mixed(op, ("output_shape",), operands)
    requires = [smt.ge(size, 0) for size in sizes]
    strides: list[Term] = [] if source.sizes else [1] * len(sizes)
    for group, size, stride in zip(_groups(op), source.sizes, source.strides, strict=True):
        parts = [sizes[k] for k in group]
        requires.insert(0, smt.eq(size, smt.product(parts)))
        strides += row_major(parts, stride)
    view = source._replace(sizes=sizes, strides=tuple(strides))
    return Meaning([as_stated(view, _result_type(op))], smt.all_of(*requires))


@_means("collapse_shape")
def _collapse_shape(op: ir.Operation, target: Target, source: Buffer) -> Meaning:
    sizes, strides, contiguous = [], [], []
    type = _result_type(op)
    for number, group in enumerate(_groups(op)):
        parts = [source.sizes[k] for k in group]
        # The stride of a unit dimension says nothing, even if its size is 1 only at run time.
        stride = source.strides[group[-1] if source.type.is_identity else group[0]]
        for k in () if source.type.is_identity else group[1:]:
            stride = smt.ite(smt.eq(source.sizes[k], 1), stride, source.strides[k])
        if (stated := type.strides[number]) is not None:
            stride = stated
        for k, wanted in zip(group, row_major(parts, stride), strict=True):
            contiguous.append(
                smt.implies(smt.gt(source.sizes[k], 1), smt.eq(source.strides[k], wanted))
            )
        sizes.append(smt.product(parts))
        strides.append(stride)
    view = source._replace(sizes=tuple(sizes), strides=tuple(strides))
    return Meaning([as_stated(view, type)], smt.any_of(source.is_empty, smt.all_of(*contiguous)))


def reshaped(source: Buffer | Unranked, shape: Sequence[Term], type: MemRef) -> Meaning:
    """`memref.reshape`, given what its shape holds. Both sides must also have as many elements."""
    view = Buffer(type, source.allocated, source.aligned, 0, tuple(shape), row_major(shape))
    requires = smt.all_of(smt.eq(source.offset, 0), conforms(view, type))
    return Meaning([as_stated(view, type)], requires)
