"""Control flow. Each block runs once: branches merge into choices, and one trip stands for all."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of
from lowering.semantics import integers
from lowering.semantics.values import scalars, select
from lowering.smt import Cond
from lowering.verify.machine.events import Carried, Effect, Event, Path, given, joined
from lowering.verify.machine.graph import Graph
from lowering.verify.machine.state import State

_MAX_UNROLLED_TRIPS = 20
_SLT, _ULT = 2, 6
# The target of an edge that leaves a region, and of one that starts the next trip of an scf loop.
_EXIT, _AGAIN = -1, -2


class Edge(NamedTuple):
    target: int
    path: Path
    values: Sequence[Any]


# Runs one trip of a loop on the values it carries, and returns the edges that end the trip.
type Trip = Callable[[Sequence[Any]], list[Edge]]


class Flow(State):
    """Runs regions. A subclass says what the ops that do not branch mean."""

    def execute(self, ops: Sequence[ir.Operation]) -> None:
        raise NotImplementedError

    def run_region(self, region: ir.Region, arguments: Sequence[Any]) -> Sequence[Any] | None:
        """What the region yields or returns; `None` if it never does."""
        graph = self.program.graph(region)
        if len(graph.order) == 1:
            exits = self._run_block(graph, 0, arguments)
        else:
            exits = self._run_blocks(graph, [Edge(0, self.path, arguments)], None)
        return self._merge(exits) if exits else None

    def _merge(self, edges: Sequence[Edge]) -> Sequence[Any]:
        self.path = joined([edge.path for edge in edges])
        values = edges[-1].values
        for edge in edges[-2::-1]:
            values = select(given(edge.path, self.path), tuple(edge.values), tuple(values))
        return self.chosen(values) if len(edges) > 1 else values

    def _run_blocks(self, graph: Graph, edges: list[Edge], header: int | None) -> list[Edge]:
        """Run a region, or the loop at `header`, and return the edges that leave or repeat it."""
        waiting: dict[int, list[Edge]] = {}
        queue: list[int] = []
        leaving = []
        while True:
            for edge in edges:
                target = edge.target
                inside = header is None or (target in graph.loops[header] and target != header)
                if target == _EXIT or not inside:
                    leaving.append(edge)
                else:
                    if target not in waiting:
                        heapq.heappush(queue, graph.rank[target])
                    waiting.setdefault(target, []).append(edge)
            if not queue:
                return leaving
            block = graph.order[heapq.heappop(queue)]
            values = self._merge(waiting.pop(block))
            if block in graph.loops:
                edges = self._run_natural_loop(graph, block, values)
            else:
                edges = self._run_block(graph, block, values)

    def _run_natural_loop(self, graph: Graph, header: int, values: Sequence[Any]) -> list[Edge]:
        def trip(carried: Sequence[Any]) -> list[Edge]:
            edges = self._run_blocks(graph, self._run_block(graph, header, carried), header)
            return [e._replace(target=_AGAIN) if e.target == header else e for e in edges]

        return self.run_loop(graph.ops[header][-1], graph.arguments[header], values, trip)

    def _run_block(self, graph: Graph, block: int, values: Sequence[Any]) -> list[Edge]:
        self.env.update(zip(graph.arguments[block], values, strict=True))
        *ops, last = graph.ops[block]
        self.execute(ops)
        if last.name == "llvm.unreachable":
            self.emit(Effect.TRAP, last)
            return []
        if len(last.results) or len(last.regions):
            # A region that needs no terminator.
            self.execute([last])
            return [Edge(_EXIT, self.path, ())]
        targets = graph.successors[block]
        if not targets:
            return [Edge(_EXIT, self.path, self.values(last.operands))]
        start, live = self.path, []
        for target, (cond, passed) in zip(targets, self._branches(last), strict=True):
            if cond is not False:
                edge = Edge(target, start if cond is True else (*start, cond), passed)
                if graph.is_dead_end(target):
                    self.path = edge.path
                    self._run_block(graph, target, passed)
                else:
                    live.append(edge)
        # Getting past a trap is no condition: traps are judged by themselves.
        return [live[0]._replace(path=start)] if len(live) == 1 else live

    def _branches(self, op: ir.Operation) -> list[tuple[Cond, Sequence[Any]]]:
        """When each successor is taken, and its arguments."""
        kind, values = op.name.partition(".")[2], self.values(op.operands)
        if op.name not in _BRANCHES:
            raise UnsupportedError(f"the branch '{op.name}' is not modelled")
        if kind == "br":
            return [(True, values)]
        selector, *values = values
        self.undefined_if(selector.poison, op, "a branch on poison")
        if kind == "cond_br":
            conds = [selector.is_true, smt.negate(selector.is_true)]
        else:
            cases = self.program.case_values(op, "case_values")
            conds = [smt.congruent(selector.term, case, selector.width) for case in cases]
            conds.insert(0, smt.negate(smt.any_of(*conds)))
        passed = iter(values)
        return [
            (cond, [next(passed) for _ in target.arguments])
            for cond, target in zip(conds, op.successors, strict=True)
        ]

    def run_branches(self, op: ir.Operation, conds: Sequence[Cond]) -> Sequence[Any]:
        """Run each region of `op` under its condition."""
        start, edges = self.path, []
        for cond, region in zip(conds, op.regions, strict=True):
            if cond is not False:
                self.path = start if cond is True else (*start, cond)
                values = self.run_region(region, ()) if len(region.blocks) else ()
                if values is not None:
                    edges.append(Edge(_EXIT, self.path, values))
        values = self._merge(edges) if edges else self.fresh_results(op)
        self.path = start
        return values

    def run_for(self, op: ir.Operation) -> Sequence[Any]:
        low, high, step, *first = self.values(op.operands)
        predicate = _ULT if "unsignedCmp" in op.attributes else _SLT

        def trip(carried: Sequence[Any]) -> list[Edge]:
            counter, *rest = carried
            start, inside = self.path, integers.compare(predicate, counter, high)
            self.undefined_if(inside.poison, op, "a branch on poison")
            edges = [Edge(_EXIT, (*start, smt.negate(inside.is_true)), rest)]
            if inside.is_true is not False:
                self.path = (*start, inside.is_true)
                following = integers.evaluate("llvm.add", (counter, step), counter.width)
                yielded = self.run_region(op.regions[0], carried) or rest
                edges.append(Edge(_AGAIN, self.path, [following, *yielded]))
            return [edge for edge in edges if edge.path[-1] is not False]

        arguments = list(body_of(op).arguments)
        return self._merge(self.run_loop(op, arguments, [low, *first], trip))

    def run_while(self, op: ir.Operation) -> Sequence[Any]:
        def trip(carried: Sequence[Any]) -> list[Edge]:
            start = self.path
            more, *passed = self.run_region(op.regions[0], carried) or ()
            self.undefined_if(more.poison, op, "a branch on poison")
            self.path = (*start, more.is_true)
            again = Edge(_AGAIN, self.path, self.run_region(op.regions[1], passed) or ())
            return [Edge(_EXIT, (*start, smt.negate(more.is_true)), passed), again]

        arguments = list(body_of(op).arguments)
        return self._merge(self.run_loop(op, arguments, self.values(op.operands), trip))

    def run_loop(
        self, op: ir.Operation, arguments: Sequence[ir.Value], first: Sequence[Any], trip: Trip
    ) -> list[Edge]:
        """Run one trip from unknown values. After the loop, they stand for those of its last."""
        event, outer = self.emit(Effect.LOOP, op), self.events
        marks = len(self.created), len(self.memory.accesses)
        variables = [self.fresh(argument) for argument in arguments]
        self.events = event.body
        edges = trip(variables)
        self.events = outer
        event.local, event.end = frozenset(self.created[marks[0] :]), self.time + 1
        exits = self.close_loop(event, variables, first, edges)
        accesses = self.memory.accesses[marks[1] :]
        if any(not smt.leaves(offset).isdisjoint(event.local) for _, offset, _ in accesses):
            # It walks a descriptor, so the rank bounds it; that is often a constant.
            if (unrolled := self._unroll(event, first, trip)) is not None:
                return unrolled
            self.lose_track_of(block for block, _, writes in accesses if writes)
        else:
            is_read_first = {block: not writes for block, _, writes in reversed(accesses)}
            if any(writes and is_read_first[block] for block, _, writes in accesses):
                raise UnsupportedError("a loop carries a descriptor through memory")
        return exits

    def close_loop(
        self, event: Event, variables: Sequence[Any], first: Sequence[Any], edges: Sequence[Edge]
    ) -> list[Edge]:
        """Note in `event` how the loop goes on, and return the edges that leave it."""
        again = [edge for edge in edges if edge.target == _AGAIN]
        following = self._merge(again) if again else variables
        event.repeats = bool(again) and given(self.path, event.path)
        fields = map(scalars, (variables, first, following))
        event.carried = [Carried(*row) for row in zip(*fields, strict=True)]
        exits = [edge for edge in edges if edge.target != _AGAIN]
        return [exits[0]._replace(path=event.path)] if len(exits) == 1 else exits

    def _unroll(self, event: Event, values: Sequence[Any], trip: Trip) -> list[Edge] | None:
        """Run a loop trip by trip in place of `event`, if it has few trips."""
        pairs = ((smt.as_atom(c.variable.term), c.first.term) for c in event.carried)
        at_first = smt.Substitution({atom: term for atom, term in pairs if atom})
        if not any(isinstance(at_first.cond(test), bool) for test in smt.conjuncts(event.repeats)):
            return None
        outer, env, memory = self.events, dict(self.env), self.memory.checkpoint()
        self.memory.forget_since(event.time)
        self.events, self.path, exits = [], event.path, []
        snapshots: list[tuple[Cond, dict[ir.Value, Any]]] = []
        for _ in range(_MAX_UNROLLED_TRIPS):
            edges = trip(values)
            if leaving := [edge for edge in edges if edge.target != _AGAIN]:
                exits += leaving
                taken = given(joined([edge.path for edge in leaving]), event.path)
                snapshots.append(
                    (taken, {k: v for k, v in self.env.items() if env.get(k) is not v})
                )
            if len(leaving) == len(edges):
                # Code after the loop sees the values of the trip that left it.
                for taken, snapshot in snapshots[-2::-1]:
                    self.env.update({k: select(taken, v, self.env[k]) for k, v in snapshot.items()})
                outer[-1:], self.events = self.events, outer
                return exits
            values = self._merge([edge for edge in edges if edge.target == _AGAIN])
        self.events = outer
        self.env.update(env)
        self.memory.restore(memory)
        return None


_BRANCHES = {
    f"{dialect}.{kind}" for dialect in ("llvm", "cf") for kind in ("br", "cond_br", "switch")
}
