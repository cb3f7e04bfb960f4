"""What a symbolic run has so far: values, events, and the unknowns it has made."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlir import ir

from lowering import smt
from lowering.semantics.buffers import laid_out, row_major
from lowering.semantics.pointers import address
from lowering.semantics.values import Bits, scalars, shaped_like, signed_max
from lowering.smt import Atom, Cond, Term
from lowering.smt.models import is_address
from lowering.smt.terms import Op, parts_of
from lowering.verify.machine.events import Block, Effect, Event, Path
from lowering.verify.machine.memory import Memory, Write, unknown_integer
from lowering.verify.machine.program import Program
from lowering.verify.machine.shapes import Shape, Slot

# A scalar of an SSA value: the value, and the scalar's position in it.
type Origin = tuple[ir.Value, int]
FLAG_ATTRIBUTES = {"isExact": "exact", "isDisjoint": "disjoint", "nonNeg": "nneg"}
_FLAGS_SEARCHED = 200
_MAX_CHOICES = 8


class State:
    def __init__(self, program: Program, pins: Mapping[Origin, int]) -> None:
        self.program = program
        self.shapes = program.shapes
        self.env: dict[ir.Value, Any] = {}
        self.path: Path = ()
        self.events: list[Event] = []
        self.time = 0
        # The call, in the function being run, of the helper that is running now.
        self.origin: ir.Operation | None = None
        self.created: list[Atom] = []
        # Unknowns to replace by constants, and where each unknown came from.
        self._pins = pins
        self.origins: dict[Atom, Origin] = {}
        # Unknowns that stand for something that is not modelled, with the reason.
        self.approximations: dict[Atom, str] = {}
        self.memory = Memory(self.approximations)
        self._depths: dict[int, int] = {}
        # Each op with flags: its time, and when they fail.
        self.flagged: list[tuple[int, Cond, ir.Operation]] = []
        # Each fast-math flag, with the time of its op.
        self.fast_math: list[tuple[int, str]] = []
        # The address spaces in which each address has been turned into an integer.
        self.exposed: dict[Atom, set[int | None]] = {}

    def values(self, operands: Iterable[ir.Value]) -> list[Any]:
        env = self.env
        try:
            return [env[operand] for operand in operands]
        except KeyError:
            # In a graph region, a use may come before its definition.
            return [env[o] if o in env else self._late(o) for o in operands]

    def _late(self, value: ir.Value) -> Any:
        result = self.env[value] = self.fresh(value)
        return result

    def emit(self, effect: Effect, op: ir.Operation, operands: Sequence[Any] = ()) -> Event:
        self.time += 1
        event = Event(effect, op, self.origin or op, self.path, self.time, operands)
        self.events.append(event)
        return event

    def undefined_if(
        self, cond: Cond, op: ir.Operation, reason: str, unless_data: Block | None = None
    ) -> None:
        if cond is not False:
            event = self.emit(Effect.UNDEFINED, op)
            event.path, event.name, event.unless_data = (*self.path, cond), reason, unless_data

    def flagged_before(self, time: int) -> list[tuple[int, Cond, ir.Operation]]:
        end = bisect.bisect_left(self.flagged, time, key=lambda entry: entry[0])
        return self.flagged[max(end - _FLAGS_SEARCHED, 0) : end]

    def flags_of(self, op: ir.Operation) -> tuple[str, ...]:
        flags, attributes = self.program.flags.of(op, op.name), op.attributes
        if not len(attributes):
            return flags
        flags += tuple(flag for name, flag in FLAG_ATTRIBUTES.items() if name in attributes)
        if "overflowFlags" in attributes:
            flags += tuple(re.findall(r"n[su]w", str(attributes["overflowFlags"])))
        if "is_int_min_poison" in attributes and attributes["is_int_min_poison"].value:
            flags += ("nsw",)
        return flags

    def new_name(self, hint: str) -> str:
        self.time += 1
        return f"{hint}#{self.time}"

    def _made(self, term: Term) -> Term:
        if atom := smt.as_atom(term):
            self.created.append(atom)
        return term

    def unknown(self, hint: str, width: int) -> Bits:
        return Bits(self._made(unknown_integer(self.new_name(hint), width)), width)

    def unmodelled(self, reason: str, width: int) -> Bits:
        value = self.unknown("unmodelled", width)
        self.approximations[self.created[-1]] = reason
        return value

    def new_block(self, family: str, hint: str, width: int) -> Block:
        return self.memory.add(Block(family, self._made(address(self.new_name(hint), width))))

    def fresh(self, value: ir.Value, hint: str = "value", shape: Shape | None = None) -> Any:
        """An unknown of `value`'s type. A memref is any that its type allows."""
        shape = shape or self.shapes[value.type]
        memref = shape.memref if shape.memref and shape.memref.ranked else None
        name, rank = self.new_name(hint), memref.rank if memref else 0
        fields = list(_unknowns(name, shape.slots, rank))
        for number, (atom, bits) in enumerate(fields):
            if self._pins and (value, number) in self._pins:
                fields[number] = atom, Bits(self._pins[value, number], bits.width)
                continue
            self.created.append(atom)
            self.origins[atom] = value, number
            if shape.slots[number].is_descriptor:
                self.memory.add(Block("argument", bits.term, holds_descriptor=True))
        found = [bits for _, bits in fields]
        if memref is None:
            return shape.of(iter(found))
        width = found[2].width
        for number, stated in enumerate((memref.offset, *memref.shape, *memref.strides), 2):
            if stated is not None:
                found[number] = Bits(stated, width)
        sizes, strides = tuple(found[3 : 3 + rank]), tuple(found[3 + rank :])
        if memref.is_identity and None in memref.strides:
            strides = tuple([Bits(term, width) for term in row_major([n.term for n in sizes])])
        return (*found[:3], sizes, strides) if rank else tuple(found)

    def fresh_results(self, op: ir.Operation) -> list[Any]:
        results = op.results
        return [self.fresh(result) for result in results] if len(results) else []

    def from_bare_pointer(self, pointer: Bits, shape: Shape) -> Any | None:
        """The descriptor that a bare pointer stands for, if the type says the rest."""
        memref = shape.memref
        if not memref or not memref.ranked or None in memref.shape:
            return None
        if not memref.is_identity and None in (memref.offset, *memref.strides):
            return None
        buffer, width = laid_out(memref, ()), self.shapes.target.index_width
        fields = (Bits(term, width) for term in (buffer.offset, *buffer.sizes, *buffer.strides))
        return shape.of(iter([pointer, pointer, *fields]))

    def chosen(self, value: Any) -> Any:
        """The result of a choice. An integer at the end of a long chain of them becomes unknown."""
        members = scalars(value)
        self.note_pointers(members)
        return shaped_like(value, map(self._cut_short, members))

    def _cut_short(self, bits: Bits) -> Bits:
        atom = smt.as_atom(bits.term)
        if atom is None or atom.op is not Op.ITE or any(map(is_address, atom.leaves)):
            return bits
        inner = (key for branch in atom.args[1:] for m in parts_of(branch) for key in m)
        self._depths[atom.key] = 1 + max((self._depths.get(key, 0) for key in inner), default=0)
        if self._depths[atom.key] <= _MAX_CHOICES:
            return bits
        # Named by its content, so that the source and its lowered form get the same unknown.
        term = self._made(unknown_integer(f"choice {atom.key}", bits.width))
        self.approximations[self.created[-1]] = "a long chain of choices"
        return Bits(term, bits.width, bits.poison)

    def note_pointers(self, values: Iterable[Bits]) -> None:
        """Remember values that were computed from a block's address, other than by indexing."""
        for value in values:
            for block in self.memory.blocks_in(value.term):
                block.derived.append(value.term)

    def lose_track_of(self, blocks: Iterable[Block]) -> None:
        for block in set(blocks):
            self.time += 1
            self.memory.write(block.pointer, Write(self.time, ()), of_descriptor=True)


@smt.remembered
def _unknowns(name: str, slots: tuple[Slot, ...], rank: int) -> tuple[tuple[Atom, Bits], ...]:
    """One for each slot. With a `rank`, the slots are a descriptor's, and no size is negative."""
    found = []
    for number, slot in enumerate(slots):
        if slot.is_pointer:
            term = address(f"{name}.{number}", slot.width)
        elif 3 <= number < 3 + rank:
            term = smt.variable(f"{name}.{number}", 0, signed_max(slot.width))
        else:
            term = unknown_integer(f"{name}.{number}", slot.width)
        atom = smt.as_atom(term)
        assert atom
        found.append((atom, Bits(term, slot.width)))
    return tuple(found)
