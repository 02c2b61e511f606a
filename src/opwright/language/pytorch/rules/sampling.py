"""`grid_sample` and linear interpolation."""

import functools
import itertools
import operator
from fractions import Fraction
from typing import Any

from opwright import dtypes
from opwright.language import functions, indices
from opwright.language.creation import arange
from opwright.language.functions import floor, isnan, where
from opwright.language.places import taken
from opwright.language.pytorch.rules.table import Step, rule
from opwright.language.tensor import Tensor, elementwise
from opwright.language.views import expand_dims

_MOST_DENOMINATOR = 2**26  # of a scale, which is then about as exact as a float64
_LINEAR, _NEAREST = 0, 1
_ZEROS, _BORDER, _REFLECTION = 0, 1, 2


@rule("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def _grid_sample(step: Step, x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    if mode not in (_LINEAR, _NEAREST):
        return NotImplemented
    rank = x.ndim - 2
    choices = []  # for each axis, the neighbours of each point: their indices, weights, and whether they exist
    for axis, length in enumerate(x.shape[2:]):
        place = _source(expand_dims(grid[..., rank - 1 - axis], 1), length, padding, align_corners)
        low = functions.round(place) if mode == _NEAREST else floor(place)
        pairs = [(low, 1)] if mode == _NEAREST else [(low, low + 1 - place), (low + 1, place - low)]
        choices.append([(at.astype(dtypes.int32), weight, (at >= 0) & (at < length)) for at, weight in pairs])

    batch, channel = (expand_dims(arange(x.shape[k]), tuple(range(k - rank - 1, 0))) for k in (0, 1))
    terms = []
    for corner in itertools.product(*choices):
        places, weights, exist = zip(*corner, strict=True)
        value = taken(x, indices.places_of(x, (batch, channel, *places), "clip"))
        weight = functools.reduce(operator.mul, weights)
        is_inside = functools.reduce(operator.and_, exist)
        terms.append(where(is_inside, value * weight, 0))
    return functools.reduce(operator.add, terms)


def _source(coordinate: Tensor, length: Tensor, padding: int, align_corners: bool) -> Tensor:
    """A coordinate from -1 to 1, as an index with a fraction. On the border, its slope is 0."""
    place = (coordinate + 1) / 2 * (length - 1) if align_corners else ((coordinate + 1) * length - 1) / 2
    if padding == _ZEROS:
        return place
    if padding == _REFLECTION:
        least, span = (0, length - 1) if align_corners else (-0.5, length)
        distance = abs(place - least)
        rest = functions.fmod(distance, span)
        is_even = floor(distance / span) % 2 == 0
        place = where(span == 0, 0, where(is_even, rest, span - rest) + least)
    return where((place <= 0) | isnan(place), 0, where(place >= length - 1, length - 1.0, place))


@rule("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
def _interpolate(step: Step, x: Tensor, size: Any, align_corners: bool, *scales: Any) -> Any:
    """Interpolates one axis after another.

    The last axis, whose elements must be gathered, is done while the tensor is smallest.
    """
    if x.dtype not in dtypes.FLOATS:
        return NotImplemented
    factors = scales[0] if scales and isinstance(scales[0], list | tuple) else scales
    axes = list(range(2, x.ndim))
    grows = not step.is_for_all_lengths and step.result.shape[-2] > step.args[0].shape[-2]
    for axis in reversed(axes) if grows else axes:
        length = x.shape[axis]
        count = step.shape[axis]
        factor = factors[axis - 2] if axis - 2 < len(factors) else None
        place, unit = _places(length, count, factor, align_corners)
        low = place // unit
        trailing = tuple(range(axis + 1 - x.ndim, 0))
        wide = dtypes.widened(x.dtype)
        shares = unit - place % unit, place % unit
        near, far = (expand_dims(share.astype(wide) / unit, trailing) for share in shares)
        first, second = (indices.take(x, low + k, axis, mode="clip") for k in (0, 1))
        x = elementwise("fma", first, near, second * far)
    return x


def _places(length: Tensor, count: Any, factor: float | None, align_corners: bool) -> tuple[Tensor, Any]:
    """Where along the input each result lies, as whole numbers over one denominator, so that no digit is lost."""
    index = arange(count)
    if align_corners:
        unit = functions.maximum(count - 1, 1)
        return index * (length - 1), unit
    given, made = (
        Fraction(1 / factor).limit_denominator(_MOST_DENOMINATOR).as_integer_ratio() if factor else (length, count)
    )
    unit = 2 * functions.maximum(made, 1)
    place = functions.maximum((2 * index + 1) * given - made, 0)
    if factor:  # PyTorch copies an axis that keeps its length
        place = where(count == length, index * unit, place)
    # A place past the last element is not clipped. Both neighbours are that element, and a weight of 0 would turn inf
    # into NaN.
    return place, unit
