"""Memory that holds descriptors. The program's own data is never followed through memory."""

from __future__ import annotations

import operator
from typing import NamedTuple

from lowering import smt
from lowering.semantics.pointers import address
from lowering.semantics.values import Bits, select
from lowering.smt import Atom, Cond, Term
from lowering.smt.operators import reduced
from lowering.smt.terms import ATOMS, Op, common_factor, parts_of
from lowering.verify.machine.events import Block, Path, given
from lowering.verify.machine.shapes import Slot

_NAME = operator.attrgetter("name")


class Write(NamedTuple):
    """A store of `value`, a copy from `source`, or with neither, a change that is not followed."""

    time: int
    path: Path
    offset: Term = 0
    size: Term = 0
    value: Bits | None = None
    source: Term | None = None


def unknown_integer(name: str, width: int, *args: Term) -> Term:
    if width == 1:
        return smt.apply(name, args, 0, 1)
    # Only integers are computed with, and the bounds of a long vector would be slow to carry.
    half = 1 << min(width, 256) - 1
    return smt.apply(name, args, -half, half - 1)


def _unknown_field(name: str, slot: Slot, *place: Term) -> Bits:
    unknown = address if slot.is_pointer else unknown_integer
    return Bits(unknown(f"{name}:{slot.width}", slot.width, *place), slot.width)


class Memory:
    def __init__(self, approximations: dict[Atom, str]) -> None:
        self._approximations = approximations
        self.blocks: dict[Atom, Block] = {}
        self._writes: dict[Block, list[Write]] = {}
        # Each access to a descriptor so far: its block, its offset, and whether it writes.
        self.accesses: list[tuple[Block, Term, bool]] = []

    def add(self, block: Block) -> Block:
        atom = smt.as_atom(block.pointer)
        assert atom is not None
        return self.blocks.setdefault(atom, block)

    def blocks_in(self, term: Term) -> list[Block]:
        if isinstance(term, int) or not (found := self.blocks.keys() & smt.leaves(term)):
            return []
        return [self.blocks[atom] for atom in sorted(found, key=_NAME)]

    def block_of(self, pointer: Term) -> Block | None:
        """The one block that `pointer` can point into, if it is known."""
        for monomial, factor in parts_of(pointer).items():
            if factor == 1 and len(monomial) == 1 and (atom := ATOMS[monomial[0]]).op is Op.FREE:
                if atom in self.blocks:
                    return self.blocks[atom]
                if atom.name.startswith("&"):
                    return None
        blocks = self.blocks_in(pointer)
        return blocks[0] if len(blocks) == 1 else None

    def holds_descriptor(self, pointer: Term) -> bool:
        if choice := _choice(pointer):
            return self.holds_descriptor(choice[1]) and self.holds_descriptor(choice[2])
        block = self.block_of(pointer)
        return block is not None and block.holds_descriptor and not block.is_data

    def write(self, pointer: Term, write: Write, *, of_descriptor: bool) -> Cond:
        """Record a write at `pointer`. Returns when it overruns a block that holds a descriptor."""
        if choice := _choice(pointer):
            overruns = []
            for cond, branch in ((choice[0], choice[1]), (smt.negate(choice[0]), choice[2])):
                inner = write._replace(path=(*write.path, cond))
                overruns.append(self.write(branch, inner, of_descriptor=of_descriptor))
            return smt.choose(choice[0], *overruns)
        block = self.block_of(pointer)
        if block is None or block.family == "global" or block.is_array:
            return False
        # On the heap, only a copy of a whole descriptor makes one.
        if of_descriptor and (block.family == "stack" or write.source is not None):
            block.holds_descriptor = True
        if block.family != "stack" and not block.holds_descriptor:
            return False
        offset = smt.signed(pointer - block.pointer + write.offset, 64)
        self._writes.setdefault(block, []).append(write._replace(offset=offset))
        if not block.holds_descriptor:
            return False
        self.accesses.append((block, offset, True))
        if block.size is None:
            return False
        return smt.negate(smt.within(offset, 0, block.size.unsigned - write.size))

    def read(self, pointer: Term, slot: Slot, path: Path, time: int) -> Bits:
        """The scalar of a descriptor at `slot` past `pointer`, as it was at `time`."""
        if choice := _choice(pointer):
            either: Bits = select(choice[0], *(self.read(p, slot, path, time) for p in choice[1:]))
            return either
        block = self.block_of(pointer)
        if block is None or not block.holds_descriptor:
            return self._unfollowed("a descriptor in unknown memory", slot, pointer + slot.offset)
        offset = pointer - block.pointer + slot.offset
        self.accesses.append((block, offset, False))
        candidates: list[tuple[Cond, Bits]] = []
        for write in reversed(self._writes.get(block, ())):
            if write.time < time and (taken := given(write.path, path)) is not False:
                hit, value = self._written(write, offset, slot, path)
                if value is not None:
                    candidates.append((smt.all_of(taken, hit), value))
                    if candidates[-1][0] is True:
                        break
        if block.family == "argument":
            result = _unknown_field("field", slot, block.pointer, offset)
        else:
            result = Bits(0, slot.width, True)
        for cond, value in reversed(candidates):
            result = select(cond, value, result)
        if block.released and block.released.time < time:
            result = result._replace(
                poison=smt.any_of(result.poison, given(block.released.path, path))
            )
        return result

    def _written(
        self, write: Write, offset: Term, slot: Slot, path: Path
    ) -> tuple[Cond, Bits | None]:
        """When `write` gives what a read of `slot` sees, and what that is."""
        size, distance = -(-slot.width // 8), smt.signed(offset - write.offset, 64)
        if write.source is not None:
            inside = smt.within(distance, 0, write.size - size)
            if inside is False:
                return False, None
            return inside, self.read(
                write.source + distance, slot._replace(offset=0), path, write.time
            )
        if write.value is None:
            return True, self._unfollowed(
                "a descriptor that a loop writes", slot, write.time, offset
            )
        overlaps = smt.within(distance, 1 - size, write.size - 1)
        if overlaps is False:
            return False, None
        exact = offset - write.offset
        if size & (size - 1) == 0:
            # A copy of a descriptor wraps the offset, which leaves it a multiple of what it was.
            exact = reduced(exact, 1 << 64)
        step = 0 if isinstance(exact, int) else common_factor(exact)
        if (
            write.value.width == slot.width
            and not step % size
            and not parts_of(exact).get((), 0) % size
        ):
            return smt.eq(distance, 0), write.value
        # Part of a field is no field: any value will do to show that.
        return overlaps, Bits(
            unknown_integer(f"torn read{slot.width}", slot.width, offset), slot.width
        )

    def _unfollowed(self, reason: str, slot: Slot, *place: Term) -> Bits:
        value = _unknown_field(reason, slot, *place)
        self._approximations.update(
            dict.fromkeys(smt.leaves(value.term) - smt.leaves(*place), reason)
        )
        return value

    def checkpoint(self) -> dict[Block, list[Write]]:
        return {block: list(writes) for block, writes in self._writes.items()}

    def restore(self, checkpoint: dict[Block, list[Write]]) -> None:
        self._writes = checkpoint

    def forget_since(self, time: int) -> None:
        for writes in self._writes.values():
            while writes and writes[-1].time >= time:
                writes.pop()


def _choice(pointer: Term) -> tuple[Cond, Term, Term] | None:
    """Split a pointer that is one of two."""
    for monomial, factor in parts_of(pointer).items():
        if factor == 1 and len(monomial) == 1 and (atom := ATOMS[monomial[0]]).op is Op.ITE:
            cond, then, otherwise = atom.args
            if any(leaf.name.startswith("&") for leaf in smt.leaves(then, otherwise)):
                return cond, pointer - atom.term + then, pointer - atom.term + otherwise
    return None
