"""Atomic updates: one instruction where LLVM has it, and otherwise a compare-and-swap loop.

As in MLIR's lowering, the result is the value that the element held before.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from mlir import ir

from lowering.convert import functions
from lowering.convert.rewriter import Rewriter
from lowering.convert.rules.access import element_address
from lowering.convert.rules.registry import Deferred, lowers
from lowering.convert.types import Element
from lowering.ir import bindings
from lowering.ir.types import UnsupportedError
from lowering.ir.walk import body_of, operations_in

# For each kind: llvm.atomicrmw's operation if it has one, and the op that computes the same.
_KINDS = {
    "addf": ("fadd", "llvm.fadd"),
    "addi": ("add", "llvm.add"),
    "andi": ("and", "llvm.and"),
    "assign": ("xchg", None),
    "maximumf": ("fmaximum", "llvm.intr.maximum"),
    "maxnumf": ("fmax", "llvm.intr.maxnum"),
    "maxs": ("max", "llvm.intr.smax"),
    "maxu": ("umax", "llvm.intr.umax"),
    "minimumf": ("fminimum", "llvm.intr.minimum"),
    "minnumf": ("fmin", "llvm.intr.minnum"),
    "mins": ("min", "llvm.intr.smin"),
    "minu": ("umin", "llvm.intr.umin"),
    "mulf": (None, "llvm.fmul"),
    "muli": (None, "llvm.mul"),
    "ori": ("or", "llvm.or"),
    "xori": ("xor", "llvm.xor"),
}
_MONOTONIC, _ACQUIRE_RELEASE = "2 : i64", "6 : i64"


@lowers("memref.atomic_rmw")
def atomic_rmw(op: ir.Operation, b: Rewriter) -> ir.Value:
    kind = bindings.ATOMIC_KINDS[op.attributes["kind"].value]
    operation, computation = _KINDS[kind]
    address, element = element_address(op, b, 1)
    value = b.operand(op.operands[0])
    if element.is_converted and computation:
        raise UnsupportedError(
            f"LLVM has no arithmetic on '{element.source}'; use memref.generic_atomic_rmw and "
            "run --arith-emulate-unsupported-floats first"
        )
    bits = _swap_bits(b, element)
    if operation in bindings.ATOMIC_OPERATIONS and element.bits == bits:
        attributes = {
            "bin_op": b.types.attribute(f"{bindings.ATOMIC_OPERATIONS.index(operation)} : i64"),
            "ordering": b.types.attribute(_ACQUIRE_RELEASE),
        }
        return b.op("llvm.atomicrmw", element.type, [address, value], attributes)

    def update(current: ir.Value, value: ir.Value) -> ir.Value:
        return b.op(computation, element.type, [current, value]) if computation else value

    return _swap_loop(b, f"atomic_{kind}", element, address, [value], update)


@lowers("memref.generic_atomic_rmw")
def generic_atomic_rmw(op: ir.Operation, b: Rewriter) -> Deferred:
    address, element = element_address(op, b, 0)
    _swap_bits(b, element)
    if len(op.regions[0].blocks) != 1:
        raise UnsupportedError("its body must be one block")
    body = body_of(op)
    for _, _, captured in _captures(op):
        b.types.convert(captured.type)

    def convert(value: ir.Value, type: ir.Type) -> ir.Value:
        return value if value.type == type else b.bridge(value, type)

    def move_body_into_loop() -> ir.Value:
        uses = _captures(op)
        captured = list(dict.fromkeys(value for _, _, value in uses))

        def update(current: ir.Value, *arguments: ir.Value) -> ir.Value:
            inside = {
                old: convert(new, old.type) for old, new in zip(captured, arguments, strict=True)
            }
            for user, position, value in uses:
                user.operands[position] = inside[value]
            body.arguments[0].replace_all_uses_with(convert(current, element.source))
            *operations, terminator = body.operations
            for inner in operations:
                b.ip.block.append(inner)
            return convert(terminator.operands[0], element.type)

        arguments = [convert(value, b.types.convert(value.type)) for value in captured]
        return _swap_loop(b, "atomic_update", element, address, arguments, update, object())

    return Deferred(move_body_into_loop)


def _captures(op: ir.Operation) -> list[tuple[ir.Operation, int, ir.Value]]:
    """Each use, within an op's regions, of a value from outside them."""
    inner = operations_in(op)
    owners = set(inner)

    def is_inside(value: ir.Value) -> bool:
        owner = value.owner
        return (owner.owner if isinstance(owner, ir.Block) else owner).operation in owners

    return [
        (user, position, value)
        for user in inner[1:]
        for position, value in enumerate(user.operands)
        if not is_inside(value)
    ]


def _swap_bits(b: Rewriter, element: Element) -> int:
    """The width of the integer that holds an element with its padding."""
    if element.size & (element.size - 1):
        raise UnsupportedError(f"LLVM has no atomic access of {element.size} bytes")
    return element.size * 8


def _swap_loop(
    b: Rewriter,
    name: str,
    element: Element,
    address: ir.Value,
    arguments: Sequence[ir.Value],
    update: Callable[..., ir.Value],
    key: Hashable = None,
) -> ir.Value:
    """Store `update(current, *arguments)` atomically. cmpxchg takes only whole integers."""
    types = b.types
    word = types.integer(_swap_bits(b, element))
    bits = types.integer(element.bits or word.width)

    def reinterpret(value: ir.Value, type: ir.Type) -> ir.Value:
        return value if value.type == type else b.op("llvm.bitcast", type, [value])

    def body(address: ir.Value, *arguments: ir.Value) -> ir.Value:
        # A plain load that races with another thread's store would give undef.
        atomic = {"ordering": _MONOTONIC, "alignment": f"{element.alignment} : i64"}
        first = b.load(word.type, address, {n: types.attribute(t) for n, t in atomic.items()})
        attempt = functions.new_block(b, word.type)
        functions.branch(b, attempt, first)
        b.ip, expected = ir.InsertionPoint(attempt), attempt.arguments[0]
        current = reinterpret(b.value(b.resize(expected, word, bits)), element.type)
        new = b.resize(reinterpret(update(current, *arguments), bits.type), bits, word)
        orderings = {
            "success_ordering": types.attribute(_ACQUIRE_RELEASE),
            "failure_ordering": types.attribute(_MONOTONIC),
        }
        pair_type = types.parse(f"!llvm.struct<({word.type}, i1)>")
        pair = b.op("llvm.cmpxchg", pair_type, [address, expected, new], orderings)
        failed = b.compare("eq", b.extract(pair, types.bool.type, 1), False, types.bool)
        with functions.leave_if(b, failed):
            functions.branch(b, attempt, b.extract(pair, word.type, 0))
        return current

    parameters = [element.pointer, *(argument.type for argument in arguments)]
    function = functions.helper(b, f"{name}_{element.type}", parameters, element.type, body, key)
    return functions.call(b, function, address, *arguments)
