"""`empty-pointer-identity`: comparing the address of an empty buffer, which another may share."""

from __future__ import annotations

from mlir import ir

from lowering import smt
from lowering.lint import arithmetic, flow, memory
from lowering.lint.frame import Frame
from lowering.lint.program import Node, Program
from lowering.lint.site import Context, Rule, Settings
from lowering.lint.world import ALLOCATIONS, Kind, Origin, is_empty
from lowering.report import Finding, note
from lowering.runtimes import ZeroSize
from lowering.semantics.integers import COMPARISONS
from lowering.smt import Cond

_EXTRACT = "memref.extract_aligned_pointer_as_index"
_DEALLOC = "bufferization.dealloc"
_KEEP_THE_BASE = arithmetic.CASTS | arithmetic.ADDS | {"llvm.inttoptr", "llvm.ptrtoint"}
# These are 0 when their operands are equal.
_DIFFERENCES = arithmetic.SUBTRACTS | {"arith.xori", "index.xor", "llvm.xor"}
_MOST_VALUES = 500

# The buffers whose address a value may be, and when.
type Addresses = list[tuple[Cond, Origin]]


def _concerns(program: Program, settings: Settings, node: Node) -> bool:
    all_unique = settings.runtime.request.zero_size is ZeroSize.UNIQUE
    if all_unique and "memref.alloca" not in program.wanted_names:
        return False
    if node.name not in COMPARISONS or _EXTRACT not in program.wanted_names:
        return node.name == _DEALLOC
    if _tests_equality(node):
        return True
    # Most ordered comparisons test loops, and are not worth tracing.
    return all(program.maker(value, arithmetic.CASTS | {_EXTRACT}) for value in node.op.operands)


def _tests_equality(comparison: Node) -> bool:
    return arithmetic.predicate(comparison) < 2


def _addresses(frame: Frame, value: ir.Value) -> Addresses:
    found: Addresses = []
    pending = [flow.Choice(True, frame, value)]
    seen: set[tuple[Frame, ir.Value]] = set()
    while pending and len(seen) < _MOST_VALUES:
        when, frame, value = pending.pop()
        if (frame, value) in seen or when is False:
            continue
        seen.add((frame, value))
        node = frame.program.definition(value)
        name = node.name if isinstance(node, Node) else ""
        if isinstance(node, Node) and name == _EXTRACT:
            origins = frame.memref(node.op.operands[0]).origins
            found += [(smt.all_of(when, taken), origin) for taken, origin in origins]
        elif isinstance(node, Node) and name in _KEEP_THE_BASE:
            pending += [flow.Choice(when, frame, operand) for operand in node.op.operands]
        elif isinstance(node, Node) and name in memory.LOADS:
            # MLIR's deallocation puts the addresses in a buffer and compares them in a helper.
            for _, holder in frame.memref(node.op.operands[0]).origins:
                stores = frame.program.once(memory.writes, holder.value).stores
                pending += [flow.Choice(when, holder.frame, s.op.operands[0]) for s in stores]
        else:
            for choice in flow.choices(frame, value):
                pending.append(choice._replace(condition=smt.all_of(when, choice.condition)))
                when = smt.all_of(when, smt.negate(choice.condition))
    return found


def _why_shared(settings: Settings, origin: Origin) -> str | None:
    if origin.op_name == "memref.alloca":
        return "an empty stack buffer can have the address of a live one"
    if origin.op_name == "memref.get_global":
        return None
    request = settings.runtime.request
    if origin.node is not None and origin.op_name in ALLOCATIONS:
        request = settings.request(origin.node)
    if request.zero_size is ZeroSize.UNIQUE:
        return None
    return f"{request.function} gives an empty buffer no address of its own"


def _compared(frame: Frame, comparison: Node) -> list[ir.Value]:
    """Its operands, taking `p - q == 0` as `p == q`."""
    operands = list(comparison.op.operands)
    for one, other in (operands, operands[::-1]):
        if (node := frame.program.maker(one, _DIFFERENCES)) and frame.term(other) == 0:
            return list(node.op.operands)
    return operands


def _matters(frame: Frame, test: ir.Value) -> Cond:
    """When a test's answer is used, which in `n != 0 && p == q` is not always."""
    ways: list[Cond] = []
    for use in test.uses:
        user, number = frame.program.nodes[use.owner.operation], use.operand_number
        if user.name in ("arith.andi", "llvm.and", "arith.ori", "llvm.or"):
            deciding, needed = user.op.operands[1 - number], "and" in user.name
        elif user.name in flow.SELECTS and number:
            deciding, needed = user.op.operands[0], number == 1
        else:
            return True
        holds = frame.holds(deciding)
        # What is not modelled excuses nothing.
        is_opaque = Kind.OPAQUE in frame.world.kinds(holds)
        here = is_opaque or (holds if needed else smt.negate(holds))
        ways.append(smt.all_of(here, frame.once(_matters, user.op.results[0])))
    return smt.any_of(*ways) if ways else True


def _suspects(context: Context, node: Node) -> Addresses:
    """The buffers that `node` compares with something else."""
    frame = context.frame
    if node.name == _DEALLOC:
        freed, _, retained = node.operand_groups()
        sides = [list(frame.memref(buffer).origins) for buffer in freed + retained if freed]
        if len(sides) < 2:
            return []
    else:
        operands = _compared(frame, node)
        sides = [frame.once(_addresses, operand) for operand in operands]
        if not any(sides) or (not all(sides) and not _tests_equality(node)):
            return []
        if not all(sides):
            other = frame.term(operands[bool(sides[0])])
            # A test for null is wrong only where null stands for an empty buffer.
            keep = [s for s in sides[0] + sides[1] if s[1].op_name != "memref.alloca" or other != 0]
            return [] if isinstance(other, int) and other != 0 else keep
    suspects = [suspect for side in sides for suspect in side]
    return suspects if len({origin for _, origin in suspects}) > 1 or not all(sides) else []


def _check(context: Context, node: Node) -> Finding | None:
    for when, origin in _suspects(context, node):
        if (why := _why_shared(context.settings, origin)) is None:
            continue
        empty = smt.all_of(when, is_empty(origin.sizes))
        used = node.name == _DEALLOC or context.frame.once(_matters, node.op.results[0])
        if (witness := context.can(node, smt.all_of(empty, used))) is not None:
            is_certain = context.must(node, empty)
            remedy = "test the size first, or allocate at least one element"
            if origin.op_name != "memref.alloca":
                remedy = "lower with memref-opt --zero-size=promote, or test the size first"
            made = (
                [note("the buffer comes from here", context.position(origin.node))]
                if origin.node
                else []
            )
            return context.finding(
                node,
                f"this compares the address of {context.names.of(origin.value)}, which "
                f"{'is' if is_certain else 'may be'} empty (size 0{context.when(witness)}); {why}",
                remedy,
                *made,
                is_certain=is_certain,
            )
    return None


RULE = Rule(
    "empty-pointer-identity",
    "The address of a buffer that may be empty is compared, where such addresses are not unique.",
    COMPARISONS | {_DEALLOC, _EXTRACT, "memref.alloca"},
    _concerns,
    _check,
)
