"""The normal form and the case search are checked against plain Python on every input."""

import itertools
import operator
import os
import random

import pytest

from lowering import smt
from lowering.smt.cases import CaseSearch
from lowering.smt.models import guess
from lowering.smt.operators import bit_and, without_quotients
from lowering.smt.smtlib import Script

SCALE = int(os.environ.get("MEMREF_TEST_SCALE", "1"))
RANGES = {"a": (-4, 3), "b": (0, 5), "c": (0, 4)}
VARIABLES = {name: smt.variable(name, *span) for name, span in RANGES.items()}
POINTS = [
    dict(zip(RANGES, values, strict=True))
    for values in itertools.product(*(range(low, high + 1) for low, high in RANGES.values()))
]
BINARY = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (lambda x, y: without_quotients(x * y), operator.mul),
    (smt.maximum, max),
    (smt.minimum, min),
    (smt.floor_div, lambda x, y: x // y if y > 0 else 0),
    (smt.modulo, lambda x, y: x % y if y > 0 else 0),
    (lambda x, y: smt.signed(x + y, 3), lambda x, y: (x + y + 4) % 8 - 4),
    (lambda x, y: smt.unsigned(x * y, 4), lambda x, y: x * y % 16),
    (lambda x, y: smt.unsigned(bit_and(x, y, 4), 4), lambda x, y: x & y & 15),
]
COMPARISONS = [
    (smt.lt, operator.lt),
    (smt.ge, operator.ge),
    (smt.eq, operator.eq),
    (smt.ne, operator.ne),
    (lambda x, y: smt.congruent(x, y, 3), lambda x, y: (x - y) % 8 == 0),
]


def combine(choices, chance, *operands):
    symbolic, concrete = chance.choice(choices)
    nodes, tables = zip(*operands, strict=True)
    return symbolic(*nodes), list(map(concrete, *tables))


def random_term(chance, depth):
    """A term, and its value at each of `POINTS`."""
    if depth == 0 or chance.random() < 0.15:
        name = chance.choice([*RANGES, None])
        constant = chance.randint(-3, 8)
        return VARIABLES.get(name, constant), [point.get(name, constant) for point in POINTS]
    operands = [random_term(chance, depth - 1) for _ in range(2)]
    if chance.random() < 0.15:
        choice = [(smt.ite, lambda c, x, y: x if c else y)]
        return combine(choice, chance, random_cond(chance, depth - 1), *operands)
    return combine(BINARY[: chance.choice([3, None])], chance, *operands)


def random_cond(chance, depth):
    if depth and chance.random() < 0.25:
        joins = [
            (smt.all_of, operator.and_),
            (smt.any_of, operator.or_),
            (smt.implies, operator.le),
        ]
        return combine(joins, chance, random_cond(chance, depth), random_cond(chance, depth - 1))
    return combine(COMPARISONS, chance, random_term(chance, depth), random_term(chance, depth))


def model_at(point):
    return smt.Model({smt.as_atom(VARIABLES[name]): value for name, value in point.items()})


MODELS = list(map(model_at, POINTS))


def test_terms_keep_their_meaning_and_bounds():
    chance = random.Random(1)
    for _ in range(200 * SCALE):
        term, table = random_term(chance, 3)
        assert [model.value(term) for model in MODELS] == table, term
        low, high = smt.bounds(term)
        assert low <= min(table) and max(table) <= high, term


def random_problem(chance):
    conds, tables = zip(*(random_cond(chance, chance.randint(1, 2)) for _ in range(4)), strict=True)
    return conds, any(map(all, zip(*tables, strict=True)))


def test_case_search_never_closes_what_can_hold():
    chance, closed = random.Random(2), 0
    for _ in range(600 * SCALE):
        conds, possible = random_problem(chance)
        impossible = CaseSearch(conds, 60).impossible()
        assert not (impossible and possible), conds
        closed += impossible
    assert closed > 100


def plain_cond(chance, depth):
    """Few sums, each compared with several numbers, as ranges and disequalities need."""
    if depth and chance.random() < 0.4:
        joins = [(smt.all_of, operator.and_), (smt.any_of, operator.or_)]
        return combine(joins, chance, plain_cond(chance, depth - 1), plain_cond(chance, depth - 1))
    a, b, c = VARIABLES.values()
    ramp = smt.maximum(0, a)
    sums = [a, b, c, -a, b - c, c - b, a * b, ramp, smt.maximum(0, -a), (b - 1) * c * a + a]
    term, number = chance.choice(sums), chance.randint(-2, 4)
    operands = (term, [model.value(term) for model in MODELS]), (number, [number] * len(POINTS))
    return combine([*COMPARISONS[:4], (smt.le, operator.le)], chance, *operands)


def test_ranges_guesses_and_cases_agree_with_every_input():
    chance, by_ranges, guessed = random.Random(4), 0, 0
    for _ in range(600 * SCALE):
        conds, tables = zip(*(plain_cond(chance, 2) for _ in range(5)), strict=True)
        possible = any(map(all, zip(*tables, strict=True)))
        is_ruled_out = smt.Solver.plainly_proves(conds, False)
        assert not (possible and (is_ruled_out or CaseSearch(conds, 60).impossible())), conds
        model = guess(conds, {}, 1)
        assert model is None or (possible and model.satisfies(conds)), conds
        by_ranges, guessed = by_ranges + is_ruled_out, guessed + bool(model)
    assert min(by_ranges, guessed) > 80


def test_z3_reads_the_script_as_python_does():
    chance = random.Random(3)
    for _ in range(40 * SCALE):
        conds, possible = random_problem(chance)
        found = Script(conds).solve(10)
        assert found.satisfies(conds) if possible else found is False, conds


def sizes(count):
    return [smt.variable(f"n{k}", 0, 2**63 - 1) for k in range(count)]


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_an_index_is_inside_its_buffer_without_z3(rank):
    shape = sizes(rank)
    indices = [smt.variable(f"i{k}", 0, 2**63 - 1) for k in range(rank)]
    linear = smt.total(i * smt.product(shape[k + 1 :]) for k, i in enumerate(indices))
    inside = [smt.lt(i, n) for i, n in zip(indices, shape, strict=True)]
    assert smt.Solver().proves(inside, smt.lt(linear, smt.product(shape)), quick=True)
    assert not smt.Solver().proves(inside, smt.lt(linear + 1, smt.product(shape)))


def test_a_counterexample_is_the_smallest():
    (n,) = sizes(1)
    model = smt.Solver().find([smt.ne(smt.unsigned(4 * n, 32), 4 * n)]).model
    assert model.value(n) == 2**30


def test_a_fault_at_one_size_is_found():
    n, m = sizes(2)
    wrong = smt.ite(smt.eq(n * m, 1000003 * 7), 0, n * m)
    model = smt.Solver().find([smt.gt(n, 1), smt.gt(m, 7), smt.ne(wrong, n * m)]).model
    assert (model.value(n), model.value(m)) == (7, 1000003)


def test_equal_arguments_give_equal_results():
    n, m = sizes(2)
    f, g = (smt.apply("f", (size,), 0, 9) for size in (n, m))
    assert smt.Solver().proves([smt.le(n, m), smt.le(m, n)], smt.eq(f, g))
    assert not smt.Solver().proves([smt.le(n, m)], smt.eq(f, g))
