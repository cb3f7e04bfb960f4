"""Audit's own cases as one program, for a compiler and a runner to get through once."""

import itertools
import os
import re
import subprocess

from lowering.audit.grammar import RULES, SYMBOL, Dialect, Function
from lowering.audit.grammar.buffer import Buffer, Number
from lowering.audit.plan import Plan

# What MLIR 22 or its runner cannot take, or would spend its time on for other reasons.
_LEFT_OUT = re.compile(
    r"nontemporal|instr|realloc|reshape|generic_atomic|scope\.return|expand_shape.*\?|global|"
    r"alloca?\(.*(strided|affine_map)|vector<8xi1>|f128|f16|f4|[<x]\[|xmemref|<memref"
)
_MOST_ELEMENTS = 1 << 20
# LLVM is slow on long functions, and each caller has buffers of its own.
_CALLS_PER_CALLER = 100


class _Called(Function):
    """A case that keeps the values that its arguments were drawn with."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.case, function.dialect)
        self.values: list[object] = []
        for step in self.case.steps:
            self.add(step)

    def argument(self, type: object) -> str:
        self.values.append(type)
        return super().argument(type)

    def operand(self, number: Number) -> str:
        if (name := super().operand(number)).startswith("%arg"):
            self.values[-1] = number
        return name


class _Caller:
    """Calls cases with as little code as will do: they share constants and buffers."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._shared: dict[str, str] = {}

    def call(self, function: _Called, name: str) -> None:
        frees = function.case.steps[-1].op == "memref.dealloc"
        values = ", ".join([self._value(value, frees) for value in function.values])
        header = next(line for line in function.text().splitlines() if line.startswith("func"))
        parameters, _, results = re.sub(r"%arg\d+: ", "", header[:-2]).partition(" -> ")
        signature = f"{parameters[parameters.index('(') :]} -> {results or '()'}"
        self.lines.append(f"func.call {name}({values}) : {signature}")

    def _value(self, value: object, is_freed: bool = False) -> str:
        if isinstance(value, Number):
            return self._once(f"arith.constant {value.value} : index")
        if not isinstance(value, Buffer):
            return self._once(f"ub.poison : {value}")
        if not value.ranked:
            ranked = value._replace(ranked=True)
            return self._new(f"memref.cast {self._value(ranked, is_freed)} : {ranked} to {value}")
        whole = f"memref<{_MOST_ELEMENTS}x{value.element}>"
        make = self._new if is_freed else self._once
        storage = make(f"memref.alloc() {{alignment = 4096}} : {whole}")
        offset, sizes, strides = (
            ", ".join([self._value(n) if n.dynamic else str(n) for n in numbers])
            for numbers in ((value.offset,), value.shape, value.strides)
        )
        fields = f"offset: [{offset}], sizes: [{sizes}], strides: [{strides}]"
        return make(f"memref.reinterpret_cast {storage} to {fields} : {whole} to {value}")

    def _once(self, op: str) -> str:
        if op not in self._shared:
            self._shared[op] = self._new(op)
        return self._shared[op]

    def _new(self, op: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"


def program(count: int, seed: int, compiler: str, *, calls: bool) -> str:
    """`count` functions, from the cases that `compiler` lowers wholly, and a `main`."""
    plan = Plan([op for op in RULES if not op.startswith("gpu")], count, seed, Dialect())
    functions = [
        _Called(function)
        for function in map(plan.__getitem__, range(count))
        if not function.oversize
        and not any(b.space or b.reach()[1] > _MOST_ELEMENTS for b in function.buffers)
        and not _LEFT_OUT.search(function.text())
        and not _may_be_misaligned(function)
    ]
    kept = itertools.cycle(_lowered_by(compiler, functions))
    return _module(list(itertools.islice(kept, count)), calls=calls)


def _may_be_misaligned(function: Function) -> bool:
    """MLIR 22 loads a vector as an aligned one, whatever its buffer was allocated with."""
    first, *others = function.case.steps
    return bool(others) and RULES[first.op].allocates and "vector" in function.text()


def _module(functions: list[_Called], *, calls: bool) -> str:
    texts = [f.text().replace(SYMBOL, f"{SYMBOL}{n}") for n, f in enumerate(functions)]
    starts = range(0, len(functions) * calls, _CALLS_PER_CALLER)
    for start in starts:
        caller = _Caller()
        for n, function in enumerate(functions[start : start + _CALLS_PER_CALLER], start):
            caller.call(function, f"{SYMBOL}{n}")
        texts.append(_function(f"caller{start}", caller.lines))
    main = [f"func.call @caller{start}() : () -> ()" for start in starts]
    return "".join(texts) + _function("main", main)


def _function(name: str, lines: list[str]) -> str:
    return "\n".join([f"func.func @{name}() {{", *lines, "return\n}\n"])


def _lowered_by(compiler: str, functions: list[_Called]) -> list[_Called]:
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    text = _module(functions, calls=True)
    done = subprocess.run(
        compiler.split(), input=text, text=True, capture_output=True, env=environment
    )
    if done.returncode == 0 and not re.search(r"memref\.|unrealized", done.stdout):
        return functions
    if half := len(functions) // 2:
        return _lowered_by(compiler, functions[:half]) + _lowered_by(compiler, functions[half:])
    return []
