"""Random programs, run on every input that they accept, against what lint says of them."""

import itertools
import operator
import os
import random

import pytest
from support.tools import need, run

from lowering.lint import Options, lint

PROGRAMS = int(os.environ.get("LINT_PROGRAMS", "60"))
SEED = os.environ.get("LINT_SEED", "0")
LARGEST = 5
BINARY = {"addi": operator.add, "subi": operator.sub, "maxsi": max, "minsi": min}
BY_CONSTANT = {
    "muli": operator.mul,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
}
TESTS = {"eq": operator.eq, "ne": operator.ne, "slt": operator.lt, "sge": operator.ge}


class Generator:
    """Writes MLIR, and beside it the same program in Python."""

    def __init__(self, rng):
        self.rng, self.names = rng, (f"v{n}" for n in itertools.count())
        self.mlir, self.python, self.depth = [], [], 0
        # Whether lint models everything that was written, so that it may miss nothing.
        self.is_exact = True

    def emit(self, mlir, *python):
        self.mlir.append(mlir)
        self.python += ["  " * self.depth + line for line in python]

    def test(self, values):
        name, kind = next(self.names), self.rng.choice(list(TESTS))
        a, b = self.rng.choice(values), self.rng.choice([*values, "c0", "c0", "c1"])
        self.emit(
            f"%{name} = arith.cmpi {kind}, %{a}, %{b} : index",
            f"{name} = TESTS['{kind}']({a}, {b})",
        )
        return name

    def block(self, values, length):
        values = list(values)
        kinds = [self.binary] * 3 + [self.scaled, self.select, self.site, self.site]
        if self.depth == 1:
            kinds += [self.assertion]
        if self.depth < 3:
            kinds += [self.branch, self.counted, self.countdown, self.in_memory]
        for _ in range(length):
            if result := self.rng.choice(kinds)(next(self.names), values):
                values += [result] * 2
        return self.rng.choice(values)

    def nested(self, values):
        self.depth += 1
        self.emit("", "pass")
        return self.block(values, self.rng.randrange(4))

    def leave(self, mlir, *python):
        self.emit(mlir, *python)
        self.depth -= 1

    def binary(self, name, values):
        op, a = self.rng.choice(list(BINARY)), self.rng.choice(values)
        b = self.rng.choice([*values, "c0", "c1", "c2"])
        self.emit(f"%{name} = arith.{op} %{a}, %{b} : index", f"{name} = BINARY['{op}']({a}, {b})")
        return name

    def scaled(self, name, values):
        op, a = self.rng.choice(list(BY_CONSTANT)), self.rng.choice(values)
        self.emit(
            f"%{name} = arith.{op} %{a}, %c2 : index", f"{name} = BY_CONSTANT['{op}']({a}, 2)"
        )
        return name

    def select(self, name, values):
        test, (a, b) = self.test(values), self.rng.choices([*values, "c0", "c1"], k=2)
        self.emit(
            f"%{name} = arith.select %{test}, %{a}, %{b} : index",
            f"{name} = {a} if {test} else {b}",
        )
        return name

    def assertion(self, name, values):
        test = self.test(values)
        self.emit(f'cf.assert %{test}, ""', f"if not {test}: return")

    def site(self, name, values):
        size, line = self.rng.choice(values), len(self.mlir) + 1
        self.emit(
            f"%{name} = gpu.alloc (%{size}) : memref<?xf32>", f"seen.add(({line}, {size} == 0))"
        )
        self.emit(f"%{name}_ = memref.load %{name}[%c0] : memref<?xf32>")

    def branch(self, name, values):
        test = self.test(values)
        self.emit(f"%{name} = scf.if %{test} -> index {{", f"if {test}:")
        result = self.nested(values)
        self.leave(f"scf.yield %{result} : index", f"{name} = {result}")
        self.emit("} else {", "else:")
        result = self.nested(values)
        self.leave(f"scf.yield %{result} : index }}", f"{name} = {result}")
        return name

    def counted(self, name, values):
        pick = self.rng.choice
        start, stop, first, step = (
            pick(["c0", "c1", *values]),
            pick(values),
            pick(values),
            pick("12"),
        )
        self.emit(
            f"%{name} = scf.for %{name}i = %{start} to %{stop} step %c{step} iter_args(%{name}k = %{first}) -> index {{",
            f"{name} = {first}",
            f"for {name}i in range({start}, {stop}, {step}):",
            f"  {name}k = {name}",
        )
        result, added = self.nested([*values, *[f"{name}i", f"{name}k"] * 2]), pick(["c0", "c1"])
        if self.rng.random() < 0.7:
            result = f"{name}k"
        self.is_exact &= result == f"{name}k"
        self.emit(f"%{name}n = arith.addi %{result}, %{added} : index")
        self.leave(f"scf.yield %{name}n : index }}", f"{name} = {result} + {added}")
        return name

    def countdown(self, name, values):
        first, floor, step = (
            self.rng.choice(values),
            self.rng.choice(["c0", *values]),
            self.rng.choice("12"),
        )
        self.emit(
            f"%{name} = scf.while (%{name}j = %{first}) : (index) -> index {{", f"{name} = {first}"
        )
        self.emit(
            f"%{name}t = arith.cmpi sgt, %{name}j, %{floor} : index", f"while {name} > {floor}:"
        )
        self.emit(
            f"scf.condition(%{name}t) %{name}j : index }} do {{ ^body(%{name}k: index):",
            f"  {name}k = {name}",
        )
        self.nested([*values, *[f"{name}k"] * 3])
        self.step_down(name, step)
        self.leave(f"scf.yield %{name}n : index }}", f"{name} -= {step}")
        return name

    def step_down(self, name, step):
        ways = [
            f"arith.subi %{name}k, %c{step} : index",
            f"affine.apply affine_map<(d0) -> (d0 - {step})>(%{name}k)",
            f"affine.apply affine_map<(d0, d1) -> (d1 - d0)>(%c{step}, %{name}k)",
        ]
        self.emit(f"%{name}n = {self.rng.choice(ways)}")

    def in_memory(self, name, values):
        """A loop that counts down in a cell; in a `for`, perhaps only on some trips."""
        pick, cell = self.rng.choice, f"%{name}m[] : memref<index>"
        first, bound, step = pick(values), pick(values), pick("12")
        self.emit(f"%{name}m = memref.alloca() : memref<index>")
        self.emit(f"memref.store %{first}, {cell}", f"{name} = {first}")
        if is_while := self.rng.random() < 0.5:
            self.emit(f"scf.while : () -> () {{ %{name}j = memref.load {cell}")
            self.emit(f"%{name}t = arith.cmpi sgt, %{name}j, %{bound} : index")
            self.emit(f"scf.condition(%{name}t) }} do {{", f"while {name} > {bound}:")
        else:
            self.emit(
                f"scf.for %{name}i = %c0 to %{bound} step %c1 {{", f"for _ in range({bound}):"
            )
        self.emit(f"%{name}k = memref.load {cell}", f"  {name}k = {name}")
        self.nested([*values, *[f"{name}k"] * 3])
        self.step_down(name, step)
        store = f"memref.store %{name}n, {cell}"
        if is_while or self.rng.random() < 0.7:
            self.emit(store, f"{name} -= {step}")
        else:
            test, self.is_exact = self.test([*values, f"{name}k"]), False
            self.emit(f"scf.if %{test} {{ {store} }}", f"if {test}: {name} -= {step}")
        self.leave("scf.yield }")
        self.emit(f"%{name} = memref.load {cell}")
        return name

    def program(self):
        self.emit("func.func @f(%a: index, %b: index) {", "def f(a, b, seen):")
        self.depth = 1
        for n in (0, 1, 2, LARGEST):
            self.emit(f"%c{n} = arith.constant {n} : index", f"c{n} = {n}")
        for name in "ab":
            self.emit(f"%small_{name} = arith.cmpi sle, %{name}, %c{LARGEST} : index")
            self.emit(f'cf.assert %small_{name}, ""')
        self.block(["a", "b"], 9)
        scope, seen = dict(globals()), set()
        exec("\n".join(self.python), scope)
        for a, b in itertools.product(range(LARGEST + 1), repeat=2):
            scope["f"](a, b, seen)
        return "\n".join([*self.mlir, "return }"]), seen


@pytest.mark.parametrize("as_branches", [False, True])
def test_no_false_alarm_and_no_miss(as_branches):
    options = Options("cuda-driver", select=["zero-size-allocation", "empty-access"])
    generators = [Generator(random.Random(f"{SEED} {n}")) for n in range(PROGRAMS)]
    fired = 0
    for generator in generators:
        text, seen = generator.program()
        given = text
        if as_branches:
            flags = ["--convert-scf-to-cf", "--mlir-print-debuginfo"]
            given = run(need("mlir-opt-19"), *flags, stdin=text).stdout
        report = lint(given, options)
        lines = {(f.rule, f.severity): set() for f in report.findings}
        for finding in report.findings:
            lines[finding.rule, finding.severity].add(finding.position.line)
        certain = lines.get(("zero-size-allocation", "error"), set())
        possible = certain | lines.get(("zero-size-allocation", "warning"), set())
        accessed = {line - 1 for line in lines.get(("empty-access", "error"), ())}
        sometimes = {line for line, is_empty in seen if is_empty}
        always = sometimes - {line for line, is_empty in seen if not is_empty}
        assert certain <= always and possible | accessed <= sometimes, text
        if generator.is_exact:
            assert (possible, certain, report.undecided) == (sometimes, always, []), text
            assert always <= accessed, text
        fired += len(possible)
    assert fired > PROGRAMS / 2
