"""Shapes, axes and views as a trace knows them, before any call gives them lengths.

A shape has a rank only if the formula depends on one. Otherwise a program serves every rank, as an emitted host must.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from opwright.ir import sizes
from opwright.ir.interning import Interned

_LONGEST_KEY = 500  # a shape's key holds those of its sources, and so could double with each step of a formula


@dataclass(frozen=True)
class Chosen:
    """The axis that an attribute names. The trace holds for its other values too."""

    attribute: str
    value: int

    def __index__(self) -> int:
        return self.value

    def __repr__(self) -> str:
        return self.attribute


@dataclass(frozen=True)
class Onto:
    """The axes along which `target` is broadcast. A sum along them has its shape."""

    target: Shape


Axis: TypeAlias = int | Chosen
Axes: TypeAlias = tuple[Axis, ...] | Onto | None  # None is every axis

# What results from broadcasting the shapes of the named inputs and the derived shapes in the set. The empty set is 0-D.
Shape: TypeAlias = frozenset["str | Derived"]


@dataclass(frozen=True)
class Reduced(metaclass=Interned):
    """The shape that a reduction leaves."""

    source: Shape
    axes: Axes
    keepdims: bool

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)


@dataclass(frozen=True)
class Divided(metaclass=Interned):
    """The shape of one of `count` equal parts."""

    source: Shape
    axis: Axis
    count: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)


@dataclass(frozen=True)
class Joined(metaclass=Interned):
    """The shape of several tensors, end to end."""

    sources: tuple[Shape, ...]
    axis: Axis


@dataclass(frozen=True)
class Stacked(metaclass=Interned):
    """`source`, behind the one axis of `count`."""

    source: Shape
    count: Shape

    @property
    def sources(self) -> tuple[Shape, ...]:
        return self.source, self.count


class Length(NamedTuple):
    """The key of a variable in a size: the length of an axis, counted from 0."""

    of: Shape
    axis: int


class Condition(NamedTuple):
    """`value` must be at least 0, or with `is_exact` just 0. `complaint` has {} where the shapes are described."""

    value: sizes.Expression
    complaint: str
    is_exact: bool = False


@dataclass(frozen=True)
class Ranked(metaclass=Interned):
    """A shape with these lengths. It is made from `source`, which must have `rank`, if the conditions hold."""

    source: Shape
    rank: int
    lengths: tuple[sizes.Expression, ...]
    conditions: tuple[Condition, ...] = ()

    @cached_property
    def sources(self) -> tuple[Shape, ...]:
        expressions = (*self.lengths, *(condition.value for condition in self.conditions))
        others = {key.of for expression in expressions for key in sizes.keys_in(expression)} - {self.source}
        return self.source, *sorted(others, key=_sort_key)


Derived: TypeAlias = Reduced | Divided | Joined | Stacked | Ranked


@dataclass(frozen=True)
class Cut:
    """A shape as consecutive pieces along one axis."""

    whole: Shape
    axis: Axis
    shapes: tuple[Shape, ...]

    @property
    def pieces(self) -> list[Piece]:
        return [Piece(self, place) for place in range(len(self.shapes))]

    @property
    def is_even(self) -> bool:
        return self == even_cut(self.whole, self.axis, len(self.shapes))


@dataclass(frozen=True)
class Piece:
    cut: Cut
    place: int

    @property
    def whole(self) -> Shape:
        return self.cut.whole

    @property
    def shape(self) -> Shape:
        return self.cut.shapes[self.place]


@dataclass(frozen=True)
class Refit:
    """The same elements, with axes of length 1 added or taken away."""

    whole: Shape
    shape: Shape


@dataclass(frozen=True)
class Reshape:
    """The same elements in C order. Whether strides can express that depends on the call, so the fuser decides."""

    whole: Shape
    shape: Shape


class Index(NamedTuple):
    """An index into a tensor: `start`, plus `step` times the element's index along this axis of the view, if any."""

    axis: int | None
    start: Any = 0  # a size, until `Shapes.indices` gives it a value
    step: int = 1
    window: tuple[int, int] | None = None  # a second axis and its step, which add to the first

    @property
    def moves(self) -> list[tuple[int, int]]:
        """Each axis of the view that it follows, with its step."""
        if self.axis is None:
            return []
        own = self.axis, self.step
        return [own, self.window] if self.window else [own]


@dataclass(frozen=True)
class Indexing:
    """A view between ranked shapes, with an index for each axis of `whole`. Only windows show an element twice."""

    whole: Shape
    shape: Shape
    indices: tuple[Index, ...]
    shows_all: bool
    undoes: Indexing | None = field(default=None, compare=False)  # the view whose inverse it is

    @property
    def has_windows(self) -> bool:
        return any(index.window for index in self.indices)


@dataclass(frozen=True)
class Turns:
    """The turns of one loop, which are as many as the shape `count` has elements."""

    count: Shape
    is_reversed: bool
    key: Hashable  # tells loops apart


@dataclass(frozen=True)
class AtTurn:
    """The item of the first axis that a loop has come to."""

    whole: Shape
    shape: Shape
    turns: Turns


# Through a view, a tensor that broadcasts to `whole` is seen as one of `shape`.
View: TypeAlias = Piece | Refit | Indexing | Reshape | AtTurn


def count_name(place: int) -> str:
    """What stands in a shape for a length that a call works out from its data. It is like an input with one axis."""
    return f"the data's length {place + 1}"


def lengths_of(shape: Shape, rank: int) -> tuple[sizes.Expression, ...]:
    return tuple(sizes.variable(Length(shape, axis)) for axis in range(rank))


def permuting(whole: Shape, axes: tuple[int, ...]) -> Indexing:
    """The view whose axes are these of `whole`."""
    lengths = lengths_of(whole, len(axes))
    shape = frozenset({Ranked(whole, len(axes), tuple(lengths[axis] for axis in axes))})
    return Indexing(whole, shape, tuple(Index(axes.index(axis)) for axis in range(len(axes))), shows_all=True)


def permutes(view: Indexing) -> bool:
    """Whether the view only puts the axes in another order."""
    if len(view.shape) != 1:
        return False
    (shape,) = view.shape
    is_plain = all(index.axis is not None and index == Index(index.axis) for index in view.indices)
    return view.shows_all and is_plain and isinstance(shape, Ranked) and len(shape.lengths) == len(view.indices)


def source_axes(view: Indexing) -> tuple[int, ...]:
    """For each axis of a permutation, the axis of the whole that it runs along."""
    axes = [index.axis for index in view.indices]
    return tuple(axes.index(axis) for axis in range(len(axes)))


def inverse(view: Refit | Reshape | Indexing) -> Refit | Reshape | Indexing:
    """The view that undoes `view`, which must show every element."""
    if not isinstance(view, Indexing):
        return type(view)(view.shape, view.whole)
    if view.undoes:
        return view.undoes
    (shape,) = view.shape
    assert view.shows_all and isinstance(shape, Ranked)
    back = {index.axis: index._replace(axis=axis) for axis, index in enumerate(view.indices)}
    indices = tuple(back.get(axis, Index(None)) for axis in range(len(shape.lengths)))
    return Indexing(view.shape, view.whole, indices, shows_all=True, undoes=view)


def rank_of(shape: Shape, inputs: Mapping[str, int]) -> int:
    """The rank of `shape`, given the rank of each input."""

    def of_part(part: str | Derived) -> int:
        if isinstance(part, str):
            return inputs[part]
        if isinstance(part, Ranked):
            return len(part.lengths)
        rank = of_shape(part.sources[0])
        if isinstance(part, Stacked):
            return rank + 1
        if isinstance(part, Reduced) and not part.keepdims:
            return max(rank - len(part.axes), 0) if isinstance(part.axes, tuple) else 0
        return rank

    @functools.cache
    def of_shape(shape: Shape) -> int:
        return max(map(of_part, shape), default=0)

    return of_shape(shape)


def kept_shape(domain: Shape, axes: Axes) -> Shape:
    """The shape of a reduction's results, in a form that broadcasts to `domain`."""
    return axes.target if isinstance(axes, Onto) else frozenset({Reduced(domain, axes, True)})


def broadcast(shapes: Iterable[Shape]) -> Shape:
    """The shape of an element-wise result. A kept-dimensions reduction adds nothing to the shape that it came from."""
    parts: Shape = frozenset().union(*shapes)
    return frozenset(p for p in parts if not (isinstance(p, Reduced) and p.keepdims and p.source <= parts))


def even_cut(whole: Shape, axis: Axis, count: int) -> Cut:
    return Cut(whole, axis, (frozenset({Divided(whole, axis, count)}),) * count)


def joining(shapes: tuple[Shape, ...], axis: Axis) -> Cut:
    """The cut that has these shapes as its pieces. Joining the parts of an even cut gives that cut's whole again."""
    cuts = (even_cut(p.source, axis, len(shapes)) for p in shapes[0] if isinstance(p, Divided))
    return next((cut for cut in cuts if cut.shapes == shapes), Cut(frozenset({Joined(shapes, axis)}), axis, shapes))


def in_order(shape: Shape) -> list[str | Derived]:
    """The parts of `shape` in a fixed order, for emitted text. A set's own order differs between processes."""
    return sorted(shape, key=_part_key) if len(shape) > 1 else list(shape)


def _sort_key(shape: Shape) -> list[str]:
    return sorted(map(_part_key, shape))


@functools.lru_cache(maxsize=4096)
def _part_key(part: str | Derived) -> str:
    if isinstance(part, str):
        return part
    facts = [value for name, value in vars(part).items() if not name.startswith("source") and name != "count"]
    if isinstance(part, Divided):
        facts.append(part.count)
    if isinstance(part, Ranked):
        names = {source: f"s{place}" for place, source in enumerate(part.sources)}
        facts = [sizes.printed(length, lambda key: f"{names[key.of]}_{key.axis}") for length in part.lengths]
    if isinstance(part, Reduced) and isinstance(part.axes, Onto):
        facts = _sort_key(part.axes.target)
    key = f"~{list(map(_sort_key, part.sources))}{facts}"
    return key if len(key) < _LONGEST_KEY else f"~{hashlib.sha256(key.encode()).hexdigest()}"


@functools.lru_cache(maxsize=4096)
def inputs_in(shape: Shape) -> frozenset[str]:
    """The inputs that a shape follows from."""
    derived = (source for part in shape if not isinstance(part, str) for source in part.sources)
    return frozenset(part for part in shape if isinstance(part, str)).union(*map(inputs_in, dict.fromkeys(derived)))
