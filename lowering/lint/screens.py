"""Clearing a call of a much-called function with one formula, instead of checking each op again."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lowering import smt
from lowering.ir.types import UnsupportedError, is_memref
from lowering.lint.frame import Frame
from lowering.lint.program import CALLS, Function, Node, Program
from lowering.lint.unknowns import terms_in, width_of
from lowering.lint.world import ALLOCATIONS, Memref, World, is_empty
from lowering.smt import Cond

# Conditions in a frame, of which one must be possible for a rule to find anything there.
type Hazards = Callable[[Frame], Iterable[Cond]]


class Screen:
    """A function's hazards for any arguments."""

    def __init__(self, program: Program, function: Function, hazards: Hazards) -> None:
        frame = Frame(World(program), function)
        try:
            self._hazards = set(hazards(frame))
            self._parameters = {
                number: terms_in(frame.value(argument))
                for number, argument in enumerate(function.body[0].block.arguments)
                if is_memref(argument.type) or width_of(frame, argument.type)
            }
        except UnsupportedError:
            self._hazards = {True}
        # Constants wrap where unknown values are taken not to.
        self._is_usable = True not in self._hazards and not frame.world.has_narrow_arithmetic

    def clears(self, caller: Frame, call: Node) -> bool:
        """Whether the call's constant arguments rule out every hazard."""
        if not self._is_usable or call.name not in CALLS:
            return False
        constants: dict[smt.Atom, smt.Term] = {}
        operands = call.op.operands
        for number, parameters in self._parameters.items():
            given = caller.value(operands[number])
            if isinstance(given, Memref) and _may_view_nothing(given):
                return False
            for parameter, term in zip(parameters, terms_in(given), strict=False):
                (low, high), (least, most) = smt.bounds(term), smt.bounds(parameter)
                if low < least or high > most:
                    return False
                if low == high and (atom := smt.as_atom(parameter)):
                    constants[atom] = low
        substitute = smt.Substitution(constants).cond
        return all(substitute(hazard) is False for hazard in self._hazards)


def _may_view_nothing(memref: Memref) -> bool:
    """A callee's own view of an argument does not show that its allocation is empty."""
    allocations = (origin for _, origin in memref.origins if origin.op_name in ALLOCATIONS)
    return any(is_empty(o.sizes) is not False for o in allocations)
