"""Which cases a run has: a systematic sweep of the edges, and then seeded random ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from lowering.audit.grammar import RULES, Case, Dialect, Function, write
from lowering.audit.grammar.choices import Choices, RandomChoices
from lowering.audit.grammar.types import MAX_RANK, draw_type

# However short the run, the seed decides some of it.
_SWEEP_SHARE = 0.75
_CHAIN_ODDS = 0.2
_MAX_CHAIN = 4
_TRIES = 200


class Plan:
    """A numbered list of cases. Each is made on demand, so shards and workers need no others."""

    def __init__(
        self, ops: Sequence[str], count: int, seed: int, dialect: Dialect, left: Sequence[str] = ()
    ) -> None:
        """The ops in `left` are known not to be lowered. They are only swept, for crashes."""
        self.dialect = dialect
        self.seed = seed
        self.ops = [op for op in ops if plainest(op, dialect)]
        self.count = count if self.ops else 0
        # The text of each case of the sweep, so that random cases can avoid them.
        self._seen: set[str] = set()
        swept = _interleaved(_sweep(op, dialect, self._seen) for op in self.ops)
        self._rest_of_sweep = itertools.islice(swept, int(count * _SWEEP_SHARE + 0.5))
        self._sweep: list[Function] = []
        self._kept: dict[int, Function] = {}
        lowered = [op for op in self.ops if op not in left] or self.ops
        self._weighted = [op for op in lowered for _ in range(RULES[op].weight)]
        self._followers = [op for op in self._weighted if not RULES[op].allocates]
        self._views = [op for op in self._followers if RULES[op].is_view]

    def __getitem__(self, number: int) -> Function:
        return self._kept.get(number) or self.swept(number) or self._drawn(number)

    def keep(self, numbers: Iterable[int]) -> None:
        """Make the whole sweep and these cases now, for processes that are yet to be forked."""
        self.swept(self.count)
        self._kept = self._kept or {number: self[number] for number in numbers}

    def swept(self, number: int) -> Function | None:
        """A case of the sweep, which is made in order and only as far as it is asked for."""
        self._sweep += itertools.islice(self._rest_of_sweep, max(number + 1 - len(self._sweep), 0))
        return self._sweep[number] if number < len(self._sweep) else None

    def _drawn(self, number: int) -> Function:
        """A case that comes after the sweep."""
        op, is_chain, choose = self._start(number)
        for _ in range(_TRIES):
            case = _draw(op, choose)._replace(constants=choose.random.random() < 0.05)
            function = write(case, self.dialect)
            # Each oversize case may need a run to itself, so only the sweep has them.
            if function is not None and not function.oversize:
                function = self._chained(function, choose) if is_chain else function
                if function.text() not in self._seen:
                    return function
        plain = plainest(op, self.dialect)
        assert plain is not None
        return plain

    def place(self, number: int) -> int:
        """A key that sorts cases by their op: slow chains first, and quick allocations last."""
        if (function := self._kept.get(number) or self.swept(number)) is None:
            op, is_chain, _ = self._start(number)
        elif function.oversize:
            # Those that the tool should refuse need a run of their own, so they go together.
            return 1
        else:
            op, is_chain = function.case.steps[0].op, len(function.case.steps) > 1
        return -len(self.ops) if is_chain else -self.ops.index(op)

    def _start(self, number: int) -> tuple[str, bool, RandomChoices]:
        """The first op of a random case, and whether others follow it."""
        choose = RandomChoices(f"{self.seed} {number}")
        op = choose.random.choice(self._weighted)
        may_chain = bool(self._followers) and (RULES[op].allocates or RULES[op].is_view)
        return op, may_chain and choose.random.random() < _CHAIN_ODDS, choose

    def _chained(self, function: Function, choose: RandomChoices) -> Function:
        length = choose.random.randint(2, _MAX_CHAIN)
        for _ in range(3 * length):
            case = function.case
            if len(case.steps) == length:
                break
            is_last = len(case.steps) == length - 1
            op = choose.random.choice(
                self._followers if is_last else self._views or self._followers
            )
            steps = (*case.steps, RULES[op].draw(function.type, choose))
            function = write(case._replace(steps=steps), self.dialect) or function
        return function


def plainest(op: str, dialect: Dialect) -> Function | None:
    """The op's case with no edge in it; `None` if the dialect lacks the op."""
    return write(_draw(op, Choices({})), dialect)


def _draw(op: str, choose: Choices) -> Case:
    rule = RULES[op]
    start = rule.fit(draw_type(choose, allocated=rule.allocates))
    return Case(start, (rule.draw(start, choose),))


def _sweep(op: str, dialect: Dialect, seen: set[str]) -> Iterator[Function]:
    """Each edge on its own at each rank, so ordered that any prefix has some of every sort."""
    plain, *others = (_edges(op, {"rank": option}, set()) for option in range(MAX_RANK + 1))
    # The plain rank has the details too, so it takes every other turn.
    for case in _interleaved([plain, _interleaved([*others, _size_pairs(op)])]):
        function = write(case, dialect)
        if function is not None and (text := function.text()) not in seen:
            seen.add(text)
            yield function


def _edges(op: str, taken: dict[str, int], known: set[str]) -> Iterator[Case]:
    """This case, and each that differs in one decision or in those that it brings up."""
    choose = Choices(taken)
    yield _draw(op, choose)
    # Rank option 0 is the plain rank, at which the details are swept too.
    fresh = {
        name: options
        for name, (options, every_rank) in choose.asked.items()
        if name not in known and name not in taken and (every_rank or not taken["rank"])
    }
    if not fresh:
        return
    known = known | set(choose.asked)
    yield from _interleaved(
        _interleaved([_edges(op, {**taken, name: option}, known) for option in range(1, options)])
        for name, options in fresh.items()
    )


def _size_pairs(op: str) -> Iterator[Case]:
    for first, second in itertools.product((2, 1, 3), repeat=2):
        yield _draw(op, Choices({"size0": first, "size1": second}))


def _interleaved[T](streams: Iterable[Iterator[T]]) -> Iterator[T]:
    live = list(streams)
    while live:
        remaining = []
        for stream in live:
            for item in stream:
                yield item
                remaining.append(stream)
                break
        live = remaining
