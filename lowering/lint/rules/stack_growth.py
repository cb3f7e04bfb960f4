"""`stack-growth`: stack taken on each trip of a loop, to a total that can pass the limit."""

from __future__ import annotations

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.lint import loops, stack
from lowering.lint.frame import Frame
from lowering.lint.paths import Path, has_tests
from lowering.lint.program import Block, Node, Program
from lowering.lint.reasoning import Witness
from lowering.lint.site import Context, Rule, Settings, number_text
from lowering.lint.world import Kind
from lowering.report import Finding
from lowering.smt import Cond, Term

_DEEP = 6


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    return stack.uses_stack(node) and bool(stack.loop_heads(program, node))


def _on_most_trips(context: Context, path: Path, counter: Term) -> Cond:
    """That `path` was taken on earlier trips too. What runs on one trip only does not pile up."""
    facts = [
        f for f in context.reasoner.facts(path, counter) if smt.leaves(counter) <= smt.leaves(f)
    ]
    taken = smt.all_of(*facts)

    def lately(trip: Term) -> Cond:
        near = (loops.at_trip(counter, trip - back).cond(taken) for back in (1, 2, 3, 4))
        return smt.any_of(*near)

    # A loop's own bound holds on every trip before one that meets it.
    if len(facts) < 2:
        return True
    return smt.any_of(
        smt.le(counter, 8), smt.all_of(lately(counter), lately(smt.floor_div(counter, 2)))
    )


def _with_few_trips(
    frame: Frame, path: Path, repeats: list[stack.Repeat], held: Term, limit: int
) -> Witness | None:
    """A deep nest is too much for the solver, and seldom needs it."""
    sample, counters = frame.world.samples[0], smt.leaves(*[r.counter for r in repeats])
    for trips in (2, 4, 16):
        model = smt.Model({**sample.values, **dict.fromkeys(counters, trips)})
        if model.value(held) > limit and path.is_taken_by(model):
            return Witness(model, [smt.gt(held, limit)])
    return None


def _exceeds(context: Context, node: Node, each: Term) -> Witness | None:
    frame, limit = context.frame, context.settings.stack_limit
    total = _total(frame, node, each)
    if total is not None and smt.bounds(total)[1] <= limit:
        return None
    repeats = stack.repeats(frame, node)
    path, held = frame.path(node), each * smt.product(repeat.counter for repeat in repeats)
    if len(repeats) > _DEEP and (witness := _with_few_trips(frame, path, repeats, held, limit)):
        return witness
    often = [_on_most_trips(context, path, repeat.counter) for repeat in repeats]
    witness = context.can(node, smt.all_of(*often, smt.gt(held, limit)), trusting=True)
    # Where trips shrink as they go, no one trip shows the total.
    if witness is None and isinstance(total, int) and not has_tests(frame, node):
        return context.can(node, True, trusting=True)
    return witness


def _total(frame: Frame, node: Node, each: Term) -> Term | None:
    try:
        return stack.total(frame, node, each)
    except UnsupportedError:
        return None


def _neighbours(frame: Frame, block: Block) -> list[Node]:
    return [node for node in block.nodes if stack.uses_stack(node)]


def _check(context: Context, node: Node) -> Finding | None:
    frame, names = context.frame, context.names
    own = each = stack.bytes_taken(frame, node)
    witness = _exceeds(context, node, each)
    what = "memref.alloca" if node.name == "memref.alloca" else "this unranked descriptor"
    together = frame.once(_neighbours, node.block)
    if witness is None and len(together) > 1 and node is together[-1]:
        sizes = [stack.bytes_taken(frame, other) for other in together]
        if not any(_exceeds(context, node, size) for size in set(sizes) - {own}):
            each, what = smt.total(sizes), f"{what}, with the {len(together) - 1} before it,"
            witness = _exceeds(context, node, each)
    if witness is None:
        return None
    limit, repeats = context.settings.stack_limit, stack.repeats(frame, node)
    total = _total(frame, node, each)
    message = f"{what} takes {names.formula(frame.world, each)} bytes of stack on each trip"
    is_fixed = isinstance(total, int) and frame.world.kinds(*witness.conditions) <= {Kind.COUNTER}
    if is_fixed and isinstance(total, int):
        count = f"{number_text(total // each)} trips" if isinstance(each, int) else "its trips"
        message += f"; {count} take {number_text(total)} bytes, over the limit of {limit}"
    else:
        trips = witness.model.value(smt.product(repeat.counter for repeat in repeats))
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
)
