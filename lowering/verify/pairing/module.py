"""Pairing each function of a module, trying other pairings where the first shows a fault."""

from __future__ import annotations

import functools
from collections.abc import Container, Mapping
from typing import NamedTuple

from mlir import ir

from lowering.ir.types import UnsupportedError
from lowering.report import Verdict
from lowering.semantics import views
from lowering.verify import cases, conventions
from lowering.verify.cases import Verdicts, Wanted
from lowering.verify.decide import (
    NOT_REACHED,
    PROVED,
    UNFOLLOWED,
    Judgement,
    not_lowered,
    unknown,
    worse,
)
from lowering.verify.instrument import PREFIX
from lowering.verify.lowered import Lowered
from lowering.verify.machine import Machine
from lowering.verify.machine.program import Program
from lowering.verify.machine.state import Origin
from lowering.verify.pairing.flow_of_values import has_memrefs
from lowering.verify.pairing.follower import Follower
from lowering.verify.pairing.foreign import lowered_alike
from lowering.verify.pairing.ledger import Ledger
from lowering.verify.pairing.lockstep import DIVERGES, PASSES_WRONG, STRAYS, returned_by
from lowering.verify.proof import Habit, Name, Prover, discard
from lowering.verify.rules.registry import EXCESS_STACK, is_excess_stack
from lowering.verify.session import Session
from lowering.verify.sites import MADE, Scope

# Reasons to be undecided that come from something found in the output, not from poor pairing.
SUSPICIONS = (DIVERGES, PASSES_WRONG, STRAYS, EXCESS_STACK)
_HABITS = {PASSES_WRONG: Habit.PASSES_WRONG, STRAYS: Habit.STRAYS}


def check_pair(session: Session, lowered: Lowered) -> None:
    check_functions(session, lowered)
    for site in session.sites:
        if (
            site.number not in session.verdicts
            and site.function
            and site.function not in session.surviving
        ):
            session.verdicts[site.number] = unknown(f"@{site.function} is not in the output")


def check_functions(
    session: Session, lowered: Lowered, only: Container[Name] | None = None
) -> None:
    pair_of = functools.cache(functools.partial(_Pair, session.prover))
    accessing = {(access.scope, access.function) for access in session.accesses}

    @functools.cache
    def alike() -> dict[Scope, Scope]:
        scopes = lowered_alike(session.module.operation, lowered.module.operation)
        return dict(zip(session.scopes, scopes or (), strict=False))

    def judge(scope: Scope, program: Program, name: str) -> Verdicts:
        found = pair_of(scope, program).judge(name)
        is_open = _badness(found.verdicts)[0] or found.has_slack or found.trouble
        if (is_open or (scope, name) in accessing) and scope in alike():
            found = _combined(found, pair_of(alike()[scope], program).judge(name), session)
        return _concluded(found, scope.symbols[name], name, session.prover)

    functions = [f for f in lowered.functions() if only is None or (f[0].path, f[2]) in only]
    session.judge_functions(lowered, judge, functions)
    if session.accesses and alike():
        # MLIR's passes remove only what is dead.
        live = {site.number for scope in alike().values() for site in scope.sites}
        session.verdicts |= {a.number: PROVED for a in session.accesses if a.number not in live}


def _combined(plain: _Paired, exact: _Paired, session: Session) -> _Paired:
    """The best of pairing the source as it is, and with its other dialects lowered."""
    accesses = {number: j for number, j in exact.verdicts.items() if number < MADE}
    sites = {number: j for number, j in exact.verdicts.items() if number >= MADE}
    other = _with_folded(sites, plain.verdicts, session)
    # Slack lets stray events pass, so it cannot overrule a pairing that has none.
    is_surer = plain.has_slack and not exact.has_slack
    if is_surer and other is not plain.verdicts and not _badness(other)[0]:
        verdicts = other
    else:
        verdicts = min(plain.verdicts, other, key=_badness)
    found = exact.trouble if is_surer and not exact.is_restructured else None
    if found and (plain.trouble or found in _HABITS):
        # It has followed every op, so what it finds has no excuse.
        verdicts = {number: j if j.kind else unknown(found) for number, j in verdicts.items()}
        return _Paired(verdicts | accesses, found, False, False)
    is_restructured = exact.is_restructured or (plain.is_restructured and verdicts is not other)
    has_slack = plain.has_slack and (exact.has_slack or bool(exact.trouble))
    return _Paired(verdicts | accesses, exact.trouble and plain.trouble, has_slack, is_restructured)


def _concluded(found: _Paired, function: ir.Operation, name: str, prover: Prover) -> Verdicts:
    """The verdicts on a function's sites. If it has none, what went wrong is kept as a habit."""
    verdicts, trouble = found.verdicts, found.trouble
    is_unfollowed = found.has_slack or found.is_restructured
    if is_unfollowed:
        prover.habits.add((Habit.UNFOLLOWED, name))
    if trouble in _HABITS and all(number < MADE for number in verdicts):
        prover.habits.add((_HABITS[trouble], name))
    elif trouble and not verdicts and not is_unfollowed and has_memrefs(function):
        prover.habits.add((Habit.DEPARTS, name))
    for number, judgement in verdicts.items():
        if trouble and (judgement == NOT_REACHED or (trouble in _HABITS and not judgement.kind)):
            verdicts[number] = unknown(trouble)
    return _as_unfollowed(verdicts) if found.is_restructured else verdicts


def _as_unfollowed(verdicts: Verdicts) -> Verdicts:
    """Put down what is undecided to the ops of other dialects."""
    decided = (Verdict.PROVED, Verdict.REFUTED)
    return {
        number: j if j.verdict in decided else j._replace(subject=UNFOLLOWED)
        for number, j in verdicts.items()
    }


def _badness(verdicts: Verdicts) -> tuple[int, int]:
    """How many sites are undecided, and how many refuted."""
    refuted = sum(j.verdict is Verdict.REFUTED for j in verdicts.values())
    return sum(j.verdict is not Verdict.PROVED for j in verdicts.values()) - refuted, refuted


def _with_folded(found: Verdicts, plain: Verdicts, session: Session) -> Verdicts:
    """A view that MLIR folded away is proved if all that it was folded into is."""
    made = found.pop(MADE, PROVED)
    if made.verdict is not Verdict.PROVED:
        return plain
    is_whole = all(j.verdict is Verdict.PROVED or j.kind for j in found.values())
    for number in plain.keys() - found.keys():
        is_pure = session.sites[number].name in (*views.RULES, "memref.load", "memref.get_global")
        found[number] = PROVED if is_pure and is_whole and not plain[number].kind else plain[number]
    return found


class _Paired(NamedTuple):
    verdicts: Verdicts
    # Why the function as a whole is in doubt, if it is.
    trouble: str | None
    has_slack: bool
    is_restructured: bool


class _Pair:
    """A module of the source, and its lowered form."""

    def __init__(self, prover: Prover, scope: Scope, after: Program) -> None:
        self._prover, self._scope, self._after = prover, scope, after
        self._before = after.of_source(scope.symbols)
        self._sites = {site.op: site for site in scope.sites}
        # That of the pairing that was last chosen.
        self._ledger = Ledger({})
        self._numbers: dict[str, list[int]] = {}
        for site in scope.sites:
            self._numbers.setdefault(site.function, []).append(site.number)

    def judge(self, name: str) -> _Paired:
        reason = NOT_REACHED
        try:
            found = cases.by_ranks(self._prover, lambda pins: self._best(name, pins))
        except (UnsupportedError, RecursionError) as error:
            found, reason = {}, Judgement(Verdict.UNSUPPORTED, f"in @{name}, {error}")
            self._ledger = Ledger({})
            self._ledger.lose_step(reason.message, is_restructured=True)
        self._before.release()
        ledger, verdicts = self._ledger, dict.fromkeys(self._numbers.get(name, ()), reason)
        verdicts |= _as_unfollowed(found) if ledger.has_slack else found
        trouble = ledger.doubt or ledger.suspicion
        return _Paired(verdicts, trouble, ledger.has_slack, ledger.is_restructured)

    def _best(self, name: str, pins: Mapping[Origin, int]) -> tuple[Verdicts, Wanted]:
        """Any pairing that proves a site is good. Of those that do not, blame the fewest sites."""
        first = self._follow(name, pins, {}, adopt=False)
        # Data flow is tried first where it disagrees with order: a proof is quicker than a search.
        flow = first.allocations
        choices = [flow.hints] * flow.is_misled + [{}] + [flow.maybe_null] * bool(flow.maybe_null)
        results = []
        for hints in choices:
            follower = self._follow(name, pins, hints, adopt=False) if hints else first
            ledger = follower.ledger
            results.append((ledger.verdicts(), ledger, hints))
            discard((proof for _, proof, _ in ledger.proofs), follower.after)
            if _badness(results[-1][0]) == (0, 0):
                break
        best, chosen, hints = min(results, key=lambda r: (sum(_badness(r[0])), bool(r[2])))
        if _badness(best)[1] and sum(_badness(best)) > 1:
            ledger = self._follow(name, pins, hints, adopt=True).ledger
            found = ledger.verdicts()
            if _badness(found)[1] and sum(_badness(found)) < sum(_badness(best)):
                best, chosen = found, ledger
        if chosen.suspicion and not chosen.doubt:
            best = {n: worse(unknown(chosen.suspicion), j) for n, j in best.items()}
        self._ledger = chosen
        return best, chosen.wanted

    def _follow(
        self, name: str, pins: Mapping[Origin, int], hints: Mapping[int, int], *, adopt: bool
    ) -> Follower:
        """With `adopt`, each site is held to the descriptor that seems to be built for it."""
        before, lowered = self._scope.symbols[name], self._after.symbols[name]
        after = Machine(self._after, pins)
        after.packed = [] if adopt else None
        arguments, source = conventions.enter(after, before, lowered)
        if source is None:
            raise UnsupportedError("the arguments are lowered in a way that is not modelled")
        returned = after.run_function(lowered, arguments)
        after.returned = returned
        end = after.time + 1
        follower = Follower(self._before, after, self._prover, self._sites, hints)
        follower.may_miss_producers = len(before.regions[0].blocks) > 1
        wanted = follower.run_function(before, source)
        if wanted is not None and returned is None:
            follower.ledger.lose_step(DIVERGES)
            if any(event.name.startswith(PREFIX) for event in after.events[-2:-1]):
                # It ends straight after a marker, with no abort that the source could account for.
                follower.ledger.doubt = DIVERGES
        elif wanted:
            results = returned_by(before.regions[0])
            follower.observe_all(results, wanted, returned or (), end)
            if not returned and any(after.shapes[result.type].memref for result in results):
                follower.ledger.suspicion = PASSES_WRONG
        follower.account_for_leftovers(follower.track.leftovers())
        ledger = follower.ledger
        allocations = filter(None, (block.event for block in after.memory.blocks.values()))
        if not ledger.has_slack and any(is_excess_stack(after, event) for event in allocations):
            ledger.suspicion = ledger.suspicion or EXCESS_STACK
        for event in follower.windows.left_behind:
            if event.op.name.startswith("memref.") and ledger.proofs:
                sites = [site for site, _, _ in ledger.proofs]
                views_ = [site for site in sites if site.name in views.RULES] or sites
                ledger.settle(views_[0], not_lowered(views_[0].name, event.op.name))
        return follower
