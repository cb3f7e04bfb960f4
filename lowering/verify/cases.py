"""Proving a site rank by rank, where its code loops over the descriptor of an unranked memref."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from lowering import smt
from lowering.verify.decide import Judgement, unknown, worse
from lowering.verify.machine import Machine
from lowering.verify.machine.state import Origin
from lowering.verify.proof import Prover, RankNeeded

MAX_RANK_BY_CASES = 6
Verdicts = dict[int, Judgement]
# For each site that needs it, the unknowns that are its ranks.
Wanted = dict[int, frozenset[Origin]]


def ranks_of(need: RankNeeded, machine: Machine) -> frozenset[Origin] | None:
    atoms = [smt.as_atom(rank) for rank in need.ranks]
    origins = [machine.origins.get(atom) if atom else None for atom in atoms]
    return None if None in origins else frozenset(filter(None, origins))


def by_ranks(
    prover: Prover, run: Callable[[Mapping[Origin, int]], tuple[Verdicts, Wanted]]
) -> Verdicts:
    """The verdicts of `run`, which is run again with each rank for the sites that ask."""
    verdicts, wanted = run({})
    for origins in dict.fromkeys(wanted.values()):
        numbers = [number for number, ranks in wanted.items() if ranks == origins]
        text = f"where lowered code loops over an unknown rank, it is {MAX_RANK_BY_CASES} or less"
        prover.assumptions[text] = None
        results: Verdicts = {}
        for rank in range(MAX_RANK_BY_CASES + 1):
            found, still = run(dict.fromkeys(origins, rank))
            for number in numbers:
                judgement = found.get(number) if number not in still else None
                if judgement and judgement.counterexample is not None:
                    judgement = judgement._replace(
                        counterexample={"rank": rank, **judgement.counterexample}
                    )
                results[number] = worse(results.get(number), judgement or unknown(RANK_UNKNOWN))
        verdicts.update(results)
    return verdicts


RANK_UNKNOWN = "the lowered code loops over a rank that is not known"
