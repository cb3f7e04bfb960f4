"""Keeps the stack from growing in loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from mlir import ir

from lowering.convert import lifetimes
from lowering.convert.builder import Builder, Operand, Site
from lowering.convert.scopes import PARALLEL_LOOPS, STACK_FRAMES, block_of, enclosing
from lowering.ir.walk import body_of, operations_in

type Slot = Callable[[Operand, ir.Type], ir.Value]

_FUNCTIONS = frozenset({"func.func", "llvm.func", "gpu.func", "gpu.launch"})


class Stack:
    """Tracks which frames (loop bodies and alloca scopes) must and must not release the stack."""

    def __init__(self) -> None:
        # Frames are known by their bodies: an op's hash changes with its operands.
        self._to_release: dict[ir.Block, Site] = {}
        self._outlived: set[ir.Block] = set()
        self._searched_for_calls: set[ir.Block] = set()

    def buffer_site(self, b: Builder, buffer: ir.Value, *, is_static: bool) -> Site | None:
        """Where to allocate `buffer`, if not at the builder's site."""
        block = b.ip.block
        if block == b.scope.block:
            return None
        aliases = lifetimes.buffer_aliases(buffer)
        for frame in _frames(block):
            # An alloca scope frees its allocas whatever still refers to them.
            if frame.name == "memref.alloca_scope" or not _outlives(aliases, frame):
                break
            self._outlived.add(body_of(frame))
        else:
            return None
        # Most NVPTX versions cannot restore the stack, and a thread has its own in any case.
        if b.scope.is_on_device and is_static:
            frames = list(_frames(block))
            if frame == frames[0] and not any(outer.name in PARALLEL_LOOPS for outer in frames):
                return b.site_in(b.scope)
        self.release_after(b, frame)
        return None

    def descriptor_slot(self, b: Builder, unranked: ir.Value) -> Slot:
        """How to allocate a fixed-size slot for the descriptor that `unranked` points to.

        One slot serves every trip of a loop, unless a descriptor can outlive its trip.
        """
        block, scope, location, site = b.ip.block, b.scope, b.location, b.site
        if block == scope.block:
            return b.alloca
        frames = list(_frames(block))
        aliases = lifetimes.descriptor_aliases(unranked, scope)
        is_shared = aliases is not None and not lifetimes.live_when_redefined(aliases, block)
        frame = self._surviving(frames, aliases) if not is_shared else None
        if is_shared:
            # Trips that may run at once each need their own, and a strange region may be a loop.
            homes = [frame for frame in frames if frame.name in PARALLEL_LOOPS]
            if scope.block.owner.operation.name not in _FUNCTIONS:
                homes += [frame for frame in frames[::-1] if not _outlives(aliases, frame)]
            frame = homes[0] if homes else None

        def allocate(count: Operand, type: ir.Type) -> ir.Value:
            self.release_after(b, frame)
            if not is_shared:
                return b.at(site, b.alloca, count, type)
            top = ir.InsertionPoint.at_block_begin(body_of(frame)) if frame else b.start_of(scope)
            return b.at((top, location, scope), b.alloca, count, type)

        return allocate

    def dynamic_slot(self, b: Builder, unranked: ir.Value, count: Operand, common: int) -> ir.Value:
        """A descriptor slot of `count` words, where `common` words serve all but huge ranks."""
        word = b.types.size_t.type
        if b.ip.block == b.scope.block:
            return b.alloca(count, word)
        shared = self.descriptor_slot(b, unranked)(common, word)
        aliases = lifetimes.descriptor_aliases(unranked, b.scope)
        self.release_after(b, self._surviving(_frames(b.ip.block), aliases))
        # Not every loop can release the stack, but an empty alloca does not grow it.
        is_huge = b.compare("ugt", count, common)
        own = b.alloca(b.select(is_huge, count, 0), word)
        return b.value(b.select(is_huge, own, shared))

    def _surviving(
        self, frames: Iterable[ir.Operation], aliases: set[ir.Value] | None
    ) -> ir.Operation | None:
        """The innermost of `frames` that a descriptor does not outlive."""
        for frame in frames:
            if not _outlives(aliases, frame):
                return frame
            self._outlived.add(body_of(frame))
        return None

    def release_after(self, b: Builder, frame: ir.Operation | None) -> None:
        if frame is None:
            return
        self._to_release.setdefault(body_of(frame), (b.ip, frame.location, b.scope))
        if b.scope.block not in self._searched_for_calls:
            self._searched_for_calls.add(b.scope.block)
            self._spare_returned_descriptors(b)

    def _spare_returned_descriptors(self, b: Builder) -> None:
        """MLIR's lowering of a call will put a returned unranked descriptor on the stack, too."""
        for op in operations_in(b.scope.block.owner.operation):
            if op.name in lifetimes.CALLS:
                for result in op.results:
                    if isinstance(result.type, ir.UnrankedMemRefType):
                        aliases = lifetimes.descriptor_aliases(result, b.scope)
                        self._surviving(_frames(block_of(op)), aliases)

    def release_loops(self, b: Builder) -> None:
        for body, site in list(self._to_release.items()):
            b.move_to(site)
            self.release(b, body)
        self._outlived.clear()
        self._searched_for_calls.clear()

    def release(self, b: Builder, body: ir.Block) -> None:
        """Restore the stack at the end of a frame's body, unless something must outlive it."""
        del self._to_release[body]
        if body in self._outlived:
            return
        pointer = b.types.pointer(b.types.target.layout.alloca_space)
        start = ir.InsertionPoint.at_block_begin(body), b.location, b.scope
        saved = b.at(start, b.op, "llvm.intr.stacksave", pointer)
        end = ir.InsertionPoint.at_block_terminator(body), b.location, b.scope
        b.at(end, b.statement, "llvm.intr.stackrestore", [saved])


def _outlives(aliases: set[ir.Value] | None, frame: ir.Operation) -> bool:
    return aliases is None or not aliases.isdisjoint(frame.results)


def _frames(block: ir.Block) -> Iterator[ir.Operation]:
    """The frames around a block, innermost first."""
    return (owner for _, owner in enclosing(block) if owner.name in STACK_FRAMES)
