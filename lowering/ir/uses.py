"""Tells whether a value is used, quickly where it is not."""

from __future__ import annotations

from mlir import ir


class UseFinder:
    """The bindings end `value.uses` with a C++ exception, which costs as much as building two ops.

    So the uses move for a moment to a stand-in that has one of its own. MLIR lists new uses first.
    """

    def __init__(self, context: ir.Context) -> None:
        text = "%0 = builtin.unrealized_conversion_cast %0 : i1 to i1"
        self._module = ir.Module.parse(text, context)
        self._own_user = self._module.body.operations[0].operation
        self._own_operands = self._own_user.operands
        self._stand_in = self._own_user.result

    def is_used(self, value: ir.Value) -> bool:
        stand_in = self._stand_in
        value.replace_all_uses_with(stand_in)
        if next(stand_in.uses).owner == self._own_user:
            return False
        stand_in.replace_all_uses_with(value)
        self._own_operands[0] = stand_in
        return True
