"""Shapes, axes and views as a trace knows them, before any call gives them lengths.

A shape has a rank only if the formula depends on one. Otherwise a program serves every rank, as an emitted host must.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from opwright.ir import sizes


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
class Reduced:
    """The shape that a reduction leaves."""

    source: Shape
    axes: Axes
    keepdims: bool

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)


@dataclass(frozen=True)
class Divided:
    """The shape of one of `count` equal parts."""

    source: Shape
    axis: Axis
    count: int

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)


@dataclass(frozen=True)
class Joined:
    """The shape of several tensors, end to end."""

    sources: tuple[Shape, ...]
    axis: Axis


@dataclass(frozen=True)
class Ranked:
    """A shape with these lengths. Each variable in them is an axis of `source`, which must have `rank`."""

    source: Shape
    rank: int
    lengths: tuple[sizes.Expression, ...]

    @property
    def sources(self) -> tuple[Shape, ...]:
        return (self.source,)


Derived: TypeAlias = Reduced | Divided | Joined | Ranked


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


class Index(NamedTuple):
    """An index into a tensor: `start`, plus the element's own index along this axis of the view, if there is one."""

    axis: int | None
    start: int = 0


@dataclass(frozen=True)
class Indexing:
    """A view between ranked shapes, with an index for each axis of `whole`. It shows each element once."""

    whole: Shape
    shape: Shape
    indices: tuple[Index, ...]


# Through a view, a tensor that broadcasts to `whole` is seen as one of `shape`. `Shapes.indices` gives any as indices.
View: TypeAlias = Piece | Refit | Indexing


def permuting(whole: Shape, axes: tuple[int, ...]) -> Indexing:
    """The view whose axes are these of `whole`."""
    shape = frozenset({Ranked(whole, len(axes), tuple(map(sizes.variable, axes)))})
    return Indexing(whole, shape, tuple(Index(axes.index(axis)) for axis in range(len(axes))))


def source_axes(view: Indexing) -> tuple[int, ...]:
    """For each axis of the view, the axis of the whole that it runs along."""
    axes = [index.axis for index in view.indices]
    return tuple(axes.index(axis) for axis in range(len(axes)))


def inverse(view: Refit | Indexing) -> Refit | Indexing:
    if isinstance(view, Refit):
        return Refit(view.shape, view.whole)
    return Indexing(view.shape, view.whole, tuple(map(Index, source_axes(view))))


def kept_shape(domain: Shape, axes: Axes) -> Shape:
    """That of a reduction's results, in a form that broadcasts to `domain`."""
    return axes.target if isinstance(axes, Onto) else frozenset({Reduced(domain, axes, True)})


def broadcast(shapes: Iterable[Shape]) -> Shape:
    """The shape of an element-wise result. A kept-dimensions reduction adds nothing to the shape that it came from."""
    parts: Shape = frozenset().union(*shapes)
    return frozenset(p for p in parts if not (isinstance(p, Reduced) and p.keepdims and p.source <= parts))


def even_cut(whole: Shape, axis: Axis, count: int) -> Cut:
    return Cut(whole, axis, (frozenset({Divided(whole, axis, count)}),) * count)


def joining(shapes: tuple[Shape, ...], axis: Axis) -> Cut:
    """The parts of an even cut give its whole again."""
    cuts = (even_cut(p.source, axis, len(shapes)) for p in shapes[0] if isinstance(p, Divided))
    return next((cut for cut in cuts if cut.shapes == shapes), Cut(frozenset({Joined(shapes, axis)}), axis, shapes))


def in_order(shape: Shape) -> list[str | Derived]:
    """Its parts, for text that must be the same in every process, as a set's own order is not."""

    def key(part: str | Derived) -> str:
        if isinstance(part, str):
            return part
        facts = [value for name, value in vars(part).items() if not name.startswith("source")]
        if isinstance(part, Ranked):
            facts = [str(length) for length in part.lengths]
        if isinstance(part, Reduced) and isinstance(part.axes, Onto):
            facts = [key(p) for p in in_order(part.axes.target)]
        return f"~{[[key(p) for p in in_order(source)] for source in part.sources]}{facts}"

    return sorted(shape, key=key)


def inputs_in(shape: Shape) -> set[str]:
    """The inputs that a shape follows from."""
    derived = (source for part in shape if not isinstance(part, str) for source in part.sources)
    return {part for part in shape if isinstance(part, str)}.union(*map(inputs_in, dict.fromkeys(derived)))
