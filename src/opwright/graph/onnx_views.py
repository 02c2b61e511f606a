"""ONNX's op types that work out shapes, or move elements without a look at them."""

import itertools
import math
from typing import Any, Literal

import numpy as np

import opwright as ow
from opwright import dtypes
from opwright.dtypes import ALL, Array
from opwright.errors import ArgumentError
from opwright.graph.model import Lengths, TensorType, is_known
from opwright.graph.rules import BOOLS, INDICES, NUMBERS, Ints, Number, Rule, Sizes
from opwright.ir.shapes import MOST_ELEMENTS
from opwright.language.arranging import MAX_PARTS
from opwright.language.lengths import normalised_axes, normalised_axis
from opwright.language.tensor import Tensor

_LONGEST_RANGE = 2**28
_NO_END = 2**48  # no axis is longer
_ZERO = Number(dtypes.float32, 0.0)


def _shape(x: None, *, start: int = 0, end: int = _NO_END, dims: Lengths) -> Array | TensorType:
    part = None if dims is None else dims[start:end]
    if is_known(part):
        return np.array(part, np.int64)
    return TensorType(dtypes.int64, (None if part is None else len(part),))


def _size(x: None, *, dims: Lengths) -> Array | TensorType:
    return np.array(np.prod(dims, dtype=np.int64)) if is_known(dims) else TensorType(dtypes.int64, ())  # type: ignore[arg-type]


def _constant_of_shape(shape: Array | None, *, value: Number = _ZERO) -> Array | TensorType:
    if shape is None:
        return TensorType(value.dtype, None)
    dims = shape.ravel().tolist()
    if len(dims) > 32 or min(dims, default=0) < 0 or math.prod(filter(None, dims)) > MOST_ELEMENTS:
        raise ArgumentError(f"{dims} cannot be a shape. Pass up to 32 lengths from 0 up, for at most 2^48 elements.")
    return np.broadcast_to(np.array(value.value, value.dtype), dims)


def _range(start: Array | None, limit: Array | None, delta: Array | None) -> Array | TensorType:
    if start is None or limit is None or delta is None:
        return TensorType(None, (None,))
    if any(each.size != 1 for each in (start, limit, delta)):
        raise ArgumentError("its inputs are single numbers. Pass one element for each.")
    first = start.item()
    end = limit.item()
    step = delta.item()
    if not step:
        count = math.inf
    elif isinstance(step, float):
        count = (end - first) / step
    else:
        count = -((first - end) // step)
    if not count <= _LONGEST_RANGE:
        raise ArgumentError(f"from {first} to {end} in steps of {step} are more than 2^28 numbers. Pass fewer.")
    return dtypes.convert(first + np.arange(math.ceil(max(count, 0))) * step, start.dtype)


def _equals(size: Any, number: int) -> bool:
    """Whether one of `Sizes` is this number. A run-time length never is, since it is at least 2."""
    return isinstance(size, int) and size == number


def _reshape(x: Tensor, *, shape: Sizes, allowzero: int = 0) -> Tensor:
    return ow.reshape(x, [x.shape[axis] if _equals(n, 0) and not allowzero else n for axis, n in enumerate(shape)])


def _flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    cut = axis if axis == x.ndim else normalised_axis(axis, x.ndim)
    return ow.reshape(x, [math.prod(x.shape[:cut]), math.prod(x.shape[cut:])])


def _squeeze(x: Tensor, *, axes: Ints = (), dims: Ints = ()) -> Tensor:
    return ow.squeeze(x, axes or tuple(axis for axis, length in enumerate(dims) if length == 1))


def _unsqueeze(x: Tensor, *, axes: Ints) -> Tensor:
    return ow.expand_dims(x, axes)


def _transpose(x: Tensor, *, perm: Ints = ()) -> Tensor:
    return ow.transpose(x, perm or None)


def _expand(x: Tensor, *, shape: Sizes) -> Tensor:
    return ow.where(ow.ones(shape, ow.bool_), x, x)


def _tile(x: Tensor, *, repeats: Sizes) -> Tensor:
    return ow.tile(x, repeats)


def _slice(x: Tensor, *, starts: Sizes, ends: Sizes, axes: Ints = (), steps: Ints = ()) -> Tensor:
    """Unlike Python's, a falling slice that starts before the first element has that element."""
    axes = normalised_axes(axes or tuple(range(len(starts))), x.ndim)
    steps = steps or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ArgumentError("its starts, ends, axes and steps differ in number. Pass as many of each.")
    key = [slice(None)] * x.ndim
    for axis, *numbers in zip(axes, starts, ends, steps, strict=True):
        start, end, step = (min(max(n, -_NO_END), _NO_END) if isinstance(n, int) else n for n in numbers)
        if step < 0 and isinstance(start, int) and start < -1:
            start = ow.maximum(x.shape[axis] + start, 0)
        key[axis] = slice(start, None if _equals(end, _NO_END if step > 0 else -_NO_END) else end, step)
    return x[tuple(key)]


def _split(x: Tensor, *, axis: int = 0, split: Sizes = (), num_outputs: int = 0, outputs: int) -> tuple[Tensor, ...]:
    length = x.shape[normalised_axis(axis, x.ndim)]
    if split:
        ow.require(sum(split) == length)
        return tuple(ow.split(x, list(itertools.accumulate(split[:-1])), axis))
    if (count := num_outputs or outputs) < 1:
        raise ArgumentError("nothing says how many parts it gives. Set num_outputs or split.")
    if not num_outputs:
        ow.require(length % count == 0)
    return tuple(ow.split(x, [(length + count - 1) // count * k for k in range(1, count)], axis))


def _concat(*tensors: Tensor, axis: int) -> Tensor:
    parts = [ow.concatenate(tensors[k : k + MAX_PARTS], axis) for k in range(0, len(tensors), MAX_PARTS)]
    return parts[0] if len(parts) == 1 else ow.concatenate(parts, axis)


def _pad(
    x: Tensor,
    constant_value: Tensor | None = None,
    *,
    pads: Sizes,
    axes: Ints = (),
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
    value: float = 0.0,
) -> Tensor:
    """A negative width takes elements away."""
    axes = normalised_axes(axes or tuple(range(x.ndim)), x.ndim)
    if len(pads) != 2 * len(axes):
        raise ArgumentError(f"it has {len(pads)} pads for {len(axes)} axes. Pass two for each.")
    widths = [(0, 0)] * x.ndim
    kept = [slice(None)] * x.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        first, last = (-width if isinstance(width, int) and width < 0 else 0 for width in (before, after))
        widths[axis] = (before + first, after + last)
        kept[axis] = slice(first, -last or None)
    fill = (value or False) if constant_value is None else ow.reshape(constant_value, ())
    if mode == "constant":
        return ow.pad(x, widths, constant_values=fill)[tuple(kept)]
    return ow.pad(x[tuple(kept)], widths, mode)


def _trilu(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    return (ow.triu if upper else ow.tril)(x, 0 if k is None else ow.reshape(k, ()))


def _depth_to_space(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    n, c, h, w = x.shape
    b = blocksize
    depth = c // blocksize**2
    blocks, order = ((b, b, depth), (0, 3, 4, 1, 5, 2)) if mode == "DCR" else ((depth, b, b), (0, 1, 4, 2, 5, 3))
    return ow.reshape(ow.transpose(ow.reshape(x, [n, *blocks, h, w]), order), [n, depth, h * b, w * b])


def _space_to_depth(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    n, c, h, w = x.shape
    b = blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return ow.reshape(ow.transpose(ow.reshape(x, [n, c, h // b, b, w // b, b]), order), [n, c * b * b, h // b, w // b])


def _dropout(x: Tensor, *, ratio: float = 0.5, training_mode: int = 0) -> tuple[Tensor, Tensor]:
    if training_mode and ratio:
        raise ArgumentError("it is random in training mode, and a kernel is not. Export the model for inference.")
    return +x, ow.ones_like(x, ow.bool_)


RULES: dict[str, Rule] = {
    "Shape": Rule(_shape, ALL, on_host=True),
    "Size": Rule(_size, ALL, on_host=True),
    "ConstantOfShape": Rule(_constant_of_shape, INDICES, on_host=True),
    "Range": Rule(_range, NUMBERS, ignores=("stash_type",), on_host=True),
    "Reshape": Rule(_reshape, ALL, settings={1: "shape"}),
    "Flatten": Rule(_flatten, ALL),
    "Squeeze": Rule(_squeeze, ALL, settings={1: "axes"}, needs_dims=lambda given: not given.get("axes")),
    "Unsqueeze": Rule(_unsqueeze, ALL, settings={1: "axes"}),
    "Transpose": Rule(_transpose, ALL),
    "Expand": Rule(_expand, ALL, settings={1: "shape"}),
    "Tile": Rule(_tile, ALL, settings={1: "repeats"}),
    "Slice": Rule(_slice, ALL, settings={1: "starts", 2: "ends", 3: "axes", 4: "steps"}),
    "Split": Rule(_split, ALL, settings={1: "split"}),
    "Concat": Rule(_concat, ALL),
    "Pad": Rule(_pad, ALL, settings={1: "pads", 3: "axes"}),
    "Trilu": Rule(_trilu, ALL, apart={1: INDICES}),
    "DepthToSpace": Rule(_depth_to_space, ALL),
    "SpaceToDepth": Rule(_space_to_depth, ALL),
    "Dropout": Rule(_dropout, settings={1: "ratio", 2: "training_mode"}, ignores=("seed",), gives=(0, *BOOLS)),
}
