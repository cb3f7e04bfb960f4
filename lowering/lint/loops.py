"""Loops. Each has a counter, the number of the trip in progress, and no loop is unrolled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir.types import static
from lowering.lint import carried, flow, guards
from lowering.lint.arithmetic import extreme
from lowering.lint.branches import graph_of, is_inside
from lowering.lint.program import SEQUENTIAL, Block, Node
from lowering.lint.unknowns import size_limit, width_of
from lowering.lint.world import Kind, Memref
from lowering.semantics.affine import apply_map
from lowering.semantics.buffers import filled
from lowering.smt import Cond, Term
from lowering.smt.terms import Formula, Op

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

COUNTED = SEQUENTIAL | {"scf.parallel", "scf.forall", "affine.parallel", "omp.loop_nest"}


class Range(NamedTuple):
    start: Term
    stop: Term
    step: Term
    counter: Term

    @property
    def position(self) -> Term:
        return self.start + (self.counter - 1) * self.step

    @property
    def trips(self) -> Term:
        return smt.maximum(0, smt.floor_div(self.stop - self.start + self.step - 1, self.step))


class Counted(NamedTuple):
    """A loop over one range or several. `runs` says that the counters name a trip that is made."""

    ranges: list[Range]
    runs: Cond

    @property
    def starts(self) -> Cond:
        return smt.all_of(*[smt.lt(r.start, r.stop) for r in self.ranges])


def counted(frame: Frame, node: Node) -> Counted:
    body = node.regions[0][0]
    arguments, limits = body.block.arguments, (1, size_limit(frame))
    ranges = [
        Range(*bounds, frame.world.variable(Kind.COUNTER, limits, frame, body, arguments[d]))
        for d, bounds in enumerate(_bounds(frame, node))
    ]
    tests = [test for r in ranges for test in (smt.gt(r.step, 0), smt.lt(r.position, r.stop))]
    # This follows from the others, but is linear where they are not.
    starts = [smt.lt(r.start, r.stop) for r in ranges if not isinstance(r.step, int)]
    return Counted(ranges, smt.all_of(*starts, *tests))


def _bounds(frame: Frame, node: Node) -> list[tuple[Term, Term, Term]]:
    op, name = node.op, node.name
    if name == "scf.for":
        operands = op.operands
        terms = [frame.term(operands[0]), frame.term(operands[1]), frame.term(operands[2])]
        if "unsignedCmp" in op.attributes:
            terms = [smt.unsigned(term, width_of(frame, operands[0].type) or 64) for term in terms]
        return [(terms[0], terms[1], terms[2])]
    attributes = op.attributes
    if name in ("affine.parallel", "omp.loop_nest"):
        terms = [frame.term(operand) for operand in op.operands]
    else:
        lists = [[frame.term(value) for value in group] for group in node.operand_groups()[:3]]
    if name == "affine.for":
        start = extreme(apply_map(attributes["lowerBoundMap"].value, lists[0]), greatest=True)
        stop = extreme(apply_map(attributes["upperBoundMap"].value, lists[1]), greatest=False)
        return [(start, stop, attributes["step"].value)]
    if name == "affine.parallel":
        split = attributes["lowerBoundsMap"].value.n_inputs
        starts = _grouped(attributes, "lower", terms[:split])
        stops = _grouped(attributes, "upper", terms[split:])
        lists = [starts, stops, [step.value for step in attributes["steps"]]]
    elif name == "omp.loop_nest":
        rank, closed = len(terms) // 3, "loop_inclusive" in attributes
        lists = [terms[:rank], [stop + closed for stop in terms[rank:-rank]], terms[-rank:]]
    elif name == "scf.forall":
        stated = (attributes[f"static{part}"] for part in ("LowerBound", "UpperBound", "Step"))
        lists = [
            list(filled(map(static, s), given)) for s, given in zip(stated, lists, strict=True)
        ]
    return list(zip(*lists, strict=True))


def _grouped(attributes: ir.OpAttributeMap, side: str, operands: list[Term]) -> list[Term]:
    results = iter(apply_map(attributes[f"{side}BoundsMap"].value, operands))
    groups = ([next(results) for _ in range(size)] for size in attributes[f"{side}BoundsGroups"])
    return [extreme(group, greatest=side == "lower") for group in groups]


def counter(frame: Frame, head: Block) -> Term:
    """The counter of an `scf.while` or of a loop of branches."""
    return frame.world.variable(Kind.COUNTER, (1, size_limit(frame)), frame, head)


def argument(frame: Frame, block: Block, value: ir.Value) -> Term | Memref | None:
    """An induction variable, or what a loop carries; `None` for any other block argument."""
    number, owner = ir.BlockArgument(value).arg_number, block.owner
    if block is not block.region[0]:
        graph = graph_of(frame.program, block)
        starts = flow.arriving(frame, graph.forward[block], number) if block in graph.back else []
        if not starts:
            return None
        first = flow.merge(frame, value, starts)
        following = [edge.arguments and edge.arguments[number] for edge in graph.back[block]]
    elif owner is not None and owner.name in COUNTED:
        ranges = frame.once(counted, owner).ranges
        if number < len(ranges):
            position: Term = ranges[number].position
            return position
        return _iterated(frame, owner, value, number - 1, ranges[0].counter - 1)
    elif owner is not None and owner.name == "scf.while" and block.region is owner.regions[0]:
        first = frame.value(owner.op.operands[number])
        following = [owner.regions[1][0].nodes[-1].op.operands[number]]
    else:
        return None
    done = frame.once(counter, block) - 1
    return carried.after(frame, block, value, first, following, done, value)


def result(frame: Frame, node: Node, value: ir.Value) -> Term | Memref | None:
    if node.name not in SEQUENTIAL:
        return None
    trips = frame.once(counted, node).ranges[0].trips
    return _iterated(frame, node, value, ir.OpResult(value).result_number, trips)


def _iterated(
    frame: Frame, node: Node, value: ir.Value, number: int, done: Term
) -> Term | Memref | None:
    if node.name not in SEQUENTIAL:
        return None
    body = node.regions[0][0]
    first = frame.value(carried.initial(node, number))
    following = [body.nodes[-1].op.operands[number]]
    return carried.after(
        frame, body, body.block.arguments[1 + number], first, following, done, value
    )


def test_of(frame: Frame, head: Block) -> Cond:
    return frame.holds(head.nodes[-1].op.operands[0])


def _tests(frame: Frame, head: Block) -> tuple[list[Cond], bool]:
    """What a trip must meet to go round again, and whether that is all."""
    if head is head.region[0]:
        return list(smt.conjuncts(test_of(frame, head))), True
    graph = graph_of(frame.program, head)
    found: list[Cond] = []
    is_all = True
    for edge in graph.exits[head]:
        if graph.innermost(edge.source) is head and all(
            graph.dominates(edge.source, back.source) for back in graph.back[head]
        ):
            found += smt.conjuncts(smt.negate(guards.branches_to(frame, edge)))
        elif graph.leaving[edge.target]:
            is_all = False
    return found, is_all


def came_round(frame: Frame, head: Block) -> Cond:
    """That each trip before this one met the tests of a loop that has no stated bounds."""
    count = frame.once(counter, head)
    tests, is_all = _tests(frame, head)
    earlier: list[Cond] = [] if is_all else [frame.world.opaque_condition(frame, head)]
    for test in tests:
        if (slope := _slope(frame, head, test)) is None:
            if varying(frame, head, test, count) != {Kind.INPUT}:
                earlier.append(frame.world.opaque_condition(frame, head, test))
            continue
        first, last = (at_trip(count, number).cond for number in (1, count - 1))
        # A linear test that holds on two trips holds between them, unless it is `!=`.
        if isinstance(test, Formula) and test.op is Op.NE and slope != 0:
            sides = (smt.gt(test.args[0], 0), smt.lt(test.args[0], 0))
            earlier.append(smt.any_of(*[smt.all_of(first(s), last(s)) for s in sides]))
        else:
            earlier += [first(test), last(test)]
    earlier += [smt.le(count, most + 1) for most in _rough_bounds(frame, head, tests)]
    return smt.any_of(smt.eq(count, 1), smt.all_of(*earlier))


def own_tests(frame: Frame, head: Block) -> set[Cond]:
    """What a loop that has no stated bounds itself requires of a trip."""
    if head is head.region[0] and head.owner is not None and head.owner.name in COUNTED:
        return set()
    return {*smt.conjuncts(frame.once(came_round, head)), *_tests(frame, head)[0]}


def _rough_bounds(frame: Frame, head: Block, tests: list[Cond]) -> Iterator[int]:
    """The most trips of a loop that tests what has no closed form, but does close a gap."""
    count = frame.once(counter, head)
    for test in tests:
        if not isinstance(test, Formula) or test.op not in (Op.GE, Op.NE):
            continue
        if frame.once(carried.scaled, head) & smt.leaves(test):
            # Doubling or halving takes a trip for each bit.
            gap = at_trip(count, 1).term(test.args[0])
            yield (max(map(abs, smt.bounds(gap))) + 1).bit_length()
        elif test.op is Op.GE and (closed := _least_closing(frame, head, test)) > 0:
            gap = at_trip(count, 1).term(test.args[0])
            yield max(smt.bounds(gap)[1] // closed + 1, 0)


def _least_closing(frame: Frame, head: Block, test: Formula) -> int:
    """How much nearer to failing each trip brings `test`, where only a drifting value moves it."""
    count = frame.once(counter, head)
    for atom, step in frame.once(carried.drifting, head).items():
        if varying(frame, head, test, count, atom.term):
            continue
        # After the first trip, the variable stands for the value.
        gap, next_gap = (at_trip(count, trip).term(test.args[0]) for trip in (2, 3))
        closed = gap - smt.Substitution({atom: atom.term + step}).term(gap)
        if gap == next_gap and isinstance(closed, int):
            return closed
    return 0


def at_trip(count: Term, number: Term) -> smt.Substitution:
    return smt.Substitution(dict.fromkeys(smt.leaves(count), number))


def _slope(frame: Frame, head: Block, test: Cond) -> Term | None:
    """How much a comparison's sides draw apart on each trip, if that is always the same."""
    count = frame.once(counter, head)
    if varying(frame, head, test, count):
        return None
    if isinstance(test, bool) or smt.leaves(test).isdisjoint(smt.leaves(count)):
        return 0
    if test.op in (Op.ALL, Op.ANY):
        return None
    slope: Term = at_trip(count, count + 1).term(test.args[0]) - test.args[0]
    return slope if smt.leaves(slope).isdisjoint(smt.leaves(count)) else None


def varying(frame: Frame, head: Block, test: Cond, *counters: Term) -> set[Kind]:
    """The kinds of variable in `test`, but for `counters`, that each trip makes anew."""
    made = (frame.world.unknowns[atom] for atom in smt.leaves(test) - smt.leaves(*counters))
    return {m.kind for m in made if is_within(m.frame, m.block, frame, head)}


def is_within(frame: Frame, block: Block, outer: Frame, head: Block) -> bool:
    """Whether `block` of `frame` runs inside a loop of `outer`, which may be a caller."""
    running = frame.seen_from(outer, block.nodes[0])
    return running is not None and is_inside(frame.program, running.block, head)


def gets_past(frame: Frame, node: Node, completes: Cond) -> Cond:
    """What holds after a counted loop whose trips each end only if `completes`."""
    loop, body = frame.once(counted, node), node.regions[0][0]
    if varying(frame, body, completes, *[r.counter for r in loop.ranges]):
        return smt.implies(loop.starts, smt.all_of(loop.runs, completes))
    # Every trip ended; the first and the last say most.
    for r in loop.ranges:
        completes = smt.all_of(*[at_trip(r.counter, n).cond(completes) for n in (1, r.trips)])
    return smt.implies(loop.starts, completes)


def repeats(frame: Frame, head: Block) -> Term | None:
    """How often a loop that has no stated bounds goes round again, if that is known."""
    tests, _ = _tests(frame, head)
    count, found = frame.once(counter, head), []
    for test in tests:
        slope = _slope(frame, head, test)
        if isinstance(test, Formula) and isinstance(slope, int) and slope:
            gap = at_trip(count, 1).term(test.args[0])
            if test.op is Op.NE:
                found.append(smt.floor_div(gap if slope < 0 else -gap, abs(slope)))
            elif test.op is Op.GE and slope < 0:
                found.append(smt.floor_div(gap - slope, -slope))
    found += _rough_bounds(frame, head, tests)
    return smt.maximum(0, extreme(found, greatest=False)) if found else None
