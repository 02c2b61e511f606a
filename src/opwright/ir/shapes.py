"""The shapes of a program's nodes in one call, and the checks on them."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from opwright.errors import ArgumentError, listing
from opwright.ir.node import Extent, Join, Reduce, View
from opwright.ir.program import Program, ShapeRule
from opwright.ir.symbols import Axes, Axis, Derived, Divided, Onto, Piece, Reduced, Shape, Window, inputs_in
from opwright.ir.walks import beneath, frontier

Dims: TypeAlias = tuple[int, ...]


class Strided(NamedTuple):
    """Where a tensor's elements lie, in any unit."""

    dims: Dims
    strides: Dims
    offset: int = 0


class Shapes:
    """Resolves symbolic shapes from those of the tensor inputs. Creating it refuses shapes that do not fit."""

    def __init__(self, program: Program, inputs: Mapping[str, Dims], *, checked: bool = True) -> None:
        self._operator = program.signature.name
        self._known: dict[Shape, Dims] = {frozenset({name}): dims for name, dims in inputs.items()}
        if checked:
            self._check_all(program)
            self.extents = {n: self.count(n.of, n.axes) for n in program.scalars if isinstance(n, Extent)}

    def _check_all(self, program: Program) -> None:
        for rule in program.shape_rules:
            self._check(rule)
        for node in program.nodes if program.moves_elements else ():
            if isinstance(node, View | Join):
                _ = self[node.shape]
        for reduction in program.reductions:
            source = reduction.source.shape
            if self.count(source, reduction.axes) == 0 and reduction.op != "add" and self._is_used(program, reduction):
                raise self._refusal(
                    f"the {reduction.op} of no elements is undefined, and {self._show(source)}. "
                    "Pass at least one element along the reduced axes."
                )
        for store in program.stores:
            target = self[store.shape]
            if self[store.shape | store.value.shape] != target:
                raise self._refusal(
                    f"{store.name} has shape {target}, which cannot hold its new value of shape "
                    f"{self[store.value.shape]}. Pass a tensor of the full shape."
                )

    def _is_used(self, program: Program, reduction: Reduce) -> bool:
        return not any(all(0 in self[shape] for shape in group) for group in unused_if_empty(program, reduction))

    def __getitem__(self, shape: Shape) -> Dims:
        if shape not in self._known:
            self._known[shape] = self._resolve(shape)
        return self._known[shape]

    def axes(self, shape: Shape, axes: Axes) -> Dims:
        """`axes` counted from 0, in rising order. A 0-D tensor may name axis 0 or -1, which is then no axis."""
        rank = len(self[shape])
        if axes is None:
            return tuple(range(rank))
        if isinstance(axes, Onto):
            return tuple(a for a, length in enumerate(padded(self[axes.target], rank)) if length != self[shape][a])
        limit, axes = max(rank, 1), tuple(map(operator.index, axes))
        for axis in axes:
            if not -limit <= operator.index(axis) < limit:
                raise self._refusal(f"there is no axis {axis}, because {self._show(shape)}. Pass more dimensions.")
        counted = sorted({operator.index(axis) % limit for axis in axes})
        if len(counted) < len(axes):
            raise self._refusal(f"the axes {axes} name one axis twice, because {self._show(shape)}.")
        return tuple(counted[:rank])

    def count(self, shape: Shape, axes: Axes) -> int:
        """How many elements lie along `axes`."""
        return math.prod(self[shape][axis] for axis in self.axes(shape, axes))

    def axis(self, shape: Shape, axis: Axis) -> int:
        """The one along which a tensor is split or joined, counted from 0."""
        if not self[shape]:
            raise self._refusal(f"{self._show(shape)}, which has no axis to split or join along. Pass a dimension.")
        return self.axes(shape, (axis,))[0]

    def index(self, window: Piece) -> tuple[slice, ...]:
        """What picks a window's elements from an array of its whole shape."""
        axis = self.axis(window.whole, window.cut.axis)
        start = sum(self[shape][axis] for shape in window.cut.shapes[: window.place])
        return *[slice(0, None)] * axis, slice(start, start + self[window.shape][axis])

    def seen(self, tensor: Strided, windows: Sequence[Window]) -> Strided:
        """A tensor through each of `windows` in turn."""
        for window in windows:
            rank = len(self[window.whole])
            pairs = zip(padded(tensor.dims, rank), padded(tensor.strides, rank), strict=True)
            strides = tuple(stride if length != 1 else 0 for length, stride in pairs)
            if isinstance(window, Piece):
                start = sum(part.start * stride for part, stride in zip(self.index(window), strides, strict=False))
            else:
                moving = (stride for length, stride in zip(self[window.whole], strides, strict=True) if length != 1)
                start, strides = 0, tuple(next(moving) if length != 1 else 0 for length in self[window.shape])
            tensor = Strided(self[window.shape], strides, tensor.offset + start)
        return tensor

    def through(self, window: Window, array: Any) -> Any:
        """What a window shows of any library's array of its whole shape."""
        return array[self.index(window)] if isinstance(window, Piece) else array.reshape(self[window.shape])

    def positions(self, shape: Shape, axes: Axes) -> Strided:
        """The tensor whose every element lies at its own index along `axes`."""
        along = self.axes(shape, axes)
        dims = tuple(length if axis in along else 1 for axis, length in enumerate(self[shape]))
        return Strided(dims, dense_strides(dims, 1))

    def _derive(self, part: Derived) -> Dims:
        if isinstance(part, Reduced):
            gone = self.axes(part.source, part.axes)
            dims = enumerate(self[part.source])
            return tuple(1 if axis in gone else n for axis, n in dims if part.keepdims or axis not in gone)
        first = part.sources[0]
        axis = self.axis(first, part.axis)
        before, length, after = self[first][:axis], self[first][axis], self[first][axis + 1 :]
        if isinstance(part, Divided):
            if length % part.count:
                raise self._refusal(
                    f"{self._show(first)}, whose axis {axis} does not split into {part.count} equal parts. "
                    f"Pass a multiple of {part.count} along it."
                )
            return *before, length // part.count, *after
        for other in part.sources:
            if len(found := self[other]) != len(self[first]) or (found[:axis], found[axis + 1 :]) != (before, after):
                raise self._refusal(
                    f"{self._show(first)} and {self._show(other)}, which cannot be joined along axis {axis}. "
                    "Give them one length along every other axis."
                )
        return *before, sum(self[other][axis] for other in part.sources), *after

    def _resolve(self, shape: Shape) -> Dims:
        if len(shape) == 1 and not isinstance(part := next(iter(shape)), str):
            return self._derive(part)
        parts = [self[frozenset({part})] for part in shape]
        rank = max(map(len, parts), default=0)
        # No sets here, since torch.compile's symbolic lengths have no hash.
        columns = [[n for n in column if n != 1] for column in zip(*(padded(d, rank) for d in parts), strict=True)]
        if any(length != column[0] for column in columns for length in column):
            raise self._refusal(
                f"{self._show(shape)}, which do not broadcast. From the last on, each dimension must agree or be 1."
            )
        return tuple(column[0] if column else 1 for column in columns)

    def _check(self, rule: ShapeRule) -> None:
        (first, expected), *_ = tensors = [(name, self[shape]) for name, shape in rule.tensors]
        for name, dims in tensors:
            if rule.equal and dims != expected:
                if rule.follows:
                    raise self._refusal(f"{name} has shape {dims}, but {first} has {expected}. Pass that shape.")
                raise self._refusal(
                    f"{name} has shape {dims} and {first} has shape {expected}, but {rule.operator} does not "
                    "broadcast. Give them one shape."
                )
            if rule.non_empty and 0 in dims:
                raise self._refusal(f"{name} has shape {dims}, but {rule.operator} needs at least one element.")

    def _show(self, shape: Shape) -> str:
        parts = [f"{name_of(part)} has shape {self[frozenset({part})]}" for part in shape]
        return listing(sorted(parts), "and") or "the value is 0-D"

    def _refusal(self, reason: str) -> ArgumentError:
        return ArgumentError(f"{self._operator}: {reason}")


@functools.lru_cache(maxsize=1024)
def resolve(program: Program, inputs: tuple[Dims, ...]) -> Shapes:
    """The shapes in a call whose tensor inputs have these."""
    return Shapes(program, {tensor.name: dims for tensor, dims in zip(program.inputs, inputs, strict=True)})


def unused_if_empty(program: Program, reduction: Reduce) -> list[tuple[Shape, ...]]:
    """Groups of shapes. If all in one group are empty, then nothing that a call writes depends on `reduction`.

    It may then be the maximum or minimum of no elements, as it is in the softmax of empty rows.
    """
    written = [store.shape for store in program.stores]
    readers = [
        stage.domain
        for stage in program.stages
        if any(beneath(tensor)[0] is reduction for tensor in frontier(stage.roots))
    ]
    return list(dict.fromkeys(tuple(dict.fromkeys(shapes)) for shapes in (written, readers)))


def padded(dims: Dims, rank: int) -> Dims:
    """`dims` with the leading ones that broadcasting implies."""
    return (1,) * (rank - len(dims)) + dims


def name_of(part: str | Derived) -> str:
    if isinstance(part, str):
        return part
    kind = "a reduction" if isinstance(part, Reduced) else "a part" if isinstance(part, Divided) else "a join"
    return f"{kind} of {listing(sorted(inputs_in(frozenset({part}))), 'and') or 'a result'}"


def memory_order(program: Program, shape: Dims, inputs: Iterable[Strided]) -> list[int] | None:
    """Of a new output: that of the first input of its shape, so that transposed data is read straight through."""
    for tensor in inputs if program.is_elementwise else ():
        moving = [axis for axis, length in enumerate(tensor.dims) if length != 1]
        if tensor.dims == shape and all(tensor.strides[axis] != 0 for axis in moving):
            order = sorted(range(len(shape)), key=lambda axis: -abs(tensor.strides[axis]))
            return None if [axis for axis in order if axis in moving] == moving else order
    return None


def dense_strides(dims: Dims, itemsize: int, order: Sequence[int] | None = None) -> Dims:
    """The strides of a tensor with no gaps, whose axes lie in memory in `order`, outermost first."""
    strides = [0] * len(dims)
    for axis in reversed(range(len(dims)) if order is None else order):
        strides[axis], itemsize = itemsize, itemsize * max(dims[axis], 1)
    return tuple(strides)
