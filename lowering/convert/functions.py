"""Calls: to the runtime, and to the helpers that hold all of our control flow.

A region such as the body of `scf.for` must stay one block, so a site cannot branch. It calls a
small internal function instead, which LLVM inlines.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, NoReturn, cast

from mlir import ir

from lowering.convert.builder import Builder, Condition, Operand, Site
from lowering.convert.scopes import Scope
from lowering.convert.types import Attributes, IntType
from lowering.ir import bindings
from lowering.ir.source import file_location
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import operations_in


class Function(NamedTuple):
    name: str
    parameters: Sequence[ir.Type]
    # For each parameter, the type that a constant argument takes.
    integer_types: Sequence[IntType | None]
    result: ir.Type | None
    call_attributes: Attributes
    # Those of a `func.func` that the source declares.
    source_types: Sequence[ir.Type] | None = None


def call(b: Builder, function: Function, *arguments: Operand) -> ir.Value:
    """The call's result; `None` if the function has none."""
    operands = [b.value(*pair) for pair in zip(arguments, function.integer_types, strict=True)]
    name, attributes = "llvm.call", function.call_attributes
    if function.source_types is not None:
        name = "func.call"
        pairs = zip(operands, function.source_types, strict=True)
        operands = [value if value.type == type else b.bridge(value, type) for value, type in pairs]
    elif b.scope.hides_symbols:
        address = {"global_name": attributes["callee"]}
        operands.insert(0, b.op("llvm.mlir.addressof", b.types.generic_pointer, None, address))
        attributes = attributes | _operand_counts(b, len(operands))
        del attributes["callee"]
    if function.result is None:
        b.statement(name, operands, attributes)
        return None
    return b.op(name, function.result, operands, attributes)


def call_unless(b: Builder, skip: Condition, function: Function, *arguments: Operand) -> ir.Value:
    """Call unless `skip` holds at run time, in which case a pointer result is null."""
    if skip is False:
        return call(b, function, *arguments)

    def body(skip: ir.Value, *arguments: ir.Value) -> ir.Value:
        with leave_if(b, skip):
            return_(b, function.result and b.null(function.result))
        return call(b, function, *arguments)

    name = f"{function.name.removeprefix('__memref_').strip('_')}_unless"
    guarded = helper(b, name, [b.types.bool.type, *function.parameters], function.result, body)
    return call(b, guarded, skip, *arguments)


def external(
    b: Builder,
    name: str,
    parameters: Sequence[ir.Type],
    result: ir.Type | None = None,
    fixed: int | None = None,
) -> Function:
    """A runtime function, declared unless the module has it. With `fixed`, it is variadic."""
    unit = b.scope.unit
    if name not in unit.added:
        function, signature = _function(b, name, parameters, result, fixed)
        existing, prototypes = unit.lookup(name), b.types.prototypes
        if existing is None and (name, signature) in prototypes:
            prototypes[name, signature].clone(b.start_of(unit))
        elif existing is None:
            declaration = b.at(module_site(b), _declare, b, name, signature, {})
            prototypes[name, signature] = declaration.clone(False).operation
        elif existing.name == "func.func":
            declared = declared_type(existing)
            converted = [b.types.convert(type) for type in declared.inputs]
            results = [] if result is None else [result]
            if (converted, list(declared.results)) != (list(parameters), results):
                _refuse_declaration(existing, signature)
            callee = {"callee": function.call_attributes["callee"]}
            function = function._replace(call_attributes=callee, source_types=list(declared.inputs))
        elif declared_type(existing) != signature:
            _refuse_declaration(existing, signature)
        unit.added[name] = function
    return cast(Function, unit.added[name])


def declared_type(op: ir.Operation) -> ir.Type:
    """`None` if it is not a function."""
    attributes = op.attributes
    return attributes["function_type"].value if "function_type" in attributes else None


def _refuse_declaration(existing: ir.Operation, needed: ir.Type) -> NoReturn:
    name = existing.attributes["sym_name"].value
    found = f"'{declared}'" if (declared := declared_type(existing)) else "a variable"
    raise UnsupportedError(f"it calls @{name} as '{needed}', but the module has @{name} as {found}")


def module_site(b: Builder) -> Site:
    """The top of the module, at the bare file position: debug info belongs to one function."""
    context, place = b.types.context, file_location(b.location)
    location = ir.Location.file(*place, context=context) if place else ir.Location.unknown(context)
    return b.start_of(b.scope.unit), location, b.scope


def helper(
    b: Builder,
    name: str,
    parameters: Sequence[ir.Type],
    result: ir.Type | None,
    body: Callable[..., Operand | None],
    key: Hashable = None,
    *,
    recursive: bool = False,
) -> Function:
    """An internal function, defined once in a module for each `name`, `parameters` and `key`.

    `body` takes the arguments, emits the code with `b`, and returns the result.
    """
    unit, prototypes = b.scope.unit, b.types.prototypes
    key = name, key, *parameters
    found = unit.added.get(key)
    if found is not None:
        return cast(Function, found)
    symbol = unit.fresh_name(f"__memref_{name}")
    function, signature = _function(b, symbol, parameters, result)
    unit.added[key] = function
    if (symbol, key) in prototypes:
        prototypes[symbol, key].clone(b.start_of(unit))
        return function
    attributes = {"linkage": b.types.attribute("#llvm.linkage<internal>")}
    attributes["sym_visibility"] = b.types.attribute('"private"')
    if not recursive:
        attributes["always_inline"] = b.types.attribute("unit")
    op = b.at(module_site(b), _declare, b, symbol, signature, attributes)
    entry = ir.Block.create_at_start(op.regions[0], parameters, [op.location] * len(parameters))
    scope = Scope(entry, unit)
    site = ir.InsertionPoint(entry), op.location, scope
    b.at(site, lambda: return_(b, body(*entry.arguments)))
    if scope.start is not None:
        b.erase_marker(scope.start.ref_operation)
    if not any(inner.name.endswith(".call") for inner in operations_in(op)):
        prototypes[symbol, key] = op.clone(False).operation
    return function


def _declare(b: Builder, name: str, signature: ir.Type, attributes: Attributes) -> ir.Operation:
    context = b.types.context
    attributes["sym_name"] = ir.StringAttr.get(name, context)
    attributes["function_type"] = ir.TypeAttr.get(signature, context)
    return b.statement("llvm.func", None, attributes, regions=1)


def _function(
    b: Builder,
    name: str,
    parameters: Sequence[ir.Type],
    result: ir.Type | None,
    fixed: int | None = None,
) -> tuple[Function, ir.Type]:
    """How to call a function, and its type."""
    types, key = b.types, (name, result, fixed, *parameters)
    if (found := types.functions.get(key)) is None:
        listed = [*map(str, parameters[:fixed]), *["..."] * (fixed is not None)]
        signature = types.parse(f"!llvm.func<{result or 'void'} ({', '.join(listed)})>")
        attributes = {"callee": ir.FlatSymbolRefAttr.get(name, types.context)}
        attributes |= _operand_counts(b, len(parameters))
        if fixed is not None:
            attributes["var_callee_type"] = ir.TypeAttr.get(signature, types.context)
        widths = (type.width if isinstance(type, ir.IntegerType) else 0 for type in parameters)
        integer_types = [types.integer(width) if width else None for width in widths]
        function = Function(name, parameters, integer_types, result, attributes)
        found = types.functions[key] = function, signature
    return cast("tuple[Function, ir.Type]", found)


def _operand_counts(b: Builder, count: int) -> Attributes:
    return {name: b.types.attribute(text) for name, text in bindings.call_attributes(count).items()}


def return_(b: Builder, result: Operand | None = None) -> None:
    b.statement("llvm.return", [] if result is None else [b.value(result)])


def new_block(b: Builder, *types: ir.Type) -> ir.Block:
    return b.ip.block.create_after(*types, arg_locs=[b.location] * len(types))


def branch(b: Builder, block: ir.Block, *arguments: ir.Value) -> None:
    b.statement("llvm.br", list(arguments), None, [block])


def branch_if(b: Builder, condition: Condition, then: ir.Block, otherwise: ir.Block) -> None:
    attributes = {"operandSegmentSizes": b.types.attribute("array<i32: 1, 0, 0>")}
    b.statement("llvm.cond_br", [b.value(condition, b.types.bool)], attributes, [then, otherwise])


@contextlib.contextmanager
def leave_if(b: Builder, condition: Condition) -> Iterator[None]:
    """Inside a helper: code that runs only if `condition` holds, and ends in a terminator."""
    rest = new_block(b)
    leaving = new_block(b)
    branch_if(b, condition, leaving, rest)
    b.ip = ir.InsertionPoint(leaving)
    yield
    b.ip = ir.InsertionPoint(rest)


def while_loop(
    b: Builder,
    initial: Sequence[Operand],
    condition: Callable[..., Condition],
    step: Callable[..., Sequence[Operand]],
) -> list[ir.Value]:
    """Inside a helper: replace the state by `step(*state)` while `condition(*state)` holds."""
    values = [b.value(operand) for operand in initial]
    done = new_block(b)
    body = new_block(b)
    header = new_block(b, *(value.type for value in values))
    branch(b, header, *values)
    state = list(header.arguments)
    b.ip = ir.InsertionPoint(header)
    branch_if(b, condition(*state), body, done)
    b.ip = ir.InsertionPoint(body)
    branch(b, header, *map(b.value, step(*state)))
    b.ip = ir.InsertionPoint(done)
    return state


def counted_loop(
    b: Builder, count: Operand, body: Callable[..., Sequence[Operand] | None], *initial: Operand
) -> list[ir.Value]:
    """Inside a helper: `state = body(i, *state)` for each `i` from 0 below `count`."""

    def step(counter: ir.Value, *state: ir.Value) -> Sequence[Operand]:
        following = body(counter, *state) or ()
        return [b.add(counter, 1, flags="nsw"), *following]

    return while_loop(b, [0, *initial], lambda i, *_: b.compare("slt", i, count), step)[1:]


def trap_here_if(b: Builder, condition: Condition) -> None:
    """Inside a helper."""
    with leave_if(b, condition):
        b.statement("llvm.intr.trap")
        b.statement("llvm.unreachable")


def trap_if(b: Builder, condition: Condition) -> None:
    if condition is not False:
        trap = helper(b, "trap_if", [b.types.bool.type], None, lambda flag: trap_here_if(b, flag))
        call(b, trap, condition)
