"""The reductions that are built from others. None overflows or cancels where its result fits."""

import math

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.node import beneath_widening
from opwright.language import reductions
from opwright.language.functions import exp, isfinite, log1p, maximum, sqrt, where
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.promotion import retyped
from opwright.language.reductions import AxisChoice, count_along
from opwright.language.tensor import Tensor, Value, elementwise, lift
from opwright.language.trace import mistake, rank_error


def safe_scale(size: Tensor) -> Tensor:
    """The power of two that brings `size` near to 1. Multiplying by it changes no digit."""
    return elementwise("unit_scale", stop_gradient(size), floats=True)


def count_nonzero(x: Value, axis: AxisChoice = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not 0, as int64."""
    return reductions.sum(_is_true(x), axis, keepdims)


def any(x: Value, axis: AxisChoice = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not 0."""
    return reductions.sum(_is_true(x).astype(dtypes.float32), axis, keepdims) > 0


def all(x: Value, axis: AxisChoice = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is 0."""
    return ~any(~_is_true(x), axis, keepdims=keepdims)


def var(x: Value, axis: AxisChoice = None, *, ddof: Value = 0, keepdims: bool = False) -> Tensor:
    """The sum of the squared distances from the mean, over the number of elements less `ddof`."""
    scaled, scale = _scaled_variance(_wide(x), axis, ddof, keepdims)
    return _like(scaled / scale / scale, x)


def std(x: Value, axis: AxisChoice = None, *, ddof: Value = 0, keepdims: bool = False) -> Tensor:
    """The root of `var`. Its slope is 0 where it is 0."""
    scaled, scale = _scaled_variance(_wide(x), axis, ddof, keepdims)
    return _like(where(scaled == 0, 0, sqrt(scaled) / scale), x)


def norm(x: Value, ord: float | str | None = None, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """As `np.linalg.norm`: the root of the sum of squares, or along one axis the norm of order `ord`."""
    size = abs(_wide(x))
    if ord is None or ord == "fro":
        ord = 2
    elif not isinstance(ord, int | float | np.integer | np.floating) or not (ord >= 0 or ord == -math.inf):
        raise mistake(f"ow.norm has no order {brief(ord)}.", "Give a Python number of at least 0, or -inf.")
    elif isinstance(axis, tuple | list) and len(axis) != 1:
        raise mistake(f"NumPy's norm of order {ord} along several axes is a matrix's.", "Leave out ord, or reshape.")
    elif axis is None and size.ndim != 1:
        raise rank_error(f"a norm of order {ord} needs an axis, unless its tensor has just one.")

    if math.isinf(ord):
        return _like((reductions.max if ord > 0 else reductions.min)(size, axis, keepdims), x)
    if ord in (0, 1):
        return _like(reductions.sum(size if ord else (size != 0).astype(size.dtype), axis, keepdims), x)
    if ord == 2:
        kept, scale = _scales(x, axis, keepdims)
        total = reductions.sum((size * kept) ** 2, axis, keepdims)
        return _like(where(total == 0, 0, sqrt(total) / scale), x)
    kept, top = (_finite_or(1, stop_gradient(reductions.max(size, axis, k))) for k in (True, keepdims))
    total = reductions.sum(where(size == 0, 0, (size / kept) ** ord), axis, keepdims)
    return _like(where(total == 0, 0, total ** (1 / ord) * top), x)


def logsumexp(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The logarithm of the sum of the exponentials."""
    wide = _wide(x)
    kept, top = (_finite_or(0, stop_gradient(reductions.max(wide, axis, k))) for k in (True, keepdims))
    return _like(top + logsumexp_of_shifted(wide - kept, axis, keepdims), x)


def logsumexp_of_shifted(shifted: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    """`logsumexp` of rows whose largest element is 0.

    The largest term of the sum, which is 1, is kept apart, so that a logarithm near 0 keeps its digits.
    """
    e = exp(shifted)
    ties = reductions.sum((shifted == 0).astype(dtypes.float32), axis, keepdims) - 1
    others = reductions.sum(differentiated_as(where(shifted == 0, 0, e), e), axis, keepdims)
    return log1p(others + ties)


def _scaled_variance(x: Tensor, axis: AxisChoice, ddof: Value, keepdims: bool) -> tuple[Tensor, Value]:
    """The variance of `x` times a scale, and that scale. The mean is taken out twice, to remove its rounding error."""
    kept, scale = _scales(x, axis, keepdims)
    count = count_along(x, axis)
    centred = x * kept
    for _ in range(2):
        centred = centred - reductions.sum(centred, axis, True) / count
    return reductions.sum(centred * centred, axis, keepdims) / maximum(count - ddof, 0), scale


def _scales(x: Value, axis: AxisChoice, keepdims: bool) -> tuple[Value, Value]:
    """The scale that keeps squares in range, with the reduced axes and in the result's shape. float16 needs none."""
    wide = _wide(x)
    if beneath_widening(wide._node).dtype == dtypes.float16:
        return 1, 1
    kept, scale = (safe_scale(reductions.sum(abs(wide), axis, k)) for k in (True, keepdims))
    return kept, scale


def _finite_or(other: float, x: Tensor) -> Tensor:
    return where(isfinite(x), x, other)


def _is_true(x: Value) -> Tensor:
    tensor = lift(x)
    return tensor if tensor.dtype == dtypes.bool_ else tensor != 0


def _wide(x: Value) -> Tensor:
    """`x` as a float of at least 32 bits that holds its values."""
    tensor = lift(x)
    is_narrow = tensor.dtype.itemsize <= 2 or tensor.dtype == dtypes.float32
    return tensor.astype(dtypes.float32 if is_narrow else dtypes.float64)


def _like(result: Tensor, x: Value) -> Tensor:
    """The result in the dtype of `x`, or in float32 if that is no float."""
    dtype = lift(x)._value.dtype if lift(x).dtype in dtypes.FLOATS else dtypes.float32
    return Tensor(retyped(result._value, dtype))
