"""Checking what the output of a tool does outside the markers."""

from __future__ import annotations

from lowering.ir.source import Source
from lowering.report import Kind, Verdict
from lowering.verify import pairing
from lowering.verify.decide import NOT_REACHED, UNFOLLOWED, unknown, worse
from lowering.verify.lowered import Lowered
from lowering.verify.proof import Habit, Prover
from lowering.verify.session import WITHOUT_SITE, Session
from lowering.verify.sites import MADE


def check_between_sites(session: Session, text: bytes, lowered: Lowered) -> None:
    """Pair the marked input with the output, in each function that a skim has not cleared."""
    if not session.checks_between or session.has_findings():
        return
    names = {(scope.path, name) for scope, _, name in lowered.functions()}
    if not (names := names - session.prover.in_step):
        return
    whole = Session(Source(text), session.options, None, session)
    whole.prover = Prover(session.options._replace(keep_queries=False))
    whole.prover.is_between_sites = True
    pairing.check_functions(
        whole, Lowered(lowered.source, lowered.module, whole.scopes, session.options), names
    )
    session.prover.habits |= {h for h in whole.prover.habits if h[0] in WITHOUT_SITE}
    if any(habit is Habit.UNFOLLOWED for habit, _ in whole.prover.habits):
        session.note("some code between the sites is another dialect's, and could not be checked")
    if session.accesses:
        session.prover.assumptions |= whole.prover.assumptions
    for number, judgement in whole.verdicts.items():
        own = session.verdicts.get(number)
        is_excused = judgement.subject == UNFOLLOWED
        if number < MADE:
            session.verdicts[number] = judgement
        elif judgement.verdict is Verdict.PROVED or judgement.kind is Kind.NOT_LOWERED:
            continue
        elif judgement.kind or judgement.message in pairing.SUSPICIONS:
            session.verdicts[number] = judgement
        elif own is None and judgement.message != NOT_REACHED.message:
            # The source may reach it, so it is not dead code that the tool could drop.
            session.verdicts[number] = unknown("it is not in the output")
        elif own is not None and not is_excused:
            reason = f"the code around it could not be checked: {judgement.message}"
            session.verdicts[number] = worse(own, unknown(reason))
