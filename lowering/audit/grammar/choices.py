"""The grammar asks for each decision by name, so that it can be both swept and sampled."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence


class Choices:
    """Takes the first option, which is the plain one, except where `edges` names another."""

    def __init__(self, edges: Mapping[str, int]) -> None:
        self._edges = edges
        # How many options each decision had, and whether they are worth trying at every rank.
        self.asked: dict[str, tuple[int, bool]] = {}

    def pick[T](self, name: str, options: Sequence[T], odds: float = 0.5) -> T:
        """A decision for every rank. A random case departs from the plain one at these odds."""
        return self._decide(name, options, odds, True)

    def detail[T](self, name: str, options: Sequence[T], odds: float = 0.4) -> T:
        """A decision whose effect does not depend on the rank."""
        return self._decide(name, options, odds, False)

    def number(self, plain: int, low: int, high: int) -> int:
        """A number from `low` to `high` that is no edge."""
        return max(min(plain, high), low)

    def _decide[T](self, name: str, options: Sequence[T], odds: float, every_rank: bool) -> T:
        self.asked[name] = len(options), every_rank
        return options[self._edges.get(name, 0) % len(options)]


class RandomChoices(Choices):
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)

    def number(self, plain: int, low: int, high: int) -> int:
        draw = self.random.random
        if (kind := draw()) < 0.1:
            # Round sizes, and those next to them, are where special cases hide.
            value = (1 << 2 + int(draw() * 11)) + int(draw() * 3) - 1
        else:
            value = low + int(draw() * min(high - low + 1, 16 if kind < 0.85 else 130))
        return max(min(value, high), low)

    def _decide[T](self, name: str, options: Sequence[T], odds: float, every_rank: bool) -> T:
        draw = self.random.random()
        if draw >= odds or len(options) == 1:
            return options[0]
        return options[1 + int(draw / odds * (len(options) - 1))]
