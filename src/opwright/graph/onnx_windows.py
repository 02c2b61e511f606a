"""ONNX's convolutions, pools and Resize. Their tensors are (batch, channels, ...)."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

import numpy as np

import opwright as ow
from opwright import dtypes
from opwright.dtypes import ALL
from opwright.errors import ArgumentError
from opwright.graph.formulas import steps_from
from opwright.graph.rules import BYTES, NUMBERS, Floats, Ints, Rule
from opwright.language import windows
from opwright.language.lengths import normalised_axes
from opwright.language.tensor import Tensor, Value

_AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]


class _Sliding:
    """How a window slides over `x`, with the defaults filled in."""

    def __init__(self, x: Tensor, kernel: Any, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str) -> None:
        rank = x.ndim - 2
        self.kernel = kernel
        self.strides = strides or (1,) * rank
        self.dilations = dilations or (1,) * rank
        pads = pads or (0,) * 2 * rank
        if not len(kernel) == len(self.strides) == len(self.dilations) == len(pads) / 2 == rank:
            raise ArgumentError(f"its input has {rank} axes to slide along. Give its attributes a value for each.")
        self.spans = [(k - 1) * gap + 1 for k, gap in zip(kernel, self.dilations, strict=True)]
        self.widths: list[Any] = list(zip(pads[:rank], pads[rank:], strict=True))
        if auto_pad.startswith("SAME"):
            axes = zip(x.shape[2:], self.strides, self.spans, strict=True)
            self.widths = [
                _halves(ow.maximum(((n + s - 1) // s - 1) * s + span - n, 0), auto_pad) for n, s, span in axes
            ]

    def pooled(self, x: Tensor, ceil_mode: int, fill: Any, widths: Any = None) -> tuple[Tensor, tuple[int, ...]]:
        """The windows, and the axes that run through one.

        With `ceil_mode` the last window may reach past the padding, unless it would begin there.
        """
        widths = widths or self.widths
        lengths = x.shape[-len(self.kernel) :]
        if ceil_mode:
            found = []
            for n, s, span, (before, after), own in zip(
                lengths, self.strides, self.spans, widths, self.widths, strict=True
            ):
                size = n + before + after
                last = ow.minimum((size - span + s - 1) // s, (size - own[1] - 1) // s)
                found.append((before, ow.maximum(last * s + span - n - before, 0)))
            widths = found
        return windows.pooled(x, self.kernel, self.strides, widths, self.dilations, fill)


def _halves(total: Any, auto_pad: str) -> tuple[Any, Any]:
    return (total // 2, total - total // 2) if auto_pad == "SAME_UPPER" else (total - total // 2, total // 2)


def by_channel(values: Tensor, x: Tensor) -> Tensor:
    return ow.expand_dims(values, tuple(range(2 - x.ndim, 0)))


def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: _AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    s = _Sliding(x, weight.shape[2:], strides, dilations, pads, auto_pad)
    y = ow.conv(x, weight, stride=s.strides, padding=s.widths, dilation=s.dilations, groups=group)
    return y if bias is None else y + by_channel(bias, x)


def _conv_integer(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    auto_pad: _AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    by_filter = None if weight_zero is None else weight_zero.reshape(-1, *[1] * (x.ndim - 1))
    images, filters = steps_from(x_zero, x), steps_from(by_filter, weight)
    return _conv(images, filters, auto_pad=auto_pad, dilations=dilations, group=group, pads=pads, strides=strides)


def _conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: _AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    s = _Sliding(x, weight.shape[2:], strides, dilations, pads, "NOTSET")
    befores = []
    lengths = []
    for k, n in enumerate(x.shape[2:]):
        whole = (n - 1) * s.strides[k] + s.spans[k] + (output_padding[k] if output_padding else 0)
        before = s.widths[k][0]
        length = whole - sum(s.widths[k])
        if output_shape or auto_pad.startswith("SAME"):
            length = output_shape[k + 2 - x.ndim] if output_shape else n * s.strides[k]
            before = _halves(ow.maximum(whole - length, 0), auto_pad)[0]
        befores.append(before)
        lengths.append(length)
    y = windows.transposed_conv(x, weight, lengths, s.strides, befores, s.dilations, group)
    return y if bias is None else y + by_channel(bias, x)


def _max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: _AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> tuple[Tensor, Tensor]:
    s = _Sliding(x, kernel_shape, strides, dilations, pads, auto_pad)
    size = math.prod(x.shape[2:])
    patches, axes = s.pooled(x, ceil_mode, dtypes.convert(-math.inf, x.dtype).item())
    places, _ = s.pooled(ow.arange(size).reshape(x.shape[2:]), ceil_mode, size)
    index = ow.min(ow.where((patches == ow.max(patches, axes, True)) | ow.isnan(patches), places, size), axes)
    if storage_order:
        index = ow.take(ow.arange(size).reshape(x.shape[:1:-1]).transpose(), index, mode="clip")
    planes = by_channel(ow.arange(x.shape[0] * x.shape[1]).reshape(x.shape[:2]), x)
    return ow.max(patches, axes), planes * size + index


def _average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: _AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    s = _Sliding(x, kernel_shape, strides, dilations, pads, auto_pad)
    padded = [n + sum(width) for n, width in zip(x.shape[2:], s.widths, strict=True)]
    ones = ow.ones(padded if count_include_pad else x.shape[2:], ow.int32)
    counts = ow.sum(*s.pooled(ones, ceil_mode, 0, [(0, 0)] * len(padded) if count_include_pad else None))
    return ow.mean(*s.pooled(x, ceil_mode, 0)) * (math.prod(kernel_shape) / counts.astype(dtypes.widened(x.dtype)))


def _global(reduce: Callable[..., Tensor]) -> Rule:
    return Rule(lambda x: reduce(x, tuple(range(2, x.ndim)), keepdims=True))


_Transformation = Literal["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda place: ow.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: ow.floor(place + 0.5),
    "floor": ow.floor,
    "ceil": ow.ceil,
}


def _resize(
    x: Tensor,
    *,
    roi: Floats = (),
    scales: Floats = (),
    sizes: Ints = (),
    antialias: Literal[0] = 0,
    axes: Ints = (),
    coordinate_transformation_mode: _Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: Literal[0] = 0,
    keep_aspect_ratio_policy: Literal["stretch"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "round_prefer_floor",
    dims: Ints = (),
) -> Tensor:
    """Resizes one axis after another."""
    axes = normalised_axes(axes or tuple(range(x.ndim)), x.ndim)
    if len(sizes or scales) != len(axes) or (mode != "nearest" and x.dtype not in dtypes.FLOATS):
        raise ArgumentError(f"it needs {len(axes)} sizes or scales, and floats to interpolate between. Pass those.")
    for k, axis in enumerate(axes):
        scale = Fraction(sizes[k], max(dims[axis], 1)) if sizes else _simplest_ratio(scales[k])
        if scale == 1:
            continue
        count = sizes[k] if sizes else x.shape[axis] * scale.numerator // scale.denominator
        place = _source(count, x.shape[axis], scale, coordinate_transformation_mode)
        if mode == "nearest":
            x = ow.take(x, _ROUNDINGS[nearest_mode](place).astype(ow.int64), axis, mode="clip")
            continue
        low = ow.floor(place)
        terms = []
        for step in (0, 1) if mode == "linear" else (-1, 0, 1, 2):
            distance = abs(place - low - step)
            weight = 1 - distance if mode == "linear" else _cubic(distance, cubic_coeff_a)
            weights = ow.expand_dims(weight.astype(dtypes.widened(x.dtype)), tuple(range(axis + 1 - x.ndim, 0)))
            terms.append(ow.take(x, low.astype(ow.int64) + step, axis, mode="clip") * weights)
        x = sum(terms[1:], terms[0]).astype(x.dtype)
    return +x


def _simplest_ratio(scale: float) -> Fraction:
    """The simplest ratio that a float32 stands for, so that 0.7 of 10 elements are 7."""
    if not 0 < scale < 2**24:
        raise ArgumentError(f"it has the scale {scale}. Pass one above 0 and below 2^24.")
    near = Fraction(scale).limit_denominator(2**12)
    return near if np.float32(near) == np.float32(scale) else Fraction(scale)


def _source(count: Value, length: Tensor, scale: Fraction, transformation: str) -> Tensor:
    """Where each of `count` new elements lies among `length` old ones."""
    index = ow.arange(count, dtype=ow.float64)
    if transformation == "align_corners":
        return index * (length - 1) / ow.maximum(count - 1, 1)
    if transformation == "asymmetric":
        return index * scale.denominator / scale.numerator
    if transformation == "half_pixel_symmetric":
        return ((2 * index + 1 - count) * scale.denominator / scale.numerator + length - 1) / 2
    place = (index + 0.5) * scale.denominator / scale.numerator - 0.5
    return ow.where(count == 1, 0, place) if transformation == "pytorch_half_pixel" else place


def _cubic(distance: Tensor, a: float) -> Tensor:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return ow.where(distance <= 1, near, far)


_FROM_WEIGHT = ("kernel_shape",)

RULES: dict[str, Rule] = {
    "Conv": Rule(_conv, ignores=_FROM_WEIGHT),
    "ConvInteger": Rule(_conv_integer, BYTES, {1: BYTES, 3: BYTES}, ignores=_FROM_WEIGHT, gives=(dtypes.int32,)),
    "ConvTranspose": Rule(_conv_transpose, ignores=_FROM_WEIGHT),
    "MaxPool": Rule(_max_pool, NUMBERS, gives=(0, dtypes.int64)),
    "AveragePool": Rule(_average_pool),
    "GlobalAveragePool": _global(ow.mean),
    "GlobalMaxPool": _global(ow.max),
    "Resize": Rule(
        _resize,
        ALL,
        settings={1: "roi", 2: "scales", 3: "sizes"},
        ignores=("extrapolation_value",),
        needs_dims=lambda given: bool(given.get("sizes")),
    ),
}
