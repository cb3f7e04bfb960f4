"""Order and dominators of a directed graph, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable


def postorder[T](starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """All that `starts` reach. An edge closes a cycle if its target does not come earlier."""
    order: list[T] = []
    seen: set[T] = set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(successors(start)))]
        while stack:
            for following in stack[-1][1]:
                if following not in seen:
                    seen.add(following)
                    stack.append((following, iter(successors(following))))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def dominators[T](order: list[T], predecessors: Callable[[T], Iterable[T]]) -> dict[T, T]:
    """The immediate dominators of an acyclic graph, whose nodes are in topological `order`."""
    rank = {node: number for number, node in enumerate(order)}
    found: dict[T, T] = {}
    for node in order[1:]:
        # Taking the latest first keeps many edges into one block linear.
        common, *others = sorted(predecessors(node), key=rank.__getitem__, reverse=True)
        for other in others:
            while common is not other:
                if rank[common] > rank[other]:
                    common = found[common]
                else:
                    other = found[other]
        found[node] = common
    return found
