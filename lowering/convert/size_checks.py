"""Refuses, or traps on, a buffer whose bytes do not fit index."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NoReturn

from mlir import ir

from lowering.convert import functions
from lowering.convert.builder import Builder, Condition, Operand
from lowering.convert.types import MemRefInfo
from lowering.ir.types import UnsupportedError

# RISC-V's longest vector; SVE's vscale is at most 16.
_MAX_VSCALE = 1024


class Checked:
    """Index arithmetic that gathers whether anything overflowed."""

    def __init__(self, b: Builder, *, enabled: bool = True) -> None:
        self._b = b
        self.enabled = enabled
        self.fault: Condition = False

    def forbid(self, condition: Callable[[], Condition]) -> None:
        if self.enabled:
            self.fault = self._b.either(self.fault, condition())

    def apply(self, operation: str, left: Operand, right: Operand) -> Operand:
        """`operation` is `sadd`, `smul` or `umul`, as in LLVM's overflow intrinsics."""
        b = self._b
        index, adds = b.types.index, operation.endswith("add")
        if isinstance(left, int) and isinstance(right, int):
            exact = left + right if adds else left * right
            self.fault = b.either(self.fault, not index.fits(exact))
            return index.wrap(exact)
        harmless = (0,) if adds else (0, 1)
        if not self.enabled or any(isinstance(n, int) and n in harmless for n in (left, right)):
            return b.add(left, right) if adds else b.mul(left, right)
        type = b.types.parse(f"!llvm.struct<({index.type}, i1)>")
        pair = b.op(f"llvm.intr.{operation}.with.overflow", type, [b.value(left), b.value(right)])
        self.fault = b.either(self.fault, b.extract(pair, b.types.bool.type, 1))
        return b.extract(pair, index.type, 0)

    def fault_unless(self, empty: Condition) -> Condition:
        """A product with a zero in it is empty, however large the rest."""
        if self.fault is False:
            return False
        return self._b.select(empty, False, self.fault, self._b.types.bool)


def check_bytes(b: Builder, info: MemRefInfo, factors: Sequence[Operand], padding: int) -> None:
    """Check that the product of `factors` elements, and `padding` bytes more, fits index."""
    element = info.element
    room = element.max_bytes - padding
    known = element.size
    dynamic: list[Operand] = []
    for factor in factors:
        if isinstance(factor, int) and factor >= 0:
            known *= factor
        else:
            dynamic.append(factor)
    if room < 0 or (known > room and info.is_static):
        _refuse(info, known, padding)
    if known == 0 or not b.scope.unit.options.size_checks:
        return
    if element.scalable and (dynamic or known * _MAX_VSCALE > room):
        dynamic.append(b.op("llvm.intr.vscale", b.types.index.type))
    if dynamic:
        functions.call(b, _product_check(b, len(dynamic)), *dynamic, room // known)
    else:
        # Sizes that are operands trap even when they are constants: the code may never run.
        functions.trap_if(b, known > room)


def check_static_bytes(info: MemRefInfo, shape: Sequence[int]) -> None:
    """For a buffer that no code allocates, so that nothing could trap."""
    size = info.element.size * math.prod(shape)
    if size > info.element.max_bytes:
        _refuse(info, size, 0)


def _refuse(info: MemRefInfo, size: int, padding: int) -> NoReturn:
    padded = f" and {padding} for alignment" if padding else ""
    raise UnsupportedError(
        f"'{info.facts.type}' takes {size} bytes{padded}, "
        f"which does not fit a {info.element.max_bytes.bit_length() + 1}-bit index"
    )


def _product_check(b: Builder, count: int) -> functions.Function:
    """A helper that traps if the product of `count` sizes is over its last argument."""

    def body(*arguments: ir.Value) -> None:
        *sizes, limit = arguments
        checked = Checked(b)
        product: Operand = 1
        for size in sizes:
            product = checked.apply("umul", product, size)
        # As an unsigned number, a negative size is over every limit.
        checked.forbid(lambda: b.compare("ugt", product, limit))
        functions.trap_here_if(b, checked.fault_unless(count > 1 and b.any_zero(sizes)))

    parameters = [b.types.index.type] * (count + 1)
    return functions.helper(b, f"check_size_{count}", parameters, None, body)
