"""A module read once into blocks, functions and calls, so that each question costs little."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Container, Hashable, Iterator
from typing import Any

from mlir import ir

from lowering.ir.target import MODULE_OPS, Target
from lowering.ir.types import check_rank, memref_of, static
from lowering.lint.graph import postorder

FUNCTIONS = frozenset({"func.func", "gpu.func", "llvm.func", "async.func"})
CALLS = frozenset({"func.call", "llvm.call", "async.call"})
LAUNCH = "gpu.launch_func"
# Ops that run one of their regions.
CHOOSERS = frozenset({"scf.if", "affine.if", "scf.index_switch"})
# Those that run their one region once, and the loops that count in order.
WRAPPERS = frozenset({"scf.execute_region", "memref.alloca_scope"})
SEQUENTIAL = frozenset({"scf.for", "affine.for"})
ASSERTS = frozenset({"cf.assert", "llvm.intr.assume"})
STOPS = frozenset({"ub.unreachable", "llvm.unreachable", "llvm.intr.trap", "llvm.intr.ubsantrap"})
# Library functions that do not return.
EXITS = frozenset({"abort", "exit", "_exit", "_Exit", "__assert_fail", "__assertfail"})

REFERENCES = {
    **dict.fromkeys(CALLS, "callee"),
    LAUNCH: "kernel",
    "func.constant": "value",
    "llvm.mlir.addressof": "global_name",
}


class Node:
    """An op, and its place: the `index`th of `block`."""

    __slots__ = ("block", "callee", "index", "name", "op", "regions")

    def __init__(self, op: ir.Operation, name: str, block: Block, index: int) -> None:
        self.op, self.name, self.block, self.index = op, name, block, index
        self.regions: tuple[list[Block], ...] = ()
        self.callee: Function | None = None

    def operand_groups(self) -> list[list[ir.Value]]:
        operands = iter(self.op.operands)
        sizes = self.op.attributes["operandSegmentSizes"]
        return [list(itertools.islice(operands, sizes[k])) for k in range(len(sizes))]

    def ancestors(self) -> Iterator[Node]:
        """This op and those around it, within its function."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.block.owner


class Block:
    """`owner` is `None` in a function's own region. `barriers` are the ops that may not return."""

    __slots__ = ("barriers", "block", "function", "nodes", "owner", "region")

    def __init__(
        self, block: ir.Block, region: list[Block], owner: Node | None, function: Function
    ) -> None:
        self.block, self.region, self.owner, self.function = block, region, owner, function
        self.nodes: list[Node] = []
        self.barriers: list[Node] = []

    def nest(self) -> Iterator[Block]:
        """This block and those around it, within its function."""
        yield self
        if self.owner is not None:
            yield from (node.block for node in self.owner.ancestors())


class Function:
    """A function; or the ops of a module that are in none, which then has no `name`."""

    def __init__(self, op: ir.Operation, name: str | None, module: Module) -> None:
        self.op, self.name, self.module = op, name, module
        self.body: list[Block] = []
        # The ops that some rule asked for.
        self.sites: list[Node] = []
        self.calls: list[Node] = []
        self.is_called = self.is_launched = self.escapes = False
        # Returning tells a caller something if the function may stop, or else if a result
        # depends on how its branches and loops went.
        self.may_stop = self.has_barriers = False

    @property
    def is_private(self) -> bool:
        attributes = self.op.attributes
        stated = [str(attributes[k]) for k in ("sym_visibility", "linkage") if k in attributes]
        return any("private" in text or "internal" in text for text in stated)

    @property
    def is_entry(self) -> bool:
        """Whether code that we cannot see may call it."""
        return self.escapes or not (self.is_called and (self.is_launched or self.is_private))


class Module:
    def __init__(self, op: ir.Operation, program: Program) -> None:
        self.op, self._program = op, program
        self.symbols: dict[str, Function | Module | Node] = {}

    @functools.cached_property
    def target(self) -> Target:
        return self._program.target_at(self.op)

    def find(self, reference: ir.Attribute) -> Function | Module | Node | None:
        found: Function | Module | Node | None = self
        for name in ir.SymbolRefAttr(reference).value:
            found = found.symbols.get(name) if isinstance(found, Module) else None
        return found


class Program:
    """`functions` has each after those that it calls. A call that closes a cycle has no callee.

    With a `part`, other top-level ops are read only as declarations.
    """

    def __init__(
        self,
        op: ir.Operation,
        wanted: Container[str],
        index_width: int | None,
        part: Container[ir.Operation] | None = None,
    ) -> None:
        self._part = part
        self.functions: list[Function] = []
        self.nodes: dict[ir.Operation, Node] = {}
        self.blocks: dict[ir.Block, Block] = {}
        self._wanted, self._index_width = wanted, index_width
        self._references: list[Node] = []
        self._answers: dict[tuple[Any, ...], Any] = {}
        self._targets: dict[Hashable, Target] = {}
        self.shape = functools.cache(_shape)
        self.facts = functools.cache(memref_of)
        # Regions nest more deeply than Python recurses, so each reader yields the next.
        readers = [self._read_function(Function(op, None, Module(op, self)))]
        while readers:
            if (inner := next(readers[-1], None)) is None:
                readers.pop()
            else:
                readers.append(inner)
        self._link()
        self.wanted_names = {node.name for function in self.functions for node in function.sites}

    def definition(self, value: ir.Value) -> Node | Block:
        owner = value.owner
        return self.blocks[owner] if isinstance(owner, ir.Block) else self.nodes[owner.operation]

    def maker(self, value: ir.Value, names: Container[str]) -> Node | None:
        """The op that made `value`, if it has one of `names`."""
        made_by = self.definition(value)
        return made_by if isinstance(made_by, Node) and made_by.name in names else None

    def home(self, value: ir.Value) -> Block:
        made_by = self.definition(value)
        return made_by.block if isinstance(made_by, Node) else made_by

    def target_at(self, module: ir.Operation) -> Target:
        """Like modules share one, and with it what is known of each type."""
        key = Target.attributes_at(module)
        if key not in self._targets:
            self._targets[key] = Target.of(module, self._index_width)
        return self._targets[key]

    def once[T](self, question: Callable[..., T], *about: Hashable) -> T:
        """`question(self, *about)`, remembered."""
        key = (question, *about)
        if key not in self._answers:
            self._answers[key] = question(self, *about)
        answer: T = self._answers[key]
        return answer

    def _read_function(self, function: Function) -> Iterator[Any]:
        self.functions.append(function)
        return self._read_region(function.op.regions[0], function.body, None, function)

    def _read_region(
        self, region: ir.Region, blocks: list[Block], owner: Node | None, function: Function
    ) -> Iterator[Any]:
        nodes, wanted = self.nodes, self._wanted
        part = self._part if function.name is None and owner is None else None
        for mlir_block in _listed(region.blocks):
            block = self.blocks[mlir_block] = Block(mlir_block, blocks, owner, function)
            blocks.append(block)
            for index, view in enumerate(mlir_block.operations):
                op = view.operation
                name = op.name
                is_foreign = part is not None and op not in part
                if is_foreign and not _is_seen_from_any_part(op):
                    continue
                node = nodes[op] = Node(op, name, block, index)
                block.nodes.append(node)
                if name in wanted and not is_foreign:
                    function.sites.append(node)
                if name in _NOTABLE:
                    yield from self._read_notable(node, function.module)
                elif name not in _PLAIN and len(regions := op.regions):
                    node.regions = tuple([[] for _ in range(len(regions))])
                    for number, its_blocks in enumerate(node.regions):
                        yield self._read_region(regions[number], its_blocks, node, function)
                    if name == "scf.while":
                        _mark_barrier(node)
        if len(blocks) > 1:
            if owner is None:
                function.has_barriers = True
            else:
                _mark_barrier(owner)

    def _read_notable(self, node: Node, module: Module) -> Iterator[Any]:
        op = node.op
        if node.name in REFERENCES:
            self._references.append(node)
        elif node.name in ASSERTS or node.name in STOPS:
            node.block.function.may_stop = True
            _mark_barrier(node)
        else:
            name = op.attributes["sym_name"].value if "sym_name" in op.attributes else ""
            if node.name in MODULE_OPS:
                module.symbols[name] = inner = Module(op, self)
                yield self._read_function(Function(op, None, inner))
            elif node.name in FUNCTIONS:
                module.symbols[name] = function = Function(op, name, module)
                yield self._read_function(function)
            else:
                module.symbols[name] = node

    def _link(self) -> None:
        for node in self._references:
            caller, key = node.block.function, REFERENCES[node.name]
            attributes = node.op.attributes
            callee = caller.module.find(attributes[key]) if key in attributes else None
            if isinstance(callee, Function):
                if node.name in CALLS or node.name == LAUNCH:
                    node.callee = callee
                    caller.calls.append(node)
                else:
                    callee.escapes = True
        # Starting where control comes in cuts each cycle at its far end.
        called = {call.callee for call in self._references}
        starts = sorted(self.functions, key=lambda f: f in called and f.is_private)
        self.functions = postorder(starts, lambda f: (c.callee for c in f.calls if c.callee))
        done: set[Function] = set()
        for function in self.functions:
            for call in function.calls:
                if call.callee in done:
                    _follow(call, call.callee)
                else:
                    call.callee = None
            done.add(function)
        for block in self.blocks.values():
            if len(block.barriers) > 1:
                block.barriers = sorted(set(block.barriers), key=lambda node: node.index)


_NOTABLE = frozenset({*REFERENCES, *ASSERTS, *STOPS, *MODULE_OPS, *FUNCTIONS, "memref.global"})
# The commonest ops, which need not be asked whether they have regions.
_PLAIN = frozenset({"arith.constant", "arith.addi", "memref.load", "memref.store", "scf.yield"})


def _listed(items: Any) -> Any:
    """The bindings end an iteration with a C++ exception, which costs more than a short list."""
    return [items[0]] if len(items) == 1 else items


def _is_seen_from_any_part(op: ir.Operation) -> bool:
    if op.name in FUNCTIONS:
        return not len(op.regions[0].blocks)
    return op.name in MODULE_OPS or op.name == "memref.global"


def _shape(type: ir.Type) -> tuple[int | None, ...] | None:
    """The shape of a ranked memref, whatever its layout; `None` for any other type."""
    if not isinstance(type, ir.MemRefType):
        return None
    check_rank(type.rank)
    return tuple(map(static, type.shape))


def _follow(call: Node, callee: Function) -> None:
    callee.is_called = True
    callee.is_launched |= call.name == LAUNCH
    if call.name == LAUNCH:
        return
    may_stop = callee.may_stop or (not callee.body and callee.name in EXITS)
    call.block.function.may_stop |= may_stop
    if may_stop or (callee.has_barriers and len(call.op.results)):
        _mark_barrier(call)


def _mark_barrier(node: Node) -> None:
    """What may not return makes the same true of each op around it."""
    node.block.function.has_barriers = True
    around: Node | None = node
    while around is not None:
        around.block.barriers.append(around)
        around = around.block.owner if len(around.block.barriers) == 1 else None
