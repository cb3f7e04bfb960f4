"""A case is a buffer and a chain of ops on it; writing it out decides whether it is valid."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lowering.audit.grammar.buffer import ZERO, Buffer, Number, Numbers, listed, storage_of
from lowering.audit.grammar.choices import Choices
from lowering.ir.target import Storage

# Every symbol of a written case starts with this, so that a batch can number them.
SYMBOL = "@case"
# The most that an allocator adds for alignment in any case, and LLVM's largest `vscale`.
_MAX_PADDING = 1 << 13
_MAX_VSCALE = 1 << 10


class Step(NamedTuple):
    """One op. What the fields mean is up to its rule; the shrinker knows only their types."""

    op: str
    form: str = ""
    # Each holds one number for each dimension.
    lists: tuple[Numbers, ...] = ()
    other: Buffer | None = None
    number: Number = ZERO
    alignment: int = 0


class Case(NamedTuple):
    # The first step allocates this, or else it is the function's argument.
    start: Buffer
    steps: tuple[Step, ...]
    # Whether dynamic operands are `arith.constant`s instead of arguments.
    constants: bool = False


class Dialect(NamedTuple):
    """What both the tool and the bindings can read, and what the user lets us assume."""

    version: int = 22
    index_width: int = 64
    negative_strides: bool = True

    @property
    def max_index(self) -> int:
        return (1 << min(self.index_width, 64) - 1) - 1


class InvalidCaseError(Exception):
    """MLIR would reject this case, or no run of it is defined."""


def require(condition: object) -> None:
    if not condition:
        raise InvalidCaseError


class Function:
    """A case being written. `value` and `type` are the memref that the next op takes."""

    def __init__(self, case: Case, dialect: Dialect) -> None:
        self.case = case
        self.dialect = dialect
        self.type = case.start
        # Whether `value` is a whole heap buffer, a whole device buffer, or may be either.
        self.owner: str | None = "any"
        self.writable = True
        # Whether it allocates too much for `index`, so that a right tool may refuse it.
        self.oversize = False
        # Every type that the case names.
        self.buffers: list[Buffer] = []
        self.symbols: list[str] = []
        self.ops: list[str] = []
        # The type of each value that an op may take or give, other than tokens.
        self.types: dict[str, str] = {}
        self._value: str | None = None
        self._arguments: list[str] = []
        self._results: list[str] = []
        self._values = 0
        self.returns_buffer = False
        self._ended = False
        self._text = ""

    @property
    def is_first(self) -> bool:
        return self._value is None

    @property
    def value(self) -> str:
        require(not self._ended)
        if self._value is None:
            self._value = self.memref_argument(self.type)
        self.returns_buffer = False
        return self._value

    def argument(self, type: object) -> str:
        name = f"%arg{len(self._arguments)}"
        self._arguments.append(name)
        self.types[name] = str(type)
        return name

    def memref_argument(self, type: Buffer) -> str:
        self.check(type)
        return self.argument(type)

    def operand(self, number: Number) -> str:
        require(abs(number.value) <= self.dialect.max_index)
        if number.dynamic and not self.case.constants:
            return self.argument("index")
        name = f"%c{number.value}"
        if name not in self.types:
            self.types[name] = "index"
            self.ops.insert(0, f"{name} = arith.constant {number.value} : index")
        return name

    def dynamic_operands(self, numbers: Numbers) -> str:
        return listed([self.operand(n) for n in numbers if n.dynamic])

    def mixed(self, numbers: Numbers) -> str:
        """A bracketed list in which static numbers stand for themselves."""
        require(all(abs(n.value) <= self.dialect.max_index for n in numbers))
        return f"[{listed([self.operand(n) if n.dynamic else n.value for n in numbers])}]"

    def fresh(self) -> str:
        self._values += 1
        return f"%{self._values - 1}"

    def do(self, text: str) -> None:
        self.ops.append(text)

    def returning(self, text: str, *types: object) -> None:
        """Write an op whose results the function returns."""
        names = [self.fresh() for _ in types]
        self.do(f"{listed(names)} = {text}")
        self._results += names
        self.types.update(zip(names, map(str, types), strict=True))

    def define(self, text: str, type: Buffer, owner: str | None = None, also: str = "") -> None:
        """Write an op whose result the next op takes."""
        self.check(type)
        self._value, self.type, self.owner = self.fresh(), type, owner
        self.returns_buffer, self.types[self._value] = True, str(type)
        self.do(f"{self._value}{also} = {text}")

    def end(self) -> None:
        """The buffer has been freed."""
        self._ended = True

    def allocating(self, type: Buffer) -> None:
        """Let a lone static allocation have any size: the tool must refuse what does not fit."""
        if len(self.case.steps) == 1 and type.is_static and type.layout is None:
            limit = self.dialect.max_index
            storage = self.storage(type)
            if not storage.scalable:
                largest = max([type.count * storage.size, *(size.value for size in type.shape)])
                self.oversize = largest + _MAX_PADDING > limit
                self.buffers.append(type)

    def storage(self, type: Buffer) -> Storage:
        if type.element.startswith("f4"):
            self.since(20)
        return storage_of(type.element, self.dialect.index_width)

    def check(self, type: Buffer) -> None:
        require(all(0 <= size.value < 1 << 63 for size in type.shape))
        if type in self.buffers:
            return
        self.buffers.append(type)
        storage = self.storage(type)
        limit = (self.dialect.max_index - _MAX_PADDING) // storage.size
        limit //= _MAX_VSCALE if storage.scalable else 1
        low, end = type.reach()
        require(end <= limit and (low >= 0 or not type.count) and 0 <= type.offset.value <= limit)
        if type.layout is not None:
            require(type.with_shape(type.shape).reach()[1] <= limit)
            for size, stride in zip(type.shape, type.layout, strict=True):
                require(abs(stride.value) * max(size.value, 1) <= limit)
                require(stride.value >= 0 or self.dialect.negative_strides)
                if stride == ZERO:
                    self.since(20)

    def since(self, version: int) -> None:
        require(self.dialect.version >= version)

    def add(self, step: Step) -> None:
        rule = RULES[step.op]
        require(self.type.ranked or rule.takes_unranked)
        require(self.is_first or not rule.allocates)
        rule.write(step, self)

    def text(self) -> str:
        """Once every step is added."""
        self._text = self._text or self.text_with(self.ops)
        return self._text

    def text_with(self, ops: Sequence[str]) -> str:
        results = self._results + [self._value or ""] * self.returns_buffer
        values, types = ", ".join(results), ", ".join([self.types[name] for name in results])
        arrow = "" if not results else f" -> {types}" if len(results) == 1 else f" -> ({types})"
        arguments = ", ".join([f"{name}: {self.types[name]}" for name in self._arguments])
        header = f"func.func {SYMBOL}({arguments}){arrow} {{"
        lines = [header, *ops, f"return {values} : {types}" if results else "return"]
        return "\n".join([*self.symbols, "\n".join(lines).replace("\n", "\n  "), "}\n"])


class Rule(NamedTuple):
    """The part of the grammar for one op."""

    # Choose a step that may follow a value of this type.
    draw: Callable[[Buffer, Choices], Step]
    # Write it, or raise `InvalidCaseError`.
    write: Callable[[Step, Function], None]
    # Make any type into one that the op takes.
    fit: Callable[[Buffer], Buffer] = lambda type: type
    allocates: bool = False
    takes_unranked: bool = False
    # Whether it defines the memref that the next op takes.
    is_view: bool = False
    # How often random cases have it.
    weight: int = 2
    # Forms that the shrinker tries in place of any that comes later, or is not listed.
    forms: tuple[str, ...] = ("",)
    # What is unusual about a step and shows in no type, in words.
    edges: Callable[[Step], Iterable[str]] = lambda step: ()


RULES: dict[str, Rule] = {}


def write(case: Case, dialect: Dialect) -> Function | None:
    """The case as a function; `None` if it is not valid in this dialect."""
    function = Function(case, dialect)
    try:
        for step in case.steps:
            function.add(step)
    except InvalidCaseError:
        return None
    return function


def attributes(step: Step, *others: str) -> str:
    entries = [f"alignment = {step.alignment} : i64"] * bool(step.alignment) + list(others)
    return f" {{{listed(entries)}}}" if entries else ""
