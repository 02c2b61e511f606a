"""The ranked shapes of a program's nodes in one call, and where the elements of a view lie.

A length is an int, or an object with an int's arithmetic: PyTorch's symbolic lengths, or those of `plan.host_tracing`.
Such a length has no hash.
"""

import copy
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from opwright.errors import ArgumentError, listing
from opwright.ir import shape_rules, sizes
from opwright.ir.node import Extent
from opwright.ir.shape_rules import MisfitError
from opwright.ir.symbols import (
    AtTurn,
    Axes,
    Axis,
    Derived,
    Divided,
    Index,
    Indexing,
    Joined,
    Length,
    Onto,
    Piece,
    Ranked,
    Reduced,
    Refit,
    Reshape,
    Shape,
    Stacked,
    View,
    inputs_in,
)

Dims: TypeAlias = tuple[int, ...]
_Length = TypeVar("_Length")

MOST_ELEMENTS = 2**48  # in an output, and in a kernel's domain, which broadcasting can make larger than any tensor

_KINDS = {Reduced: "a reduction", Divided: "a part", Joined: "a join", Stacked: "a loop", Ranked: "a view"}


class Strided(NamedTuple):
    """Where a tensor's elements lie, in any unit."""

    dims: Dims
    strides: Dims
    offset: int = 0


class NeedsCopyError(Exception):
    """A reshape of a tensor whose elements do not lie evenly apart."""


class Shapes:
    """Gives the lengths of any shape from those of the tensor inputs. `plan.host` makes one, with all the checks."""

    operations = sizes.OPERATIONS

    def __init__(self, operator_name: str, inputs: Mapping[str, Dims]) -> None:
        self._operator = operator_name
        self._known: dict[Shape, Dims] = {frozenset({name}): dims for name, dims in inputs.items()}
        self.turn = 0  # the index that a loop has come to

    def at_turn(self, turn: int) -> "Shapes":
        shapes = copy.copy(self)
        shapes.turn = turn
        return shapes

    def __getitem__(self, shape: Shape) -> Dims:
        if shape not in self._known:
            self._known[shape] = self._worked_out(shape)
        return self._known[shape]

    def _worked_out(self, shape: Shape) -> Dims:
        if len(shape) == 1:
            (only,) = shape
            if not isinstance(only, str):
                return self.derive(only)
        parts = [frozenset({part}) for part in shape]
        return self._apply(parts, shape_rules.broadcast, *(self[part] for part in parts))

    def derive(self, part: Derived) -> Dims:
        match part:
            case Reduced(source, axes, keepdims):
                return shape_rules.reduced(self[source], self.axes(source, axes), keepdims)
            case Divided(source, axis, count):
                return self._apply([source], shape_rules.divided, self[source], operator.index(axis), count)
            case Joined(sources, axis):
                return self._apply(sources, shape_rules.joined, [self[s] for s in sources], operator.index(axis))
            case Stacked(source, count):
                return *self[count], *self[source]
            case Ranked():
                return self._ranked(part)

    def _ranked(self, part: Ranked) -> Dims:
        own = self._apply([part.source], shape_rules.of_rank, self[part.source], part.rank)

        def length(key: Length) -> int:
            dims = own if key.of == part.source else self[key.of]
            return dims[key.axis] if shape_rules.has_rank(dims) else shape_rules.UNKNOWN_LENGTH

        def is_known(size: sizes.Expression) -> bool:
            return all(length(key) >= 0 for key in sizes.keys_in(size))

        def value(size: sizes.Expression) -> int:
            is_one_axis = any(size == sizes.variable(key) for key in sizes.keys_in(size))
            if not (is_one_axis or is_known(size)):
                return shape_rules.UNKNOWN_LENGTH
            return sizes.evaluate(size, length, self.operations)  # type: ignore[no-any-return]

        dims = tuple(map(value, part.lengths))
        for size, complaint, is_exact in part.conditions:
            if not is_known(size):
                continue
            fails = value(size) != 0 if is_exact else value(size) < 0
            if fails:
                raise self.refusal(complaint.format(self.described(*part.sources), dims=dims))
        return dims

    def value(self, size: sizes.Expression) -> int:
        return sizes.evaluate(size, lambda key: self[key.of][key.axis], self.operations)  # type: ignore[no-any-return]

    def match(self, first: Shape, other: Shape) -> bool:
        """Whether the two shapes can be equal. If so, a length that is known in either becomes known in both."""
        if (dims := shape_rules.matched(self[first], self[other])) is not None:
            self._known[first] = self._known[other] = dims
        return dims is not None

    def axes(self, shape: Shape, axes: Axes) -> Dims:
        """`axes` counted from 0, in rising order."""
        if isinstance(axes, Onto):
            return shape_rules.broadcast_axes(self[shape], self[axes.target])
        named = None if axes is None else tuple(map(operator.index, axes))
        return self._apply([shape], shape_rules.counted_axes, self[shape], named)

    def axis(self, shape: Shape, axis: Axis) -> int:
        """The axis along which a tensor is split or joined, counted from 0."""
        return shape_rules.cut_axis(self[shape], operator.index(axis))

    def count(self, shape: Shape, axes: Axes) -> int:
        """How many elements lie along `axes`."""
        return shape_rules.count(self[shape], self.axes(shape, axes))

    def extent(self, node: Extent) -> int:
        return self.count(node.of, node.axes)

    def indices(self, view: Piece | Refit | Indexing | AtTurn) -> list[Index]:
        """For each axis of the whole, the index that an element of the view has there."""
        whole = self[view.whole]
        if isinstance(view, Indexing):
            return [index._replace(start=self.value(index.start)) for index in view.indices]
        if isinstance(view, AtTurn):
            return [Index(None, self.turn), *map(Index, range(len(whole) - 1))]
        if isinstance(view, Piece):
            cut = self.axis(view.whole, view.cut.axis)
            start = sum(self[shape][cut] for shape in view.cut.shapes[: view.place])
            return [Index(axis, start if axis == cut else 0) for axis in range(len(whole))]
        moving = (axis for axis, length in enumerate(self[view.shape]) if length != 1)
        return [Index(next(moving) if length != 1 else None) for length in whole]

    def seen(self, tensor: Strided, views: Sequence[View]) -> Strided:
        """A tensor through each of `views` in turn. It raises `NeedsCopyError` if no strides give that."""
        for view in views:
            whole, dims = self[view.whole], self[view.shape]
            before = broadcast_strides(tensor, len(whole))
            if isinstance(view, Reshape):
                if (after := shape_rules.restrided(whole, before, dims)) is None:
                    raise NeedsCopyError
                tensor = Strided(dims, after, tensor.offset)
                continue
            strides = [0] * len(dims)
            offset = tensor.offset
            for index, stride in zip(self.indices(view), before, strict=True):
                offset += index.start * stride
                for axis, step in index.moves:
                    strides[axis] += step * stride
            tensor = Strided(dims, tuple(strides), offset)
        return tensor

    def through(
        self,
        view: View,
        array: Any,
        flip: Callable[[Any, Dims], Any] = np.flip,
        arange: Callable[[int], Any] = np.arange,
    ) -> Any:
        """What a view shows of any library's array of its whole shape. `flip` and `arange` are that library's."""
        dims = self[view.shape]
        if isinstance(view, Reshape):
            return array.reshape(dims)
        if isinstance(view, Indexing) and view.has_windows:
            return array.reshape(-1)[self.places(view, arange)]
        indices = self.indices(view)
        picked = array[(*(_rising(index, dims) for index in indices), ...)]
        moving = [index for index in indices if index.axis is not None]
        if falling := tuple(place for place, index in enumerate(moving) if index.step < 0):
            picked = flip(picked, falling)
        axes = [index.axis for index in indices if index.axis is not None]
        for axis in [axis for place, axis in enumerate(axes) if axis in axes[:place]]:  # a diagonal goes to the end
            first = axes.index(axis)
            second = axes.index(axis, first + 1)
            picked = picked.diagonal(0, first, second)
            axes = [*axes[:first], *axes[first + 1 : second], *axes[second + 1 :], axis]
        for place, wanted in enumerate(sorted(axes)):
            if (found := axes.index(wanted)) != place:
                picked = picked.swapaxes(place, found)
                axes[found], axes[place] = axes[place], axes[found]
        return picked.reshape(dims)

    def places(self, view: View, arange: Callable[[int], Any] = np.arange) -> Any:
        """For each element of a view, its index in the flattened whole. `arange` is that of any library."""
        whole = self[view.whole]
        dims, strides, offset = self.seen(Strided(whole, dense_strides(whole, 1)), [view])
        found = arange(1).reshape(()) + offset
        for length, stride in zip(dims, strides, strict=True):
            found = found[..., None] + arange(length) * stride
        return found

    def positions(self, shape: Shape, axes: Axes) -> Strided:
        """The tensor whose every element lies at its own index along `axes`."""
        counted = self.axes(shape, axes)
        dims = tuple(length if axis in counted else 1 for axis, length in enumerate(self[shape]))
        return Strided(dims, dense_strides(dims, 1))

    def shown(self, shape: Shape) -> str:
        return str(self[shape])

    def described(self, *shapes: Shape) -> str:
        parts = dict.fromkeys(part for shape in shapes for part in shape)
        texts = [f"{name_of(part)} has shape {self.shown(frozenset({part}))}" for part in parts]
        return listing(sorted(texts), "and") or "the value is 0-D"

    def refusal(self, reason: str) -> ArgumentError:
        return ArgumentError(f"{self._operator}: {reason}")

    def _apply(self, shapes: Iterable[Shape], rule: Any, *arguments: object) -> Dims:
        try:
            return rule(*arguments)  # type: ignore[no-any-return]
        except MisfitError as error:
            raise self.refusal(error.template.format(self.described(*shapes))) from None


def _rising(index: Index, dims: Dims) -> Any:
    """The elements that an index picks, from the lowest up. PyTorch's slices cannot fall."""
    if index.axis is None:
        return index.start
    span = dims[index.axis] * abs(index.step)
    first = index.start if index.step > 0 else index.start - span - index.step
    return slice(first, first + span, abs(index.step)) if span else slice(0)


def padded(dims: tuple[_Length, ...], rank: int) -> tuple[_Length | int, ...]:
    """`dims` with the leading ones that broadcasting implies."""
    return (1,) * (rank - len(dims)) + dims


def broadcast_strides(tensor: Strided, rank: int) -> Dims:
    return shape_rules.spread(tensor.dims, tensor.strides, rank)


def name_of(part: str | Derived) -> str:
    if isinstance(part, str):
        return part
    inputs = listing(sorted(inputs_in(frozenset({part}))), "and")
    return f"{_KINDS[type(part)]} of {inputs or 'a result'}"


def dense_strides(dims: Dims, itemsize: int, order: Sequence[int] | None = None) -> Dims:
    """The strides of a tensor with no gaps, whose axes lie in memory in `order`, outermost first."""
    strides = [0] * len(dims)
    stride = itemsize
    for axis in reversed(range(len(dims)) if order is None else order):
        strides[axis] = stride
        stride *= dims[axis] or 1
    return tuple(strides)
