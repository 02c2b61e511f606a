"""The functions of the language that work along axes: reductions, splitting, joining and transposing."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import node as nodes
from opwright.ir.cuts import viewed
from opwright.ir.jumps import Seam
from opwright.ir.node import Extent, Join, Node, Position, Reduce
from opwright.ir.symbols import Axes, Shape, even_cut, joining, permuting
from opwright.language import functions
from opwright.language.promotion import Typed, combined, converted, result
from opwright.language.tensor import Tensor, Value, as_axis, extent, lift, typed
from opwright.language.trace import current, mistake

MAX_PARTS = 16
HEADROOM = 2.0**40  # more than the number of elements of any tensor

AxisChoice = int | tuple[int, ...] | None


def sum(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The sum along `axis`, or of all elements. Bools and integers sum to int64."""
    tensor = lift(x)
    return _reduce("add", tensor if tensor.dtype in dtypes.FLOATS else tensor.astype(dtypes.int64), axis, keepdims)


def mean(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements. That of no elements is NaN."""
    tensor = lift(x)
    count, value = extent(tensor._node.shape, _axes(axis)), tensor._value
    if value.dtype in (dtypes.int64, dtypes.uint64):
        exact = _unwrapped_sum(tensor, axis, keepdims) / count
        return Tensor(Typed(nodes.cast(exact._node, dtypes.float32), dtypes.float32, double=exact._node))
    if value.dtype not in dtypes.FLOATS:
        if value.dtype.itemsize == 4:
            functions.require(count <= 2**31)  # so that the sum fits in int64
        return sum(tensor, axis, keepdims) / count

    def build(dtype: dtypes.DType) -> Node:
        """A second sum, of terms that are scaled down, serves where the plain one overflows."""
        terms = nodes.cast(converted(value, dtype), dtypes.widened(dtype))
        total, scaled = (_reduced("add", x, axis, keepdims) for x in (terms, terms * (1 / HEADROOM)))
        n = nodes.cast(count._node, terms.dtype)
        found = nodes.where(abs(total) < Seam(total.dtype, math.inf), total / n, scaled / n * HEADROOM)
        return nodes.cast(nodes.differentiated_as(found, total / n), dtype)

    current().note(_reduced("add", nodes.cast(value.node, dtypes.widened(value.dtype)), axis, keepdims))
    return Tensor(result([value], value.dtype, build))


def _unwrapped_sum(x: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    """The sum of 64-bit integers as a float64. A sum of floats tells how often that of the integers has wrapped."""
    wrapped = sum(x, axis, keepdims).astype(dtypes.float64)
    turns = functions.round((sum(x.astype(dtypes.float64), axis, keepdims) - wrapped) * 2.0**-64)
    return wrapped + turns * 2.0**64


def max(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The largest element along `axis`, or of all, and NaN if any is."""
    return _reduce("maximum", lift(x), axis, keepdims)


def min(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The smallest element along `axis`, or of all, and NaN if any is."""
    return _reduce("minimum", lift(x), axis, keepdims)


def argmax(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first largest element or NaN. Along several axes, it counts in C order."""
    return _first(lift(x), max(x, axis, keepdims=True), axis, keepdims)


def argmin(x: Value, axis: AxisChoice = None, keepdims: bool = False) -> Tensor:
    """The same for the first smallest element or NaN."""
    return _first(lift(x), min(x, axis, keepdims=True), axis, keepdims)


def split(x: Value, parts: int, axis: int = 0) -> list[Tensor]:
    """`x` in that many equal parts. A call is refused if they do not divide the axis."""
    tensor = lift(x)
    if type(parts) is not int or not 0 < parts <= MAX_PARTS:
        raise mistake(f"ow.split cannot make {brief(parts)} parts.", f"Give a Python int from 1 to {MAX_PARTS}.")
    pieces = even_cut(_shaped("ow.split", tensor._node), as_axis(axis), parts).pieces
    return tensor._divided([tensor._value.mapped(functools.partial(viewed, view=piece)) for piece in pieces])


def concatenate(tensors: Sequence[Value], axis: int = 0) -> Tensor:
    """The tensors end to end. They must have one length along every other axis."""
    if not isinstance(tensors, list | tuple) or not 0 < len(tensors) <= MAX_PARTS:
        raise mistake(f"ow.concatenate cannot join {brief(tensors)}.", f"Give a list of 1 to {MAX_PARTS} tensors.")
    values = [typed(tensor) for tensor in tensors]
    cut = joining(tuple(_shaped("ow.concatenate", value.node) for value in values), as_axis(axis))
    return Tensor(combined(lambda *parts: Join(parts[0].dtype, parts, cut), values))


def transpose(x: Value, axes: Sequence[int]) -> Tensor:
    """`x` with these of its axes in turn. A call is refused unless `x` has just that many."""
    tensor = lift(x)
    is_list = isinstance(axes, list | tuple) and all(
        type(axis) is int and -len(axes) <= axis < len(axes) for axis in axes
    )
    if not is_list or not axes or len({axis % len(axes) for axis in axes}) < len(axes):
        raise mistake(f"ow.transpose cannot order the axes as {brief(axes)}.", "Name each axis once, as in (0, 2, 1).")
    view = permuting(_shaped("ow.transpose", tensor._node), tuple(axis % len(axes) for axis in axes))
    return tensor._divided([tensor._value.mapped(functools.partial(viewed, view=view))])[0]


def _shaped(user: str, node: nodes.Node) -> Shape:
    if not node.shape:
        raise mistake(f"{user} needs tensors that have axes, but this is a single number.", "Pass a whole tensor.")
    return node.shape


def _axes(axis: AxisChoice) -> Axes:
    return None if axis is None else tuple(map(as_axis, axis if isinstance(axis, tuple | list) else [axis]))


def _reduce(op: str, x: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    def build(dtype: dtypes.DType) -> Node:
        return nodes.cast(_reduced(op, converted(x._value, dtype), axis, keepdims), dtype)

    current().note(_reduced(op, x._node, axis, keepdims))
    return Tensor(result([x._value], x.dtype, build))


def _reduced(op: str, x: Node, axis: AxisChoice, keepdims: bool) -> Node:
    if not isinstance(keepdims, int | np.integer | np.bool_ | None):
        raise mistake(f"keepdims is {brief(keepdims)}.", "Give True or False. For another dtype, use x.astype(dtype).")
    dtype = dtypes.uint8 if x.dtype == dtypes.bool_ else dtypes.widened(x.dtype)
    return Reduce(dtype, op, nodes.cast(x, dtype), _axes(axis), bool(keepdims))


def _first(x: Tensor, best: Tensor, axis: AxisChoice, keepdims: bool) -> Tensor:
    found = (x == best) | (x != x) if x.dtype in dtypes.FLOATS else x == best
    where = dtypes.int64, x._node.shape, _axes(axis)
    return min(Tensor(Typed(nodes.where(found._node, Position(*where), Extent(*where)), dtypes.int64)), axis, keepdims)
