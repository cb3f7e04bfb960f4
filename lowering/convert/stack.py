"""Keeps the stack from growing in loops."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from lowering.convert import lifetimes
from lowering.convert.builder import Builder, Operand, Site
from lowering.convert.scopes import PARALLEL_LOOPS, STACK_FRAMES, enclosing
from lowering.ir.types import is_memref

Slot = Callable[[Operand, ir.Type], ir.Value]


def _is_unranked(type: ir.Type) -> bool:
    return isinstance(type, ir.UnrankedMemRefType)


class Stack:
    """Tracks which frames (loop bodies and alloca scopes) must and must not release the stack."""

    def __init__(self) -> None:
        self._to_release: dict[ir.Operation, Site] = {}
        self._outlived: set[ir.Operation] = set()

    def note_buffer(self, b: Builder, buffer: ir.Value) -> None:
        """`buffer` is allocated on the stack at the builder's site."""
        if frames := _frames(b, b.ip.block):
            self._release_in(b, self._surviving(frames, lifetimes.aliases(buffer, is_memref)))

    def descriptor_slot(self, b: Builder, unranked: ir.Value) -> Slot:
        """How to allocate a fixed-size slot for the descriptor that `unranked` points to.

        One slot serves every trip of a loop, unless a descriptor can outlive its trip.
        """
        block, site = b.ip.block, b.site
        if block == b.scope.block:
            return b.alloca
        aliases = lifetimes.aliases(unranked, _is_unranked)
        if aliases is None or lifetimes.live_when_redefined(aliases, block):
            frame = self._surviving(_frames(b, block), aliases)
        else:
            # Trips that may run at once each need their own.
            parallel = (o for _, o in enclosing(block) if o.name in PARALLEL_LOOPS)
            frame = next(parallel, None)
            if frame is None:
                site = b.site_in(b.scope)

        def allocate(count: Operand, type: ir.Type) -> ir.Value:
            self._release_in(b, frame)
            return b.at(site, b.alloca, count, type)

        return allocate

    def dynamic_slot(self, b: Builder, unranked: ir.Value, count: Operand, common: int) -> ir.Value:
        """A descriptor slot of `count` words, where `common` words serve all but huge ranks."""
        word = b.types.size_t.type
        if b.ip.block == b.scope.block:
            return b.alloca(count, word)
        shared = self.descriptor_slot(b, unranked)(common, word)
        aliases = lifetimes.aliases(unranked, _is_unranked)
        self._release_in(b, self._surviving(_frames(b, b.ip.block), aliases))
        # Not every loop can release the stack, but an empty alloca does not grow it.
        is_huge = b.compare("ugt", count, common)
        own = b.alloca(b.select(is_huge, count, 0), word)
        return b.value(b.select(is_huge, own, shared))

    def _surviving(
        self, frames: list[ir.Operation], aliases: set[ir.Value] | None
    ) -> ir.Operation | None:
        """The innermost of `frames` that the aliases do not outlive."""
        for frame in frames:
            if aliases is not None and aliases.isdisjoint(frame.results):
                return frame
            self._outlived.add(frame)
        return None

    def _release_in(self, b: Builder, frame: ir.Operation | None) -> None:
        if frame is not None:
            self._to_release.setdefault(frame, (b.ip, frame.location, b.scope))

    def release_loops(self, b: Builder) -> None:
        for frame, site in list(self._to_release.items()):
            b.move_to(site)
            self.release(b, frame)
        self._outlived.clear()

    def release(self, b: Builder, frame: ir.Operation) -> None:
        """Restore the stack at the end of a frame's body, unless something must outlive it."""
        self._to_release.pop(frame, None)
        # MLIR's lowering of a call puts a returned unranked descriptor on the stack, too.
        if frame in self._outlived or any(_is_unranked(result.type) for result in frame.results):
            return
        body = frame.regions[0].blocks[0]
        pointer = b.types.pointer(b.types.target.layout.alloca_space)
        start = ir.InsertionPoint.at_block_begin(body), b.location, b.scope
        saved = b.at(start, b.op, "llvm.intr.stacksave", pointer)
        end = ir.InsertionPoint.at_block_terminator(body), b.location, b.scope
        b.at(end, b.statement, "llvm.intr.stackrestore", [saved])


def _frames(b: Builder, block: ir.Block) -> list[ir.Operation]:
    """The frames around a block, innermost first."""
    if block == b.scope.block:
        return []
    return [owner for _, owner in enclosing(block) if owner.name in STACK_FRAMES]
