"""Where a tensor's elements lie when it is seen through views, as arithmetic on the inputs' lengths."""

import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

from opwright.ir import sizes
from opwright.ir.lengths import Lengths, Sizes
from opwright.ir.node import Node
from opwright.ir.sizes import Expression
from opwright.ir.symbols import AtTurn, Indexing, Piece, Shape, View
from opwright.ir.walks import beneath


class Layout(NamedTuple):
    lengths: Sizes
    strides: Sizes
    offset: Expression = 0
    turn_stride: Expression = 0


def through_views(known: Lengths, layout: Layout, views: Iterable[View], domain: Shape) -> Layout:
    """`layout` as `views` show it, broadcast to `domain`."""
    for view in views:
        layout = _through_view(known, broadcast_to(layout, known.of(view.whole)), view)
    return broadcast_to(layout, known.of(domain))


def of_tensor(known: Lengths, node: Node) -> Layout:
    """The layout of a tensor in memory, or of a view of one."""
    tensor, views = beneath(node)
    return through_views(known, dense(known.of(tensor.shape)), views, node.shape)


def _through_view(known: Lengths, whole: Layout, view: View) -> Layout:
    lengths = known.of(view.shape)
    if isinstance(view, AtTurn):
        return Layout(lengths, whole.strides[1:], whole.offset, whole.strides[0])
    if isinstance(view, Piece):
        axis = operator.index(view.cut.axis)
        start = sum(known.of(shape)[axis] for shape in view.cut.shapes[: view.place])
        return whole._replace(lengths=lengths, offset=whole.offset + start * whole.strides[axis])
    if not isinstance(view, Indexing):
        return whole._replace(lengths=lengths, strides=_reshaped(whole, lengths))
    strides: list[Expression] = [0] * len(lengths)
    offset = whole.offset
    for index, stride in zip(view.indices, whole.strides, strict=True):
        offset += known.value(index.start) * stride
        for axis, step in index.moves:
            strides[axis] += step * stride
    return Layout(lengths, tuple(strides), offset, whole.turn_stride)


def dense(lengths: Sizes) -> Layout:
    return Layout(lengths, tuple(math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))))


def broadcast_to(layout: Layout, lengths: Sizes) -> Layout:
    """`layout`, broadcast to `lengths`. An axis of another length than its target may be 1 long, with stride 0."""
    strides: list[Expression] = [0] * (len(lengths) - len(layout.lengths))
    for own, stride, length in zip(layout.lengths, layout.strides, lengths[len(strides) :], strict=True):
        strides.append(stride if own == length != 1 else stride * sizes.minimum(sizes.maximum(own - 1, 0), 1))
    return layout._replace(lengths=lengths, strides=tuple(strides))


def _reshaped(whole: Layout, lengths: Sizes) -> Sizes:
    """The strides after a reshape.

    The axes at either end stay as they are. Those between them lie end to end, as `StaticMemory` has made sure.
    """
    if whole.strides == broadcast_to(dense(whole.lengths), whole.lengths).strides:
        return dense(lengths).strides
    before = [pair for pair in zip(whole.lengths, whole.strides, strict=True) if pair[0] != 1]
    moving = [axis for axis, length in enumerate(lengths) if length != 1]
    strides: list[Expression] = [0] * len(lengths)
    for end in (0, -1):
        while before and moving and before[end][0] == lengths[moving[end]]:
            strides[moving.pop(end)] = before.pop(end)[1]
    unit = before[-1][1] if before else 0
    for axis in reversed(moving):
        strides[axis] = unit
        unit = unit * lengths[axis]
    return tuple(strides)
