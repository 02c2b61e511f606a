"""The formulas that the rules of both ONNX and CANN need, and that the language has no single function for."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import opwright as ow
from opwright import dtypes
from opwright.graph.rules import Ints
from opwright.ir.node import Constant
from opwright.language.marks import differentiated_as
from opwright.language.promotion import Typed
from opwright.language.reductions import HEADROOM
from opwright.language.statistics import logsumexp_of_shifted, safe_scale
from opwright.language.tensor import Tensor, Value, elementwise, extent, positions

# From a tensor, its axes and keepdims. The last argument says that the tensor has no elements.
Reduction: TypeAlias = Callable[[Tensor, Ints | None, bool, bool], Tensor]


def fold(combine: Callable[[Any, Any], Any]) -> Callable[..., Tensor]:
    return lambda first, *others: functools.reduce(combine, others, first)


def divide(a: Tensor, b: Value) -> Tensor:
    """`a / b`. The quotient of integers is cut toward 0."""
    return elementwise("divide" if a.dtype in dtypes.FLOATS else "divide_to_zero", a, b)


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """`base ** exponent`, in the dtype of `base`. Powers of integers wrap, as their products do."""
    if base.dtype in dtypes.FLOATS:
        return (base**exponent).astype(base.dtype)
    if exponent.dtype in dtypes.FLOATS:
        near = base.astype(ow.float64) ** exponent
        if base.dtype.itemsize < 8:
            return near.astype(base.dtype)
        is_whole = (exponent == ow.floor(exponent)) & (exponent >= 0) & (exponent < 64)
        fits = abs(near) < float(np.iinfo(base.dtype).max)  # then it may have more digits than a float64
        return ow.where(is_whole & fits, power(base, exponent.astype(ow.uint8)), near.astype(base.dtype))
    if isinstance(known := exponent._node, Constant) and known.value > 0:
        return base ** int(known.value)
    result = ow.where(exponent < 0, abs(base) == 1, True).astype(base.dtype)
    square = base
    for bit in range(8 * exponent.dtype.itemsize):
        result = ow.where((exponent >> bit) & 1 == 1, result * square, result)
        square = square * square
    return result


def plus_number(x: Tensor, number: float) -> Tensor:
    """`x + number`, in the dtype of `x`. For integers the sum is exact before it is cut toward 0."""
    if x.dtype in dtypes.FLOATS or not abs(number) < 2**63:
        return (x + number).astype(x.dtype)
    whole = x + _wrapped(math.floor(number), x.dtype)
    return ow.where(whole < 0, whole + 1, whole) if number % 1 else whole


def times_number(x: Tensor, number: float) -> Tensor:
    """`x * number`, in the dtype of `x`. An integer's product is exact for a whole number, and otherwise a float's."""
    if x.dtype in dtypes.FLOATS:
        return x * number
    if number % 1 == 0:
        return x * _wrapped(int(number), x.dtype)
    return (x.astype(ow.float32 if x.dtype.itemsize == 1 else ow.float64) * number).astype(x.dtype)


def _wrapped(number: int, dtype: dtypes.DType) -> Tensor:
    lowest = int(np.iinfo(dtype).min)
    return Tensor(Typed(Constant(dtype, (number - lowest) % 2 ** (8 * dtype.itemsize) + lowest), dtype))


def average(first: Tensor, *others: Tensor) -> Tensor:
    count = 1 + len(others)
    whole = sum(others, first)
    by_parts = sum((other / count for other in others), first / count)
    return _unless_overflown(whole / count, by_parts)


def softmax(x: Tensor, axes: Ints, empty: bool) -> Tensor:
    e = ow.exp(x - largest(x, axes, True, empty))
    return e * ow.reciprocal(ow.sum(e, axes, keepdims=True))


def log_softmax(x: Tensor, axes: Ints, empty: bool) -> Tensor:
    shifted = x - largest(x, axes, True, empty)
    return (shifted - logsumexp_of_shifted(shifted, axes, True)).astype(x.dtype)


def total(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    whole = ow.sum(x, axes, keepdims)
    if x.dtype not in dtypes.FLOATS:
        return whole
    return _unless_overflown(whole, ow.sum(x * (1 / HEADROOM), axes, keepdims) * HEADROOM)


def added(first: Tensor, *others: Tensor) -> Tensor:
    whole = sum(others, first)
    if first.dtype not in dtypes.FLOATS or len(others) < 2:
        return whole
    return _unless_overflown(whole, sum((x * (1 / HEADROOM) for x in others), first * (1 / HEADROOM)) * HEADROOM)


def _unless_overflown(plain: Tensor, scaled: Tensor) -> Tensor:
    return differentiated_as(ow.where(ow.isfinite(plain), plain, scaled), plain)


def mean(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    if x.dtype in dtypes.FLOATS:
        return ow.mean(x, axes, keepdims)
    count = extent(x._node.shape, axes)
    whole = ow.sum(x, axes, keepdims)
    if x.dtype.itemsize < 8:
        return divide(whole, count)
    near = ow.mean(x, axes, keepdims).astype(ow.float64).astype(x.dtype)
    rest = whole - near.astype(ow.int64) * count  # it is small, so it is right even if both terms have wrapped
    below = near + (rest // count).astype(x.dtype)
    return ow.where((below < 0) & (rest % count != 0), below + 1, below)


def norm(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    return ow.norm(x if x.dtype in dtypes.FLOATS else x.astype(ow.float64), None, axes, keepdims)


def log_sum(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    whole = ow.sum(x, axes, keepdims)
    by_mean = ow.log(ow.mean(x, axes, keepdims))
    return ow.where(ow.isfinite(whole), ow.log(whole), by_mean + ow.log(extent(x._node.shape, axes)))


def rms_normalised(x: Tensor, axes: Ints, epsilon: float, scale: Tensor) -> tuple[Tensor, Tensor]:
    """x over the root of its mean square and `epsilon`, and that root's reciprocal. `x` comes times `scale`."""
    inverse = ow.rsqrt(ow.sum(x * x, axes, keepdims=True) / extent(x._node.shape, axes) + epsilon * scale * scale)
    return x * inverse, inverse * scale


def standardised(x: Tensor, axes: Ints, epsilon: float, empty: bool) -> tuple[Tensor, Tensor, Tensor]:
    """x less its mean and over its deviation, that mean, and the reciprocal of that deviation.

    The point of a row's range that is nearest to 0 is taken off first, so that the mean's rounding does no harm.
    """
    low = smallest(x, axes, True, empty)
    high = largest(x, axes, True, empty)
    offset = ow.stop_gradient(ow.clip(0, low, high))
    factor = safe_scale(ow.maximum(ow.maximum(high - offset, offset - low), ow.sqrt(abs(epsilon))))
    moved = (x - offset) * factor
    mean = ow.sum(moved, axes, keepdims=True) / extent(x._node.shape, axes)
    y, inverse = rms_normalised(moved - mean, axes, epsilon, factor)
    return y, offset + mean / factor, inverse


def steps_from(zero: Tensor | None, x: Tensor) -> Tensor:
    """Quantised bytes less their zero point, as int32. A step through int16 tells a product how small they are."""
    return (x if zero is None else x.astype(ow.int16) - zero).astype(ow.int32)


def largest(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    return _of_nothing(-math.inf, x, axes, keepdims) if empty else ow.max(x, axes, keepdims)


def smallest(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    return _of_nothing(math.inf, x, axes, keepdims) if empty else ow.min(x, axes, keepdims)


def log_sum_exp(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
    if empty:
        return _of_nothing(-math.inf, x, axes, keepdims)
    return ow.logsumexp(x if x.dtype in dtypes.FLOATS else x.astype(ow.float64), axes, keepdims)


def reduced(reduction: Reduction, x: Tensor, axes: Ints, keepdims: int, noop: int, empty: bool) -> Tensor:
    """A reduction in the dtype of `x`. Empty `axes` stand for all of them, unless `noop` is set."""
    return reduction(x, axes or (() if noop else None), bool(keepdims), empty).astype(x.dtype)


def last_index(x: Tensor, best: Tensor, axis: int, keepdims: bool) -> Tensor:
    """Where `best`, or a NaN, last stands along `axis`."""
    index = positions(x._node.shape, axis)
    return ow.max(ow.where((x == best) | (x != x), index, 0), axis, keepdims)


def _of_nothing(value: float, x: Tensor, axes: Ints | None, keepdims: bool) -> Tensor:
    """`value`, or the nearest of the dtype, in the shape that a reduction leaves."""
    zeros = ow.sum(x.astype(ow.float32), axes, keepdims)
    return zeros + value > 0 if x.dtype == dtypes.bool_ else (zeros + value).astype(x.dtype)
