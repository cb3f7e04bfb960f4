"""What data flow says about allocations: which is whose, and which pointer into it is used."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lowering import smt
from lowering.semantics.values import Bits, scalars
from lowering.smt import Term
from lowering.smt.models import is_address
from lowering.smt.operators import Assuming
from lowering.smt.terms import ATOMS, Op, parts_of
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Block, Effect, Path, flattened
from lowering.verify.pairing.windows import NO_EVENT
from lowering.verify.rules.allocation import rounding_unit
from lowering.verify.sites import SourceSite


class Allocations:
    def __init__(self, after: Machine) -> None:
        self._after, self._memory = after, after.memory
        # The allocations whose first use is still to come.
        self.unconfirmed: dict[Block, SourceSite] = {}
        # For each site, the time of the allocation that its first use points into.
        self.hints: dict[int, int] = {}
        self.is_misled = False
        # Hints that empty buffers took calls of the allocator which are not theirs.
        self.maybe_null: dict[int, int] = {}

    def assign(self, site: SourceSite, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self.unconfirmed[block] = site
            if block.event and block.family != "stack" and 0 in site.results[0].type.shape:
                self.maybe_null[site.number] = NO_EVENT

    def confirm(self, wanted: Term, actual: Sequence[Bits]) -> None:
        """The first use of an allocation shows which lowered allocation it really is."""
        for block in self._memory.blocks_in(wanted) if self.unconfirmed else ():
            if site := self.unconfirmed.pop(block, None):
                found = [b for bits in actual for b in self._memory.blocks_in(bits.term) if b.event]
                if block in found or len(set(found)) == 1:
                    event = (block if block in found else found[0]).event
                    assert event
                    self.hints[site.number] = event.time
                    self.is_misled = self.is_misled or block not in found

    def aligned_in(self, path: Path, block: Block) -> Term | None:
        """The pointer into `block` that the lowered code indexes; `None` if it has no such use."""
        here = Assuming(smt.all_of(*path))
        derived = [block.pointer, *_into(block, map(here.term, block.derived))]
        if block.family == "stack" and not block.derived:
            return block.pointer
        parts = [_part_from(block, term) for term in derived]
        uses = list(_into(block, map(here.term, self._uses.get(block, ()))))
        for use in uses:
            if (part := _part_from(block, use)) in parts:
                return derived[parts.index(part)]
        if uses or block.family == "stack":
            return block.pointer
        # Until clean-up, the code of a buffer that nothing uses still shows its pointer.
        own = [term for term in derived if self._memory.blocks_in(term) == [block]]
        if rounded := [term for term in own if rounding_unit(term - block.pointer) != 0]:
            return rounded[-1]
        assert block.event
        users = [
            use.owner.operation.name for result in block.event.origin.results for use in result.uses
        ]
        return own[-1] if "llvm.insertvalue" in users else None

    @functools.cached_property
    def _uses(self) -> dict[Block, list[Term]]:
        """The pointers into each block that the lowered code accesses or passes on, in order."""
        uses: dict[Block, list[Term]] = {}
        events = (e for e in flattened(self._after.events) if e.effect is not Effect.FREE)
        for values in (*(event.operands for event in events), self._after.returned or ()):
            terms = [bits.term for bits in scalars(values)]
            blocks = [self._memory.blocks_in(term) for term in terms]
            # In a descriptor, the aligned pointer follows the allocated one.
            for term, own, following in zip(terms, blocks, [*blocks[1:], []], strict=False):
                for block in own:
                    if block not in following:
                        uses.setdefault(block, []).append(term)
        return uses


def _into(block: Block, values: Iterable[Term]) -> Iterator[Term]:
    """Those that may point into `block`. Of a choice between buffers, only its own side."""
    own = smt.as_atom(block.pointer)
    seen: set[Term] = set()
    for value in values:
        pending = [value]
        while pending:
            if (term := pending.pop()) in seen or own not in smt.leaves(term):
                continue
            seen.add(term)
            atoms = [ATOMS[m[0]] for m, n in parts_of(term).items() if (len(m), n) == (1, 1)]
            choices = (atom for atom in atoms if atom.op is Op.ITE and own in atom.leaves)
            if mixed := next((a for a in choices if sum(map(is_address, a.leaves)) > 1), None):
                pending += mixed.args[:0:-1]
            # An index into another buffer may come from comparing addresses.
            elif not any(is_address(atom) and atom is not own for atom in atoms):
                yield term


def _part_from(block: Block, term: Term) -> frozenset[Any]:
    """The monomials of `term` that depend on a block's address."""
    atom, parts = smt.as_atom(block.pointer), parts_of(term).items()
    return frozenset(part for part in parts if any(atom in ATOMS[key].leaves for key in part[0]))
