"""`stack-growth`: stack taken on each trip of a loop, to a total that can pass the limit."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import loops, stack
from lowering.lint.branches import dominates
from lowering.lint.frame import Frame
from lowering.lint.paths import Path, has_tests
from lowering.lint.program import Block, Function, Node, Program
from lowering.lint.reasoning import Witness
from lowering.lint.site import Context, Rule, Settings, number_text
from lowering.lint.world import Kind
from lowering.report import Finding
from lowering.smt import Cond, Term
from lowering.smt.terms import ATOMS, Formula, Op

_DEEP = 6


class Excess(NamedTuple):
    """A run that is over the limit after `trips` trips. `total` is for all trips, if known."""

    witness: Witness
    trips: int
    total: Term | None


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    return stack.uses_stack(node) and any(stack.loop_heads(program, node))


def _times_taken(context: Context, path: Path, repeat: stack.Repeat) -> tuple[Term, Cond]:
    """How often `path` was taken so far, and when. What runs on one trip does not pile up."""
    counter = repeat.counter
    facts = [
        f for f in context.reasoner.facts(path, counter) if smt.leaves(counter) <= smt.leaves(f)
    ]
    # A loop's own tests hold on every trip before one that meets them.
    if len(facts) < 2 or set(facts) <= loops.own_tests(context.frame, repeat.head):
        return counter, True
    taken, period = smt.all_of(*facts), _period(facts, counter)
    times = smt.floor_div(counter + period - 1, period)
    earlier = (counter - period, counter - period * smt.floor_div(times, 2))
    again = smt.all_of(*[loops.at_trip(counter, trip).cond(taken) for trip in earlier])
    return times, smt.any_of(smt.le(times, 1), again)


def _period(facts: list[Cond], counter: Term) -> int:
    """One trip in how many meets tests such as `i % 8 == 0`."""
    periods = []
    for fact in facts:
        if isinstance(fact, Formula) and fact.op not in (Op.ALL, Op.ANY):
            for atom in {ATOMS[key] for monomial in fact.args[0].parts for key in monomial}:
                if atom.op is Op.WRAP and (fact.op is Op.EQ or atom.args[1] == 2):
                    term, modulus, _ = atom.args
                    step = loops.at_trip(counter, counter + 1).term(term) - term
                    if isinstance(step, int):
                        periods.append(modulus // math.gcd(modulus, step))
    return math.lcm(*periods)


def _with_few_trips(context: Context, node: Node, each: Term) -> Excess | None:
    """A deep nest is too much for the solver, and seldom needs it."""
    frame, limit = context.frame, context.settings.stack_limit
    path = frame.path(node)
    for model in frame.world.busy_samples:
        counters, trips = [], 1
        for repeat in stack.repeats(frame, node) if path.is_taken_by(model) else ():
            counters.append(repeat.counter)
            trips *= model.value(repeat.counter)
            if trips * model.value(each) > limit:
                held = each * smt.product(counters)
                return Excess(Witness(model, [smt.gt(held, limit)]), trips, None)
    return None


def _exceeds(context: Context, node: Node, each: Term) -> Excess | None:
    frame, limit = context.frame, context.settings.stack_limit
    if any(itertools.islice(stack.loop_heads(frame.program, node), _DEEP, None)):
        if frame.path(node).is_dead:
            return None
        if excess := _with_few_trips(context, node, each):
            # The total is shown only if it is a number.
            is_fixed = isinstance(next(stack.repeats(frame, node)).trips, int)
            return excess._replace(total=_total(frame, node, each)) if is_fixed else excess
    total = _total(frame, node, each)
    if total is not None and smt.bounds(total)[1] <= limit:
        return None
    repeats, path = list(stack.repeats(frame, node)), frame.path(node)
    counters = [repeat.counter for repeat in repeats]
    times, often = zip(*[_times_taken(context, path, r) for r in repeats], strict=True)
    hazard = smt.all_of(*often, smt.gt(each * smt.product(times), limit))
    witness = context.can(node, hazard, trusting=True)
    # Where trips shrink as they go, no one trip shows the total.
    if witness is None and isinstance(total, int) and not has_tests(frame, node):
        witness = context.can(node, True, trusting=True)
    return witness and Excess(witness, math.prod(map(witness.model.value, counters)), total)


def _total(frame: Frame, node: Node, each: Term) -> Term | None:
    try:
        return stack.total(frame, node, each)
    except UnsupportedError:
        return None


def _by_loop(program: Program, function: Function) -> dict[Block | None, list[Node]]:
    found = defaultdict(list)
    for node in filter(stack.uses_stack, function.sites):
        found[next(stack.loop_heads(program, node), None)].append(node)
    return found


def _neighbours(program: Program, node: Node) -> list[Node]:
    """For the last op of a loop that takes stack, all that do on each trip that reaches it."""
    in_loop = program.once(_by_loop, node.block.function)[next(stack.loop_heads(program, node))]
    if len(in_loop) == 1 or node is not in_loop[-1]:
        return []
    return [other for other in in_loop if dominates(program, other.block, node.block)]


def _hazard(frame: Frame, settings: Settings, node: Node) -> Cond:
    together = _neighbours(frame.program, node) or [node]
    total = _total(frame, node, smt.total(stack.bytes_taken(frame, other) for other in together))
    return total is None or smt.gt(total, settings.stack_limit)


def _check(context: Context, node: Node) -> Finding | None:
    frame, limit = context.frame, context.settings.stack_limit
    own = each = stack.bytes_taken(frame, node)
    excess = _exceeds(context, node, each)
    what = "memref.alloca" if node.name == "memref.alloca" else "this unranked descriptor"
    if excess is None and len(together := _neighbours(frame.program, node)) > 1:
        sizes = [stack.bytes_taken(frame, other) for other in together]
        if not any(_exceeds(context, node, size) for size in set(sizes) - {own}):
            each, what = smt.total(sizes), f"{what}, with the {len(together) - 1} before it,"
            excess = _exceeds(context, node, each)
    if excess is None:
        return None
    witness, trips, total = excess
    message = f"{what} takes {context.names.formula(frame.world, each)} bytes of stack on each trip"
    is_fixed = isinstance(total, int) and frame.world.kinds(*witness.conditions) <= {Kind.COUNTER}
    if is_fixed and isinstance(total, int) and not has_tests(frame, node):
        count = f"{number_text(total // each)} trips" if isinstance(each, int) else "its trips"
        message += f"; {count} take {number_text(total)} bytes, over the limit of {limit}"
    else:
        message += (
            f", and nothing keeps the total under the limit of {limit}: "
            f"it is over by trip {number_text(trips)}{context.when(witness)}"
        )
    remedy = "move it out of the loop, or wrap the loop's body in memref.alloca_scope"
    return context.finding(node, message, remedy, is_certain=is_fixed)


RULE = Rule(
    "stack-growth",
    "A loop takes stack on each trip, and the total is unbounded or over the limit.",
    stack.USERS,
    _concerns,
    _check,
    _hazard,
)
