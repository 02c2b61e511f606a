"""Reads and writes at places that the data chooses. A place is an offset into a tensor's elements, in C order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from opwright import dtypes
from opwright.dtypes import Array
from opwright.errors import IndexRangeError
from opwright.ir.node import (
    Apply,
    Extent,
    Node,
    Position,
    Primitive,
    Routine,
    apply,
    beneath_widening,
    cast,
    constant,
    stretched,
    where,
)
from opwright.ir.symbols import Shape

if TYPE_CHECKING:
    from opwright.ir.shapes import Dims, Shapes


@dataclass(frozen=True, eq=False, repr=False)
class Data(Primitive):
    """Constant elements, in C order."""

    content: bytes
    dims: Dims

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        return np.frombuffer(self.content, self.dtype).reshape(self.dims)


class Table(Primitive):
    """Where the elements of its one argument lie. It has no shape, and only the function `take` reads it."""

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        return np.broadcast_to(args[0], shapes[self.args[0].shape]).reshape(-1)


@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Primitive):
    """A base, with each value put at its offset there, in C order. `op` is "set", or the function that combines.

    The offsets have the shape of the values, or a larger one.
    """

    op: str

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        result = np.array(np.broadcast_to(args[0], shapes[self.of]), order="C")
        domain = shapes[self.args[1].shape]
        offsets, values = (np.broadcast_to(arg, domain).reshape(-1) for arg in args[1:])
        if self.op == "set":
            result.reshape(-1)[offsets] = values
        else:
            getattr(np, self.op).at(result.reshape(-1), offsets, values)
        return result

    def backward(self, gradient: Node) -> Iterable[tuple[Node, Node]]:
        base, offset, value = self.args
        if self.op == "add":
            return [(base, gradient), (value, take(gradient, offset))]
        rule = {"set": self._of_last, "multiply": self._of_factors}.get(self.op, self._of_extremes)
        return zip((base, value), rule(gradient), strict=True)

    def described(self, *args: str) -> str:
        return f"scatter({', '.join(args)}, {self.op})"

    def _of_last(self, gradient: Node) -> Iterator[Node]:
        """As in PyTorch, each value gets its place's gradient, even one that another has replaced."""
        offset = self.args[1]
        yield scatter(gradient, offset, constant(0, gradient.dtype), "set")
        yield take(gradient, offset)

    def _of_extremes(self, gradient: Node) -> Iterator[Node]:
        """The elements that tie for an extreme share its gradient equally."""
        base, offset, value = self.args
        base_wins = apply("equal", base, self)
        value_wins = apply("equal", value, take(self, offset))
        winners = scatter(cast(base_wins, gradient.dtype), offset, cast(value_wins, gradient.dtype), "add")
        share = gradient / winners
        yield where(base_wins, share, 0)
        yield where(value_wins, take(share, offset), 0)

    def _of_factors(self, gradient: Node) -> Iterator[Node]:
        """A factor's slope is the product of the others. It follows from the nonzero factors and the count of zeros."""
        base, offset, value = self.args
        is_zero = apply("equal", value, 0)
        factor = where(is_zero, 1, value)
        one = stretched(constant(1, value.dtype), self.of)
        product = scatter(one, offset, factor, "multiply")
        zeros = scatter(one - 1, offset, cast(is_zero, one.dtype), "add")
        yield where(zeros > 0, 0, gradient * product)
        has_other_zero = take(zeros, offset) > cast(is_zero, one.dtype)
        yield where(has_other_zero, 0, take(gradient * base * product, offset) / factor)


@dataclass(frozen=True, eq=False, repr=False)
class InRange(Routine):
    """0, if the lowest and the highest of some indices lie along `axis`. Otherwise it ends the call."""

    axis: Extent
    counts_from_end: bool
    complaint: str  # the error's message, with the fields {index} and {length}

    @property
    def shapes_used(self) -> tuple[Shape, ...]:
        return (self.axis.of,)

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        length = shapes.extent(self.axis)
        lowest, highest = map(int, args)
        if highest >= length or lowest < (-length if self.counts_from_end else 0):
            raise index_error(self.complaint, lowest, highest, length)
        return np.zeros((), self.dtype)

    def described(self, *args: str) -> str:
        return f"check_indices({', '.join(args)})"


def index_error(complaint: str, lowest: int, highest: int, length: int) -> IndexRangeError:
    """The error for an `InRange` that fails. It names whichever of the two indices lies outside the axis."""
    return IndexRangeError(complaint.format(index=highest if highest >= length else lowest, length=length))


def take(source: Node, offset: Node) -> Node:
    """The elements of `source` at these offsets, which `held_within` has given."""
    stored = beneath_widening(source)
    return cast(Apply(stored.dtype, "take", (Table(stored.dtype, (stored,), frozenset()), offset)), source.dtype)


def scatter(base: Node, offset: Node, value: Node, op: str) -> Node:
    """`base`, with `value` combined into it at these offsets, which `held_within` has given."""
    narrow_base, narrow_value = beneath_widening(base), beneath_widening(value)
    if op == "set" and narrow_base.dtype == narrow_value.dtype != base.dtype:
        return cast(scatter(narrow_base, offset, narrow_value, op), base.dtype)
    return Scatter(base.dtype, (base, stretched(offset, value.shape), value), base.shape, op)


def held_within(offset: Node, shape: Shape) -> Node:
    """`offset`, clamped to a tensor of `shape`. It is then safe whatever the index was, as in unused lanes."""
    last = apply("maximum", Extent(dtypes.int64, shape, None) - 1, 0)
    return cast(apply("minimum", cast(offset, dtypes.uint64), cast(last, dtypes.uint64)), dtypes.int64)


def offsets_of(shape: Shape) -> Node:
    """The offset of each element of a tensor of `shape`."""
    return Position(dtypes.int64, shape, None)
