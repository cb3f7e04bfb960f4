"""What a rule is, and what it is given."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from typing import NamedTuple

from lowering.ir.source import Source
from lowering.lint.frame import Frame
from lowering.lint.names import Names
from lowering.lint.program import LAUNCH, Node, Program
from lowering.lint.reasoning import Reasoner, Witness
from lowering.lint.world import HEAP
from lowering.report import Finding, Position, note
from lowering.runtimes import CONTRACTS, Contract, Request
from lowering.smt import Cond

_MOST_CALLS_SHOWN = 4


class Settings(NamedTuple):
    runtime: Contract
    use_generic_functions: bool
    stack_limit: int

    def request(self, allocation: Node) -> Request:
        """The function that serves a heap or device allocation."""
        runtime = self.runtime
        if allocation.name in HEAP and not (runtime.on_host or self.use_generic_functions):
            runtime = CONTRACTS["libc"]
        is_shared = "hostShared" in allocation.op.attributes
        return runtime.host_shared if is_shared and runtime.host_shared else runtime.request


class Context(NamedTuple):
    """One call of a function, and the means to ask and tell about it."""

    frame: Frame
    reasoner: Reasoner
    settings: Settings
    source: Source
    names: Names

    def position(self, node: Node) -> Position:
        return self.source.position(node.op.location)

    def must(self, node: Node, hazard: Cond) -> bool:
        return self.reasoner.must(self.frame, node, hazard)

    def can(self, node: Node, hazard: Cond, *, trusting: bool = False) -> Witness | None:
        if hazard is False:
            return None
        return self.reasoner.can(self.frame.path(node), hazard, trusting=trusting)

    def when(self, witness: Witness) -> str:
        """Such as ` when %n = 0`; nothing where no input matters."""
        values = self.names.values(self.frame.world, witness.model, *witness.conditions)
        return f" when {values}" if values else ""

    def finding(
        self, node: Node, message: str, remedy: str, *notes: Finding, is_certain: bool = True
    ) -> Finding:
        calls = [
            note("launched here" if call.name == LAUNCH else "called here", self.position(call))
            for _, call in itertools.islice(self.frame.outwards(node), 1, 1 + _MOST_CALLS_SHOWN)
        ]
        severity = "error" if is_certain else "warning"
        return Finding(message, self.position(node), severity, None, (*notes, *calls, note(remedy)))


class Rule(NamedTuple):
    """`concerns` sifts `ops` once; `check` runs on the rest in each call of their function.

    `hazard` is a condition without which `check` finds nothing new. It spares repeated calls.
    """

    name: str
    summary: str
    ops: Collection[str]
    concerns: Callable[[Program, Settings, Node], bool]
    check: Callable[[Context, Node], Finding | None]
    hazard: Callable[[Frame, Settings, Node], Cond] = lambda frame, settings, node: True


def number_text(value: int) -> str:
    return str(value) if value.bit_length() <= 128 else f"about 2^{value.bit_length() - 1}"


def shape_text(sizes: Collection[int]) -> str:
    return "x".join(map(number_text, sizes))
