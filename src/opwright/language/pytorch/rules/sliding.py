"""Convolution and pooling."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from opwright import dtypes
from opwright.language import indices, reductions, windows
from opwright.language.arranging import MAX_PARTS, concatenate
from opwright.language.creation import arange, ones
from opwright.language.functions import isnan, maximum, minimum, where
from opwright.language.marks import differentiated_as
from opwright.language.places import taken
from opwright.language.products import einsum
from opwright.language.pytorch.rules.table import RULES, Step, along, rule
from opwright.language.tensor import Tensor
from opwright.language.views import expand_dims, reshape, transpose

Sizes = Sequence[Any]


def _each(given: Any, rank: int) -> list[Any]:
    """A value for each axis. One value may stand for all."""
    values = list(given) if isinstance(given, list | tuple) else [given]
    return values * rank if len(values) == 1 else values


@rule("convolution")
def _convolution(
    step: Step,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: Any,
) -> Tensor:
    stride, padding, dilation = (_each(each, x.ndim - 2) for each in (stride, padding, dilation))
    if transposed:
        result = windows.transposed_conv(x, weight, step.shape[2:], stride, padding, dilation, groups)
    else:
        result = windows.conv(x, weight, stride=stride, padding=padding, dilation=dilation, groups=groups)
    return result if bias is None else result + expand_dims(bias, tuple(range(2 - x.ndim, 0)))


@rule("convolution_backward")
def _convolution_backward(
    step: Step,
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: Any,
    wanted: Sequence[bool],
) -> Any:
    if transposed:
        return NotImplemented
    rank = x.ndim - 2
    stride, padding, dilation = (_each(each, rank) for each in (stride, padding, dilation))
    patches, _ = windows.pooled(_in_groups(x, groups), weight.shape[2:], stride, padding, dilation, 0)
    places = "xyz"[:rank]
    taps = "uvw"[:rank]
    by_weight = einsum(f"ngf{places},ngc{places}{taps}->gfc{taps}", _in_groups(gradient, groups), patches)
    found = (
        windows.transposed_conv(gradient, weight, x.shape[2:], stride, padding, dilation, groups),
        reshape(by_weight, weight.shape),
        reductions.sum(gradient, (0, *range(2, x.ndim))),
    )
    return [value for value, fake in zip(found, step.result, strict=True) if fake is not None]


def _in_groups(x: Tensor, groups: Any) -> Tensor:
    return reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])


@rule("im2col")
def _im2col(step: Step, x: Tensor, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Tensor:
    patches, _ = windows.pooled(x, kernel, stride, padding, dilation, 0)
    first = x.ndim - 2
    return reshape(transpose(patches, [*range(first), first + 2, first + 3, first, first + 1]), step.shape)


def _widths(
    step: Step, x: Tensor, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> list[Any]:
    """The padding before and after each axis. With `ceil_mode`, the last window may need more than `padding`."""
    if not ceil_mode:
        return [(width, width) for width in padding]
    rank = len(kernel)
    axes = zip(x.shape[-rank:], step.shape[-rank:], kernel, stride, padding, dilation, strict=True)
    return [(p, maximum((count - 1) * s + (k - 1) * d + 1 - n - p, 0)) for n, count, k, s, p, d in axes]


def _first_largest(patches: Tensor, axes: tuple[int, ...], places: Tensor, size: Any) -> Tensor:
    """For each window, the least of its `places` that has its largest element or a NaN."""
    is_best = (patches == reductions.max(patches, axes, True)) | isnan(patches)
    return reductions.min(where(is_best, places, size), axes)


def _at_flat_index(x: Tensor, flat: Tensor, index: Tensor, rank: int) -> Tensor:
    """The elements that `index` picks from `flat`, which is `x` with its last `rank` axes merged."""
    rows = reshape(index, [*x.shape[:-rank], math.prod(index.shape[-rank:])])
    return reshape(taken(flat, indices.along_axis(flat, rows, -1, "clip")), index.shape)


def _max_pool(
    rank: int,
    step: Step,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    kernel, stride, padding, dilation = (_each(each, rank) for each in (kernel, stride or kernel, padding, dilation))
    widths = _widths(step, x, kernel, stride, padding, dilation, ceil_mode)
    size = math.prod(x.shape[-rank:])
    lowest = dtypes.convert(-math.inf, x._value.dtype).item()
    patches, axes = windows.pooled(x, kernel, stride, widths, dilation, lowest)
    places, _ = windows.pooled(reshape(arange(size), x.shape[-rank:]), kernel, stride, widths, dilation, size)
    index = _first_largest(patches, axes, places, size)
    chosen = _at_flat_index(x, reshape(x, [*x.shape[:-rank], size]), index, rank)
    values = differentiated_as(reductions.max(patches, axes), chosen)
    return (values, index) if isinstance(step.result, tuple) else values


def _avg_pool(
    rank: int,
    step: Step,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: Any = None,
) -> Tensor:
    kernel, stride, padding = (_each(each, rank) for each in (kernel, stride or kernel, padding))
    widths = _widths(step, x, kernel, stride, padding, [1] * rank, ceil_mode)
    total = reductions.sum(*windows.pooled(x, kernel, stride, widths, 1, 0))
    if divisor is None and counts_padding and not ceil_mode:
        divisor = math.prod(kernel)
    elif divisor is None:
        inner = padding if counts_padding else [0] * rank
        counted = ones([n + 2 * p for n, p in zip(x.shape[-rank:], inner, strict=True)], dtypes.int32)
        outer = [(before - p, maximum(after - p, 0)) for (before, after), p in zip(widths, inner, strict=True)]
        divisor = reductions.sum(*windows.pooled(counted, kernel, stride, outer, 1, 0))
    return total / divisor if x.dtype in dtypes.FLOATS else RULES["div"](step, total, divisor, rounding_mode="trunc")  # type: ignore[no-any-return]


def _adaptive_avg_pool(rank: int, step: Step, x: Tensor, size: Sizes) -> Tensor:
    """One axis after another. Window i of m runs from floor(i n / m) to ceil((i + 1) n / m)."""
    counts = []
    for axis in range(x.ndim - rank, x.ndim):
        n = x.shape[axis]
        m = step.shape[axis]
        trailing = tuple(range(axis + 1 - x.ndim, 0))
        starts = arange(m) * n // m
        ends = ((arange(m) + 1) * n + m - 1) // m
        counts.append(expand_dims((ends - starts).astype(dtypes.widened(x.dtype)), trailing))
        is_special = not step.is_for_all_lengths
        if isinstance(m, int) and m == 1:
            x = reductions.sum(x, axis, True)
        elif is_special and step.result.shape[axis] != 0 and step.args[0].shape[axis] % step.result.shape[axis] == 0:
            x = reductions.sum(reshape(x, [*x.shape[:axis], m, n // m, *x.shape[axis + 1 :]]), axis + 1)
        elif is_special and isinstance(m, int) and 0 < m <= MAX_PARTS:
            parts = (x[along(axis, x.ndim, slice(i * n // m, ((i + 1) * n + m - 1) // m))] for i in range(m))
            x = concatenate([reductions.sum(part, axis, True) for part in parts], axis)
        else:
            places = starts[:, None] + arange(n // maximum(m, 1) + 2)
            is_within = expand_dims(places < ends[:, None], trailing)
            x = reductions.sum(where(is_within, indices.take(x, places, axis, mode="clip"), 0), axis + 1)
    return x / math.prod(counts)


def _adaptive_max_pool(rank: int, step: Step, x: Tensor, size: Sizes) -> tuple[Tensor, Tensor]:
    """Each window is gathered at the greatest length that any has, with its last element repeated."""
    lengths = x.shape[-rank:]
    places = arange(1)[0]
    for axis, (n, m) in enumerate(zip(lengths, step.shape[-rank:], strict=True)):
        starts = arange(m) * n // m
        lasts = ((arange(m) + 1) * n - 1) // m
        own = minimum(starts[:, None] + arange(minimum(n // maximum(m, 1) + 2, n)), lasts[:, None])
        places = places * n + expand_dims(own, tuple(k for k in range(2 * rank) if k % rank != axis))
    flat = reshape(x, [*x.shape[:-rank], math.prod(lengths)])
    axes = tuple(range(-rank, 0))
    patches = indices.take(flat, places, -1, mode="clip")
    index = _first_largest(patches, axes, places, flat.shape[-1])
    return _at_flat_index(x, flat, index, rank), index


for _rank in (1, 2, 3):
    rule(f"max_pool{_rank}d", f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    rule(f"avg_pool{_rank}d")(functools.partial(_avg_pool, _rank))
    rule(f"_adaptive_avg_pool{_rank}d")(functools.partial(_adaptive_avg_pool, _rank))
for _rank in (2, 3):  # PyTorch makes the pool along one axis of the one along two
    rule(f"adaptive_max_pool{_rank}d")(functools.partial(_adaptive_max_pool, _rank))
