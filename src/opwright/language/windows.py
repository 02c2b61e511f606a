"""Sliding windows, and the convolution and pooling that are sums and extremes over them."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.node import Node, Temporary, beneath_stretches, beneath_widening, cast
from opwright.ir.symbols import Condition, Index
from opwright.ir.walks import TENSORS
from opwright.language import reductions
from opwright.language.arranging import pad
from opwright.language.creation import zeros
from opwright.language.functions import maximum
from opwright.language.lengths import as_length, as_lengths, dims_of, normalised_axes
from opwright.language.products import einsum
from opwright.language.promotion import concrete
from opwright.language.subscripts import LONGEST_STEP
from opwright.language.tensor import Tensor, Value, lift, typed
from opwright.language.trace import mistake, rank_error
from opwright.language.views import Axes, Lengths, flip, indexing, reshape, swapaxes, through

Steps: TypeAlias = int | Sequence[int]

_MOST_AXES = 3


def sliding_window_view(
    x: Value, window_shape: Lengths, axis: Axes | None = None, *, step: Steps = 1, dilation: Steps = 1
) -> Tensor:
    """As NumPy's: each of these axes counts the windows, and a new last axis for each runs through a window.

    Windows begin `step` apart, and their elements lie `dilation` apart.
    """
    tensor = Tensor(concrete(typed(x)).mapped(_stored))
    window = as_lengths(window_shape)
    axes = tuple(range(tensor.ndim)) if axis is None else normalised_axes(axis, tensor.ndim)
    if len(window) != len(axes):
        raise rank_error(f"a window of {len(window)} dimensions cannot slide along {len(axes)} axes.")
    lengths = list(dims_of(tensor))
    indices = list(map(Index, range(tensor.ndim)))
    conditions = []
    steps = zip(_steps("step", step, len(axes)), _steps("dilation", dilation, len(axes)), strict=True)
    for place, size, (stride, gap) in zip(axes, window, steps, strict=True):
        room = lengths[place] - (size - 1) * gap - 1
        complaint = f"{{}}, whose axis {place} has no room for a window. Pass a longer axis, or pad it."
        conditions += [Condition(room, complaint), Condition(size - 1, "a window is empty, because {}.")]
        indices[place] = Index(place, 0, stride, (len(lengths), gap))
        lengths[place] = sizes.maximum(room, 0) // stride + 1
        lengths.append(size)
    return through(tensor, indexing(tensor, lengths, indices, conditions, shows_all=False))


def conv(
    x: Value, weight: Value, *, stride: Steps = 1, padding: object = 0, dilation: Steps = 1, groups: Value = 1
) -> Tensor:
    """The convolution of neural networks, which does not flip its kernel, over one to three axes.

    `x` is (batch, channels, ...) and `weight` is (filters, channels // groups, ...). `padding` is a width, or for each
    of the further axes a width or a pair.
    """
    images, filters = lift(x), lift(weight)
    rank = filters.ndim - 2
    if not 0 < rank <= _MOST_AXES or images.ndim != filters.ndim:
        raise rank_error(f"ow.conv takes two tensors of 3, 4 or 5 dimensions, not of {images.ndim} and {filters.ndim}.")
    count = as_length(groups)
    channels, inner, *_ = dims_of(filters)
    complaint = "{}. The channels must be the groups times the weight's axis 1, and the groups must divide its axis 0."
    errors = dims_of(images)[1] - count * inner, channels % sizes.maximum(count, 1), sizes.minimum(count - 1, 0)
    whole = list(map(Index, range(filters.ndim)))
    fitting = [Condition(each, complaint, is_exact=True) for each in errors]
    filters = through(filters, indexing(filters, dims_of(filters), whole, fitting, shows_all=True))

    # A length that is plainly 1 shows a depthwise convolution to a back end that does not know the shapes.
    channels_per_group = 1 if count == dims_of(images)[1] else filters.shape[1]
    filters_per_group = 1 if count == channels else filters.shape[0] // groups
    padded = _padded(images, padding, rank, 0)
    grouped = reshape(padded, [padded.shape[0], groups, channels_per_group, *padded.shape[2:]])
    patches = sliding_window_view(grouped, filters.shape[2:], tuple(range(-rank, 0)), step=stride, dilation=dilation)
    by_group = reshape(filters, [groups, filters_per_group, channels_per_group, *filters.shape[2:]])
    places = "xyz"[:rank]
    taps = "uvw"[:rank]
    result = einsum(f"ngc{places}{taps},gfc{taps}->ngf{places}", patches, by_group)
    return +reshape(result, [images.shape[0], filters.shape[0], *result.shape[3:]])


def transposed_conv(
    x: Tensor,
    weight: Tensor,
    lengths: Sequence[Any],
    stride: Sequence[int],
    padding: Sequence[Any],
    dilation: Sequence[int],
    groups: Any,
) -> Tensor:
    """A convolution with the mirrored weights, over `x` with zeros between its elements.

    The result has these `lengths` after its channels, and begins `padding` elements into the whole one.
    """
    reaches = [(taps - 1) * gap for taps, gap in zip(weight.shape[2:], dilation, strict=True)]
    axes = list(zip(x.shape[2:], lengths, stride, padding, reaches, strict=True))
    room = [reach + maximum(n * s, length + before) for n, length, s, before, reach in axes]
    spread = zeros([*x.shape[:2], *room], x.dtype)
    spread[(..., *(slice(reach, reach + n * s, s) for n, _, s, _, reach in axes))] = x
    used = spread[(..., *(slice(before, before + length + reach) for _, length, _, before, reach in axes))]
    inner = weight.shape[0] // groups
    taps = weight.shape[2:]
    swapped = swapaxes(reshape(weight, [groups, inner, *weight.shape[1:]]), 1, 2)
    mirrored = flip(reshape(swapped, [groups * weight.shape[1], inner, *taps]), tuple(range(2, x.ndim)))
    return conv(used, mirrored, dilation=dilation, groups=groups)


def max_pool(
    x: Value, window: Lengths, *, stride: Steps | None = None, padding: object = 0, dilation: Steps = 1
) -> Tensor:
    """The largest element of each window over the last axes. By default, each begins where the one before ends."""
    lowest = dtypes.convert(-math.inf, lift(x)._value.dtype).item() if lift(x).dtype != dtypes.bool_ else False
    return reductions.max(*pooled(lift(x), window, stride, padding, dilation, lowest))


def avg_pool(x: Value, window: Lengths, *, stride: Steps | None = None, padding: object = 0) -> Tensor:
    """The mean of each window over the last axes. The zeros of the padding count."""
    return reductions.mean(*pooled(lift(x), window, stride, padding, 1, 0))


def pooled(
    x: Tensor, window: Lengths, stride: Steps | None, padding: object, dilation: Steps, fill: Value
) -> tuple[Tensor, tuple[int, ...]]:
    """The windows, and the axes that run through one."""
    lengths: Any = as_lengths(window)
    if not isinstance(window, Sequence) and x.ndim > 3:
        raise rank_error(
            "a window of one length would slide along the last axis alone. Write (k, k), or (k,) for that."
        )
    axes = tuple(range(-len(lengths), 0))
    padded = _padded(x, padding, len(lengths), fill)
    step = lengths if stride is None else stride
    return sliding_window_view(padded, window, axes, step=step, dilation=dilation), axes


def _padded(x: Tensor, padding: object, rank: int, fill: Value) -> Tensor:
    widths = list(padding) if isinstance(padding, list | tuple) else [padding] * rank
    if len(widths) != rank or rank > x.ndim:
        raise rank_error(f"the padding {brief(padding)} is not for the last {rank} of {x.ndim} axes.")
    pairs = [tuple(width) if isinstance(width, list | tuple) else (width, width) for width in widths]
    if all(isinstance(width, int) and not width for pair in pairs for width in pair):
        return x
    return pad(x, [*[(0, 0)] * (x.ndim - rank), *pairs], constant_values=fill)


def _steps(name: str, given: Steps, count: int) -> list[int]:
    steps = as_lengths(given)
    found = [step for step in steps if isinstance(step, int) and 0 < step <= LONGEST_STEP]
    if len(found) != len(steps) or len(steps) not in (1, count):
        raise mistake(f"the {name} is {brief(given)}.", f"Give one int from 1 to 2**31, or {count} of them.")
    return found * (count // len(found))


def _stored(node: Node) -> Node:
    """The node as a tensor in memory. A formula would be computed again for each window that shows it."""
    narrow = beneath_widening(node)
    return node if beneath_stretches(narrow) in TENSORS else cast(Temporary(narrow.dtype, narrow), node.dtype)
