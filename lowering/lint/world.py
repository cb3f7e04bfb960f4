"""What is known while following one entry function: its unknowns and its buffers."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering import smt
from lowering.lint.program import Block, Node, Program
from lowering.semantics.buffers import vscale
from lowering.smt import Atom, Cond, Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

HEAP = frozenset({"memref.alloc", "memref.realloc", "bufferization.clone"})
ALLOCATIONS = HEAP | {"memref.alloca", "gpu.alloc"}

# Most programs run to their end with every input at one of these values.
_SAMPLE_INPUTS = (64, 1 << 16, 1)
_BUSY_TRIPS = (2, 4, 16)
_MOST_DEPENDENCIES = 32
_NOTHING: frozenset[Atom] = frozenset()


class Kind(enum.Enum):
    # Comes from outside, so it can be anything. As an index or a size it is not negative.
    INPUT = "input"
    # The number of a loop's trip or of a GPU thread, from 1: each value occurs.
    COUNTER = "counter"
    # Computed in a way that is not modelled, so no finding may rest on its value.
    OPAQUE = "opaque"


class Unknown(NamedTuple):
    """A variable, made in `block` of `frame`. It stands for `value`, or for one of its sizes."""

    kind: Kind
    number: int
    frame: Frame
    block: Block
    value: ir.Value | None
    dimension: int | None
    # The variables that an opaque one was computed from.
    depends_on: frozenset[Atom]


class Origin(NamedTuple):
    """Where a buffer's memory comes from. `node` made it; an argument has none."""

    frame: Frame
    value: ir.Value
    node: Node | None
    sizes: tuple[Term, ...] | None

    @property
    def op_name(self) -> str:
        return self.node.name if self.node else ""


class Memref(NamedTuple):
    """`sizes` is `None` if the rank is unknown. `is_whole` if it is indexed as its origin is."""

    sizes: tuple[Term, ...] | None
    origins: tuple[tuple[Cond, Origin], ...]
    is_whole: bool = False


def is_empty(sizes: Iterable[Term] | None) -> Cond:
    return smt.any_of(*[smt.eq(size, 0) for size in sizes or ()])


class World:
    """Variables are numbered afresh in each world, so that like functions share solver answers."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.unknowns: dict[Atom, Unknown] = {}
        # Runs on their first trip. They answer most questions with no solver.
        self.samples = [smt.Model({}) for _ in _SAMPLE_INPUTS]
        # Runs with the first sample's inputs, on a later trip of every loop.
        self.busy_samples = [smt.Model({}) for _ in _BUSY_TRIPS]
        # How deeply each atom and formula nests.
        self.nesting: dict[object, int] = {}
        # How many evaluations are in progress, and how many more calls they may look into.
        self.depth = 0
        self.fuel = 0
        # Whether an unknown integer that is no index was taken not to wrap.
        self.has_narrow_arithmetic = False

    def variable(
        self,
        kind: Kind,
        limits: tuple[int, int],
        frame: Frame,
        block: Block,
        value: ir.Value | None = None,
        dimension: int | None = None,
        depends_on: Iterable[Term | Cond] = (),
    ) -> Term:
        number = len(self.unknowns)
        term = smt.variable(f"{kind.value}{number}", *limits)
        if (atom := smt.as_atom(term)) is not None:
            kept = self.linked(*depends_on) if depends_on else _NOTHING
            if len(kept) > _MOST_DEPENDENCIES:
                kept = frozenset(self.in_order(kept)[:_MOST_DEPENDENCIES])
            self.unknowns[atom] = Unknown(kind, number, frame, block, value, dimension, kept)
            if kind is not Kind.COUNTER:
                for sample, given in zip(self.samples, _SAMPLE_INPUTS, strict=True):
                    sample.values[atom] = given
            for sample, trip in zip(self.busy_samples, _BUSY_TRIPS, strict=True):
                sample.values[atom] = trip if kind is Kind.COUNTER else _SAMPLE_INPUTS[0]
        return term

    def vscale(self, frame: Frame) -> Term:
        """The verifier's variable, which element sizes use."""
        term = vscale()
        (atom,) = smt.leaves(term)
        entry = frame.function.body[0]
        unknown = Unknown(Kind.INPUT, len(self.unknowns), frame, entry, None, None, _NOTHING)
        self.unknowns.setdefault(atom, unknown)
        return term

    def opaque_condition(self, frame: Frame, block: Block, *depends_on: Term | Cond) -> Cond:
        return smt.ne(self.variable(Kind.OPAQUE, (0, 1), frame, block, depends_on=depends_on), 0)

    def linked(self, *nodes: Term | Cond) -> frozenset[Atom]:
        """The variables in `nodes`, and those that the opaque ones were computed from."""
        leaves = smt.leaves(*nodes)
        return leaves.union(*[self.unknowns[atom].depends_on for atom in leaves])

    def in_order(self, atoms: Iterable[Atom]) -> list[Atom]:
        return sorted(atoms, key=lambda atom: self.unknowns[atom].number)

    def kinds(self, *nodes: Term | Cond) -> set[Kind]:
        return {self.unknowns[atom].kind for atom in smt.leaves(*nodes)}
