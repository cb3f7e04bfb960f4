"""The effects of a symbolic run, each with the branches that lead to it."""

from __future__ import annotations

import bisect
import enum
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.semantics.values import Bits
from lowering.smt import Atom, Cond, Term

# The conditions of the branches taken, outermost first.
type Path = tuple[Cond, ...]

# How the reason begins for a cast that no later pass can remove.
UNRESOLVED = "an unrealized_conversion_cast"


class Effect(enum.Enum):
    """What an event does. The comments give its operands."""

    ALLOCATE = "allocation"  # none; see `Event.block`
    FREE = "free"  # pointer
    LOAD = "load"  # pointer
    STORE = "store"  # pointer, value
    UPDATE = "atomic update"  # pointer, value
    SWAP = "compare-and-swap"  # pointer, expected value, new value
    PREFETCH = "prefetch"  # pointer
    COPY = "copy"  # target, source, bytes
    STRIDED_COPY = "call of memrefCopy"  # element bytes, source, target
    FILL = "fill"  # target, value, count
    ASSUME = "assumption"  # condition, then the operands of its bundle
    TRAP = "trap"
    UNDEFINED = "undefined behaviour"  # none; the last step of the path says when
    SAVE_STACK = "stack save"
    RESTORE_STACK = "stack restore"
    LOOP = "loop"
    CALL = "call"
    FOREIGN = "op"
    ENTER = "region"  # none; its results are the arguments of a foreign op's region
    LEAVE = "end of a region"  # what the region yields

    # An enum's own hash is written in Python.
    __hash__ = object.__hash__


@dataclass(slots=True, eq=False)
class Block:
    """A piece of memory with an address of its own."""

    # "stack", "global", "argument", or the name of a family of allocators.
    family: str
    pointer: Term
    size: Bits | None = None
    alignment: Term = 1
    # Its allocator takes the alignment, and may want the size to be a multiple of it.
    rounds_size: bool = False
    # The pointer given to C's realloc.
    replaces: Bits | None = None
    event: Event | None = None
    # Pointers computed from this one other than by indexing, such as by rounding it up.
    derived: list[Term] = field(default_factory=list)
    holds_descriptor: bool = False
    # It is an array of structs, and so is no memory for one descriptor, even if they are such.
    is_array: bool = False
    # It is a memref's buffer, so even pointers stored in it are the program's own data.
    is_data: bool = False
    # It is allocated anew on each trip of a loop.
    in_loop: bool = False
    released: Event | None = None
    # The stores that put its address in memory.
    escapes: list[Event] = field(default_factory=list)


class Carried(NamedTuple):
    """A scalar that a loop carries: its variable, first value, and value on the next trip."""

    variable: Bits
    first: Bits
    next: Bits


@dataclass(slots=True, eq=False)
class Event:
    effect: Effect
    op: ir.Operation
    # The op of the function being run that this is, or that calls the helper it is in.
    origin: ir.Operation
    path: Path
    time: int
    operands: Sequence[Any] = ()
    results: Sequence[Any] = ()
    # A callee, an allocator family, or why an op is undefined or not modelled.
    name: str = ""
    # The memory it allocates, frees, reads or writes, if that is known.
    block: Block | None = None
    # Undefined behaviour that is the lowering's fault only if this block is no memref's buffer.
    unless_data: Block | None = None
    # One trip of a loop, or the regions of a foreign op.
    body: list[Event] = field(default_factory=list)
    carried: Sequence[Carried] = ()
    # The time at which a loop's trip is over.
    end: int = 0
    # When a loop makes another trip.
    repeats: Cond = False
    # The variables that a loop's trip creates.
    local: frozenset[Atom] = frozenset()

    @property
    def is_private(self) -> bool:
        """Whether it only manages a descriptor in memory, which the program cannot see."""
        return self.block is not None and self.block.holds_descriptor and not self.block.is_data


def flattened(events: Iterable[Event]) -> Iterator[Event]:
    """Each event, followed by those within it."""
    stack = [iter(events)]
    while stack:
        for event in stack[-1]:
            yield event
            if event.body:
                stack.append(iter(event.body))
                break
        else:
            stack.pop()


def given(path: Path, known: Path) -> Cond:
    """When `path` is taken, for one who knows that `known` is."""
    if path is known:
        return True
    shared = _shared(path, known)
    if shared < min(len(path), len(known)) and path[shared] == smt.negate(known[shared]):
        return False
    return smt.all_of(*path[shared:])


def _shared(one: Path, other: Path) -> int:
    """How many steps they start with in common. Slices are compared in C, as a deep nest needs."""
    most = min(len(one), len(other))
    if one[:most] == other[:most]:
        return most
    return bisect.bisect(range(1, most), False, key=lambda count: one[:count] != other[:count])


def joined(paths: Sequence[Path]) -> Path:
    """The path that is taken when any of `paths` is."""
    stack: list[Path] = []
    for path in sorted(paths, key=len, reverse=True):
        while path and (sibling := (*path[:-1], smt.negate(path[-1]))) in stack:
            stack.remove(sibling)
            path = path[:-1]
        stack.append(path)
    if len(stack) == 1:
        return stack[0]
    prefix = stack[0][: min(_shared(stack[0], path) for path in stack)]
    rest = smt.any_of(*[smt.all_of(*path[len(prefix) :]) for path in stack])
    return prefix if rest is True else (*prefix, rest)
