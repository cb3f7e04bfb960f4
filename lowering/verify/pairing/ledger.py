"""The proofs of one attempt to pair a function, and the verdicts that follow from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mlir import ir

from lowering.report import Kind, Verdict
from lowering.verify.cases import Verdicts, Wanted
from lowering.verify.decide import PROVED, UNFOLLOWED, Judgement, decide, unknown, worse
from lowering.verify.pairing.flow_of_values import producers
from lowering.verify.proof import Proof
from lowering.verify.sites import MADE, SourceSite

# An allocation's size is wrong, or an op is left behind, however the rest is paired.
_CERTAIN = (Kind.NOT_LOWERED, Kind.OVERFLOW)
_OF_ALLOCATIONS = (Kind.UNDERSIZED, Kind.OVERSIZED, Kind.MISALIGNED)


class Ledger:
    def __init__(self, sites: Mapping[ir.Operation, SourceSite]) -> None:
        self._sites = sites
        # Each proof, with its site and whether the pairing behind it is beyond doubt.
        self.proofs: list[tuple[SourceSite, Proof, bool]] = []
        self._settled: list[tuple[SourceSite, Judgement]] = []
        self.wanted: Wanted = {}
        # Why the two functions could not be kept in step.
        self.doubt: str | None = None
        # Whether a doubt comes from what the tool did to other dialects' ops, as by unrolling.
        self.is_restructured = False
        # What looks wrong though no site is to blame. Unlike a doubt, it lets refutations stand.
        self.suspicion: str | None = None
        # An op of another dialect was lowered to something that we do not follow.
        self.has_slack = False
        # Clean-up can remove an allocation, but not the check of its size.
        self.has_lost_allocation = False
        # With no locations to go by, that shifts the pairing of the other ops of these names.
        self.shifted: set[str] = set()
        # Sites whose whole descriptor was checked, so that no later fault is theirs.
        self.cleared: set[SourceSite] = set()

    def add(self, site: SourceSite, proof: Proof, *, is_sure: bool = False) -> None:
        self.proofs.append((site, proof, is_sure or not (self.has_slack or self.doubt)))

    def settle(self, site: SourceSite, judgement: Judgement) -> None:
        self._settled.append((site, judgement))

    def lose_step(self, reason: str, *, is_restructured: bool = False) -> None:
        self.doubt = self.doubt or reason
        self.is_restructured |= is_restructured

    def unseen(self, values: Iterable[ir.Value], reason: str) -> None:
        """`values` go where their lowered form cannot be checked."""
        for site in producers(values, self._sites, through_views=True):
            if site not in self.cleared:
                self.settle(site, unknown(reason))

    def verdicts(self) -> Verdicts:
        found: dict[SourceSite, Judgement] = {}
        for site, proof, is_sure in self.proofs:
            # The doubt will stand for the verdict, and markers have shown the site's own faults.
            is_moot = self.doubt and proof.prover.is_between_sites
            judgement = PROVED if is_moot else _excused(site, proof, decide(proof))
            stands = judgement.kind in _CERTAIN or (
                is_sure and (not self.doubt or judgement.kind in _OF_ALLOCATIONS)
            )
            if judgement.kind is Kind.CRASH and self.has_lost_allocation:
                judgement = unknown("a trap may belong to an allocation that is not in the output")
            elif judgement.kind in _OF_ALLOCATIONS and site.name in self.shifted:
                judgement = unknown("it may be paired with another allocation, as one is missing")
            elif judgement.kind and not stands:
                judgement = unknown(
                    self.doubt or "it could not be told apart from other lowered code"
                )
            found[site] = worse(found.get(site), judgement)
            if judgement.verdict is not Verdict.PROVED:
                self.unseen(proof.suspects, f"its result goes into a wrong value of a {site.name}")
        for site, judgement in list(self._settled):
            found[site] = worse(found.get(site), judgement)
        # A result is checked only where it is used, so a fault there may be its own.
        self._settled = []
        for site, judgement in found.items():
            if judgement.verdict is not Verdict.PROVED and judgement.kind not in (
                Kind.POISON,
                *_CERTAIN,
            ):
                self.unseen(
                    site.operands, f"its result is used by a {site.name} that is not proved"
                )
        for site, judgement in self._settled:
            found[site] = worse(found.get(site), judgement)
        if self.doubt:
            found = {site: worse(unknown(self.doubt), j) for site, j in found.items()}
        return {site.number: judgement for site, judgement in found.items()}


def _excused(site: SourceSite, proof: Proof, judgement: Judgement) -> Judgement:
    """Pass what is open only for what other dialects compute, or for want of a valid input."""
    is_foreign = judgement.verdict is Verdict.UNSUPPORTED and bool(proof.approximations)
    if site.number < MADE:
        # An affine access has no marker, so the report must say that it is not checked.
        return PROVED._replace(subject=UNFOLLOWED) if is_foreign else judgement
    is_vacuous = judgement.subject == "context" and site.number != MADE
    return PROVED if proof.prover.is_between_sites and (is_foreign or is_vacuous) else judgement
