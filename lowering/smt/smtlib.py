"""Conditions as SMT-LIB over the integers, and z3's answer to them."""

from __future__ import annotations

from collections.abc import Sequence

from lowering.smt.models import Model
from lowering.smt.terms import (
    ALL,
    AND,
    ATOMS,
    DIV,
    EQ,
    FREE,
    GE,
    ITE,
    NE,
    RAMP,
    REM,
    WRAP,
    Atom,
    Cond,
    Term,
)

_TEMPLATES = {
    WRAP: "(+ (mod (- {0} {2}) {1}) {2})",
    RAMP: "(ite (> {0} 0) {0} 0)",
    DIV: "(ite (> {1} 0) (div {0} {1}) 0)",
    REM: "(ite (> {1} 0) (mod {0} {1}) 0)",
    AND: "(bv2nat (bvand ((_ int2bv {2}) {0}) ((_ int2bv {2}) {1})))",
    GE: "(>= {0} 0)",
    EQ: "(= {0} 0)",
    NE: "(distinct {0} 0)",
}
# z3 counts steps, which unlike seconds do not depend on the load of the machine.
_STEPS_PER_SECOND = 1_000_000
# z3's two arithmetic engines each decide non-linear problems that the other does not.
_ATTEMPTS = ((6, 0.05), (2, 0.1), (6, 0.85))


class Script:
    """A script that is satisfiable exactly when all the conditions can hold."""

    def __init__(self, conds: Sequence[Cond]) -> None:
        self._lines: list[str] = []
        self._names: dict[object, str] = {}
        self._leaves: list[Atom] = []
        for cond in conds:
            self._lines.append(f"(assert {self._cond(cond)})")

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def solve(self, seconds: float) -> Model | bool:
        """A model, `False` if there is none, or `True` if z3 gave up."""
        import z3

        for engine, share in _ATTEMPTS:
            context = z3.Context()
            solver = z3.SimpleSolver(ctx=context)
            solver.set("arith.solver", engine)
            solver.set("rlimit", int(share * seconds * _STEPS_PER_SECOND) + 1)
            solver.set("timeout", min(int(seconds * 1000) + 1, 1 << 31))
            solver.from_string(str(self))
            answer = solver.check()
            if answer == z3.unsat:
                return False
            if answer == z3.sat:
                found = solver.model()
                symbols = {atom: z3.Int(self._names[atom], context) for atom in self._leaves}
                return Model({a: found.eval(s, True).as_long() for a, s in symbols.items()})
            if "interrupted" in solver.reason_unknown():
                raise KeyboardInterrupt
        return True

    def _term(self, term: Term) -> str:
        if isinstance(term, int):
            return str(term) if term >= 0 else f"(- {-term})"
        summands = []
        for monomial, factor in sorted(term.parts.items()):
            factors = [self._atom(ATOMS[key]) for key in monomial]
            if factor != 1 or not factors:
                factors.insert(0, self._term(factor))
            summands.append(_call("*", factors))
        return _call("+", summands)

    def _cond(self, cond: Cond) -> str:
        if isinstance(cond, bool):
            return str(cond).lower()
        if cond.op in _TEMPLATES:
            return _TEMPLATES[cond.op].format(self._term(cond.args[0]))
        if cond not in self._names:
            members = [self._cond(member) for member in cond.args]
            self._define(cond, "Bool", _call("and" if cond.op is ALL else "or", members))
        return self._names[cond]

    def _atom(self, atom: Atom) -> str:
        if atom in self._names:
            return self._names[atom]
        if atom.op is ITE:
            choices = " ".join(map(self._term, atom.args[1:]))
            return self._define(atom, "Int", f"(ite {self._cond(atom.args[0])} {choices})")
        args = [self._term(arg) for arg in atom.args]
        if atom.op is not FREE:
            return self._define(atom, "Int", _TEMPLATES[atom.op].format(*args))
        name = self._names[atom] = f"x{len(self._names)}"
        self._leaves.append(atom)
        self._lines.append(f"(declare-const {name} Int) ; {atom.name!a}")
        self._lines.append(f"(assert (<= {self._term(atom.low)} {name} {self._term(atom.high)}))")
        if args:
            function = (atom.name, atom.high, len(args))
            if function not in self._names:
                self._names[function] = f"f{len(self._names)}"
                sorts = " ".join(["Int"] * len(args))
                self._lines.append(f"(declare-fun {self._names[function]} ({sorts}) Int)")
            self._lines.append(f"(assert (= {name} ({self._names[function]} {' '.join(args)})))")
        return name

    def _define(self, node: object, sort: str, body: str) -> str:
        name = self._names[node] = f"t{len(self._names)}"
        self._lines.append(f"(define-fun {name} () {sort} {body})")
        return name


def _call(function: str, args: list[str]) -> str:
    return args[0] if len(args) == 1 else f"({function} {' '.join(args)})"
