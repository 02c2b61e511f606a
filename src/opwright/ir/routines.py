"""The primitives that work along whole rows: scans and sorts, and the matrix product as the fuser leaves it."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from opwright.dtypes import Array
from opwright.ir.node import Apply, Node, Reduce, Routine, beneath_stretches
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import Axes, Shape


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Routine):
    """Each element, combined by `op` with those before it along `axis`, or with those after it.

    A gradient passes only through sums, and through products of factors that are not 0.
    """

    op: str
    axis: int
    is_reversed: bool

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        order = (*[slice(None)] * self.axis, slice(None, None, -1 if self.is_reversed else 1))
        terms = np.broadcast_to(args[0], shapes[self.of])[order]
        return np.asarray(getattr(np, self.op).accumulate(terms, self.axis, dtype=terms.dtype)[order])

    def backward(self, gradient: Node) -> Iterable[tuple[Node, Node]]:
        def summed_back(terms: Node) -> Node:
            return Scan(terms.dtype, (terms,), self.of, "add", self.axis, not self.is_reversed)

        (source,) = self.args
        assert self.op in ("add", "multiply")
        return [(source, summed_back(gradient) if self.op == "add" else summed_back(gradient * self) / source)]

    def described(self, *args: str) -> str:
        return f"scan({args[0]}, {self.op}, axis={self.axis}{', reversed' if self.is_reversed else ''})"


@dataclass(frozen=True, eq=False, repr=False)
class Order(Routine):
    """The indices that sort the last axis, or the first few. Equal elements keep their order, and NaN is largest."""

    is_descending: bool

    def reference(self, shapes: Shapes, *args: Array) -> Array:
        keys = np.broadcast_to(args[0], shapes[self.args[0].shape])
        if self.is_descending:
            order = keys.shape[-1] - 1 - np.argsort(keys[..., ::-1], kind="stable")[..., ::-1]
        else:
            order = np.argsort(keys, kind="stable")
        return np.asarray(order[..., : shapes[self.of][-1]])

    def described(self, *args: str) -> str:
        return f"argsort({args[0]}{', descending' if self.is_descending else ''})"


@dataclass(frozen=True, eq=False, repr=False)
class Contract(Routine):
    """The sum along `axes` of the product of two tensors, both broadcast to `domain`. They may be narrower than it.

    On a chip, further arguments are the lower parts of the factor that has the result's rows.
    """

    domain: Shape
    axes: Axes

    def described(self, *args: str) -> str:
        axes = f", axes={list(map(operator.index, self.axes))}" if isinstance(self.axes, tuple) else ""
        return f"contract({', '.join(args)}{axes})"


def factors_of(total: Reduce) -> tuple[Node, ...]:
    """The two factors whose product `total` sums, or nothing if it is no such sum."""
    terms = beneath_stretches(total.source)
    return terms.args if total.op == "add" and isinstance(terms, Apply) and terms.op == "multiply" else ()
