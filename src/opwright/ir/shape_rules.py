"""The rule for each kind of shape, on plain tuples of lengths.

This file imports nothing of Opwright's, because a Triton module that stands alone has copies of its functions.
As in CANN, a negative length is one that is not known, and the shape (-2,) has an unknown rank.
"""

import itertools
import math
from collections.abc import Sequence

Dims = tuple[int, ...]
UNKNOWN_LENGTH = -1  # any length below -2 is unknown too, but is the same wherever it stands
UNKNOWN_RANK = (-2,)


class MisfitError(ValueError):
    """Shapes that a rule refuses. `template` has {} where they are described."""

    def __init__(self, template: str, *shapes: Dims) -> None:
        super().__init__(template.format(" and ".join(f"a tensor has shape {tuple(shape)}" for shape in shapes)))
        self.template = template


def has_rank(shape: Dims) -> bool:
    return not (len(shape) == 1 and shape[0] < 0 and tuple(shape) == UNKNOWN_RANK)


def of_rank(shape: Dims, rank: int) -> Dims:
    if has_rank(shape) and len(shape) != rank:
        raise MisfitError(f"{{}}, but must have {rank} dimensions. Pass a tensor with {rank}.", shape)
    return tuple(shape) if has_rank(shape) else (UNKNOWN_LENGTH,) * rank


def agreed(lengths: Sequence[int]) -> int | None:
    """The length that all of these must be, or None if two are known to differ."""
    known = [length for length in lengths if length >= 0]
    if any(length != known[0] for length in known[1:]):
        return None
    return known[0] if known else min(lengths)


def matched(*shapes: Dims) -> Dims | None:
    """The shape that all of these must be, or None if two are known to differ."""
    ranked = [shape for shape in shapes if has_rank(shape)] or [UNKNOWN_RANK]
    lengths = [agreed(column) for column in zip(*ranked, strict=False)]
    if any(len(shape) != len(ranked[0]) for shape in ranked) or any(length is None for length in lengths):
        return None
    return tuple(length for length in lengths if length is not None)


def broadcast(*shapes: Dims) -> Dims:
    result = []
    for column in itertools.zip_longest(*(reversed(shape) for shape in shapes if has_rank(shape)), fillvalue=1):
        longer = [length for length in column if length != 1] or [1]
        if (length := agreed(longer)) is None:
            raise MisfitError(
                "{}, which do not broadcast. From the last on, each dimension must agree or be 1.", *shapes
            )
        result.append(UNKNOWN_LENGTH if length < 0 and length != max(longer) else length)
    return tuple(reversed(result)) if all(map(has_rank, shapes)) else UNKNOWN_RANK


def counted_axes(shape: Dims, axes: Dims | None) -> Dims:
    """From 0, in rising order. None is every axis. A 0-D tensor may name axis 0 or -1, which is then no axis."""
    if axes is None or not has_rank(shape):
        return tuple(range(len(shape)))
    limit = max(len(shape), 1)
    for axis in axes:
        if not -limit <= axis < limit:
            raise MisfitError(f"there is no axis {axis}, because {{}}. Pass more dimensions.", shape)
    counted = sorted({axis % limit for axis in axes})
    if len(counted) < len(axes):
        raise MisfitError(f"the axes {axes} name one axis twice, because {{}}.", shape)
    return tuple(counted[: len(shape)])


def broadcast_axes(shape: Dims, target: Dims) -> Dims:
    """The axes along which `target` is broadcast to `shape`."""
    lengths = (1,) * (len(shape) - len(target)) + tuple(target)
    return tuple(axis for axis, length in enumerate(shape) if length != lengths[axis])


def count(shape: Dims, axes: Dims) -> int:
    return math.prod(shape[axis] for axis in axes)


def reduced(shape: Dims, axes: Dims, keepdims: bool) -> Dims:
    if not has_rank(shape):
        return shape
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape) if keepdims or axis not in axes)


def cut_axis(shape: Dims, axis: int) -> int:
    """The axis along which a tensor is split or joined, counted from 0."""
    if not shape:
        raise MisfitError("{}, which has no axis to split or join along. Pass a dimension.", shape)
    return counted_axes(shape, (axis,))[0]


def divided(shape: Dims, axis: int, parts: int) -> Dims:
    if not has_rank(shape):
        return shape
    axis = cut_axis(shape, axis)
    if shape[axis] >= 0 and shape[axis] % parts:
        reason = f"whose axis {axis} does not split into {parts} equal parts. Pass a multiple of {parts} along it."
        raise MisfitError("{}, " + reason, shape)
    return *shape[:axis], shape[axis] // parts if shape[axis] >= 0 else UNKNOWN_LENGTH, *shape[axis + 1 :]


def joined(shapes: Sequence[Dims], axis: int) -> Dims:
    if not (ranked := [tuple(shape) for shape in shapes if has_rank(shape)]):
        return UNKNOWN_RANK
    axis = cut_axis(ranked[0], axis)
    others = matched(*((*shape[:axis], 0, *shape[axis + 1 :]) for shape in ranked))
    if others is None or any(len(shape) != len(others) for shape in ranked):
        reason = f"which cannot be joined along axis {axis}. Give them one length along every other axis."
        raise MisfitError("{}, " + reason, *shapes)
    lengths = [shape[axis] for shape in ranked if shape[axis] >= 0]
    return *others[:axis], sum(lengths) if len(lengths) == len(shapes) else UNKNOWN_LENGTH, *others[axis + 1 :]


def spread(shape: Dims, strides: Dims, rank: int) -> Dims:
    """The strides along the axes of a shape of `rank` that a tensor broadcasts to. They are 0 where it has length 1."""
    own = (stride if length != 1 else 0 for length, stride in zip(shape, strides, strict=True))
    return (0,) * (rank - len(shape)) + tuple(own)


def restrided(shape: Dims, strides: Dims, new: Dims) -> Dims | None:
    """The strides with which a tensor's elements, taken in C order, have the `new` shape, if there are any."""
    if 0 in shape:
        return (0,) * len(new)
    old = [(length, stride) for length, stride in zip(shape, strides, strict=True) if length != 1]
    found: list[int] = []
    room, taken, unit = 1, 1, 0  # a run of old axes has `room` elements, `unit` apart, and new ones have `taken` some
    for length in reversed(new):
        if length == 1:
            found.append(0)
            continue
        if taken == room:
            (room, unit), taken = old.pop(), 1
        while room < taken * length or (old and room % (taken * length) != 0):
            outer, stride = old.pop()
            if stride != room * unit:
                return None
            room *= outer
        found.append(taken * unit)
        taken *= length
    return tuple(reversed(found))
