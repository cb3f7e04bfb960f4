"""Turning a site's obligations into its verdict."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from lowering import smt
from lowering.report import Kind, Verdict
from lowering.semantics.values import scalars
from lowering.smt import Model, Term
from lowering.smt.models import is_address, ordered_leaves
from lowering.smt.smtlib import Script
from lowering.verify.proof import PLAIN, Claim, Proof

_CULPRITS_SHOWN = 3


class Judgement(NamedTuple):
    """A verdict, and the fields of `Site` that go with it."""

    verdict: Verdict
    message: str = ""
    kind: Kind | None = None
    expected: int | str | None = None
    actual: int | str | None = None
    counterexample: dict[str, int] | None = None
    cause: str = ""
    ops: Sequence[ir.Operation] = ()
    subject: str = ""
    is_always_wrong: bool = False
    # `ops` as text.
    lowered: tuple[str, ...] = ()


PROVED = Judgement(Verdict.PROVED)
# In one case of a proof by cases, no input is valid. Some other case must have one.
VACUOUS = Judgement(Verdict.PROVED, "no valid input")
_BADNESS = [Verdict.PROVED, Verdict.UNKNOWN, Verdict.UNSUPPORTED, Verdict.REFUTED]


def worse(one: Judgement | None, other: Judgement) -> Judgement:
    if one is None or _BADNESS.index(other.verdict) > _BADNESS.index(one.verdict):
        return other
    return one


def unknown(reason: str) -> Judgement:
    return Judgement(Verdict.UNKNOWN, reason)


NOT_REACHED = unknown("it could not be paired with lowered code")
# The subject of a verdict that is open because of what the tool did to other dialects' ops.
UNFOLLOWED = "unfollowed"


def fault(kind: Kind, message: str, expected: str, actual: str, cause: str = "") -> Judgement:
    """A refutation that needs no counterexample."""
    return Judgement(Verdict.REFUTED, message, kind, expected, actual, {}, f"{kind.value}:{cause}")


def not_lowered(name: str, left: str) -> Judgement:
    message = f"{name} is still in the output" if name == left else f"{name} became a {left}"
    return fault(Kind.NOT_LOWERED, message, "ops of the LLVM dialect", left, name)


def decide(proof: Proof) -> Judgement:
    if proof.prover.options.keep_queries:
        _keep_queries(proof)
    if proof.is_invalid:
        return _without_valid_input(proof)
    if proof.refuted and not (proof.undecided and proof.undecided[0] is Verdict.UNSUPPORTED):
        return _refutation(proof, *proof.refuted)
    # Code that is not understood may do what seems to be missing.
    if proof.undecided:
        return Judgement(*proof.undecided)
    if not proof.claims:
        return PROVED
    claims = [claim for claim in proof.claims if not proof.follows_plainly(claim.holds)]
    if not claims and proof.prover.solver.is_possible(proof.assumed(PLAIN), quick=True):
        return PROVED
    possible = proof.prover.solver.is_possible(proof.assumptions)
    if possible is False:
        return _without_valid_input(proof)
    result = PROVED if possible else unknown("the solver found no valid input")
    # A flag that is wrong must not hide an address that is.
    for claim in sorted(claims, key=lambda claim: claim.kind is Kind.POISON):
        if claim.kind is Kind.POISON and result.verdict is Verdict.UNSUPPORTED:
            # What is assumed of an operand says nothing of a lowered value not known to equal it.
            break
        if proof.follows_at_once(claim.holds):
            continue
        answer = _search(proof, claim)
        if answer.model:
            result = worse(result, _refutation(proof, claim, answer.model))
            if result.verdict is Verdict.REFUTED:
                break
        elif not answer.impossible:
            result = worse(result, unknown(f"the solver gave up on the {claim.subject}"))
    return result


def _search(proof: Proof, claim: Claim) -> smt.Answer:
    trapped = proof.trapped
    if claim.kind is Kind.CRASH:
        proof.trapped = False
    answer = proof.search(smt.negate(claim.holds))
    proof.trapped = trapped
    return answer


def _without_valid_input(proof: Proof) -> Judgement:
    """Assumptions that nothing satisfies prove nothing, but dead code cannot be wrong."""
    if proof.prover.is_in_case:
        return VACUOUS
    if proof.prover.solver.is_possible([*proof.facts, *proof.path]) is False:
        return PROVED
    return unknown(f"no input satisfies what this {proof.op.name} requires")._replace(
        subject="context"
    )


def _refutation(proof: Proof, claim: Claim, model: Model) -> Judgement:
    inputs = smt.leaves(*(bits.term for bits in scalars(proof.operands)))
    for atom in ordered_leaves([claim.holds]):
        inherited = None if atom in inputs else proof.machine.approximations.get(atom)
        if (
            atom in proof.unlowered
            and not {a for a in smt.leaves(claim.holds) if not a.args} <= inputs
        ):
            return unknown("the tool has folded it with an op that it does not lower")
        if reason := proof.approximations.get(atom) or inherited:
            return Judgement(Verdict.UNSUPPORTED, f"the {claim.subject} depends on {reason}")
    is_pointer = "pointer" in claim.subject or "address" in claim.subject

    def shown(value: Term | str) -> int | str:
        return value if isinstance(value, str) else model.value(value)

    expected, actual = shown(claim.expected), shown(claim.actual)
    words = [hex(v) if is_pointer and isinstance(v, int) else v for v in (expected, actual)]
    message = claim.message.replace("{expected}", str(words[0])).replace("{actual}", str(words[1]))
    values = {name: model.value(term) for name, term in proof.shown.items()}
    for atom in ordered_leaves([claim.holds]):
        block = proof.machine.memory.blocks.get(atom)
        if atom.name == "vscale" or (is_address(atom) and block in proof.blocks):
            values[atom.name.strip("&").partition("#")[0]] = model.value(atom.term)
    ops = list(claim.ops)
    cause = f"{claim.kind.value}:{proof.op.name}:{re.sub(r' [0-9]+', '', claim.subject)}"
    if claim.kind is Kind.POISON and (culprits := _culprits(proof, claim, model)):
        flags = [proof.machine.flags_of(op) for op in culprits]
        # Whatever else fails beside it, a negative value under nuw is one cause.
        flag = "nuw" if any("nuw" in found for found in flags) else " ".join(flags[0])
        ops, cause = culprits, f"poison:{flag}"
        message += f": {culprits[0].name} claims {flag}, which does not hold"
    is_constant = all(isinstance(term, int) for term in proof.shown.values())
    is_constant = is_constant and len(values) == len(proof.shown)
    return Judgement(
        Verdict.REFUTED,
        message,
        claim.kind,
        expected,
        actual,
        values,
        cause,
        ops,
        claim.subject,
        is_constant,
    )


def _culprits(proof: Proof, claim: Claim, model: Model) -> list[ir.Operation]:
    """The ops, last first among those near the site, whose own flags fail on `model`."""
    leaves = smt.leaves(claim.holds)
    found: list[ir.Operation] = []
    for time, broken, op in reversed(proof.machine.flagged_before(proof.end)):
        if found and time < proof.start:
            break
        if smt.leaves(broken) <= leaves and model.holds(proof.resolved(broken)):
            found.append(op)
    return found[::-1][:_CULPRITS_SHOWN]


def _keep_queries(proof: Proof) -> None:
    for claim in proof.claims:
        script = Script([*proof.assumptions, smt.negate(proof.resolved(claim.holds))])
        title = f"; {proof.op.name}: {claim.kind.value}: {claim.subject} (unsat proves it)"
        proof.prover.queries.append(f"{title}\n(push)\n{script}(check-sat)\n(pop)\n")
