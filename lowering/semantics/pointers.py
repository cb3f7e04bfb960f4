"""Pointer arithmetic, after LLVM's language reference. A pointer is its address."""

from __future__ import annotations

from lowering import smt
from lowering.semantics.values import Bits, fits_signed, fits_unsigned
from lowering.smt import Atom, Cond, Term
from lowering.smt.operators import ADDRESS_PREFIX

_OUTSIDE = "outside its object"


def highest_address(width: int) -> int:
    """No object lies at the very top of memory, where rounding its address up would wrap."""
    return (1 << width - 2) - 1 if width >= 64 else (1 << width) - (1 << width * 3 // 4)


def address(name: str, width: int, *args: Term) -> Term:
    """An unknown address."""
    return smt.apply(ADDRESS_PREFIX + name, args, 0, highest_address(width))


def outside(pointer: Term) -> Cond:
    """That an `inbounds` pointer has left its object. Whoever knows the object defines this."""
    return smt.ne(smt.apply(_OUTSIDE, (pointer,), 0, 1), 0)


def bounds_questions(cond: Cond) -> list[Atom]:
    """The uses of `outside` in `cond`: each is 0 or 1, and its argument is the pointer."""
    return [atom for atom in smt.leaves(cond) if atom.name == _OUTSIDE]


@smt.remembered
def offset_pointer(
    base: Bits, steps: tuple[tuple[Bits, Term], ...], width: int, flags: tuple[str, ...]
) -> tuple[Bits, Cond]:
    """`getelementptr`, and when its flags fail. A step is an index and the bytes it scales by.

    `width` is the pointer's index width, to which each index is sign-extended or truncated.
    """
    no_signed_wrap = "inbounds" in flags or "nusw" in flags
    offset: Term = 0
    holds: list[Cond] = []
    visited, moves = [base.term], []
    for index, scale in steps:
        if index.term == 0:
            continue
        if not flags:
            offset += index.resized(width).term * scale
            continue
        step = index.signed * scale
        offset += step
        visited.append(base.term + offset)
        moves.append(smt.ne(index.signed, 0))
        if no_signed_wrap:
            holds += [fits_signed(term, width) for term in dict.fromkeys((step, offset))]
        if "nuw" in flags:
            holds += [smt.ge(step, 0), no_signed_wrap or fits_unsigned(offset, width)]
    if moves and "inbounds" in flags:
        escapes = base.term == 0 or smt.any_of(*map(outside, visited))
        holds.append(smt.negate(smt.all_of(smt.any_of(*moves), escapes)))
    elif moves and no_signed_wrap:
        # An address within an object cannot have wrapped.
        wraps = smt.negate(fits_unsigned(base.unsigned + offset, base.width))
        holds.append(smt.negate(smt.all_of(wraps, base.term == 0 or outside(visited[-1]))))
    broken = smt.negate(smt.all_of(*holds))
    poison = smt.any_of(base.poison, *[index.poison for index, _ in steps], broken)
    if width < base.width:
        offset = smt.signed(offset, width)
    return Bits(base.term + offset, base.width, poison), broken
