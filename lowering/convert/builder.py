"""Emits LLVM dialect ops, and folds what is known now instead of emitting it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlir import ir

from lowering.convert.scopes import ConstantStruct, Scope, Unit, top_of
from lowering.convert.types import Attributes, IntType, Types
from lowering.ir import llvm_types

type Site = tuple[ir.InsertionPoint, ir.Location, Scope]

_create = ir.Operation.create
_Result = ir.OpResult
CAST = "builtin.unrealized_conversion_cast"
# Each predicate's number in llvm.icmp, and its meaning on numbers that we know.
_PREDICATES = {
    "eq": (0, operator.eq),
    "ne": (1, operator.ne),
    "slt": (2, operator.lt),
    "ugt": (8, lambda a, b: a % (1 << 64) > b % (1 << 64)),
}


class Lazy:
    """A value whose ops are emitted at `site` only if something needs it."""

    __slots__ = ("arguments", "make", "site", "value")

    def __init__(self, site: Site, make: Callable[..., ir.Value], *arguments: Any) -> None:
        self.site = site
        self.make = make
        self.arguments = arguments
        self.value: ir.Value | None = None


# An integer or a pointer: known now, computed at run time, or not computed yet.
type Operand = int | ir.Value | Lazy
type Condition = bool | ir.Value


class Builder:
    """Integer arithmetic is in `index` unless a method is given another type."""

    ip: ir.InsertionPoint
    location: ir.Location
    scope: Scope
    types: Types

    def __init__(self) -> None:
        self._markers: list[ir.Operation] = []
        self._module_markers: list[ir.Operation] = []

    def move_to(self, site: Site) -> None:
        self.ip, self.location, self.scope = site
        self.types = site[2].unit.types

    @property
    def site(self) -> Site:
        return self.ip, self.location, self.scope

    def at[T](self, site: Site, make: Callable[..., T], *arguments: Any) -> T:
        """Call `make` with the builder at another site."""
        saved = self.ip, self.location, self.scope, self.types
        self.ip, self.location, self.scope = site
        self.types = site[2].unit.types
        try:
            return make(*arguments)
        finally:
            self.ip, self.location, self.scope, self.types = saved

    def hold_place(self, ip: ir.InsertionPoint) -> ir.Operation:
        """A marker op, before which we can insert whatever else is erased."""
        marker = _create(CAST, None, None, None, None, 0, self.location, ip)
        self._markers.append(marker)
        return marker

    def erase_marker(self, marker: ir.Operation) -> None:
        self._markers.remove(marker)
        marker.erase()

    def erase_markers(self, *, in_modules: bool = False) -> None:
        markers = self._module_markers if in_modules else self._markers
        while markers:
            markers.pop().erase()

    def start_of(self, home: Scope | Unit) -> ir.InsertionPoint:
        """The top of a scope or a module. Ops inserted there stay in the order of creation."""
        if home.start is None:
            home.start = ir.InsertionPoint(self.hold_place(top_of(home.block)))
            if isinstance(home, Unit):
                self._module_markers.append(self._markers.pop())
        return home.start

    def site_in(self, home: Scope) -> Site:
        return self.start_of(home), self.location, self.scope

    def op(
        self,
        name: str,
        type: ir.Type,
        operands: Sequence[ir.Value] | None = None,
        attributes: Attributes | None = None,
    ) -> ir.Value:
        """Emit an op with one result."""
        return _create(name, [type], operands, attributes, None, 0, self.location, self.ip).result

    def statement(
        self,
        name: str,
        operands: Sequence[ir.Value] | None = None,
        attributes: Attributes | None = None,
        successors: Sequence[ir.Block] | None = None,
        regions: int = 0,
    ) -> ir.Operation:
        """Emit an op with no result."""
        return _create(
            name, None, operands, attributes, successors, regions, self.location, self.ip
        )

    def value(self, operand: Operand, within: IntType | None = None) -> ir.Value:
        """The SSA value of an operand. Constants are shared throughout a scope."""
        if type(operand) is _Result:
            return operand
        if type(operand) is Lazy:
            if operand.value is None:
                operand.value = self.at(operand.site, operand.make, *operand.arguments)
                # It may refer to its owner, and a cycle waits for the garbage collector.
                del operand.make
            return operand.value
        if isinstance(operand, int):
            within = within or self.types.index
            scope = self.scope
            found = scope.constants.get((operand, within))
            if found is None:
                ip = scope.start or self.start_of(scope)
                found = within.constant(operand)(self.location, ip)
                scope.constants[operand, within] = found
            return found
        return operand

    def local(self, operand: Operand) -> ir.Value:
        """As `value`, but a constant is emitted here, where a reader will look."""
        if type(operand) is not int:
            return self.value(operand)
        return self.types.index.constant(operand)(self.location, self.ip)

    def binary(
        self,
        name: str,
        left: Operand,
        right: Operand,
        within: IntType | None = None,
        flags: str = "",
    ) -> ir.Value:
        within = within or self.types.index
        if type(left) is not _Result:
            left = self.value(left, within)
        if type(right) is not _Result:
            right = self.value(right, within)
        if flags:
            return within.flagged(name, flags).create(left, right, self.location, self.ip)
        return _create(
            name, within.results, [left, right], None, None, 0, self.location, self.ip
        ).result

    def add(
        self, left: Operand, right: Operand, within: IntType | None = None, flags: str = ""
    ) -> Operand:
        if type(left) is int:
            if type(right) is int:
                return (within or self.types.index).wrap(left + right)
            left, right = right, left
        if type(right) is int and right == 0:
            return left
        return self.binary("llvm.add", left, right, within, flags)

    def mul(
        self, left: Operand, right: Operand, within: IntType | None = None, flags: str = ""
    ) -> Operand:
        if type(left) is int:
            if type(right) is int:
                return (within or self.types.index).wrap(left * right)
            left, right = right, left
        if type(right) is int and 0 <= right <= 1:
            return left if right else 0
        return self.binary("llvm.mul", left, right, within, flags)

    def product(self, factors: Sequence[Operand]) -> Operand:
        result: Operand = 1
        for factor in sorted(factors, key=lambda factor: not isinstance(factor, int)):
            result = self.mul(result, factor)
        return result

    def resize(self, operand: Operand, source: IntType, target: IntType) -> Operand:
        """A number that is not negative, at another width."""
        if isinstance(operand, int):
            return target.wrap(operand)
        if source is target:
            return operand
        name = "llvm.zext" if source.width < target.width else "llvm.trunc"
        return self.op(name, target.type, [self.value(operand)])

    def compare(
        self, predicate: str, left: Operand, right: Operand, within: IntType | None = None
    ) -> Condition:
        number, holds = _PREDICATES[predicate]
        if isinstance(left, int) and isinstance(right, int):
            return bool(holds(left, right))
        operands = [self.value(left, within), self.value(right, within)]
        attributes = {"predicate": self.types.attribute(f"{number} : i64")}
        return self.op("llvm.icmp", self.types.bool.type, operands, attributes)

    def either(self, left: Condition, right: Condition) -> Condition:
        if isinstance(left, bool):
            return left or right
        if isinstance(right, bool):
            return right or left
        return self.binary("llvm.or", left, right, self.types.bool)

    def any_zero(self, numbers: Sequence[Operand]) -> Condition:
        if any(isinstance(number, int) and number == 0 for number in numbers):
            return True
        result: Condition = False
        for number in numbers:
            result = self.either(result, self.compare("eq", number, 0))
        return result

    def select(
        self, condition: Condition, then: Operand, otherwise: Operand, within: IntType | None = None
    ) -> Operand:
        if isinstance(condition, bool):
            return then if condition else otherwise
        chosen = self.value(then, within)
        return self.op(
            "llvm.select", chosen.type, [condition, chosen, self.value(otherwise, within)]
        )

    def advance(
        self, pointer: Operand, count: Operand, element: ir.Type, within: IntType | None = None
    ) -> ir.Value:
        """The address `count` elements past `pointer`."""
        base = self.value(pointer)
        if isinstance(count, int) and count == 0:
            return base
        step = self.types.step(base.type, element, within or self.types.index, "")
        return step.create(base, self.value(count, within), self.location, self.ip)

    def load(self, type: ir.Type, address: ir.Value, hints: Attributes | None = None) -> ir.Value:
        return self.op("llvm.load", type, [address], hints)

    def store(self, value: ir.Value, address: ir.Value, hints: Attributes | None = None) -> None:
        self.statement("llvm.store", [value, address], hints)

    def memcpy(self, target: Operand, source: Operand, size: Operand) -> None:
        operands = [self.value(target), self.value(source), self.value(size, self.types.size_t)]
        self.statement("llvm.intr.memcpy", operands, {"isVolatile": self.types.attribute("false")})

    def alloca(
        self, count: Operand, element: ir.Type, space: int = 0, alignment: int | None = None
    ) -> ir.Value:
        types = self.types
        # On a target such as AMDGPU, generic pointers to the stack come only from a cast.
        stack_space = space or types.target.layout.alloca_space
        attributes = types.alloca_attributes(element, alignment)
        slot = self.op("llvm.alloca", types.pointer(stack_space), [self.local(count)], attributes)
        return slot if stack_space == space else self.into_space(slot, space)

    def into_space(self, pointer: Operand, space: int) -> ir.Value:
        value = self.value(pointer)
        if llvm_types.pointer_space(value.type) == space:
            return value
        return self.op("llvm.addrspacecast", self.types.pointer(space), [value])

    def null(self, type: ir.Type | None = None) -> ir.Value:
        return self.op("llvm.mlir.zero", type or self.types.generic_pointer)

    def extract(self, struct: ir.Value, type: ir.Type, *path: int) -> ir.Value:
        position = self.types.position(*path)
        return _create(
            "llvm.extractvalue", [type], [struct], position, None, 0, self.location, self.ip
        ).result

    def struct(
        self,
        type: ir.Type,
        values: Sequence[ir.Value],
        positions: Sequence[Attributes],
        struct: ir.Value | None = None,
    ) -> ir.Value:
        """`struct`, or else poison, with `values` inserted."""
        # The hottest loop of the pass, so it calls the bindings itself.
        results, location, ip = [type], self.location, self.ip
        if struct is None:
            struct = _create("llvm.mlir.poison", results, None, None, None, 0, location, ip).result
        for value, position in zip(values, positions, strict=True):
            struct = _create(
                "llvm.insertvalue", results, [struct, value], position, None, 0, location, ip
            ).result
        return struct

    def constant_struct(
        self, type: ir.Type, fields: Iterable[tuple[int, int]], positions: Sequence[Attributes]
    ) -> ir.Value:
        """Poison with numbered index `fields` set. A scope's structs share their first fields."""
        scope = self.scope
        site = self.site_in(scope)
        found = scope.structs.get(type)
        if found is None:
            poison = self.at(site, self.struct, type, (), ())
            found = scope.structs[type] = ConstantStruct(poison, {})
        for field in fields:
            struct, further = found
            found = further.get(field)
            if found is None:
                value, position = self.value(field[1]), positions[field[0]]
                struct = self.at(site, self.struct, type, [value], [position], struct)
                found = further[field] = ConstantStruct(struct, {})
        return found.value

    def bridge(
        self, value: ir.Value, type: ir.Type, ip: ir.InsertionPoint | None = None
    ) -> ir.Value:
        """The cast that joins our values to those of other dialects."""
        return _create(CAST, [type], [value], None, None, 0, self.location, ip or self.ip).result
