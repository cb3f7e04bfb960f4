"""Checking what the output of a tool does outside the markers."""

from __future__ import annotations

from lowering.ir.source import Source
from lowering.report import Kind, Verdict
from lowering.verify import instrument, pairing
from lowering.verify.decide import unknown
from lowering.verify.lowered import Lowered
from lowering.verify.options import Options
from lowering.verify.outlines import MAX_SITES_PAIRED, representatives
from lowering.verify.proof import Habit, Prover
from lowering.verify.session import Session


def check_between_sites(
    session: Session, text: bytes, lowered: Lowered, disguise: instrument.Disguise | None
) -> None:
    """Pair the marked input with the output, and keep the faults that this shows."""
    if not session.options.isolate_failures or session.is_part:
        return
    if any(judgement.kind for judgement in session.verdicts.values()):
        return
    chosen = None
    if (outlines := session.prover.outlines) is not None:
        chosen = representatives(outlines, session.sites)
        session.note(
            f"with over {MAX_SITES_PAIRED} sites, the code between them is checked in one function "
            f"of each kind ({len(chosen)} of {len(set(outlines.values()))} kinds)"
        )
        # Locations in the output would be lines of the text that the tool was given.
        if b" loc(" not in lowered.source.data:
            text = session.marked(disguise, chosen)
    whole = Session(Source(text), session.options, None, session)
    # Only its refutations count, and those are found quickly.
    whole.prover = Prover(
        Options(session.options.assume, solver_timeout=min(session.options.solver_timeout, 0.3))
    )
    pairing.check_pair(
        whole, Lowered(lowered.source, lowered.module, whole.scopes, session.options), chosen
    )
    session.prover.habits |= {h for h in whole.prover.habits if h[0] is Habit.PASSES_WRONG}
    for number, judgement in whole.verdicts.items():
        is_fault = judgement.kind and judgement.kind is not Kind.NOT_LOWERED
        if is_fault or judgement.message in pairing.SUSPICIONS:
            session.verdicts[number] = judgement
        elif judgement.verdict is not Verdict.PROVED and judgement is not pairing.NOT_REACHED:
            if (
                number not in session.verdicts
                and session.sites[number].function in session.surviving
            ):
                # The source reaches it, so it is not dead code that the tool could drop.
                session.verdicts[number] = unknown("it is not in the output")
            session.note("some code between the sites could not be checked")
