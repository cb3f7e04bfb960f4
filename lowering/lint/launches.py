"""GPU launches: their sizes, and the ids of the threads that they start."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from lowering import smt
from lowering.lint.arithmetic import Rule
from lowering.lint.program import LAUNCH, Block, Node
from lowering.lint.unknowns import size_limit
from lowering.lint.world import Kind
from lowering.smt import Cond, Term

if TYPE_CHECKING:
    from lowering.lint.frame import Frame

LAUNCHES = frozenset({LAUNCH, "gpu.launch"})
# In a block, on CUDA and HIP.
_MOST_THREADS = 1024
_HARDWARE = {
    "gpu.lane_id": (0, 127),
    "gpu.subgroup_size": (1, 128),
    "gpu.subgroup_id": (0, _MOST_THREADS - 1),
    "gpu.num_subgroups": (1, _MOST_THREADS),
}


class Threads(NamedTuple):
    """The grid's three dimensions and then the block's."""

    sizes: list[Term]
    ids: list[Term]

    @property
    def exist(self) -> Cond:
        return smt.all_of(*map(smt.lt, self.ids, self.sizes))


def size_operands(launch: Node) -> list[ir.Value]:
    """Those of the grid, the block, and the cluster if there is one."""
    return [value for group in launch.operand_groups()[1:10] for value in group]


def threads(frame: Frame, launch: Node | None) -> Threads:
    """The threads of a launch in `frame`, or of the unseen one that started `frame`."""
    world, limit, entry = frame.world, size_limit(frame), frame.function.body[0]
    if launch is None:
        most = [limit] * 3 + [min(limit, _MOST_THREADS)] * 3
        sizes = [world.variable(Kind.INPUT, (1, n), frame, entry) for n in most]
        return Threads(sizes, [world.variable(Kind.INPUT, (0, n - 1), frame, entry) for n in most])
    sizes = [frame.term(value) for value in size_operands(launch)[:6]]
    ids = [
        0 if size == 1 else world.variable(Kind.COUNTER, (1, limit), frame, launch.block) - 1
        for size in sizes
    ]
    return Threads(sizes, ids)


def threads_around(frame: Frame, block: Block) -> Threads | None:
    """Those of the launch that `block` runs in."""
    outer, around = (frame, block.owner) if block.owner else (frame.caller, frame.call)
    if outer is None or around is None:
        return None
    if around.name in LAUNCHES:
        return outer.once(threads, around)
    return outer.once(threads_around, around.block)


def region_argument(frame: Frame, launch: Node, value: ir.Value) -> Term | None:
    started = frame.once(threads, launch)
    number = ir.BlockArgument(value).arg_number
    return [*started.ids, *started.sizes][number] if number < 12 else None


def _query(frame: Frame, node: Node, value: ir.Value) -> Term | None:
    d = "xyz".index(str(node.op.attributes["dimension"])[-2])
    started = frame.once(threads_around, node.block)
    if started is None:
        *_, (entry, _) = frame.outwards(node)
        started = entry.once(threads, None)
    sizes, ids = started
    return {
        "gpu.grid_dim": sizes[d],
        "gpu.block_dim": sizes[3 + d],
        "gpu.block_id": ids[d],
        "gpu.thread_id": ids[3 + d],
        "gpu.global_id": ids[d] * sizes[3 + d] + ids[3 + d],
    }[node.name]


def _hardware(frame: Frame, node: Node, value: ir.Value) -> Term:
    return frame.world.variable(Kind.INPUT, _HARDWARE[node.name], frame, node.block, value)


OPS: dict[str, Rule] = {
    **dict.fromkeys(["gpu.grid_dim", "gpu.block_dim"], _query),
    **dict.fromkeys(["gpu.block_id", "gpu.thread_id", "gpu.global_id"], _query),
    **dict.fromkeys(_HARDWARE, _hardware),
}
