"""Atomic updates: one instruction of the right kind, or a compare-and-swap loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lowering import smt
from lowering.ir import bindings
from lowering.report import Kind
from lowering.semantics import integers
from lowering.semantics.buffers import Buffer
from lowering.semantics.values import Bits
from lowering.smt import Term
from lowering.verify import descriptors
from lowering.verify.machine.events import Effect, Event, given
from lowering.verify.proof import PLAIN, Proof
from lowering.verify.rules import access
from lowering.verify.rules.registry import account_for, checks

# For each kind of memref.atomic_rmw: the operation of llvm.atomicrmw, and the op that computes it.
_KINDS = {
    "assign": ("xchg", ""),
    **{f"{name}i": (name, f"llvm.{name}") for name in ("add", "mul", "and", "or", "xor")},
    **{f"{name}f": (f"f{name}", f"llvm.f{name}") for name in ("add", "mul")},
    **{f"{name}s": (name, f"llvm.intr.s{name}") for name in ("max", "min")},
    **{f"{name}u": (f"u{name}", f"llvm.intr.u{name}") for name in ("max", "min")},
    **{f"{name}numf": (f"f{name}", f"llvm.intr.{name}num") for name in ("max", "min")},
    **{f"{name}f": (f"f{name}", f"llvm.intr.{name}") for name in ("maximum", "minimum")},
}


@checks("memref.atomic_rmw", attributes="kind")
def atomic_rmw(p: Proof, value: Bits, buffer: Buffer, *indices: Bits) -> Sequence[Any]:
    address = access.element_address(p, buffer, indices)
    operation, function = _KINDS[bindings.ATOMIC_KINDS[p.op.attributes["kind"].value]]

    def update(current: Bits) -> Any:
        if function in integers.RULES:
            return integers.evaluate(function, (current, value), value.width)
        return (
            p.machine.uninterpreted(function, (current, value), p.op.result.type)
            if function
            else value
        )

    if not any(event.effect is Effect.UPDATE for event in p.events):
        return _swap_loop(p, buffer, address, update)
    event = access.the_access(p, Effect.UPDATE)
    assert event
    access.claim_access(p, event, event.op.result.type, buffer, address)
    access.claim_value(p, value, access.as_element(p, event.operands[1], buffer), event)
    if operation.startswith("f") and event.op.result.type != p.op.result.type:
        types = str(p.op.result.type), str(event.op.result.type)
        p.claim(Kind.ADDRESS, "type", False, "{expected} is updated as {actual}", *types, event.op)
    actual = bindings.ATOMIC_OPERATIONS[event.op.attributes["bin_op"].value]
    message = "the atomic operation should be {expected}, but is {actual}"
    p.claim(Kind.ADDRESS, "operation", actual == operation, message, operation, actual, event.op)
    return [access.as_element(p, event.results[0], buffer)]


@checks("memref.generic_atomic_rmw")
def generic_atomic_rmw(p: Proof, buffer: Buffer, *operands: Any) -> Sequence[Any]:
    """The operands are the indices, and then the values that the body takes from outside."""
    machine, rank = p.machine, len(buffer.sizes)
    address = access.element_address(p, buffer, operands[:rank])

    def update(current: Bits) -> Any:
        state = machine.env, machine.events, machine.path
        machine.env = dict(zip(p.captured, p.operands[rank + 1 :], strict=True))
        machine.events, machine.path = [], ()
        machine.program.flags.read(p.op)
        try:
            (new,) = machine.run_region(p.op.regions[0], [current]) or ()
            for event in machine.events:
                if event.effect is not Effect.UNDEFINED:
                    p.give_up(f"'{event.op.name}' in the body is not modelled")
                p.assume(None, lambda path=event.path: smt.negate(smt.all_of(*path)))  # type: ignore[misc]
        finally:
            machine.env, machine.events, machine.path = state
        p.assume(None, lambda: smt.negate(new.poison))
        return new

    return _swap_loop(p, buffer, address, update)


def _swap_loop(
    p: Proof, buffer: Buffer, address: Term, update: Callable[[Bits], Any]
) -> Sequence[Any]:
    """Each trip swaps in the update of what it expects to find, and a success ends the loop."""
    loops = p.take(Effect.LOOP)
    swaps = [event for loop in loops for event in loop.body if event.effect is Effect.SWAP]
    if len(loops) != 1 or len(swaps) != 1:
        if loops:
            p.give_up("the lowered code is not one compare-and-swap loop")
        p.take(Effect.STORE)
        p.claim(
            Kind.ADDRESS, "update", False, "the element is not updated atomically", "atomic", "not"
        )
        return p.machine.fresh_results(p.op)
    (loop,), (swap,) = loops, swaps
    _, expected, new = swap.operands
    found, succeeded = swap.results[0]
    for load in [*p.take(Effect.LOAD), *(e for e in loop.body if e.effect is Effect.LOAD)]:
        access.claim_address(p, load, address)
    access.claim_access(p, swap, swap.op.operands[1].type, buffer, address)
    current = access.as_element(p, expected, buffer)
    is_same = smt.eq(found.signed, expected.signed)
    p.assume(None, lambda: smt.implies(succeeded.is_true, is_same), PLAIN)
    flags, known = p.machine.fast_math, len(p.machine.fast_math)
    access.claim_value(p, update(current), access.as_element(p, new, buffer), swap)
    allowed = {flag for _, flag in flags[known:]}
    added = {flag for time, flag in flags[:known] if loop.time <= time < swap.time} - allowed
    if added and "fast" not in allowed:
        p.give_up(f"the update has the fast-math flag '{min(added)}', which the source has not")
    again = loop.repeats
    exact = smt.all_of(p.happens(swap), smt.choose(succeeded.is_true, smt.negate(again), again))
    message = "the loop does not end exactly when the swap succeeds"
    p.claim(Kind.ADDRESS, "update", exact, message, "one update", "none or several", swap.op)
    _claim_progress(p, loop, swap)
    account_for(p, [e for e in loop.body if e.effect not in (Effect.SWAP, Effect.LOAD)])
    p.after = succeeded.is_true
    return [current]


def _claim_progress(p: Proof, loop: Event, swap: Event) -> None:
    """A failed swap must try again with what it found, or with what it loads afresh."""
    expected, found = swap.operands[1], swap.results[0][0]
    loads = [event.results[0] for event in loop.body if event.effect is Effect.LOAD]
    if expected in loads:
        return
    following = {smt.as_atom(c.variable.term): c.next.term for c in loop.carried}
    retried = smt.Substitution({a: t for a, t in following.items() if a}).term(expected.term)
    if all(retried != load.term for load in loads):
        with p.when(smt.all_of(loop.repeats, given(swap.path, loop.path))):
            value = Bits(retried, expected.width)
            descriptors.claim_equal(p, Kind.ADDRESS, "retried value", found.term, value, swap.op)
