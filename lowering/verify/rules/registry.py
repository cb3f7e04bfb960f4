"""The table of rules, and what every site is held to whatever its op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir import limits
from lowering.ir.types import UnsupportedError
from lowering.report import Kind, Verdict
from lowering.semantics.values import any_poison, scalars
from lowering.verify import descriptors
from lowering.verify.machine.events import UNRESOLVED, Effect, Event, flattened
from lowering.verify.machine.machine import Machine, unknown_attribute
from lowering.verify.proof import Proof

# Takes the proof and the operands' meanings, and returns what the results must be.
type Check = Callable[..., Sequence[Any]]


class Rule(NamedTuple):
    check: Check
    attributes: frozenset[str]


RULES: dict[str, Rule] = {}

_STRAY = {
    Effect.ALLOCATE: Kind.OVERSIZED,
    Effect.FREE: Kind.FREE,
    Effect.STORE: Kind.ADDRESS,
    Effect.UPDATE: Kind.ADDRESS,
    Effect.SWAP: Kind.ADDRESS,
    Effect.COPY: Kind.COPY,
    Effect.STRIDED_COPY: Kind.COPY,
    Effect.FILL: Kind.COPY,
}
_HARMLESS = (Effect.SAVE_STACK, Effect.RESTORE_STACK, Effect.PREFETCH)
_LARGEST_DESCRIPTOR = 8 * (3 + 2 * limits.MAX_RANK)
EXCESS_STACK = "the lowered code has an alloca of its own that may be larger than any descriptor"


def checks(*names: str, attributes: str = "") -> Callable[[Check], Check]:
    """Register the rule for ops that may have these attributes and no others."""

    def register(check: Check) -> Check:
        known = frozenset([*attributes.split(), "operandSegmentSizes"])
        RULES.update(dict.fromkeys(names, Rule(check, known)))
        return check

    return register


def apply_rule(p: Proof, types: Sequence[ir.Type], values: Sequence[Any]) -> Sequence[Any]:
    """State a site's obligations, given its operands as bits. Returns what its results must be."""
    rule = RULES.get(p.op.name)
    if rule is None:
        raise UnsupportedError(f"{p.op.name} is not modelled")
    if name := unknown_attribute(p.op, rule.attributes):
        p.give_up(f"the attribute '{name}' is not modelled", Verdict.UNSUPPORTED)
    p.operands, p.operand_types = values, types
    poison = any_poison([bits for bits in scalars(values) if not isinstance(bits.poison, bool)])
    if poison is not False:
        p.assume("operands are not poison", lambda: smt.negate(poison))
    operands = []
    for type, value in zip(types, values, strict=True):
        memref = p.machine.shapes.memref(type)
        operands.append(descriptors.operand(p, value, memref) if memref else value)
    results = rule.check(p, *operands)
    account_for(p, p.events)
    return results


def account_for(p: Proof, events: Sequence[Event]) -> None:
    """Judge the events that the rule has no use for."""
    dead_ends = [event.path for event in events if event.effect is Effect.TRAP]
    for event in events:
        effect, happens = event.effect, p.happens(event)
        if happens is False or effect in _HARMLESS or event.is_private:
            continue
        if event.unless_data and event.unless_data.is_data:
            continue
        if is_scratch(event) and not (effect is Effect.ALLOCATE and p.op.name == "memref.alloca"):
            _check_scratch(p, event)
        elif effect is Effect.TRAP:
            p.trapped = smt.any_of(p.trapped, happens)
            message = f"the lowered code traps on a valid {p.op.name}"
            allowed = smt.implies(happens, p.may_trap)
            p.claim(Kind.CRASH, "trap", allowed, message, "no trap", "a trap", event.op)
        elif effect is Effect.UNDEFINED and event.name.startswith(UNRESOLVED):
            message = f"the lowered code has {event.name}, which no pass can remove"
            p.claim(
                Kind.INVALID_OUTPUT,
                "cast",
                False,
                message,
                "an integer conversion",
                event.name,
                event.op,
            )
        elif effect is Effect.UNDEFINED:
            kind = Kind.DESCRIPTOR if "descriptor" in event.name else Kind.POISON
            message = f"the lowered code has undefined behaviour: {event.name}"
            p.claim(
                kind, "behaviour", smt.negate(happens), message, "defined", event.name, event.op
            )
        elif effect is Effect.ASSUME:
            with p.when(happens):
                _check_assumption(p, event)
        elif effect in _STRAY:
            message = f"the lowered code makes a needless {effect.value}"
            holds = smt.negate(happens)
            p.claim(_STRAY[effect], effect.value, holds, message, "none", effect.value, event.op)
        elif effect is Effect.LOAD:
            p.give_up("the lowered code makes a load that the op does not")
        elif effect is Effect.LOOP:
            if not all(e.is_private or e.effect is Effect.LOOP for e in flattened(event.body)):
                p.give_up("the lowered code has a loop that is not understood")
            p.approximations.update(dict.fromkeys(event.local, "a loop"))
        elif effect is Effect.CALL:
            if event.path not in dead_ends:
                callee = f"@{event.name}" if event.name else "a pointer"
                hint = "name it with --allocator or --deallocator if it is one"
                p.give_up(f"the call of {callee} is not modelled; {hint}", Verdict.UNSUPPORTED)
        else:
            p.give_up(event.name or f"'{event.op.name}' is not modelled", Verdict.UNSUPPORTED)


def is_scratch(event: Event) -> bool:
    """Whether an event concerns only stack memory that the lowering took for itself."""
    block = event.block
    return (
        block is not None
        and block.family == "stack"
        and not block.is_data
        and event.effect is not Effect.FREE
    )


def is_excess_stack(m: Machine, event: Event) -> bool:
    """Whether an alloca that is no site's holds more than a descriptor, its indices or a vector."""
    block = event.block
    if event.effect is not Effect.ALLOCATE or not is_scratch(event) or event.is_private:
        return False
    assert block and block.size
    if smt.bounds(block.size.unsigned)[1] <= _LARGEST_DESCRIPTOR:
        return False
    type = event.op.attributes["elem_type"].value
    if "vector<" in str(type) and block.size.term == m.shapes.size(type):
        return False
    origins = [m.origins.get(atom) for atom in smt.leaves(block.size.term)]
    slots = [m.shapes[o[0].type].slots[o[1] + 1 :][:1] if o else () for o in origins]
    # A rank is the scalar before the pointer to a descriptor.
    return not slots or not all(following and following[0].is_descriptor for following in slots)


def _check_scratch(p: Proof, event: Event) -> None:
    if is_excess_stack(p.machine, event):
        p.give_up(EXCESS_STACK)
    elif event.effect is Effect.LOAD:
        loaded = smt.leaves(*(bits.term for bits in scalars(event.results)))
        p.approximations.update(dict.fromkeys(loaded, "a load that is not followed"))
    elif event.effect is Effect.STORE and event.block and event.block.size:
        start = smt.signed(event.operands[0].term - event.block.pointer, event.operands[0].width)
        room = event.block.size.unsigned - p.machine.shapes.stored_size(event.op.operands[0].type)
        message = "a store is {actual} bytes into the lowering's own alloca, past its end"
        inside = smt.implies(p.happens(event), smt.within(start, 0, room))
        p.claim(Kind.ADDRESS, "scratch", inside, message, "a store within it", start, event.op)


def _check_assumption(p: Proof, event: Event) -> None:
    condition, *operands = event.operands
    message = "the lowered code assumes what need not be true"
    p.claim(Kind.POISON, "assumption", condition.is_true, message, "true", "false", event.op)
    p.claim_defined("assumption", any_poison(event.operands), event.op)
    if event.name == "align" and len(operands) in (2, 3):
        pointer, alignment = operands[0].unsigned, operands[1].unsigned
        rest = smt.modulo(pointer - (operands[2].signed if operands[2:] else 0), alignment)
        message = "an alignment of {actual} is assumed, which the pointer need not have"
        expected = "what the op states"
        p.claim(
            Kind.MISALIGNED, "alignment", smt.eq(rest, 0), message, expected, alignment, event.op
        )
    elif event.name == "separate_storage" and p.op.name == "memref.distinct_objects":
        owners = [
            {
                n
                for n, value in enumerate(p.operands)
                if any(smt.leaves(own.term) <= smt.leaves(bits.term) for own in value[:2])
            }
            for bits in operands
        ]
        if not all(owners):
            p.give_up("an assumption of separate storage is on other pointers than the operands'")
        p.prover.assumptions["the operands of distinct_objects are not views of one buffer"] = None
        apart = len(set().union(*owners)) > 1
        message = "a buffer is assumed to be separate from itself"
        p.claim(Kind.POISON, "assumption", apart, message, "two buffers", "one", event.op)
    elif operands:
        p.give_up(f"the assumption '{event.name}' is not modelled", Verdict.UNSUPPORTED)
