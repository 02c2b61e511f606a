"""Cumulative sums, products and extremes, and the product of all elements."""

import math

from opwright import dtypes
from opwright.ir import node as nodes
from opwright.ir.functions.scaling import ldexp, reach
from opwright.ir.node import Node
from opwright.ir.routines import Scan
from opwright.language.arranging import pad
from opwright.language.functions import isnan, where
from opwright.language.lengths import normalised_axes, normalised_axis
from opwright.language.marks import detached, differentiated_as
from opwright.language.places import as_common, from_common, places, taken
from opwright.language.promotion import Typed, concrete, retyped
from opwright.language.reductions import AxisChoice
from opwright.language.tensor import Tensor, Value, lift, positions, typed
from opwright.language.views import expand_dims, ravel, reshape, transpose

_OFF_TIES = 0.0123456789  # so that factors such as √2 do not lead to ties, which two sums might round apart


def cumsum(x: Value, axis: int | None = None) -> Tensor:
    """The sums so far along `axis`, or of the flat elements. Bools and integers sum to int64."""
    tensor, place = _with_axis(x, axis)
    terms = tensor if tensor.dtype in dtypes.FLOATS else tensor.astype(dtypes.int64)
    return Tensor(terms._value.mapped(lambda node: _scanned("add", node, place)))


def cumprod(x: Value, axis: int | None = None) -> Tensor:
    """The products so far. Each is right if it fits, even where one before it does not."""
    tensor, place = _with_axis(x, axis)
    if tensor.dtype not in dtypes.FLOATS:
        return Tensor(tensor.astype(dtypes.int64)._value.mapped(lambda node: _scanned("multiply", node, place)))
    wide = nodes.cast(tensor._node, dtypes.float64)
    is_zero = nodes.apply("equal", wide, 0)
    zeros = _scanned("add", nodes.cast(is_zero, dtypes.int64), place)
    only_zero = _scanned("add", nodes.where(is_zero, wide, 0), place)
    of_others = _products(nodes.where(is_zero, 1, wide), place)
    slopes = of_others * nodes.where(zeros < 1, 1, nodes.where(zeros < 2, only_zero, 0))
    products = nodes.differentiated_as(_products(wide, place), slopes)
    return Tensor(retyped(Typed(products, dtypes.float64), tensor._value.dtype))


def _products(x: Node, axis: int) -> Node:
    """The running products. Each factor is first scaled by the power of two that keeps the product near 1."""
    size = detached(abs(x))
    is_ordinary = (size > 0) & (size < math.inf)
    own = nodes.where(is_ordinary, nodes.apply("log2", size), 0)
    total = _scanned("add", own, axis)
    steps = nodes.apply("round", total + _OFF_TIES) - nodes.apply("round", total - own + _OFF_TIES)
    exponent = nodes.apply("minimum", nodes.apply("maximum", _scanned("add", steps, axis), -reach(x)), reach(x))
    return ldexp(_scanned("multiply", ldexp(x, -steps), axis), exponent)


def prod(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The product along `axis`, or of all elements. That of bools and integers is an int64."""
    tensor = lift(x)
    axes = sorted(range(tensor.ndim) if axis is None else normalised_axes(axis, tensor.ndim))
    kept = [place for place in range(tensor.ndim) if place not in axes]
    lengths = [*(tensor.shape[place] for place in kept), math.prod(tensor.shape[place] for place in axes)]
    rows = reshape(transpose(tensor, [*kept, *axes]), lengths)
    result = +cumprod(pad(rows, [*[(0, 0)] * len(kept), (1, 0)], constant_values=1), -1)[..., -1]
    return +expand_dims(result, tuple(axes)) if keepdims else result


def cummax(x: Value, axis: int | None = None) -> Tensor:
    """The largest element so far, and NaN from the first NaN on."""
    return running_extreme("maximum", *_with_axis(x, axis))[0]


def cummin(x: Value, axis: int | None = None) -> Tensor:
    """The smallest element so far, and NaN from the first NaN on."""
    return running_extreme("minimum", *_with_axis(x, axis))[0]


def running_extreme(op: str, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The values, and the index of the last element that had each. That element gets the gradient."""
    shape = x._node.shape
    node = nodes.beneath_widening(x._node)
    terms = detached(node)
    terms = terms if node.dtype in dtypes.FLOATS else as_common(terms, ordered=True)
    found = from_common(Scan(terms.dtype, (terms,), shape, op, axis, False), node.dtype, ordered=True)
    found = nodes.cast(found, x._node.dtype)
    values = Tensor(Typed(found, x._value.dtype))
    own = positions(shape, axis)
    index = _scanned("maximum", where((x == values) | isnan(x), own, 0)._node, axis)
    chosen = taken(x, places(shape, shape, [index if place == axis else place for place in range(x.ndim)]))
    return differentiated_as(values, chosen), Tensor(Typed(index, dtypes.int64))


def _scanned(op: str, x: Node, axis: int) -> Node:
    wide = nodes.cast(x, dtypes.widened(x.dtype))
    return nodes.cast(Scan(wide.dtype, (wide,), wide.shape, op, axis, False), x.dtype)


def _with_axis(x: Value, axis: int | None) -> tuple[Tensor, int]:
    tensor = Tensor(concrete(typed(x)))
    return (ravel(tensor), 0) if axis is None else (tensor, normalised_axis(axis, tensor.ndim))
