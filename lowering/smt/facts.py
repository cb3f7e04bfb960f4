"""Simplifying under assumptions: bounds, equalities, and sums of known inequalities."""

from __future__ import annotations

import time
from collections.abc import Iterator

from lowering.smt.algebra import degree_of, divided, excess_of, in_terms_of, less_multiple
from lowering.smt.logic import negate
from lowering.smt.operators import Rewriter
from lowering.smt.terms import (
    ALL,
    ANY,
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
    Formula,
    Monomial,
    Poly,
    Term,
    as_atom,
    from_parts,
    leaves,
    product_bounds,
    sum_bounds,
)

# How many inequalities one question may try, beyond one for each of its monomials.
_STEPS = 12


class Facts(Rewriter):
    """What is assumed so far. `term` and `cond` simplify under it, or raise `TimeoutError`."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline = deadline
        self.ranges: dict[int, tuple[int, int]] = {}
        # Atoms, each with a value that it does not have.
        self._excluded: set[tuple[int, int]] = set()
        self.is_contradictory = False
        self.equal: dict[Atom, Term] = {}
        self.literals: dict[Formula, None] = {}
        # Each is known not to be negative.
        self._sums: list[Poly] = []
        self._ramps: dict[int, None] = {}
        # Upper bounds on products.
        self._caps: dict[Monomial, int] = {}
        self._bounds: dict[Monomial, tuple[int, int]] = {}
        self._steps = 0
        # Whether to decide a comparison by sums of inequalities, and not by bounds alone.
        self.searches_literals = True

    def assume(self, literal: Formula) -> None:
        """Take a comparison that is simplified and not yet decided."""
        poly = literal.args[0]
        self.literals[literal] = None
        if literal.op is GE:
            self._assume_nonnegative(poly)
        elif literal.op is NE:
            key, sign, constant = poly.direction
            if isinstance(key, int):
                self._excluded.add((key, -constant * sign))
            low, high = self.bounds(poly)
            if low == 0 or high == 0:
                self._assume_nonnegative((poly if low == 0 else -poly) - 1)
            if len(poly.parts) == 1:
                for factor in next(iter(poly.parts)):
                    if self._range(factor)[0] == 0:
                        self._assume_nonnegative(ATOMS[factor].term - 1)
        elif not self._solve(poly):
            self._assume_nonnegative(poly)
            self._assume_nonnegative(-poly)
        self.done.clear()
        self._bounds.clear()

    def _solve(self, poly: Poly) -> bool:
        """Eliminate an atom that `poly == 0` defines."""
        for monomial, factor in sorted(poly.parts.items()):
            if len(monomial) == 1 and abs(factor) == 1:
                atom = ATOMS[monomial[0]]
                value = atom.term - poly * factor
                if isinstance(value, int) or (atom.op is FREE and atom not in leaves(value)):
                    self.equal[atom] = value
                    if isinstance(value, Poly):
                        low, high = self._range(atom.key)
                        self._assume_nonnegative(value - low)
                        self._assume_nonnegative(high - value)
                    return True
        return False

    def _assume_nonnegative(self, poly: Term) -> None:
        if isinstance(poly, int):
            return
        if len(poly.parts) > 1 + (() in poly.parts) or len(max(poly.parts)) > 1:
            self._sums.append(poly)
            self._ramps.update((k, None) for m in poly.parts for k in m if ATOMS[k].op is RAMP)
        self._propagate(poly)

    def denies_again(self, literal: Formula) -> bool:
        """Whether all that is known by now contradicts a comparison that was assumed earlier."""
        return self._decided(super().formula(literal)) is False

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def tighten(self) -> bool:
        """Bound again what earlier sums imply, now that more is known. Whether anything changed."""
        before = dict(self.ranges)
        for poly in self._sums:
            self._propagate(poly)
        self.done.clear()
        return before != self.ranges

    def _propagate(self, poly: Poly) -> None:
        self._check_time()
        paired = self._pairs(poly)
        high = self.bounds(poly)[1]
        implied: list[Poly] = []
        for monomial, factor in poly.parts.items():
            if not monomial or monomial in paired or monomial in paired.values():
                continue
            a, b = self._monomial(monomial)
            # The other monomials are at most this, so this one makes up the rest.
            others = high - factor * (b if factor > 0 else a)
            if factor > 0:
                a = max(a, -(others // factor))
            else:
                b = min(b, others // -factor)
            if len(monomial) == 1:
                atom = ATOMS[monomial[0]]
                if atom.op is RAMP and b < self._range(atom.key)[1]:
                    # What bounds a ramp bounds its argument.
                    implied.append(b - atom.args[0])
                self._narrow(atom.key, a, b)
            elif factor < 0:
                self._caps[monomial] = b
            elif a > 0:
                for key in monomial:
                    if (span := self._range(key))[0] == 0:
                        self.ranges[key] = (1, span[1])
        self._bounds.clear()
        for other in implied:
            self._propagate(other)

    def _narrow(self, key: int, low: int, high: int) -> None:
        while (key, low) in self._excluded:
            low += 1
        while (key, high) in self._excluded:
            high -= 1
        self.ranges[key] = (low, high)
        self.is_contradictory |= low > high

    def _range(self, key: int) -> tuple[int, int]:
        return self.ranges.get(key) or (ATOMS[key].low, ATOMS[key].high)

    def _monomial(self, monomial: Monomial) -> tuple[int, int]:
        found = self._bounds.get(monomial)
        if found is None:
            low, high = product_bounds(map(self._range, monomial))
            # A product of factors that are at least 1 bounds each part of itself.
            for capped, cap in self._caps.items() if monomial else ():
                if cap < high and (rest := divided(capped, monomial)) is not None:
                    least = product_bounds(map(self._range, rest))[0]
                    if least >= 1 and (cap >= 0 or not rest):
                        high = cap // least
            found = self._bounds[monomial] = (low, high)
        return found

    def bounds(self, term: Term) -> tuple[int, int]:
        if isinstance(term, int):
            return term, term
        low, high = sum_bounds(term, self._monomial)
        for whole, part in self._pairs(term).items():
            (key,), factor = divided(whole, part) or (), term.parts[whole]
            a, b = self._range(key)
            joint = product_bounds([(factor, factor), (a - 1, b - 1), self._monomial(part)])
            apart = sum_bounds(Poly({whole: factor, part: -factor}), self._monomial)
            low, high = low + max(joint[0] - apart[0], 0), high + min(joint[1] - apart[1], 0)
        return low, high

    def _pairs(self, poly: Poly) -> dict[Monomial, Monomial]:
        """The monomials of each `(n - 1) * x`, which are better bounded together than apart."""
        pairs: dict[Monomial, Monomial] = {}
        for whole, factor in poly.parts.items() if len(poly.parts) > 1 else ():
            if len(whole) == 2 and whole not in pairs.values():
                for size, other in (whole, whole[::-1]):
                    is_pair = poly.parts.get((other,)) == -factor and self._range(size)[0] > 0
                    if is_pair and (other,) not in pairs.values():
                        pairs[whole] = (other,)
                        break
        return pairs

    def nonnegative(self, term: Term) -> bool:
        """Whether `term >= 0` is seen to follow. False means only that it was not."""
        self._check_time()
        self._steps = _STEPS + (2 * len(term.parts) if isinstance(term, Poly) else 0)
        return self._nonnegative(term, ())

    def _nonnegative(self, term: Term, used: tuple[Poly, ...]) -> bool:
        """Cancel the monomial that pulls `term` down furthest against a known inequality."""
        low, high = self.bounds(term)
        if low >= 0 or high < 0 or isinstance(term, int):
            return low >= 0
        if (rest := self._without_factor(term)) is not None and self.bounds(rest)[0] >= 0:
            return True
        pulls = sorted(
            (factor * self._monomial(monomial)[factor < 0], monomial)
            for monomial, factor in term.parts.items()
            if monomial
        )
        for pull, worst in pulls[:2]:
            if pull > 0:
                break
            for known, rest in self._cancellations(term, worst):
                if known not in used:
                    self._steps -= 1
                    if self._steps < 0:
                        return False
                    if self._nonnegative(rest, (*used, known)):
                        return True
        return False

    def _without_factor(self, poly: Poly) -> Term | None:
        """`x`, if `poly` is at least `x` times an atom that is not negative, such as vscale."""
        monomials = [monomial for monomial in poly.parts if monomial]
        if len(monomials) > 1 and poly.parts.get((), 0) >= 0:
            for key in monomials[0]:
                if all(key in monomial for monomial in monomials) and self._range(key)[0] >= 0:
                    return from_parts({divided(m, (key,)) or (): poly.parts[m] for m in monomials})
        return None

    def _cancellations(self, poly: Poly, worst: Monomial) -> list[tuple[Poly, Term]]:
        """Each way to subtract a known multiple so that `worst` goes, shortest result first."""
        self._check_time()
        factor = poly.parts[worst]
        # What multiplies each monomial to give `worst`, and whether it is not negative or positive.
        quotients: dict[Monomial, tuple[Monomial, bool, bool] | None] = {(): None}
        found = []
        for known in self._sums + self._lemmas(poly, worst):
            for monomial, weight in known.parts.items():
                if monomial not in quotients:
                    quotients[monomial] = self._signed_quotient(worst, monomial)
                quotient = quotients[monomial]
                if quotient and quotient[1 if (factor > 0) == (weight > 0) else 2]:
                    times = factor if weight > 0 else -factor
                    found.append(
                        (known, less_multiple(poly, abs(weight), known, quotient[0], times))
                    )
        return sorted(found, key=lambda way: 0 if isinstance(way[1], int) else len(way[1].parts))

    def _signed_quotient(
        self, monomial: Monomial, divisor: Monomial
    ) -> tuple[Monomial, bool, bool] | None:
        if (rest := divided(monomial, divisor)) is None:
            return None
        low, high = self._monomial(rest)
        return rest, low >= 0, high <= 0

    def _lemmas(self, poly: Poly, worst: Monomial) -> list[Poly]:
        """Inequalities that follow from what the atoms in play mean."""
        lemmas: list[Term] = []
        for key in dict.fromkeys(worst):
            atom = ATOMS[key]
            if atom.op is DIV and isinstance(divisor := atom.args[1], int):
                rest = atom.args[0] - atom.term * divisor
                lemmas += [rest, divisor - 1 - rest]
            elif atom.op is REM and self.bounds(atom.args[1])[0] > 0:
                lemmas.append(atom.args[1] - 1 - atom.term)
            elif len(worst) > 1 and (low := self._range(key)[0]) > 0:
                lemmas.append(atom.term - low)
        for key in {
            key: None for m in poly.parts for key in m if ATOMS[key].op is RAMP
        } | self._ramps:
            lemmas.append(excess_of(ATOMS[key]))
        return [lemma for lemma in lemmas if isinstance(lemma, Poly)]

    def atom(self, atom: Atom) -> Term:
        if atom in self.equal:
            return self.term(self.equal[atom])
        if atom.op is ITE and self.cond(negate(atom.args[0])) is False:
            return self.term(atom.args[1])
        term = super().atom(atom)
        new = as_atom(term)
        if new is None:
            return term
        if new is not atom and new in self.equal:
            return self.term(self.equal[new])
        low, high = self._range(new.key)
        if low == high:
            return low
        if new.op is WRAP:
            _, modulus, low = new.args
            for candidate in self._congruent_forms(new):
                if self.nonnegative(candidate - low) and self.nonnegative(
                    low + modulus - 1 - candidate
                ):
                    return candidate
        elif new.op is RAMP:
            if self.nonnegative(new.args[0]):
                return new.args[0]  # type: ignore[no-any-return]
            if self.nonnegative(-new.args[0]):
                return 0
        return term

    def _congruent_forms(self, wrap: Atom) -> Iterator[Term]:
        """What a wrap may equal: its argument, or that in terms of wraps with known bounds."""
        inner, modulus, low = wrap.args
        yield inner + modulus if self.bounds(inner)[1] < low else inner
        known = {ATOMS[key] for fact in self.literals for m in fact.args[0].parts for key in m}
        wraps = [a for a in known if a.op is WRAP and a.args[1] % modulus == 0 and a is not wrap]
        rewritten = inner
        for other in sorted(wraps, key=lambda a: (-len(a.args[0].parts), -degree_of(a), a.key)):
            rewritten = in_terms_of(rewritten, other)
        if rewritten is not inner:
            yield rewritten

    def formula(self, formula: Formula) -> Cond:
        if formula in self.literals or negate(formula) in self.literals:
            return formula in self.literals
        return self._decided(super().formula(formula))

    def _decided(self, new: Cond) -> Cond:
        if isinstance(new, bool) or new.op in (ALL, ANY):
            return new
        if new in self.literals or negate(new) in self.literals:
            return new in self.literals
        poly = new.args[0]
        low, high = self.bounds(poly)
        if new.op is not GE:
            return new if low <= 0 <= high and low != high else (low == high == 0) == (new.op is EQ)
        if low >= 0 or high < 0:
            return low >= 0
        # One that only a search shows to hold is kept, since assuming it narrows the ranges.
        return False if self.searches_literals and self.nonnegative(-1 - poly) else new
