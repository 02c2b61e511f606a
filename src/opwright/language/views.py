"""The functions of the language that show a tensor's elements in other places, and so copy nothing."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.node import stretched
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Index, Indexing, Reshape, permuting
from opwright.language.lengths import as_lengths, dims_of, normalised_axes, normalised_axis, ranked, require_broadcast
from opwright.language.tensor import Tensor, Value, lift
from opwright.language.trace import mistake, rank_error

Axes: TypeAlias = int | Sequence[int]
Lengths: TypeAlias = Tensor | float | Iterable[Value]


def through(x: Tensor, view: Indexing | Reshape) -> Tensor:
    (shown,) = x._divided([x._value.through(view)])
    if isinstance(view, Indexing) and not view.has_windows:
        shown._view = view
    return shown


def indexing(
    x: Tensor,
    lengths: Sequence[Expression],
    indices: Iterable[Index],
    conditions: Iterable[Condition] = (),
    *,
    shows_all: bool,
) -> Indexing:
    return Indexing(x._node.shape, ranked(x._node.shape, lengths, conditions), tuple(indices), shows_all)


def reshape(x: Value, shape: Lengths) -> Tensor:
    """The elements of `x`, in C order, in another shape. One length may be -1, which stands for the rest."""
    tensor = lift(x)
    lengths = list(as_lengths(shape))
    if lengths.count(-1) > 1 or any(isinstance(length, int) and length < -1 for length in lengths):
        raise mistake(f"{brief(shape)} cannot be a shape.", "Give lengths of at least 0, and at most one -1.")
    size = math.prod(dims_of(tensor))
    conditions = []
    if -1 in lengths:
        others = math.prod(length for length in lengths if length != -1)
        lengths[lengths.index(-1)] = size // sizes.maximum(others, 1)
        conditions.append(Condition(others - 1, "{}, so a length of -1 is beside a 0, and could stand for anything."))
    complaint = "{}, which cannot be reshaped to {dims}. The number of elements must stay the same."
    conditions.append(Condition(size - math.prod(lengths), complaint, is_exact=True))
    return through(tensor, Reshape(tensor._node.shape, ranked(tensor._node.shape, lengths, conditions)))


def ravel(x: Value) -> Tensor:
    """The elements of `x` along one axis, in C order."""
    return reshape(x, -1)


def transpose(x: Value, axes: Sequence[int] | None = None) -> Tensor:
    """`x` with these of its axes in turn, or else with all of them reversed. It must have just that many."""
    tensor = lift(x)
    if axes is None:
        axes = tuple(reversed(range(tensor.ndim)))
    if not isinstance(axes, list | tuple) or any(type(axis) is not int for axis in axes):
        raise mistake(f"ow.transpose cannot order the axes as {brief(axes)}.", "Give a tuple of ints, as in (0, 2, 1).")
    if sorted(axis + len(axes) if axis < 0 else axis for axis in axes) != list(range(len(axes))):
        raise mistake(f"ow.transpose cannot order the axes as {brief(axes)}.", "Name each axis once, as in (0, 2, 1).")
    return through(tensor, permuting(tensor._node.shape, tuple(axis % len(axes) for axis in axes)))


def swapaxes(x: Value, axis1: int, axis2: int) -> Tensor:
    """`x` with these two axes in each other's places."""
    rank = lift(x).ndim
    first, second = normalised_axis(axis1, rank), normalised_axis(axis2, rank)
    return transpose(x, [{first: second, second: first}.get(axis, axis) for axis in range(rank)])


def moveaxis(x: Value, source: Axes, destination: Axes) -> Tensor:
    """`x` with these axes in new places, and the others in their old order."""
    rank = lift(x).ndim
    moved, places = normalised_axes(source, rank), normalised_axes(destination, rank)
    if len(moved) != len(places):
        raise mistake(f"ow.moveaxis has {len(moved)} axes to move, and {len(places)} places.", "Give as many of each.")
    others = (axis for axis in range(rank) if axis not in moved)
    chosen = dict(zip(places, moved, strict=True))
    return transpose(x, [chosen[place] if place in chosen else next(others) for place in range(rank)])


def expand_dims(x: Value, axis: Axes) -> Tensor:
    """`x` with new axes of length 1 in these places of the result."""
    tensor = lift(x)
    rank = tensor.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = normalised_axes(axis, rank)
    old = iter(dims_of(tensor))
    lengths = [1 if place in new else next(old) for place in range(rank)]
    indices = (Index(place) for place in range(rank) if place not in new)
    return through(tensor, indexing(tensor, lengths, indices, shows_all=True))


def squeeze(x: Value, axis: Axes | None = None) -> Tensor:
    """`x` without these axes. A call is refused unless each has length 1."""
    tensor = lift(x)
    if axis is None:
        raise mistake("which axes have length 1 is not known until the operator is called.", "Name the axes to drop.")
    dims = dims_of(tensor)
    dropped = normalised_axes(axis, tensor.ndim)
    kept = [place for place in range(len(dims)) if place not in dropped]
    conditions = (
        Condition(dims[place] - 1, f"{{}}, whose axis {place} cannot be dropped. It must have length 1.", is_exact=True)
        for place in dropped
    )
    indices = (Index(kept.index(place) if place in kept else None) for place in range(len(dims)))
    return through(tensor, indexing(tensor, [dims[place] for place in kept], indices, conditions, shows_all=True))


def flip(x: Value, axis: Axes | None = None) -> Tensor:
    """`x` in reverse along these axes, or along all."""
    tensor = lift(x)
    flipped = range(tensor.ndim) if axis is None else normalised_axes(axis, tensor.ndim)
    return tensor[tuple(slice(None, None, -1 if place in flipped else 1) for place in range(tensor.ndim))]


def broadcast_to(x: Value, shape: Lengths) -> Tensor:
    """`x`, repeated to fill `shape`."""
    tensor = lift(x)
    lengths = as_lengths(shape)
    if tensor.ndim > len(lengths):
        raise rank_error(f"a tensor of {tensor.ndim} dimensions cannot be broadcast to {len(lengths)}.")
    goal = ranked(tensor._node.shape, lengths)
    require_broadcast(tensor._node.shape, goal, "the shape to broadcast to")
    return tensor._divided([tensor._value.mapped(lambda node: stretched(node, goal))])[0]
