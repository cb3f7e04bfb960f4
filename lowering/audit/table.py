"""The table of ops by properties: how many cases of each were proved, refuted and undecided."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from lowering.audit.grammar import RULES, SYMBOL, Function
from lowering.report import Kind, Verdict
from lowering.verify import Site

CASE_VERDICTS = ("proved", "refuted", "undecided", "set_aside", "not_lowered")
PROVED, REFUTED, UNDECIDED, SET_ASIDE, NOT_LOWERED = CASE_VERDICTS
LOWERING = "lowering"
PROPERTIES = (LOWERING, "size", "alignment", "descriptor", "address", "poison", "free", "copy")

_PROPERTY_OF_KIND = {
    Kind.UNDERSIZED: "size",
    Kind.OVERSIZED: "size",
    Kind.OVERFLOW: "size",
    Kind.MISALIGNED: "alignment",
    Kind.DESCRIPTOR: "descriptor",
    Kind.ADDRESS: "address",
    Kind.POISON: "poison",
    Kind.FREE: "free",
    Kind.COPY: "copy",
}
_ALLOCATION = ("size", "alignment", "descriptor")
_ACCESS = ("address", "poison")
# What a proof of an op covers beside its being lowered. Any other op defines a descriptor.
_PROPERTIES_OF_OP = {
    "memref.alloca": _ALLOCATION,
    "memref.alloc": _ALLOCATION,
    "memref.dealloc": ("free",),
    "memref.realloc": (*_ALLOCATION, "free", "copy"),
    "memref.global": ("size", "alignment"),
    "memref.alloca_scope": ("free",),
    "memref.load": ("alignment", *_ACCESS),
    "memref.store": ("alignment", *_ACCESS),
    "memref.atomic_rmw": _ACCESS,
    "memref.generic_atomic_rmw": _ACCESS,
    "memref.prefetch": _ACCESS,
    "memref.copy": ("poison", "copy"),
    "memref.reshape": ("descriptor", *_ACCESS),
    "memref.assume_alignment": ("alignment", "descriptor"),
    "gpu.alloc": _ALLOCATION,
    "gpu.dealloc": ("free",),
    "gpu.memcpy": ("copy",),
    "gpu.memset": ("copy",),
}


@dataclass
class Tally:
    # Cases by verdict.
    cases: Counter[str] = field(default_factory=Counter)
    # Sites by op, property and verdict.
    cells: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # Sites that came back as they were, by op.
    left: Counter[str] = field(default_factory=Counter)
    # Undecided sites by op and reason, and the shortest case of each.
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], str] = field(default_factory=dict)

    def count(self, function: Function, sites: Iterable[Site]) -> None:
        verdicts = set()
        for site in sites:
            op = site.op or function.case.steps[-1].op
            properties = (LOWERING, *_PROPERTIES_OF_OP.get(op, ("descriptor",)))
            verdict = PROVED if site.verdict is Verdict.PROVED else UNDECIDED
            if site.kind:
                verdict, wrong = REFUTED, _PROPERTY_OF_KIND.get(site.kind, LOWERING)
                properties = (wrong,)
                self.cells[op, LOWERING, PROVED] += wrong != LOWERING
                self.left[op] += site.kind is Kind.NOT_LOWERED
            elif verdict == UNDECIDED:
                self._explain((op, re.sub(rf"{SYMBOL}\d+", SYMBOL, site.message)), function.text())
            verdicts.add(verdict)
            for name in properties:
                self.cells[op, name, verdict] += 1
        self.cases[next((v for v in (REFUTED, UNDECIDED, PROVED) if v in verdicts), UNDECIDED)] += 1

    def set_aside(self, function: Function, kind: Kind) -> None:
        op = function.case.steps[-1].op
        self.cases[SET_ASIDE] += 1
        self.cells[op, LOWERING, UNDECIDED] += 1
        self.left[op] += kind is Kind.NOT_LOWERED

    def _explain(self, reason: tuple[str, str], text: str, count: int = 1) -> None:
        self.reasons[reason] += count
        self.examples[reason] = min(self.examples.get(reason, text), text, key=len)

    def add(self, other: Tally) -> None:
        self.cases += other.cases
        self.cells += other.cells
        self.left += other.left
        for reason, count in other.reasons.items():
            self._explain(reason, other.examples[reason], count)

    def never_lowered(self) -> list[str]:
        """The ops of which the tool lowered no case."""
        return [op for op in self._ops() if self.left[op] and not self.cells[op, LOWERING, PROVED]]

    def table(self) -> dict[str, dict[str, dict[str, int]]]:
        verdicts = (PROVED, REFUTED, UNDECIDED)
        return {
            op: {
                name: {verdict: self.cells[op, name, verdict] for verdict in verdicts}
                for name in PROPERTIES
                if any(self.cells[op, name, verdict] for verdict in verdicts)
            }
            for op in self._ops()
        }

    def _ops(self) -> list[str]:
        order = [*RULES]
        order.insert(order.index("memref.get_global"), "memref.global")
        present = {op for op, _, _ in self.cells}
        return [op for op in order if op in present] + sorted(present.difference(order))
