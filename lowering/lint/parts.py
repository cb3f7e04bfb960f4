"""Dividing a large module into parts that no call crosses, so that cores can share it."""

from __future__ import annotations

from collections import defaultdict

from mlir import ir

from lowering.ir.walk import operations_in, top_level_ops
from lowering.lint.graph import postorder
from lowering.lint.program import FUNCTIONS, REFERENCES

_BYTES_A_PART = 100_000
_MOST_PARTS = 8


def divide(module: ir.Operation, size: int) -> list[set[ir.Operation] | None]:
    """The top-level ops of each part of a file of `size` bytes, or one `None` for all.

    Each part has its own allowance of effort, so they must not depend on the number of cores.
    """
    # A power of two goes evenly over the usual numbers of cores.
    count = min(1 << (size // _BYTES_A_PART).bit_length() >> 1, _MOST_PARTS)
    # MLIR 19 ends a gpu.module with a terminator.
    ops = [op for op in top_level_ops([module] if count > 1 else []) if op.name != "gpu.module_end"]
    # An op that is no symbol may use another's result.
    if len(ops) < 2 or not all("sym_name" in op.attributes for op in ops):
        return [None]
    parts: list[set[ir.Operation]] = [set() for _ in range(count)]
    loads = [0] * count
    for weight, group in sorted(_groups(ops), key=lambda entry: -entry[0]):
        lightest = loads.index(min(loads))
        parts[lightest].update(group)
        loads[lightest] += weight
    return [part for part in parts if part]


def _groups(ops: list[ir.Operation]) -> list[tuple[int, list[ir.Operation]]]:
    """The ops that calls join, and how many ops they hold. Like names in two modules join too."""
    named = defaultdict(list)
    for op in ops:
        named[op.attributes["sym_name"].value].append(op)
    defined = {
        name
        for name, symbols in named.items()
        if any(op.name in FUNCTIONS and len(op.regions[0].blocks) for op in symbols)
    }
    weights = dict.fromkeys(named, 0)
    links = defaultdict(list)
    for name, symbols in named.items():
        inside = [inner for op in symbols for inner in operations_in(op)]
        weights[name] = len(inside)
        for op in [op for op in inside if op.name in REFERENCES]:
            attributes, key = op.attributes, REFERENCES[op.name]
            other = ir.SymbolRefAttr(attributes[key]).value[-1] if key in attributes else None
            if other in defined:
                links[name].append(other)
                links[other].append(name)
    groups, seen = [], set()
    for name in named:
        if name not in seen:
            names = postorder([name], links.__getitem__)
            seen.update(names)
            groups.append((sum(weights[n] for n in names), [op for n in names for op in named[n]]))
    return groups
