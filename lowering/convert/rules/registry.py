"""The table of rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mlir import ir

from lowering.convert.rewriter import Lowered, Rewriter


class Deferred(NamedTuple):
    """The rest of a rule, to run once the ops within its op are gone. It returns the result."""

    finish: Callable[[], Lowered | None]


# A rule emits an op's lowering and returns what stands for its result, or a list for several.
# An op whose rule returns `None`, or a value of the result's own type, is erased at once.
type Rule = Callable[[ir.Operation, Rewriter], Lowered | list[Lowered] | Deferred | None]

RULES: dict[str, Rule] = {}


def lowers[R: Rule](*op_names: str) -> Callable[[R], R]:
    def register(rule: R) -> R:
        RULES.update(dict.fromkeys(op_names, rule))
        return rule

    return register
