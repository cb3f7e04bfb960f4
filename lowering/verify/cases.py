"""Proving a site rank by rank, where its code loops over the descriptor of an unranked memref."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from lowering import smt
from lowering.report import Verdict
from lowering.verify.decide import VACUOUS, Judgement, unknown, worse
from lowering.verify.machine import Machine
from lowering.verify.machine.state import Origin
from lowering.verify.proof import Prover, RankNeeded

MAX_RANK_BY_CASES = 5
RANK_UNKNOWN = "the lowered code loops over a rank that is not known"
_BOUND = f"where lowered code loops over an unknown rank, it is {MAX_RANK_BY_CASES} or less"
_MAX_PINS = 3
_UNDECIDED = (Verdict.UNKNOWN, Verdict.UNSUPPORTED)
type Verdicts = dict[int, Judgement]
# For each site that needs it, the unknowns that are its ranks.
type Wanted = dict[int, frozenset[Origin]]
type Run = Callable[[Mapping[Origin, int]], tuple[Verdicts, Wanted]]


def ranks_of(need: RankNeeded, machine: Machine) -> frozenset[Origin] | None:
    atoms = [smt.as_atom(rank) for rank in need.ranks]
    origins = [machine.origins.get(atom) if atom else None for atom in atoms]
    return None if None in origins else frozenset(filter(None, origins))


def by_ranks(prover: Prover, run: Run, pins: Mapping[Origin, int] | None = None) -> Verdicts:
    """The verdicts of `run`, which is run again with each rank while a site asks for one."""
    pins = pins or {}
    prover.is_in_case = bool(pins)
    verdicts, wanted = run(pins)
    groups = list(dict.fromkeys(wanted.values()))
    for origins in groups if len(pins) < _MAX_PINS else ():
        # Other sites may be undecided only for want of the rank too.
        numbers = [
            number
            for number, judgement in verdicts.items()
            if judgement.verdict in _UNDECIDED and wanted.get(number, origins) == origins
        ]
        prover.assumptions[_BOUND] = None
        results: Verdicts = {}
        for rank in range(MAX_RANK_BY_CASES + 1):
            pinned = {**pins, **dict.fromkeys(origins, rank)}
            # Independent ranks are not crossed with each other, which would take too long.
            found = by_ranks(prover, run if len(groups) == 1 else _alone(run), pinned)
            for number in numbers:
                judgement = found.get(number) or unknown(RANK_UNKNOWN)
                if judgement.counterexample is not None and number in wanted:
                    values = {"rank": rank, **judgement.counterexample}
                    judgement = judgement._replace(counterexample=values, is_always_wrong=False)
                if judgement is not VACUOUS:
                    results[number] = worse(results.get(number), judgement)
            if all(number in results and results[number].kind for number in numbers):
                break
        verdicts.update({n: j for n, j in results.items() if j.verdict is not Verdict.UNKNOWN})
        if pins:
            verdicts.update({n: VACUOUS for n in numbers if n not in results})
    prover.is_in_case = False
    return verdicts


def _alone(run: Run) -> Run:
    return lambda pins: (run(pins)[0], {})
