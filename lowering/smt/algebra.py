"""The steps on polynomials that reasoning from facts is made of."""

from __future__ import annotations

from lowering.smt.terms import Atom, Monomial, Poly, Term, from_parts, parts_of, remembered


def less_multiple(poly: Poly, scale: int, known: Poly, rest: Monomial, times: int) -> Term:
    """`scale * poly - times * rest * known`, in one pass."""
    parts = poly.parts.copy() if scale == 1 else {m: f * scale for m, f in poly.parts.items()}
    for monomial, factor in known.parts.items():
        product = tuple(sorted(monomial + rest)) if rest else monomial
        parts[product] = parts.get(product, 0) - times * factor
    return from_parts(parts)


@remembered
def excess_of(ramp: Atom) -> Term:
    return ramp.term - ramp.args[0]  # type: ignore[no-any-return]


def degree_of(wrap: Atom) -> int:
    return max(map(len, wrap.args[0].parts))


def in_terms_of(term: Term, wrap: Atom) -> Term:
    """`term` with `wrap` in place of each multiple of the wrap's argument that it holds."""
    inner = wrap.args[0]
    lead = max(inner.parts, key=lambda monomial: (len(monomial), monomial))
    for monomial in sorted(parts_of(term), key=lambda monomial: (-len(monomial), monomial)):
        factor, rest = parts_of(term).get(monomial), divided(monomial, lead)
        if factor and rest is not None and factor % inner.parts[lead] == 0:
            multiple = from_parts({rest: factor // inner.parts[lead]})
            if all(m in parts_of(term) for m in parts_of(multiple * inner) if m):
                term = term + multiple * (wrap.term - inner)
    return term


def divided(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    if len(divisor) >= len(monomial):
        return () if divisor == monomial else None
    rest = list(monomial)
    for key in divisor:
        if key not in rest:
            return None
        rest.remove(key)
    return tuple(rest)
