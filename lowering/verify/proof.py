"""One site's obligations: what may be assumed, and what must then hold."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.report import Kind, Verdict
from lowering.semantics.pointers import bounds_questions
from lowering.semantics.values import signed_max
from lowering.smt import Atom, Cond, Model, Term
from lowering.smt.operators import reduced
from lowering.verify.machine import Machine
from lowering.verify.machine.events import Block, Effect, Event, Path, given
from lowering.verify.options import Options

# A function, by its module's path and its name.
type Name = tuple[tuple[str, ...], str]


class Claim(NamedTuple):
    """Something that must hold. `message` may use {expected} and {actual}."""

    kind: Kind
    subject: str
    holds: Cond
    message: str
    expected: Term | str = ""
    actual: Term | str = ""
    ops: Sequence[ir.Operation] = ()


class RankNeeded(Exception):
    """The proof goes by cases on these ranks of unranked memrefs."""

    def __init__(self, *ranks: Term) -> None:
        self.ranks = ranks


class Habit(enum.Enum):
    """What lowered code does that only other functions can show to be wrong, or no site can."""

    ALLOCATES_WITH = enum.auto()  # a family of allocators
    FREES_WITH = enum.auto()  # the same, for a buffer from another function
    ALLOCATES_EMPTY = enum.auto()  # the op's dialect
    KEEPS_EMPTY = enum.auto()  # the same: an empty buffer from another function is not freed
    PASSES_WRONG = enum.auto()  # a function that has no site
    STRAYS = enum.auto()  # the same
    DEPARTS = enum.auto()  # the same, in another way
    UNFOLLOWED = enum.auto()  # a function in which other dialects' ops could not be followed


class Weight(enum.IntEnum):
    """How slow an assumption is to reason with. Proofs first try without the heavier ones."""

    PLAIN = 0
    LIGHT = 1
    HEAVY = 2


PLAIN, LIGHT, HEAVY = Weight


class Prover:
    """What the proofs of one run share."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.solver = smt.Solver(options.solver_timeout)
        self.assumptions: dict[str, None] = {}
        self.queries: list[str] = []
        self.habits: set[tuple[Habit, str]] = set()
        # The marked functions that do just what their source does between the sites.
        self.in_step: set[Name] = set()
        # Markers have shown each site's own values, so other dialects' ops need not be followed.
        self.is_between_sites = False
        # A rank has been fixed, so that an op may have no valid input in this case.
        self.is_in_case = False


# How many earlier sites a second attempt at a proof may learn from.
_CONTEXT_SITES, _CONTEXT_SEARCHED = 8, 200
# Folding swaps the values that these equate, so they are learnt from past the first limit.
_EQUATING = ("memref.expand_shape", "memref.cast")


class Proof:
    """The rule for an op fills this in from the events of its lowered code."""

    def __init__(
        self,
        prover: Prover,
        op: ir.Operation,
        machine: Machine,
        events: Sequence[Event],
        path: Path,
        earlier: Sequence[Proof],
    ) -> None:
        self.prover, self.op, self.machine, self.path = prover, op, machine, path
        self.target = machine.shapes.target
        self.max_bytes = signed_max(self.target.index_width)
        self.events = [event for event in events if not event.is_private]
        self._earlier, self._earlier_count = earlier, len(earlier)
        # The results as the lowered code has them, where they can be seen.
        self.actual: Sequence[Any] | None = None
        # Otherwise, how to find the aligned pointer that the code goes on to use in a block.
        self.locate: Callable[[Block], Term | None] = lambda block: block.pointer
        # When the operands were read, and the results.
        self.start = self.end = machine.time + 1
        # The lowered loops around the site.
        self.loops: Sequence[Event] = ()
        # What else is known, as of loop counters. It is used only against a counterexample.
        self.facts: tuple[Cond, ...] = ()
        self.operands: Sequence[Any] = ()
        self.operand_types: Sequence[ir.Type] = ()
        # The values from outside that a body uses; they follow the op's own operands.
        self.captured: Sequence[ir.Value] = ()
        # What is known once the lowered code has finished, such as that its loop has ended.
        self.after: Cond = True
        # Other values of the source that may be to blame if a claim fails.
        self.suspects: Sequence[ir.Value] = ()
        self.is_empty_access = self.has_no_results = False
        # The op, or one that must run before it, is never valid.
        self.is_invalid = False
        self.claims: list[Claim] = []
        # Quantities that a counterexample names.
        self.shown: dict[str, Term] = {}
        # Addresses that are known to lie within their objects.
        self.addresses: list[Callable[[], Sequence[Term]]] = []
        # Address ranges known to lie in one object: the start, and the length in bytes.
        self.objects: list[Callable[[], tuple[Term, Term]]] = []
        # Unknowns, made by this site's code, that stand for something not modelled.
        self.approximations: dict[Atom, str] = {}
        # Unknowns that are results of memref ops which the tool left.
        self.unlowered: Container[Atom] = ()
        self.blocks: list[Block] = []
        self.may_trap: Cond = False
        self.trapped: Cond = False
        self.undecided: tuple[Verdict, str] | None = None
        self.refuted: tuple[Claim, Model] | None = None
        self.premise: Cond = True
        self._assumed: tuple[list[Cond], ...] = ([], [], [])
        self._deferred: tuple[list[Callable[[], Cond]], ...] = ([], [], [])
        self._context: list[Cond] | None = None
        self._may_contradict = False
        # What refutes the last claim tried under the lighter assumptions; it often does under all.
        self._hint: Model | None = None

    def assume(self, text: str | None, cond: Callable[[], Cond], weight: Weight = LIGHT) -> None:
        """Most claims hold by their normal form alone, so `cond` is built only on demand."""
        if text:
            self.prover.assumptions[text] = None
        self._deferred[weight].append(cond)

    def assumed(self, heaviest: Weight) -> list[Cond]:
        found: list[Cond] = []
        for weight in range(heaviest + 1):
            for build in self._deferred[weight]:
                self._assumed[weight].extend(smt.conjuncts(build()))
            self._deferred[weight].clear()
            found += self._assumed[weight]
        return found

    @property
    def assumptions(self) -> list[Cond]:
        return self.assumed(HEAVY)

    def follows_plainly(self, claim: Cond, *premises: Cond) -> bool:
        """The cheapest try at a proof."""
        known = [*self.assumed(PLAIN), self.premise, *premises]
        return self.prover.solver.plainly_proves(known, self.resolved(claim))

    def follows_at_once(self, claim: Cond, *premises: Cond) -> bool:
        known = [*self.assumed(LIGHT), self.premise, *premises]
        answer = self.prover.solver.refute(known, self.resolved(claim), quick=True)
        self._hint = answer.model
        return answer.impossible

    def claim(
        self,
        kind: Kind,
        subject: str,
        holds: Cond,
        message: str,
        expected: Term | str = "",
        actual: Term | str = "",
        *ops: ir.Operation,
    ) -> None:
        if holds is not True and (holds := smt.implies(self.premise, holds)) is not True:
            self.claims.append(Claim(kind, subject, holds, message, expected, actual, ops))

    def claim_defined(self, subject: str, poison: Cond, *ops: ir.Operation) -> None:
        flagged = self.machine.flagged_before(self.end) if poison is True else ()
        if poison is True and not any(broken is True for _, broken, _ in flagged):
            message = f"the {subject} is never given a value"
            self.claim(Kind.DESCRIPTOR, subject, False, message, "a value", "poison", *ops)
        elif poison is not False:
            message = f"the {subject} is poison"
            self.claim(Kind.POISON, subject, smt.negate(poison), message, "a value", "poison", *ops)

    @contextlib.contextmanager
    def when(self, premise: Cond) -> Iterator[None]:
        """Claims made within need hold only if `premise` does."""
        outer, self.premise = self.premise, smt.all_of(self.premise, premise)
        try:
            yield
        finally:
            self.premise = outer

    @property
    def in_loop(self) -> bool:
        return bool(self.loops)

    @property
    def is_settled(self) -> bool:
        """Whether the rule found too little to say what the results should be."""
        return any(claim.holds is False for claim in self.claims) or self.has_no_results

    def give_up(self, reason: str, verdict: Verdict = Verdict.UNKNOWN) -> None:
        if self.undecided is None or (self.undecided[0], verdict) == (
            Verdict.UNKNOWN,
            Verdict.UNSUPPORTED,
        ):
            self.undecided = verdict, reason

    def take(self, *effects: Effect) -> list[Event]:
        """Remove and return the events that the rule accounts for."""
        taken = [event for event in self.events if event.effect in effects]
        if taken:
            self.events = [event for event in self.events if event.effect not in effects]
        return taken

    def happens(self, event: Event) -> Cond:
        return given(event.path, self.path)

    def resolved(self, cond: Cond) -> Cond:
        """`cond`, with what this site knows of which pointers lie within their objects."""
        questions = bounds_questions(cond)
        if not questions:
            return cond
        width = self.machine.shapes.pointer().integer
        inside_ones = {reduced(a, 1 << width) for build in self.addresses for a in build()}
        answers: dict[Atom, Term] = dict.fromkeys(questions, 0)
        questions = [q for q in questions if reduced(q.args[0], 1 << width) not in inside_ones]
        objects = [build() for build in self.objects] if questions else []
        for question in questions:
            distances = [(smt.signed(question.args[0] - start, width), n) for start, n in objects]
            inside = smt.any_of(*[smt.within(distance, 0, n) for distance, n in distances])
            answers[question] = smt.ite(inside, 0, 1)
        for inherited in bounds_questions(smt.all_of(*self.assumed(LIGHT))) if questions else ():
            answers[inherited] = 0
        return smt.Substitution(answers).cond(cond)

    def context(self) -> list[Cond]:
        """The branches that lead here, and what nearby earlier sites require of related values."""
        if self._context is None:
            known = set(smt.leaves(*self.assumptions, *(claim.holds for claim in self.claims)))
            found: list[Cond] = []
            count, used = self._earlier_count, 0
            for other in reversed(self._earlier[max(count - _CONTEXT_SEARCHED, 0) : count]):
                if used < _CONTEXT_SITES and given(other.path, self.path) is True:
                    related = _related(other.assumptions, known)
                    found[:0] = related
                    used += bool(related)
                elif other.op.name in _EQUATING and given(other.path, self.path) is True:
                    found[:0] = [cond for cond in other.assumed(LIGHT) if smt.leaves(cond) <= known]
            around = (*self.facts, *self.path)
            found += [cond for cond in around if not smt.leaves(cond).isdisjoint(known)]
            found = [cond for cond in dict.fromkeys(found) if cond not in self.assumptions]
            # Facts that contradict each other would prove anything.
            possible = found and self.prover.solver.is_possible(
                [*found, *self.assumptions], quick=True
            )
            self._context = found if possible is not False else []
            self._may_contradict = possible is None
        return self._context

    def search(self, *conds: Cond, quick: bool = False) -> smt.Answer:
        """Look for a valid input on which `conds` hold; it must also be able to get here."""
        goal = [self.resolved(cond) for cond in (smt.negate(self.trapped), self.premise, *conds)]
        solver, known = self.prover.solver, self.assumptions
        if not self.context():
            return solver.find([*known, *goal], quick=quick, hint=self._hint)
        # The context may be what makes it easy, or what makes it hard.
        for is_quick in dict.fromkeys((True, quick)):
            for context in ((), self.context()):
                answer = solver.find([*known, *context, *goal], quick=is_quick)
                if answer.impossible and context and self._may_contradict:
                    is_sound = solver.is_possible([*known, *context], quick=quick)
                    return answer if is_sound else smt.Answer()
                if answer.impossible or (answer.model and answer.model.satisfies(self.context())):
                    return answer
        return answer

    def proves(self, claim: Cond, *premises: Cond, quick: bool = False) -> bool:
        if claim is True or self.follows_plainly(claim, *premises):
            return True
        if self.follows_at_once(claim, *premises):
            return True
        return self.search(*premises, smt.negate(claim), quick=quick).impossible


def _related(conds: Sequence[Cond], known: set[Atom]) -> list[Cond]:
    """Those that share unknowns with `known`, or with each other. `known` gains theirs."""
    while True:
        related = [cond for cond in conds if not smt.leaves(cond).isdisjoint(known)]
        if (leaves := smt.leaves(*related)) <= known:
            return related
        known |= leaves


def discard(proofs: Iterable[Proof], machine: Machine) -> None:
    """Break a finished run's reference cycles. Collecting them would take a third of the time."""
    for proof in proofs:
        vars(proof).clear()
    for block in machine.memory.blocks.values():
        block.event = None
