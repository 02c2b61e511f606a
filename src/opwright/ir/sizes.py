"""Integer expressions for lengths and strides.

A `Size` is a polynomial in normal form, so expressions that the rules below can prove equal are equal objects.
A constant is a plain int. Every divisor must be at least 1.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

Operations: TypeAlias = Mapping[str, Callable[[Any, Any], Any]]
OPERATIONS: Operations = {"//": operator.floordiv, "%": operator.mod, "min": min, "max": max}


class Bounds(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Variable:
    """A number of at least `least`."""

    key: Hashable
    least: int = 0

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.least, math.inf)

    def __str__(self) -> str:
        return str(self.key)


@dataclass(frozen=True)
class Operation:
    """One of `OPERATIONS`, where no rule could take it away."""

    name: str
    left: Expression
    right: Expression

    @cached_property
    def bounds(self) -> Bounds:
        a, b = bounds(self.left), bounds(self.right)
        if self.name == "%":
            return Bounds(0, b.high - 1)
        if self.name == "//":
            divisor = max(b.low, 1)
            return Bounds(min(a.low, 0), a.high if math.isinf(a.high) else max(a.high, 0) // divisor)
        return Bounds(*map(OPERATIONS[self.name], a, b))

    def __str__(self) -> str:
        if self.name in ("min", "max"):
            return f"{self.name}({self.left}, {self.right})"
        return f"({_enclosed(self.left)} {self.name} {_enclosed(self.right)})"


Atom: TypeAlias = Variable | Operation
Product: TypeAlias = frozenset[tuple[Atom, int]]  # each factor with its power. The empty product is 1.


@dataclass(frozen=True)
class Size:
    """A sum of products, each with its coefficient. `==` compares expressions, and not values."""

    terms: frozenset[tuple[Product, int]]

    @cached_property
    def bounds(self) -> Bounds:
        """A factor that the terms share is taken out first, so that n * m - m is seen to be m * (n - 1)."""
        varying = [(Counter(factors(product)), coefficient) for product, coefficient in self.terms if product]
        constant = dict(self.terms).get(frozenset(), 0)
        if shared := functools.reduce(operator.and_, (atoms for atoms, _ in varying)):
            rest = _sum((_product((atoms - shared).elements()), coefficient) for atoms, coefficient in varying)
            parts = [functools.reduce(_times, (atom.bounds for atom in shared.elements()), bounds(rest))]
        else:
            parts = [bounds(_sum([term])) for term in self.terms if term[0]]
        return Bounds(constant + sum(part.low for part in parts), constant + sum(part.high for part in parts))

    def __add__(self, other: Expression) -> Expression:
        return _sum([*self.terms, *terms(other)]) if isinstance(other, Size | int) else NotImplemented

    def __mul__(self, other: Expression) -> Expression:
        if not isinstance(other, Size | int):
            return NotImplemented
        return _sum((_product([*factors(p), *factors(q)]), a * b) for p, a in self.terms for q, b in terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __sub__(self, other: Expression) -> Expression:
        return self + -other

    def __rsub__(self, other: int) -> Expression:
        return -self + other

    def __floordiv__(self, divisor: Expression) -> Expression:
        return _divided(self, divisor)[0]

    def __rfloordiv__(self, dividend: int) -> Expression:
        return _divided(dividend, self)[0]

    def __mod__(self, divisor: Expression) -> Expression:
        return _divided(self, divisor)[1]

    def __rmod__(self, dividend: int) -> Expression:
        return _divided(dividend, self)[1]

    def __str__(self) -> str:
        texts = []
        for product, coefficient in self.terms:
            words = sorted(map(str, factors(product)))
            if abs(coefficient) != 1 or not words:
                words.insert(0, str(abs(coefficient)))
            texts.append((not product, coefficient < 0, " * ".join(words)))
        signed = "".join(f" {'-' if is_negative else '+'} {text}" for _, is_negative, text in sorted(texts))
        return signed.removeprefix(" + ").strip()


Expression: TypeAlias = Size | int


def variable(key: Hashable, least: int = 0) -> Size:
    return _size(Variable(key, least))


def terms(size: Expression) -> Iterable[tuple[Product, int]]:
    return size.terms if isinstance(size, Size) else [(frozenset(), size)]


def factors(product: Product) -> Iterator[Atom]:
    return (atom for atom, power in product for _ in range(power))


def bounds(size: Expression) -> Bounds:
    return size.bounds if isinstance(size, Size) else Bounds(size, size)


def is_at_most(a: Expression, b: Expression) -> bool:
    """Whether the bounds prove a <= b for every value of the variables."""
    return bounds(b - a).low >= 0


def minimum(a: Expression, b: Expression) -> Expression:
    if is_at_most(a, b):
        return a
    return b if is_at_most(b, a) else _size(Operation("min", a, b))


def maximum(a: Expression, b: Expression) -> Expression:
    if is_at_most(a, b):
        return b
    return a if is_at_most(b, a) else _size(Operation("max", a, b))


def evaluate(size: Expression, value_of: Callable[[Any], Any], operations: Operations = OPERATIONS) -> Any:
    """The value of `size`, given a value for each variable's key. Values may be any objects that have arithmetic."""

    def atom_value(atom: Atom) -> Any:
        if isinstance(atom, Variable):
            return value_of(atom.key)
        return operations[atom.name](*(evaluate(side, value_of, operations) for side in (atom.left, atom.right)))

    return sum(math.prod(map(atom_value, factors(product)), start=coefficient) for product, coefficient in terms(size))


def printed(size: Expression, text_of: Callable[[Any], str]) -> str:
    """`size` as Python, given the text for each variable's key. A sum of products is C++ too."""
    return str(evaluate(size, lambda key: variable(text_of(key)), {**OPERATIONS, "min": minimum, "max": maximum}))


def keys_in(size: Expression) -> Iterator[Any]:
    """The key of each variable in `size`, perhaps several times."""
    for atom in _atoms(size):
        if isinstance(atom, Variable):
            yield atom.key
        else:
            yield from keys_in(atom.left)
            yield from keys_in(atom.right)


def _atoms(size: Expression) -> Iterator[Atom]:
    return (atom for product, _ in terms(size) for atom in factors(product))


def _times(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y if x and y else 0 for x in a for y in b]  # 0 times infinity is 0
    return Bounds(min(corners), max(corners))


def _size(atom: Atom) -> Size:
    return Size(frozenset({(frozenset({(atom, 1)}), 1)}))


def _product(atoms: Iterable[Atom]) -> Product:
    return frozenset(Counter(atoms).items())


def _sum(parts: Iterable[tuple[Product, int]]) -> Expression:
    totals: dict[Product, int] = {}
    for product, coefficient in parts:
        totals[product] = totals.get(product, 0) + coefficient
    kept = frozenset(term for term in totals.items() if term[1])
    return Size(kept) if any(product for product, _ in kept) else totals.get(frozenset(), 0)


def _divided(dividend: Expression, divisor: Expression) -> tuple[Expression, Expression]:
    """The quotient and the remainder. The terms that are multiples of the divisor leave the division."""
    quotient: Expression = 0
    divisor_terms = list(terms(divisor))
    if len(divisor_terms) == 1:
        ((unit, scale),) = divisor_terms
        needed = Counter(factors(unit))
        multiples = []
        for product, coefficient in terms(dividend):
            present = Counter(factors(product))
            if coefficient % scale == 0 and needed <= present:
                multiples.append((_product((present - needed).elements()), coefficient // scale))
        quotient = _sum(multiples)
    rest = dividend - quotient * divisor
    if isinstance(rest, int) and isinstance(divisor, int):
        return quotient + rest // divisor, rest % divisor
    if rest == 0 or _is_remainder(rest, divisor) or (is_at_most(0, rest) and is_at_most(rest + 1, divisor)):
        return quotient, rest
    return quotient + _size(Operation("//", rest, divisor)), _size(Operation("%", rest, divisor))


def _is_remainder(size: Expression, divisor: Expression) -> bool:
    atoms = (atom for atom in _atoms(size) if isinstance(atom, Operation))
    return any(atom.name == "%" and atom.right == divisor and size == _size(atom) for atom in atoms)


def _enclosed(size: Expression) -> str:
    return f"({size})" if " " in str(size) else str(size)
