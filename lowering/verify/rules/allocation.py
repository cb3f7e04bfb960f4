"""Allocating: the right number of bytes, and the right alignment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.ir import llvm_types
from lowering.ir.target import Target
from lowering.ir.types import MemRef
from lowering.report import Kind
from lowering.semantics.buffers import Buffer, element_size, laid_out, vscale
from lowering.semantics.values import Bits, signed_max
from lowering.smt import Cond, Term
from lowering.smt.operators import Assuming
from lowering.smt.terms import ATOMS, Op, parts_of
from lowering.verify import descriptors
from lowering.verify.machine.effects import alignment_of
from lowering.verify.machine.events import Block, Effect
from lowering.verify.machine.runtime import DEVICE, NAMED
from lowering.verify.proof import Habit, Proof
from lowering.verify.rules.registry import checks, is_scratch

ALLOCATIONS = frozenset({"memref.alloc", "memref.alloca", "memref.realloc", "gpu.alloc"})
_LARGEST_ALIGNMENT = 1 << 32
_ADDRESSES = "an allocation that is not empty succeeds, away from the very top of memory"


def static_excess(type: MemRef, target: Target, padding: int = 0) -> str | None:
    """Why no buffer of `type` can exist, if its static part alone does not fit index."""
    limit, width = signed_max(target.index_width), target.index_width
    if any(size is not None and size > limit for size in type.shape):
        return f"a size of {type.type} does not fit a {width}-bit index"
    if None in type.shape or not (type.is_identity or None not in (type.offset, *type.strides)):
        return None
    needed = smt.bounds(laid_out(type, ()).span * element_size(type, target))[0]
    if needed + padding > limit:
        return f"{type.type} takes {needed} bytes, which does not fit a {width}-bit index"
    return None


@checks("memref.alloc", "memref.alloca", "gpu.alloc", attributes="alignment hostShared")
def allocate(p: Proof, *operands: Bits) -> Sequence[Any]:
    buffer = new_buffer(p, operands)
    if buffer is None:
        return p.machine.fresh_results(p.op)
    buffer, made = claim_allocations(p, buffer, buffer)
    if made is True and p.op.name != "memref.alloca" and buffer.is_empty is not False:
        p.prover.habits.add((Habit.ALLOCATES_EMPTY, p.op.name.partition(".")[0]))
    if made is not True:
        message, needed = (
            "nothing is allocated for a buffer of {expected} bytes",
            bytes_of(p, buffer),
        )
        p.claim(Kind.UNDERSIZED, "bytes", smt.any_of(made, smt.eq(needed, 0)), message, needed, 0)
    return [buffer]


def bytes_of(p: Proof, buffer: Buffer) -> Term:
    return buffer.span * element_size(buffer.type, p.target)


def new_buffer(p: Proof, operands: Sequence[Bits]) -> Buffer | None:
    """The buffer that the op asks for; `None` if its type allows none."""
    type = p.machine.shapes.memref(p.op.results[0].type)
    assert type
    if excess := static_excess(type, p.target):
        always = any(p.happens(trap) is True for trap in p.take(Effect.TRAP))
        ops = [event.op for event in p.take(Effect.ALLOCATE)]
        message = f"{excess}, but it is accepted"
        p.claim(Kind.OVERFLOW, "bytes", always, message, "an error", "accepted", *ops)
        p.has_no_results = True
        return None
    values, dynamic = [bits.signed for bits in operands], type.shape.count(None)
    buffer = laid_out(type, values[:dynamic], values[dynamic:])
    descriptors.show(p, buffer)
    if operands or not type.is_identity or not isinstance(element_size(type, p.target), int):
        descriptors.assume_sizes(p, buffer)
        if not type.is_identity:
            p.assume(None, lambda: smt.any_of(buffer.is_empty, _corners_fit(p, buffer)))
        p.assume(descriptors.FITS, lambda: descriptors.fits(p, buffer))
    return buffer


def _corners_fit(p: Proof, buffer: Buffer) -> Cond:
    """Consequences of a strided buffer fitting index, in the form that size checks test."""
    steps = [(size - 1) * stride for size, stride in zip(buffer.sizes, buffer.strides, strict=True)]
    corners = [(buffer.offset + step,) * 2 for step in (0, *steps)]
    parts = (
        buffer._replace(sizes=buffer.sizes[:k], strides=buffer.strides[:k])
        for k in range(1, len(steps))
    )
    return descriptors.reachable(p, buffer, [*corners, *(part.reach() for part in parts)])


def claim_allocations(p: Proof, buffer: Buffer, otherwise: Buffer) -> tuple[Buffer, Cond]:
    """The buffer with its pointers (`otherwise`'s if it is not allocated), and when it is."""
    blocks = _blocks(p)
    allocated, aligned = otherwise.allocated, otherwise.aligned
    made: Cond = False
    width = p.machine.shapes[p.op.results[0].type].slots[0].width
    seen = p.actual[0][:2] if p.actual else None
    for block in blocks:
        assert block.event
        happens = p.happens(block.event)
        message = "the buffer is allocated twice"
        once = smt.negate(smt.all_of(made, happens))
        p.claim(Kind.OVERSIZED, "allocation", once, message, "once", "twice", block.event.op)
        made, used = smt.any_of(made, happens), seen[1].term if seen else p.locate(block)
        pointer = block.pointer if used is None else used
        with p.when(happens):
            made_here = pointer if happens is True else Assuming(happens).term(pointer)
            _claim_block(p, block, buffer, Bits(made_here, width), is_used=used is not None)
        allocated = smt.ite(happens, block.pointer, allocated)
        aligned = (
            pointer
            if smt.leaves(pointer) >= smt.leaves(happens)
            else smt.ite(happens, pointer, aligned)
        )
    if seen:
        # Where nothing is allocated, the buffer has no element to point to.
        aligned = seen[1].term
        if p.op.name == "memref.alloca":
            allocated = smt.ite(made, allocated, seen[0].term)
    return buffer._replace(allocated=allocated, aligned=aligned), made


def _blocks(p: Proof) -> list[Block]:
    """The blocks allocated for the site. An alloca may have been moved far from it."""
    is_stack = p.op.name == "memref.alloca"
    events = [event for event in p.events if event.effect is Effect.ALLOCATE]
    blocks = [event.block for event in events if event.block]
    mine = [block for block in blocks if (block.family == "stack") == is_stack]
    if p.actual:
        pointed = [b for bits in p.actual[0][:2] for b in p.machine.memory.blocks_in(bits.term)]
        if any(block not in mine for block in pointed if block in blocks):
            p.give_up("the buffer is moved between the stack and the heap")
        if is_stack:
            pointed = [block for block in dict.fromkeys(pointed) if block.family == "stack"]
            mine = pointed or mine
    for block in mine:
        if block.is_data:
            p.give_up("the buffer shares its memory with another")
        if p.op.name == "gpu.alloc" and block.family not in (DEVICE, NAMED):
            p.give_up("a device buffer comes from a host allocator")
        if p.op.name != "gpu.alloc" and block.family == DEVICE:
            p.give_up("a host buffer comes from the device's allocator")
        if is_stack and _is_in_other_space(p, block):
            p.give_up("the alloca is in another address space than its buffer")
        if is_stack and _outlives_trip(p, block):
            p.give_up("the alloca is moved out of a loop whose next trip can still reach it")
        if not is_stack and block.family != DEVICE:
            p.prover.habits.add((Habit.ALLOCATES_WITH, block.family))
        block.is_data, block.in_loop = True, block.event in events and p.in_loop
    p.events = [e for e in p.events if e.effect is not Effect.ALLOCATE or e.block not in mine]
    p.blocks = mine
    return mine


def _is_in_other_space(p: Proof, block: Block) -> bool:
    """Whether an alloca is neither in the numbered space that its type names, nor cast to one."""
    type = p.machine.shapes.memref(p.op.result.type)
    assert type and block.event
    if not isinstance(type.memory_space, ir.IntegerAttr):
        return False
    pointer = block.event.op.result
    return llvm_types.pointer_space(pointer.type) != p.target.address_space(type) and all(
        use.owner.operation.name != "llvm.addrspacecast" for use in pointer.uses
    )


def _outlives_trip(p: Proof, block: Block) -> bool:
    """Whether one block serves every trip of a loop, though a trip hands its address on."""
    assert block.event
    for loop in reversed(p.loops):
        if loop.time <= block.event.time:
            break
        if any(block in p.machine.memory.blocks_in(c.next.term) for c in loop.carried) or any(
            loop.time < e.time < loop.end and not is_scratch(e) and not e.is_private
            for e in block.escapes
        ):
            return True
    return False


def _claim_block(p: Proof, block: Block, buffer: Buffer, aligned: Bits, *, is_used: bool) -> None:
    """Clean-up removes the rounding of a pointer that is not used, but leaves its padding."""
    assert block.event and block.size
    op, type = block.event.op, buffer.type
    needed, is_stack, request = bytes_of(p, buffer), block.family == "stack", block.size
    gap = smt.signed(aligned.term - block.pointer, aligned.width)
    is_empty, wanted = smt.eq(needed, 0), alignment_of(p.machine, p.op, type.element)
    padding = rounding_unit(gap)
    if not is_used and ("alignment" in p.op.attributes or not _is_plain(type.element, wanted)):
        padding = smt.maximum(wanted, element_size(type, p.target))
    if gap == 0 and wanted == 1 and block.derived:
        # MLIR pads by a whole unit of alignment, even when rounding to it moves nothing.
        padding = 1
    p.objects.append(lambda: (block.pointer, request.unsigned))
    p.claim_defined("size of the allocation", block.size.poison, op)
    if is_stack:
        if block.released and block.released.time < p.end and p.actual:
            message = "the buffer is released as soon as it is allocated"
            p.claim(Kind.FREE, "stack", False, message, "live", "released", block.released.op)
    else:
        p.assume(
            _ADDRESSES, lambda: smt.any_of(smt.eq(request.unsigned, 0), smt.gt(block.pointer, 0))
        )
        if any(event.effect is Effect.TRAP for event in p.events):
            room = p.max_bytes - padding - (block.alignment if block.rounds_size else 0)
            p.may_trap = smt.any_of(p.may_trap, smt.gt(needed, room))
    if smt.bounds(gap)[0] < 0:
        message = "the aligned pointer is {actual}, outside the allocation at {expected}"
        inside = smt.any_of(is_empty, smt.ge(gap, 0))
        p.claim(
            Kind.DESCRIPTOR, "aligned pointer", inside, message, block.pointer, aligned.unsigned
        )
    if not _is_exact(block.size, needed, gap, p) or (is_stack and gap != 0):
        size = block.size.unsigned
        most = needed if is_stack else _most_bytes(block, needed, padding)
        enough, spare = smt.any_of(is_empty, smt.le(gap + needed, size)), smt.le(size, most)
        message = f"{type.type} needs {{expected}} bytes, but {{actual}} are allocated"
        if needed == 0 and isinstance(size, int) and is_stack:
            count = smt.floor_div(size, element_size(type, p.target))
            message = (
                f"{type.type} has 0 elements, but {count} {'is' if count == 1 else 'are'} allocated"
            )
        ops = _with_size(op)
        padded = "" if gap == 0 else ", padding for alignment included"
        p.claim(Kind.UNDERSIZED, "bytes", enough, message + padded, needed + gap, size, *ops)
        p.claim(
            Kind.OVERSIZED,
            "bytes",
            spare,
            message + padded,
            needed + (padding if is_used else 0),
            size,
            *ops,
        )
    with p.when(is_used and smt.negate(is_empty)):
        _claim_alignment(p, block, aligned, wanted)
    if block.family == DEVICE and len(block.event.operands) > 2:
        shared = int("hostShared" in p.op.attributes)
        flag = block.event.operands[2]
        message = "the flag for host-shared memory should be {expected}, but is {actual}"
        same = flag.is_true if shared else smt.negate(flag.is_true)
        p.claim(Kind.DESCRIPTOR, "host_shared", same, message, shared, flag.unsigned, op)


def _is_plain(element: ir.Type, alignment: int) -> bool:
    """Whether no lowering pads for this element, since any allocator suits it."""
    is_signless = isinstance(element, ir.IntegerType) and element.is_signless
    is_scalar = is_signless or isinstance(element, ir.IndexType) or llvm_types.float_width(element)
    return bool(is_scalar) and alignment <= 8


def _is_exact(size: Bits, needed: Term, gap: Term, p: Proof) -> bool:
    """The usual request, which needs no solver: the bytes, and as much padding as is used.

    The bytes are assumed to fit index, so a little more cannot wrap an unsigned number as wide.
    """
    padding = size.term - needed
    least = smt.bounds(gap)[1]
    is_wide = size.width >= p.target.index_width
    return (
        is_wide
        and isinstance(padding, int)
        and least <= padding <= min(smt.bounds(rounding_unit(gap))[0], p.max_bytes)
    )


def _with_size(op: ir.Operation) -> list[ir.Operation]:
    """An allocating op, after the op that defines its size if that is a constant."""
    owners = [value.owner for value in op.operands]
    defining = [owner.operation for owner in owners if not isinstance(owner, ir.Block)]
    return [*(owner for owner in defining if owner.name == "llvm.mlir.constant"), op]


def _most_bytes(block: Block, needed: Term, padding: Term) -> Term:
    """An empty buffer may ask for one byte, and aligned_alloc for a multiple of its alignment."""
    most = smt.maximum(needed, 1) + padding
    if block.rounds_size:
        most += smt.modulo(-most, block.alignment)
    return most


def rounding_unit(gap: Term) -> Term:
    """The unit to which a pointer is rounded up, given how far that moves it."""
    if isinstance(gap, int):
        return 0
    for atom in (ATOMS[key] for monomial in gap.parts for key in monomial):
        # The size of a scalable vector.
        if atom.op is Op.REM and smt.leaves(atom.args[1]) == smt.leaves(vscale()):
            return atom.args[1]  # type: ignore[no-any-return]
    units = [unit for unit in _moduli(gap) if unit <= _LARGEST_ALIGNMENT]
    return max(min(max(units, default=0), smt.bounds(gap)[1] + 1), 0)


def _moduli(term: Term) -> list[int]:
    found = []
    for key in {key for monomial in parts_of(term) for key in monomial}:
        atom = ATOMS[key]
        if atom.op in (Op.WRAP, Op.DIV) and isinstance(atom.args[1], int):
            found.append(atom.args[1])
        for inner in atom.args[1:] if atom.op is Op.ITE else atom.args[:1]:
            found += _moduli(inner)
    return found


def _claim_alignment(p: Proof, block: Block, aligned: Bits, wanted: int) -> None:
    assert block.event
    pointer, given = block.pointer, block.alignment
    if block.family != "stack" and not block.rounds_size:
        p.prover.assumptions[f"the {block.family} allocator aligns to {given} bytes"] = None
    if smt.leaves(given) - smt.leaves(vscale()):
        p.give_up("the alignment that is asked for is not a constant")
        return
    if isinstance(given, int) and (given < 1 or given & (given - 1)):
        message = "an alignment of {actual} is asked for, which is not a power of two"
        p.claim(Kind.MISALIGNED, "alignment", False, message, wanted, given, block.event.op)
        return
    p.assume(None, lambda: smt.eq(smt.modulo(pointer, given), 0))
    if aligned.term == pointer and smt.modulo(given, wanted) == 0:
        return
    if (rest := smt.modulo(aligned.unsigned, wanted)) == 0:
        return
    atom = smt.as_atom(pointer)
    assert atom
    rest = smt.Substitution({atom: pointer - smt.modulo(pointer, given)}).term(rest)
    # The largest power of two that divides the address.
    has: Term = wanted
    for power in reversed(range(wanted.bit_length() - 1)):
        has = smt.ite(smt.eq(smt.modulo(rest, 2 << power), 0), has, 1 << power)
    message = (
        "the buffer should be aligned to {expected} bytes, but may be aligned to only {actual}"
    )
    p.claim(Kind.MISALIGNED, "alignment", smt.eq(rest, 0), message, wanted, has, block.event.op)
