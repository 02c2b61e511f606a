"""The functions of the language that cut tensors apart, join them, or repeat their elements."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from opwright.errors import brief
from opwright.ir.cuts import viewed
from opwright.ir.node import Join, Node
from opwright.ir.symbols import Shape, even_cut, joining
from opwright.language import functions
from opwright.language.creation import arange, full, zeros_like
from opwright.language.lengths import normalised_axis
from opwright.language.promotion import assigned, combined
from opwright.language.tensor import Tensor, Value, as_axis, lift, typed
from opwright.language.trace import mistake, rank_error
from opwright.language.views import Lengths, broadcast_to, expand_dims, flip, ravel, reshape

MAX_PARTS = 16

_PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def split(x: Value, parts: int | Sequence[Value], axis: int = 0) -> list[Tensor]:
    """`x` in that many equal parts, or else cut at each of these indices."""
    tensor = lift(x)
    if isinstance(parts, list | tuple):
        return [_along(tensor, axis, *ends) for ends in itertools.pairwise([None, *parts, None])]
    if type(parts) is not int or not 0 < parts <= MAX_PARTS:
        raise mistake(
            f"ow.split cannot make {brief(parts)} parts.",
            f"Give a Python int from 1 to {MAX_PARTS}, or a list of the indices to cut at.",
        )
    pieces = even_cut(_checked_shape("ow.split", tensor._node), as_axis(axis), parts).pieces
    return tensor._divided([tensor._value.mapped(functools.partial(viewed, view=piece)) for piece in pieces])


def concatenate(tensors: Sequence[Value], axis: int = 0) -> Tensor:
    """The tensors end to end. They must have one length along every other axis."""
    values = [typed(tensor) for tensor in _checked_parts("ow.concatenate", tensors)]
    cut = joining(tuple(_checked_shape("ow.concatenate", value.node) for value in values), as_axis(axis))
    return Tensor(combined(lambda *parts: Join(parts[0].dtype, parts, cut), values))


def stack(tensors: Sequence[Value], axis: int = 0) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    return concatenate([expand_dims(tensor, axis) for tensor in _checked_parts("ow.stack", tensors)], axis)


def roll(x: Value, shift: Lengths, axis: int | Sequence[int] | None = None) -> Tensor:
    """`x`, moved that many places along each axis. What leaves at one end comes in at the other."""
    tensor = lift(x)
    shifts = _as_list(shift)
    if axis is None:
        return reshape(roll(ravel(tensor), shifts, 0), tensor.shape)
    axes = list(axis) if isinstance(axis, Sequence) else [axis] * len(shifts)
    if len(shifts) not in (1, len(axes)):
        raise mistake(f"ow.roll has {len(shifts)} shifts for {len(axes)} axes.", "Give one shift, or one for each.")
    for places, each in zip(itertools.cycle(shifts), axes):
        cut = -places % tensor.shape[each]
        tensor = concatenate([_along(tensor, each, cut, None), _along(tensor, each, None, cut)], each)
    return tensor


def repeat(x: Value, repeats: Value, axis: int | None = None) -> Tensor:
    """`x` with each element that many times in a row."""
    tensor = ravel(x) if axis is None else lift(x)
    place = normalised_axis(axis if axis is not None else 0, tensor.ndim)
    dims = list(tensor.shape)
    copies = broadcast_to(expand_dims(tensor, place + 1), [*dims[: place + 1], repeats, *dims[place + 1 :]])
    return +reshape(copies, [*dims[:place], dims[place] * repeats, *dims[place + 1 :]])


def tile(x: Value, reps: Lengths) -> Tensor:
    """The whole of `x`, that many times along each of its last axes."""
    tensor = lift(x)
    given = _as_list(reps)
    dims = [*[1] * (len(given) - tensor.ndim), *tensor.shape]
    pairs = list(zip([*[1] * (len(dims) - len(given)), *given], dims, strict=True))
    apart = reshape(tensor, [length for own in dims for length in (1, own)])
    copies = broadcast_to(apart, [length for pair in pairs for length in pair])
    return +reshape(copies, [count * length for count, length in pairs])


def pad(x: Value, pad_width: object, mode: str = "constant", *, constant_values: Value = 0) -> Tensor:
    """`x` with a border. `pad_width` is one width, a pair (before, after), or such a pair for each axis."""
    tensor = lift(x)
    widths = _widths(pad_width, tensor.ndim)
    if mode not in _PAD_MODES:
        raise mistake(f"ow.pad has no mode {brief(mode)}.", f"Give one of {', '.join(_PAD_MODES)}.")
    for width in itertools.chain(*widths):
        if isinstance(width, int) and width < 0:
            raise mistake(f"ow.pad cannot add {width} elements.", "To take some away, use a slice.")
        if isinstance(width, Tensor):
            functions.require(width >= 0)
    if mode == "constant":
        sides = list(zip(widths, tensor.shape, strict=True))
        fill = Tensor(assigned(typed(constant_values), tensor._value))
        padded = full([before + length + after for (before, after), length in sides], fill, tensor.dtype)
        padded[tuple(slice(before, before + length) for (before, _), length in sides)] = tensor
        return padded
    for axis, (before, after) in enumerate(widths):
        if not all(isinstance(width, int) and not width for width in (before, after)):
            first, last = _borders(tensor, axis, before, after, mode)
            tensor = concatenate([first, tensor, last], axis)
    return +tensor


def tril(x: Value, k: Value = 0) -> Tensor:
    """`x` with zeros above the k-th diagonal of its last two axes."""
    return functions.where(_diagonals(lift(x)) <= k, x, zeros_like(x))


def triu(x: Value, k: Value = 0) -> Tensor:
    """`x` with zeros below the k-th diagonal of its last two axes."""
    return functions.where(_diagonals(lift(x)) >= k, x, zeros_like(x))


def _diagonals(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise rank_error(f"a tensor of {x.ndim} dimensions has no diagonals.")
    return arange(x.shape[-1]) - arange(x.shape[-2])[:, None]


def _borders(x: Tensor, axis: int, before: Value, after: Value, mode: str) -> tuple[Tensor, Tensor]:
    length = x.shape[axis]
    if mode == "edge":
        functions.require(length > 0)
        first, last = _along(x, axis, None, 1), _along(x, axis, -1, None)

        def shape_of(width: Value) -> list[Value]:
            return [width if place == axis else own for place, own in enumerate(x.shape)]

        return broadcast_to(first, shape_of(before)), broadcast_to(last, shape_of(after))
    skipped = int(mode == "reflect")  # the edge itself is not repeated
    functions.require(length - skipped >= before, length - skipped >= after)
    if mode == "wrap":
        return _along(x, axis, length - before, None), _along(x, axis, None, after)
    first = _along(x, axis, skipped, skipped + before)
    last = _along(x, axis, length - skipped - after, length - skipped)
    return flip(first, axis), flip(last, axis)


def _widths(given: object, rank: int) -> list[tuple[Value, Value]]:
    rows: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not any(isinstance(row, list | tuple) for row in rows):
        rows = [rows]
    if not all(isinstance(row, list | tuple) and len(row) in (1, 2) for row in rows):
        raise mistake(f"ow.pad cannot take the widths {brief(given)}.", "Give (before, after) for each axis.")
    if len(rows) not in (1, rank):
        raise rank_error(f"ow.pad has widths for {len(rows)} axes, and the tensor has {rank}.")
    pairs = [[int(width) if isinstance(width, np.integer) else width for width in row] for row in rows]
    return [(pair[0], pair[-1]) for pair in (pairs * rank if len(pairs) == 1 else pairs)]


def _along(x: Tensor, axis: int, start: "Value | None", stop: "Value | None") -> Tensor:
    return x[(*[slice(None)] * normalised_axis(axis, x.ndim), slice(start, stop))]


def _as_list(given: Lengths) -> list[Value]:
    return [given] if isinstance(given, Tensor) or not isinstance(given, Iterable) else list(given)


def _checked_parts(user: str, tensors: Sequence[Value]) -> Sequence[Value]:
    if not isinstance(tensors, list | tuple) or not 0 < len(tensors) <= MAX_PARTS:
        raise mistake(f"{user} cannot join {brief(tensors)}.", f"Give a list of 1 to {MAX_PARTS} tensors.")
    return tensors


def _checked_shape(user: str, node: Node) -> Shape:
    if not node.shape:
        raise mistake(f"{user} needs tensors that have axes, but this is a single number.", "Pass a whole tensor.")
    return node.shape
