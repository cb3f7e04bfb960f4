"""Building conditions. Negations are pushed down, and what bounds decide is decided at once."""

from __future__ import annotations

from collections.abc import Iterable

from lowering.smt.terms import (
    ALL,
    ANY,
    ATOMS,
    EQ,
    GE,
    ITE,
    NE,
    Cond,
    Formula,
    Op,
    Poly,
    Term,
    bounds,
    common_factor,
    remembered,
)


@remembered
def ge(left: Term, right: Term) -> Cond:
    return _compare(GE, left - right)


def le(left: Term, right: Term) -> Cond:
    return ge(right, left)


@remembered
def gt(left: Term, right: Term) -> Cond:
    return _compare(GE, left - right - 1)


def lt(left: Term, right: Term) -> Cond:
    return gt(right, left)


@remembered
def eq(left: Term, right: Term) -> Cond:
    return left == right or _compare(EQ, left - right)


def ne(left: Term, right: Term) -> Cond:
    return negate(eq(left, right))


@remembered
def within(term: Term, low: Term, high: Term) -> Cond:
    """`low <= term <= high`."""
    return all_of(ge(term, low), le(term, high))


def _compare(op: Op, term: Term) -> Cond:
    if isinstance(term, int):
        return term >= 0 if op is GE else term == 0
    low, high = bounds(term)
    if high < 0 or low > 0 or (low == 0 and op is GE):
        return op is GE and low >= 0
    if (divisor := common_factor(term)) > 1:
        if op is EQ and term.parts.get((), 0) % divisor:
            return False
        parts = {monomial: factor // divisor for monomial, factor in term.parts.items()}
        term = Poly({monomial: factor for monomial, factor in parts.items() if factor})
    if (choice := _compare_choice(op, term)) is not None:
        return choice
    if op is EQ and term.parts[max(term.parts)] < 0:
        term = -term
    return Formula(op, (term,))


def _compare_choice(op: Op, term: Poly) -> Cond | None:
    """A comparison of a choice between constants is its condition. This is how i1 is read."""
    constant = term.parts.get((), 0)
    if len(term.parts) != 1 + bool(constant):
        return None
    monomial = max(term.parts)
    choice = ATOMS[monomial[0]]
    if len(monomial) > 1 or choice.op is not ITE:
        return None
    condition, *values = choice.args
    if not all(isinstance(value, int) for value in values):
        return None
    then, otherwise = (_compare(op, term.parts[monomial] * value + constant) for value in values)
    return choose(condition, then, otherwise)


def negate(cond: Cond) -> Cond:
    if isinstance(cond, bool):
        return not cond
    if cond.negation is None:
        if cond.op is GE:
            cond.negation = Formula(GE, (-1 - cond.args[0],))
        elif cond.op in (EQ, NE):
            cond.negation = Formula(NE if cond.op is EQ else EQ, cond.args)
        else:
            op = ANY if cond.op is ALL else ALL
            cond.negation = Formula(op, tuple(map(negate, cond.args)))
        cond.negation.negation = cond
    return cond.negation


def all_of(*conds: Cond) -> Cond:
    return _join(ALL, conds, True)


def any_of(*conds: Cond) -> Cond:
    return _join(ANY, conds, False)


def implies(premise: Cond, conclusion: Cond) -> Cond:
    return conclusion is True or any_of(negate(premise), conclusion)


def choose(condition: Cond, then: Cond, otherwise: Cond) -> Cond:
    if then == otherwise:
        return then
    return any_of(all_of(condition, then), all_of(negate(condition), otherwise))


def conjuncts(cond: Cond) -> tuple[Cond, ...]:
    if isinstance(cond, bool):
        return () if cond else (False,)
    return cond.args if cond.op is ALL else (cond,)


def _join(op: Op, conds: Iterable[Cond], neutral: bool) -> Cond:
    members: dict[Formula, None] = {}
    for cond in conds:
        if isinstance(cond, bool):
            if cond is not neutral:
                return cond
        elif cond.op is op:
            members.update(dict.fromkeys(cond.args))
        else:
            members[cond] = None
    if len(members) < 2:
        return next(iter(members), neutral)
    # Complements that matter were made by `negate`, so none need be built to find them.
    for member in members:
        if member.negation is not None and member.negation in members:
            return not neutral
    return Formula(op, tuple(members))
