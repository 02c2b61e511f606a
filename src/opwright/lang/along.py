"""The functions of the language that work along axes: reductions, splitting and joining."""

from collections.abc import Sequence

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import node as nodes
from opwright.ir.cuts import viewed
from opwright.ir.node import Extent, Join, Position, Reduce
from opwright.ir.symbols import Axes, Shape, even_cut, joining
from opwright.lang.tensor import Tensor, Value, as_axis, computed_in, lift, operands
from opwright.lang.trace import current, mistake

MAX_PARTS = 16

Along = int | tuple[int, ...] | None


def sum(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The sum along `axis`, or of all elements. Bools and integers sum to int64."""
    tensor = lift(x)
    return _reduce("add", tensor if tensor.dtype in dtypes.FLOATS else tensor.astype(dtypes.int64), axis, keepdims)


def mean(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements. That of no elements is NaN."""
    tensor = lift(x)
    count = Tensor(Extent(dtypes.int64, tensor._node.shape, _axes(axis)), dtypes.int64, weak=True)
    return sum(tensor, axis, keepdims) / count


def max(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The largest element along `axis`, or of all, and NaN if any is."""
    return _reduce("maximum", lift(x), axis, keepdims)


def min(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The smallest element along `axis`, or of all, and NaN if any is."""
    return _reduce("minimum", lift(x), axis, keepdims)


def argmax(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first largest element or NaN. Along several axes, it counts in C order."""
    return _first(lift(x), max(x, axis, keepdims=True), axis, keepdims)


def argmin(x: Value, axis: Along = None, keepdims: bool = False) -> Tensor:
    """The same for the first smallest element or NaN."""
    return _first(lift(x), min(x, axis, keepdims=True), axis, keepdims)


def split(x: Value, parts: int, axis: int = 0) -> list[Tensor]:
    """`x` in that many equal parts. A call is refused if they do not divide the axis."""
    tensor = lift(x)
    if type(parts) is not int or not 0 < parts <= MAX_PARTS:
        raise mistake(f"ow.split cannot make {brief(parts)} parts.", f"Give a Python int from 1 to {MAX_PARTS}.")
    pieces = even_cut(_shaped("ow.split", tensor._node), as_axis(axis), parts).pieces
    return [Tensor(viewed(tensor._node, piece), tensor.dtype, weak=tensor._weak) for piece in pieces]


def concatenate(tensors: Sequence[Value], axis: int = 0) -> Tensor:
    """The tensors end to end. They must have one length along every other axis."""
    if not isinstance(tensors, list | tuple) or not 0 < len(tensors) <= MAX_PARTS:
        raise mistake(f"ow.concatenate cannot join {brief(tensors)}.", f"Give a list of 1 to {MAX_PARTS} tensors.")
    parts, dtype, weak = operands(tensors)
    cut = joining(tuple(_shaped("ow.concatenate", part) for part in parts), as_axis(axis))
    return Tensor(Join(parts[0].dtype, tuple(parts), cut), dtype, weak=weak)


def _shaped(user: str, node: nodes.Node) -> Shape:
    if not node.shape:
        raise mistake(f"{user} needs tensors that have axes, but this is a single number.", "Pass a whole tensor.")
    return node.shape


def _axes(axis: Along) -> Axes:
    return None if axis is None else tuple(map(as_axis, axis if isinstance(axis, tuple | list) else [axis]))


def _reduce(op: str, x: Tensor, axis: Along, keepdims: bool) -> Tensor:
    dtype = dtypes.uint8 if x.dtype == dtypes.bool_ else dtypes.widened(x.dtype)
    result = Reduce(dtype, op, nodes.cast(x._node, dtype), _axes(axis), bool(keepdims))
    current().note(result)
    return Tensor(nodes.cast(result, computed_in(x.dtype)), x.dtype, weak=x._weak)


def _first(x: Tensor, best: Tensor, axis: Along, keepdims: bool) -> Tensor:
    found = (x == best) | (x != x) if x.dtype in dtypes.FLOATS else x == best
    where = dtypes.int64, x._node.shape, _axes(axis)
    return min(Tensor(nodes.where(found._node, Position(*where), Extent(*where)), dtypes.int64), axis, keepdims)
