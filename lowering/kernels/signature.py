"""The machine arguments that a list of MLIR values becomes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlir import ir

from lowering.ir import llvm_types
from lowering.ir.target import Storage, Target
from lowering.ir.types import MemRef, UnsupportedError, is_memref, memref_of


class Convention(NamedTuple):
    """How one side will lower `index` and memrefs. The default width is the module's, or 64."""

    index_bitwidth: int | None = None
    bare_pointers: bool = False


class Parameter(NamedTuple):
    """One machine argument. `origin` names the source argument, and its field if a memref."""

    type: str
    storage: Storage
    origin: str = ""
    address_space: int | None = None


class Signatures:
    """Expands lists of types, and remembers each type, since kernels share a few."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ir.Type, Target, bool], list[Parameter]] = {}

    def parameters(self, types: Iterable[ir.Type], target: Target, bare: bool) -> list[Parameter]:
        found: list[Parameter] = []
        for position, type in enumerate(types):
            key = (position, type, target, bare)
            if (known := self._known.get(key)) is None:
                known = self._known[key] = _expand(
                    type.maybe_downcast(), f"#{position}", target, bare
                )
            found += known
        return found


def _expand(type: ir.Type, origin: str, target: Target, bare: bool) -> list[Parameter]:
    if is_memref(type):
        return list(_descriptor(memref_of(type), origin, target, bare))
    storage = target.storage(type)
    if storage.scalable:
        raise UnsupportedError(f"'{type}' has no fixed size")
    return [Parameter(str(type), storage, origin, llvm_types.pointer_space(type))]


def _descriptor(memref: MemRef, origin: str, target: Target, bare: bool) -> Iterator[Parameter]:
    context = memref.type.context
    space = target.address_space(memref) if memref.ranked else 0
    pointer = ir.Type.parse(f"!llvm.ptr<{space}>", context)
    index = ir.IndexType.get(context)
    if bare:
        if None in (*memref.shape, *memref.strides, memref.offset):
            raise UnsupportedError(f"'{memref.type}' is not static, so it cannot be a bare pointer")
        fields = [("aligned", pointer)]
    elif memref.ranked:
        fields = [("allocated", pointer), ("aligned", pointer), ("offset", index)]
        fields += [(f"{f}[{d}]", index) for f in ("size", "stride") for d in range(memref.rank)]
    else:
        fields = [("rank", index), ("descriptor", pointer)]
    for name, type in fields:
        shown, where = ("index", None) if type is index else (str(type), space)
        yield Parameter(shown, target.storage(type), f"{origin} {name}", where)
