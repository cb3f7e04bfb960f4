"""What an audit found, as plain data, and its JSON form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lowering.audit.grammar import Dialect
from lowering.audit.suite import Test
from lowering.report import Kind, Status

# The cause of the one finding for all ops of which no case was lowered; they are its triggers.
NEVER_LOWERED = "never lowered"


class Fault(NamedTuple):
    """One finding: the failures that have one cause, and a minimal input that shows it."""

    kind: Kind
    op: str
    message: str
    input: str
    expected: int | str | None
    actual: int | str | None
    count: int  # type: ignore[assignment]
    # How many of those were of each op.
    ops: Mapping[str, int]
    # With `kind` and `triggers`, this identifies the finding from one run to the next.
    cause: str = ""
    triggers: tuple[str, ...] = ()
    counterexample: Mapping[str, int] = {}
    lowered: tuple[str, ...] = ()
    # Cases so like these that they were not run.
    set_aside: int = 0
    # Whether a baseline lists it.
    known: bool = False
    test: Test | None = None

    def to_json(self) -> dict[str, Any]:
        entry = self._asdict() | {"kind": self.kind.value}
        del entry["test"]
        test = self.test
        return entry | ({"test": test.name, "test_confirmed": test.confirmed} if test else {})


class Doubt(NamedTuple):
    """Sites that were not decided, for one reason."""

    op: str
    reason: str
    count: int  # type: ignore[assignment]
    input: str
    known: bool = False


class Audit(NamedTuple):
    """The result of auditing one tool."""

    tool: str
    dialect: Dialect
    seed: int
    shard: tuple[int, int]
    findings: Sequence[Fault]
    undecided: Sequence[Doubt]
    # Ops of which the tool lowered no case, and that MLIR too leaves to other passes.
    not_lowered: Sequence[str]
    # Ops that the tool's version of the dialect, or that of our bindings, does not have.
    unavailable: Sequence[str]
    # Cases by verdict, and sites by op, property and verdict.
    cases: Mapping[str, int]
    table: Mapping[str, Mapping[str, Mapping[str, int]]]
    # The ops in `not_lowered` that a baseline lists.
    known_not_lowered: frozenset[str] = frozenset()

    @property
    def status(self) -> Status:
        unchecked = set(self.not_lowered) - self.known_not_lowered or not self.table
        return Status.of(
            findings=any(not fault.known for fault in self.findings),
            undecided=bool(unchecked) or any(not doubt.known for doubt in self.undecided),
        )

    @property
    def summary(self) -> dict[str, int]:
        new = sum(not fault.known for fault in self.findings)
        total = sum(self.cases.values())
        return {"cases": total, **self.cases, "findings": len(self.findings), "new": new}

    def to_json(self) -> dict[str, Any]:
        return {
            "tool": self.tool,
            "seed": self.seed,
            "shard": "{}/{}".format(*self.shard),
            "dialect_version": self.dialect.version,
            "index_width": self.dialect.index_width,
            "findings": [fault.to_json() for fault in self.findings],
            "undecided": [doubt._asdict() for doubt in self.undecided],
            "not_lowered": list(self.not_lowered),
            "unavailable": list(self.unavailable),
            "table": self.table,
            "summary": self.summary,
        }
