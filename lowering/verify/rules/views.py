"""Views and queries: the results are what the op's definition says, and nothing else happens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lowering import smt
from lowering.ir import limits
from lowering.ir.types import memref_of
from lowering.report import Kind
from lowering.semantics import views
from lowering.semantics.buffers import Buffer, Unranked, steps_along
from lowering.semantics.values import Bits, fits_signed, scalars
from lowering.smt import Cond, Term
from lowering.verify import descriptors
from lowering.verify.machine.events import Effect
from lowering.verify.proof import Proof, RankNeeded
from lowering.verify.rules import access
from lowering.verify.rules.registry import checks

_ATTRIBUTES = (
    "static_offsets static_sizes static_strides static_output_shape reassociation permutation "
    "alignment"
)


class Free(tuple[Term, Cond]):
    """An index result that need be right only under a condition."""


@checks(*views.RULES, attributes=_ATTRIBUTES)
def view(p: Proof, source: Buffer | Unranked, *others: Any) -> Sequence[Any]:
    name = p.op.name
    indices = [other.signed if isinstance(other, Bits) else other for other in others]
    if isinstance(source, Buffer):
        descriptors.show(p, source, "source ")
    p.shown.update({f"operand{n}": i for n, i in enumerate(indices, 1) if not isinstance(i, tuple)})
    results, requires = views.meaning_of(p.op, [source, *indices], p.target)
    _require(p, requires)
    if name == "memref.cast" and not memref_of(p.op.result.type).ranked:
        # What the source's type states stays exact, since a cast back would state it again.
        return [source]
    if name == "memref.extract_strided_metadata":
        assert isinstance(source, Buffer)
        return _with_free_layout(source, list(results))
    if name == "memref.dim":
        p.assume(None, lambda: fits_signed(results[0], p.target.index_width))  # type: ignore[arg-type]
    if results and isinstance(result := results[0], Buffer):
        _assume_representable(p, result)
    return results


def _require(p: Proof, requires: Cond) -> None:
    p.assume("a view's operands are in bounds, and agree with its types", lambda: requires)
    p.is_invalid = p.is_invalid or requires is False


def _assume_representable(p: Proof, result: Buffer) -> None:
    fields, width = (result.offset, *result.sizes, *result.strides), p.target.index_width
    p.assume(
        "a view's offset, sizes and strides fit index, unless it is empty",
        lambda: smt.any_of(result.is_empty, smt.all_of(*[fits_signed(f, width) for f in fields])),
    )
    p.assume(None, lambda: smt.all_of(*[fits_signed(size, width) for size in result.sizes]))


def _with_free_layout(source: Buffer, results: list[Any]) -> list[Any]:
    if source.type.offset is None:
        results[1] = Free((source.offset, smt.negate(source.is_empty)))
    for k, stated in enumerate(source.type.strides):
        if stated is None:
            results[2 + len(source.sizes) + k] = Free((source.strides[k], steps_along(source, k)))
    return results


@checks("memref.reshape")
def reshape(p: Proof, source: Buffer | Unranked, shape: Buffer) -> Sequence[Any]:
    type, (length,) = memref_of(p.op.result.type), shape.sizes
    if not isinstance(length, int):
        raise RankNeeded(length)
    if not 0 <= length <= limits.MAX_RANK:
        p.give_up(f"a rank of {length} is over the limit")
        length = 0
    sizes = _read_shape(p, shape, length)
    p.shown.update({f"size{k}": size for k, size in enumerate(sizes)})
    if not type.ranked:
        identity = (None,) * (length - 1) + (1,)
        type = type._replace(
            ranked=True,
            shape=(None,) * length,
            strides=identity[:length],
            offset=0,
            is_identity=True,
        )
    (result,), requires = views.reshaped(source, sizes, type)
    assert isinstance(result, Buffer)
    _require(p, requires)
    if isinstance(source, Buffer):
        # To satisfy this is to factor a number, and few proofs need it.
        p.facts += (smt.eq(source.elements, result.elements),)
    p.assume(descriptors.FITS, lambda: descriptors.fits(p, result))
    _assume_representable(p, result)
    return [result]


def _read_shape(p: Proof, shape: Buffer, length: int) -> list[Term]:
    """The entries of the shape operand, as the lowered code loads them."""
    width = p.machine.shapes[shape.type.element].integer
    addresses = [access.address_of(p, shape, [k]) for k in range(length)]
    sizes = [p.machine.unknown("size", width).signed for _ in addresses]
    seen: set[int] = set()
    for load in p.take(Effect.LOAD):
        pointer, (value, *rest) = load.operands[0], scalars(load.results)
        matches = [smt.congruent(pointer.term, address, pointer.width) for address in addresses]
        found = [k for k, match in enumerate(matches) if match is True]
        found = found or [k for k, match in enumerate(matches) if p.proves(match)]
        with p.when(p.happens(load)):
            message = "an entry of the shape has {expected} bits, but {actual} are loaded"
            bits = sum(part.width for part in (value, *rest))
            p.claim(Kind.DESCRIPTOR, "shape entry", bits == width, message, width, bits, load.op)
            message = "a load is from {actual}, where no entry of the shape is"
            where = pointer.unsigned
            inside = smt.any_of(*matches)
            p.claim(Kind.ADDRESS, "address", inside, message, "an entry", where, load.op)
            p.claim_defined("address", pointer.poison, load.op)
        for k in found:
            if k in seen:
                p.assume(None, lambda a=sizes[k], b=value: smt.eq(b.signed, a))  # type: ignore[misc]
            else:
                sizes[k] = value.resized(width).signed
            seen.add(k)
    if access.is_global(p, shape):
        # A tool may have folded the entries of a constant.
        unread = smt.leaves(*(size for k, size in enumerate(sizes) if k not in seen))
        p.approximations.update(dict.fromkeys(unread, "the contents of a global"))
    return sizes


@checks("memref.alloca_scope")
def alloca_scope(p: Proof, *_: Any) -> Sequence[Any]:
    """Its operands are what its body yields, and `p.blocks` what that allocates."""
    for block in p.blocks:
        assert block.event
        # Until the function returns, only a loop can tell that memory was not released.
        kept = p.in_loop and block.released is None and block.in_loop
        message = "an alloca is not released at the end of its scope, so the stack grows in a loop"
        p.claim(Kind.FREE, "stack", not kept, message, "released", "kept", block.event.op)
    return p.operands
