"""The reductions of the language that the back ends have."""

import math

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import node as nodes
from opwright.ir.jumps import Seam
from opwright.ir.magnitudes import largest_finite
from opwright.ir.node import Extent, Node, Position, Reduce
from opwright.ir.symbols import Axes
from opwright.language import functions
from opwright.language.promotion import Typed, converted, result
from opwright.language.tensor import Tensor, Value, as_axis, extent, lift
from opwright.language.trace import current, mistake

HEADROOM = 2.0**40  # more than the number of elements of any tensor
_SAFE_TERM = 2.0**126 / HEADROOM

AxisChoice = int | tuple[int, ...] | None


def sum(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The sum along `axis`, or of all elements. Bools and integers sum to int64."""
    tensor = lift(x)
    return _reduce("add", tensor if tensor.dtype in dtypes.FLOATS else tensor.astype(dtypes.int64), axis, keepdims)


def mean(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements. That of no elements is NaN."""
    tensor = lift(x)
    count = count_along(tensor, axis)
    value = tensor._value
    if value.dtype in (dtypes.int64, dtypes.uint64):
        exact = _unwrapped_sum(tensor, axis, keepdims) / count
        return Tensor(Typed(nodes.cast(exact._node, dtypes.float32), dtypes.float32, double=exact._node))
    if value.dtype not in dtypes.FLOATS:
        if value.dtype.itemsize == 4:
            functions.require(count <= 2**31)  # so that the sum fits in int64
        return sum(tensor, axis, keepdims) / count

    def build(dtype: dtypes.DType) -> Node:
        """A second sum, of terms that are scaled down, serves where the plain one overflows."""
        terms = nodes.cast(converted(value, dtype), dtypes.widened(dtype))
        total, scaled = (_reduced("add", x, axis, keepdims) for x in (terms, terms * (1 / HEADROOM)))
        n = nodes.cast(count._node, terms.dtype)
        if largest_finite(terms) < _SAFE_TERM:
            return nodes.cast(total / n, dtype)
        found = nodes.where(abs(total) < Seam(total.dtype, math.inf), total / n, scaled / n * HEADROOM)
        return nodes.cast(nodes.differentiated_as(found, total / n), dtype)

    current().note(_reduced("add", nodes.cast(value.node, dtypes.widened(value.dtype)), axis, keepdims))
    return Tensor(result([value], value.dtype, build))


def _unwrapped_sum(x: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    """The sum of 64-bit integers as a float64. A sum of floats tells how often that of the integers has wrapped."""
    wrapped = sum(x, axis, keepdims).astype(dtypes.float64)
    turns = functions.round((sum(x.astype(dtypes.float64), axis, keepdims) - wrapped) * 2.0**-64)
    return wrapped + turns * 2.0**64


def max(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The largest element along `axis`, or of all, and NaN if any is."""
    return _reduce("maximum", lift(x), axis, keepdims)


def min(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The smallest element along `axis`, or of all, and NaN if any is."""
    return _reduce("minimum", lift(x), axis, keepdims)


def argmax(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first largest element or NaN. Along several axes, it counts in C order."""
    return _first(lift(x), max(x, axis, keepdims=True), axis, keepdims)


def argmin(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The same for the first smallest element or NaN."""
    return _first(lift(x), min(x, axis, keepdims=True), axis, keepdims)


def count_along(x: Tensor, axis: AxisChoice) -> Tensor:
    return extent(x._node.shape, _axes(axis))


def _axes(axis: AxisChoice) -> Axes:
    return None if axis is None else tuple(map(as_axis, axis if isinstance(axis, tuple | list) else [axis]))


def _reduce(op: str, x: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    def build(dtype: dtypes.DType) -> Node:
        return nodes.cast(_reduced(op, converted(x._value, dtype), axis, keepdims), dtype)

    current().note(_reduced(op, x._node, axis, keepdims))
    return Tensor(result([x._value], x.dtype, build))


def _reduced(op: str, x: Node, axis: AxisChoice, keepdims: bool) -> Node:
    if not isinstance(keepdims, int | np.integer | np.bool_ | None):
        raise mistake(f"keepdims is {brief(keepdims)}.", "Give True or False. For another dtype, use x.astype(dtype).")
    dtype = dtypes.uint8 if x.dtype == dtypes.bool_ else dtypes.widened(x.dtype)
    return Reduce(dtype, op, nodes.cast(x, dtype), _axes(axis), bool(keepdims))


def _first(x: Tensor, best: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    found = (x == best) | (x != x) if x.dtype in dtypes.FLOATS else x == best
    shape = x._node.shape
    axes = _axes(axis)
    index = nodes.where(found._node, Position(dtypes.int64, shape, axes), Extent(dtypes.int64, shape, axes))
    return min(Tensor(Typed(index, dtypes.int64)), axis, keepdims)
