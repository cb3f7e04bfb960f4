"""The conditions under which control enters a block, and gets past an op."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering import smt
from lowering.ir.types import is_memref
from lowering.lint import launches, loops
from lowering.lint.branches import FORKS, JUMPS, SWITCHES, Edge, graph_of, returning_blocks
from lowering.lint.program import ASSERTS, CALLS, CHOOSERS, STOPS, WRAPPERS, Block, Node
from lowering.lint.unknowns import is_unwieldy
from lowering.lint.world import is_empty
from lowering.semantics.affine import apply_map
from lowering.smt import Cond, Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

# Ops whose region always runs.
_SCOPES = WRAPPERS.union(
    [
        "memref.generic_atomic_rmw",
        "async.execute",
        "omp.parallel",
        "omp.wsloop",
        "omp.single",
        "omp.master",
        "omp.critical",
        "omp.masked",
        "omp.task",
        "omp.taskgroup",
        "omp.sections",
        "omp.section",
        "omp.simd",
        "omp.target",
        "omp.teams",
        "omp.distribute",
        "acc.data",
        "acc.kernels",
        "acc.parallel",
        "acc.serial",
        "gpu.warp_execute_on_lane_0",
        "scf.forall.in_parallel",
    ]
)
# Ops whose region runs unless an operand is empty.
_ELEMENTWISE = frozenset({"linalg.generic", "linalg.map", "linalg.reduce"})


class Guard(NamedTuple):
    """`is_inevitable` if a run that goes on must meet it, as with an assertion or a loop's end."""

    condition: Cond
    is_inevitable: bool = False


def takes(frame: Frame, node: Node, region: int) -> Cond:
    """When an op runs a region."""
    if node.name == "scf.index_switch":
        return _case(frame.term(node.op.operands[0]), list(node.op.attributes["cases"]), region)
    if node.name == "scf.if":
        test = frame.holds(node.op.operands[0])
    elif node.name == "affine.if":
        test = frame.once(_in_set, node)
    else:
        return True
    return smt.negate(test) if region else test


def _case(tested: Term, cases: list[int], number: int) -> Cond:
    """The default comes first."""
    if number:
        return smt.eq(tested, cases[number - 1])
    return smt.all_of(*[smt.ne(tested, case) for case in cases])


def _in_set(frame: Frame, node: Node) -> Cond:
    # MLIR 19's bindings cannot open an integer set, so its expressions are read as a map.
    text = str(node.op.attributes["condition"]).replace("affine_set", "affine_map", 1)
    tests = re.findall(r" ([=>])= 0", text)
    text = re.sub(r" [=>]= 0", "", text).replace(" : ", " -> ")
    map = ir.Attribute.parse(text, node.op.context).maybe_downcast().value
    results = apply_map(map, [frame.term(operand) for operand in node.op.operands])
    pairs = zip(tests, results, strict=True)
    return smt.all_of(*[(smt.eq if test == "=" else smt.ge)(term, 0) for test, term in pairs])


def branches_to(frame: Frame, edge: Edge) -> Cond:
    last = edge.source.nodes[-1]
    if last.name in JUMPS:
        return True
    if last.name in FORKS:
        test = frame.holds(last.op.operands[0])
        return smt.negate(test) if edge.number else test
    if last.name in SWITCHES:
        attributes = last.op.attributes
        cases = list(attributes["case_values"]) if "case_values" in attributes else []
        return _case(frame.term(last.op.operands[0]), list(map(int, cases)), edge.number)
    return frame.once(_unknown_branch, (edge.source, edge.number))


def _unknown_branch(frame: Frame, subject: tuple[Block, int]) -> Cond:
    return frame.world.opaque_condition(frame, subject[0])


def on_entry(frame: Frame, block: Block) -> list[Guard]:
    """What holds at a block's start, beyond what held at its owner or after its dominator."""
    owner = block.owner
    if block is not block.region[0]:
        return _branched_to(frame, block)
    if owner is None or owner.name in _SCOPES:
        return []
    if owner.name in loops.COUNTED:
        return [Guard(frame.once(loops.counted, owner).runs)]
    if owner.name in CHOOSERS:
        number = next(k for k, region in enumerate(owner.regions) if region is block.region)
        return [Guard(takes(frame, owner, number))]
    if owner.name == "gpu.launch":
        return [Guard(frame.once(launches.threads, owner).exist)]
    if owner.name in _ELEMENTWISE and (runs := _has_elements(frame, owner)) is not None:
        return [Guard(runs)]
    if owner.name != "scf.while":
        return [Guard(frame.world.opaque_condition(frame, block))]
    head = owner.regions[0][0]
    if block is head:
        return [Guard(frame.once(loops.came_round, head), is_inevitable=True)]
    return [Guard(_passes_test(frame, head), True), Guard(loops.test_of(frame, head))]


def _has_elements(frame: Frame, node: Node) -> Cond | None:
    shaped = [value for value in node.op.operands if isinstance(value.type, ir.ShapedType)]
    if not all(is_memref(value.type) for value in shaped):
        return None
    return smt.all_of(*[smt.negate(is_empty(frame.memref(value).sizes)) for value in shaped])


def _passes_test(frame: Frame, head: Block) -> Cond:
    return smt.all_of(frame.once(loops.came_round, head), _through(frame, head))


def _branched_to(frame: Frame, block: Block) -> list[Guard]:
    graph = graph_of(frame.program, block)
    edges = graph.forward[block]
    if not graph.is_reducible:
        return [Guard(frame.world.opaque_condition(frame, block))]
    leaves_loop = any(
        (head := graph.innermost(edge.source)) and head not in graph.heads_around(block)
        for edge in edges
    )
    found = [Guard(_tame(frame, block, smt.any_of(*[along(frame, e) for e in edges])), leaves_loop)]
    if block in graph.back:
        found.append(Guard(frame.once(loops.came_round, block), is_inevitable=True))
    return found


def along(frame: Frame, edge: Edge) -> Cond:
    """When control goes from the end of the target's dominator along `edge`."""
    top = graph_of(frame.program, edge.target).dominator[edge.target]
    return smt.all_of(between(frame, top, edge.source), branches_to(frame, edge))


def between(frame: Frame, top: Block, block: Block) -> Cond:
    """When control goes from the end of `top` to the end of a block that it dominates."""
    return block is top or frame.once(_between, (top, block))


def _between(frame: Frame, ends: tuple[Block, Block]) -> Cond:
    top, block = ends
    above = between(frame, top, graph_of(frame.program, block).dominator[block])
    entered = [guard.condition for guard in frame.once(on_entry, block)]
    return _tame(frame, block, smt.all_of(above, *entered, _through(frame, block)))


def _through(frame: Frame, block: Block) -> Cond:
    return smt.all_of(*[frame.once(gets_past, barrier) for barrier in block.barriers])


def _completes(frame: Frame, region: list[Block]) -> Cond:
    if not region:
        return True
    ends = [between(frame, region[0], end) for end in returning_blocks(frame.program, region)]
    return smt.all_of(_through(frame, region[0]), smt.any_of(*ends))


def gets_past(frame: Frame, node: Node) -> Cond:
    """What holds once a barrier has returned."""
    name = node.name
    condition: Cond = True
    if name in ASSERTS:
        condition = frame.holds(node.op.operands[0])
    elif name in STOPS or (name in CALLS and node.callee and not node.callee.body):
        condition = False
    elif name in CALLS and (callee := frame.look_into(node)):
        condition = _completes(callee, callee.function.body)
    elif name == "scf.while":
        head = node.regions[0][0]
        condition = smt.all_of(_passes_test(frame, head), smt.negate(loops.test_of(frame, head)))
    elif name in loops.COUNTED:
        condition = loops.gets_past(frame, node, _completes(frame, node.regions[0]))
    elif name in CHOOSERS or name in WRAPPERS:
        ways = [(takes(frame, node, k), region) for k, region in enumerate(node.regions)]
        condition = smt.all_of(*[smt.implies(taken, _completes(frame, r)) for taken, r in ways])
    return _tame(frame, node.block, condition)


def _tame(frame: Frame, block: Block, condition: Cond) -> Cond:
    if is_unwieldy(frame, condition):
        return frame.world.opaque_condition(frame, block, condition)
    return condition
