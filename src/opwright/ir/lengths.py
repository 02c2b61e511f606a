"""The lengths of a ranked program's shapes, as expressions that hold in every call which it serves."""

import functools
import math
import operator
from collections.abc import Collection, Mapping

from opwright.ir import sizes
from opwright.ir.node import Extent, Position
from opwright.ir.program import Program
from opwright.ir.shapes import padded
from opwright.ir.sizes import Expression
from opwright.ir.symbols import (
    Axes,
    Derived,
    Divided,
    Joined,
    Length,
    Onto,
    Ranked,
    Reduced,
    Shape,
    Stacked,
    lengths_of,
)

Sizes = tuple[Expression, ...]
_MOST_STEPS = 3  # of a proof


@functools.lru_cache(maxsize=4096)
def is_never_negative(size: Expression, steps: int = _MOST_STEPS) -> bool:
    """Whether `size` >= 0 can be proved.

    This proves more than `sizes.bounds` does, because it replaces a quotient, a minimum or a maximum by its bounds.
    """
    if sizes.is_at_most(0, size):
        return True
    if not steps:
        return False
    for product, factor in sizes.terms(size):
        match list(sizes.factors(product)):
            case [sizes.Operation() as operation]:
                rest = size - sizes.Size(frozenset({(product, factor)}))
                if _sum_is_never_negative(rest, factor, operation, steps - 1):
                    return True
    return False


def _sum_is_never_negative(rest: Expression, factor: int, operation: sizes.Operation, steps: int) -> bool:
    """Whether `rest + factor * operation` >= 0 can be proved."""
    a, b = operation.left, operation.right
    if operation.name == "//" and isinstance(b, int):
        worst = a - (b - 1) if factor > 0 else a  # b * (a // b) lies between these two
        return is_never_negative(rest * b + factor * worst, steps)
    if operation.name not in ("min", "max"):
        return False
    sides = (is_never_negative(rest + factor * side, steps) for side in (a, b))
    takes_larger = (operation.name == "max") == (factor > 0)
    return any(sides) if takes_larger else all(sides)


def _least(a: Expression, b: Expression) -> Expression:
    if is_never_negative(b - a):
        return a
    return b if is_never_negative(a - b) else sizes.minimum(a, b)


def _greatest(a: Expression, b: Expression) -> Expression:
    if is_never_negative(b - a):
        return b
    return a if is_never_negative(a - b) else sizes.maximum(a, b)


_OPERATIONS = {**sizes.OPERATIONS, "min": _least, "max": _greatest}


def lengths_in(program: Program) -> "Lengths":
    ranks = None
    if program.ranks:
        ranks = {tensor.name: rank for tensor, rank in zip(program.inputs, program.ranks, strict=True)}
    return Lengths(ranks, program.assumptions)


class Lengths:
    """Gives each length in terms of the inputs' lengths and the counts. Lengths assumed equal are one variable."""

    def __init__(self, ranks: Mapping[str, int] | None, assumptions: Collection[Expression] = ()) -> None:
        self.has_ranks = ranks is not None
        self._ranks = ranks or {}
        self._equal_to: dict[Length, Expression] = {}
        self._broadcasts: dict[Expression, frozenset[Expression]] = {}  # what each such variable is made from
        self._positive = {key for size in assumptions for key in sizes.keys_in(size) if size == sizes.variable(key) - 1}
        for size in assumptions:
            if -size in assumptions:
                self._learn_zero(sizes.evaluate(size, self._variable, _OPERATIONS))
        self.of = functools.cache(self._of)

    def are_equal(self, a: Shape, b: Shape) -> bool:
        return a == b or (self.has_ranks and self.of(a) == self.of(b))

    def is_within(self, own: Expression, joint: Expression) -> bool:
        """Whether `joint` is `own`, or its broadcast with other lengths. It is then the same unless `own` is 1."""
        return self._made_from(own) <= self._made_from(joint)

    def value(self, size: Expression) -> Expression:
        return sizes.evaluate(size, lambda key: self.of(key.of)[key.axis], _OPERATIONS)  # type: ignore[no-any-return]

    def axes(self, shape: Shape, axes: Axes) -> list[int]:
        """`axes`, counted from 0. For a sum onto another shape, they are all that some call may sum along."""
        own = self.of(shape)
        if isinstance(axes, Onto):
            target = padded(self.of(axes.target), len(own))
            return [axis for axis, length in enumerate(own) if length != target[axis]]
        if axes is None or not own:
            return list(range(len(own)))
        return sorted({operator.index(axis) % len(own) for axis in axes})

    def count(self, node: Extent | Position) -> Expression:
        return math.prod(self.of(node.of)[axis] for axis in self.axes(node.of, node.axes))

    def _variable(self, key: Length) -> Expression:
        known = self._equal_to.get(key)
        if known is not None:
            return sizes.evaluate(known, self._variable, _OPERATIONS)  # type: ignore[no-any-return]
        return sizes.variable(key, 1 if key in self._positive else 0)

    def _learn_zero(self, size: Expression) -> None:
        for key in sorted(sizes.keys_in(size), key=lambda each: (sorted(each.of), each.axis), reverse=True):
            for rest in (self._variable(key) - size, self._variable(key) + size):
                if key not in sizes.keys_in(rest):
                    self._equal_to[key] = rest
                    return

    def _of(self, shape: Shape) -> Sizes:
        parts = [self._of_part(part) for part in shape]
        rank = max(map(len, parts), default=0)
        found: list[Expression] = []
        for axis, column in enumerate(zip(*(padded(part, rank) for part in parts), strict=True)):
            longer = set(column) - {1} or {1}
            found.append(longer.pop() if len(longer) == 1 else self._broadcast(Length(shape, axis), longer))
        return tuple(found)

    def _broadcast(self, key: Length, lengths: Collection[Expression]) -> Expression:
        """The broadcast of `lengths`.

        Any of them may be 1, so the result is a new variable, unless one of them is already a broadcast of the others.
        """
        parts = {length: self._made_from(length) for length in lengths}
        every = frozenset[Expression]().union(*parts.values())
        widest = [length for length, own in parts.items() if own == every]
        found = widest[0] if len(widest) == 1 else sizes.variable(key)
        self._broadcasts[found] = every
        return found

    def _made_from(self, length: Expression) -> frozenset[Expression]:
        return self._broadcasts.get(length, frozenset({length}))

    def _of_part(self, part: str | Derived) -> Sizes:
        if isinstance(part, str):
            return tuple(self._variable(Length(frozenset({part}), axis)) for axis in range(self._ranks.get(part, 1)))
        if isinstance(part, Ranked):
            return tuple(map(self.value, part.lengths))
        if isinstance(part, Stacked):
            return *self.of(part.count), *self.of(part.source)
        own = list(self.of(part.sources[0]))
        if isinstance(part, Reduced):
            if isinstance(part.axes, Onto):
                return lengths_of(frozenset({part}), len(own))
            axes = self.axes(part.source, part.axes)
            return tuple(1 if k in axes else length for k, length in enumerate(own) if part.keepdims or k not in axes)
        assert isinstance(part, Divided | Joined)
        axis = operator.index(part.axis)
        if isinstance(part, Divided):
            own[axis] //= part.count
        else:
            own[axis] = sum(self.of(source)[axis] for source in part.sources)
        return tuple(own)
