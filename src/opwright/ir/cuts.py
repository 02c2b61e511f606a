"""Views and joins, moved out to where memory is read and written, so that neither costs a pass of its own."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from opwright.ir.node import Apply, Blank, Join, Node, Reindex, beneath_widening, cast
from opwright.ir.symbols import Cut, Piece, Reshape, Shape, View, even_cut
from opwright.ir.walks import TENSORS, rewrite, walk


def viewed(node: Node, view: View) -> Node:
    """`node` through `view`. The fuser will see to a reshape, and any other view goes to the tensors at once."""
    if isinstance(view, Reshape) and node.shape:
        narrow = beneath_widening(node)  # so that a copy, if it needs one, is no wider than it must be
        return cast(Reindex(narrow.dtype, narrow, view), node.dtype)
    return on_views(node, view)


def on_views(node: Node, view: View) -> Node:
    """The same arithmetic on views of the tensors that `node` reads."""

    def leaf(tensor: Node) -> Node:
        if isinstance(tensor, Blank):
            return Blank(tensor.dtype, tensor.value, view.shape)
        if isinstance(tensor, Join) and isinstance(view, Piece) and tensor.cut == view.cut:
            return tensor.parts[view.place]
        return Reindex(tensor.dtype, tensor, view)

    leaves = [n for n in walk([node], stop=TENSORS) if n in TENSORS or isinstance(n, Blank)]
    return rewrite([node], given={tensor: leaf(tensor) if tensor.shape else tensor for tensor in leaves})[0]


def pushed_in(node: Node) -> Node:
    """`node`, unless it views something that is no longer a tensor in memory."""
    return viewed(node.source, node.view) if isinstance(node, Reindex) and node.source not in TENSORS else node


def with_joins_last(nodes: Sequence[Node], are_equal: Callable[[Shape, Shape], bool] = operator.eq) -> dict[Node, Node]:
    """What stands for each of `nodes` once arithmetic on a join has become a join of arithmetic."""

    def joined(node: Node) -> Node:
        if not isinstance(node, Apply) or not (cut := _common_cut(node, are_equal)):
            return node
        return Join(node.dtype, tuple(node.with_sources(_part(a, p) for a in node.args) for p in cut.pieces), cut)

    return dict(zip(nodes, rewrite(nodes, joined), strict=True))


def _part(node: Node, piece: Piece) -> Node:
    if isinstance(node, Join) and _same_places(node.cut, piece.cut):
        return node.parts[piece.place]
    return viewed(node, piece)


def _same_places(a: Cut, b: Cut) -> bool:
    """Broadcasting leaves an axis alone if that counts from the end and is longer than 1."""
    from_end = isinstance(a.axis, int) and a.axis < 0 and a.axis == b.axis
    return (a.axis, a.shapes) == (b.axis, b.shapes) or (
        from_end and a.is_even and b.is_even and len(a.shapes) == len(b.shapes) > 1
    )


def _common_cut(node: Apply, are_equal: Callable[[Shape, Shape], bool]) -> Cut | None:
    """The cut of `node` whose pieces are those of a join among its arguments."""
    for join in (arg for arg in node.args if isinstance(arg, Join)):
        if are_equal(node.shape, join.shape):
            return replace(join.cut, whole=node.shape)
        if _same_places(join.cut, cut := even_cut(node.shape, join.cut.axis, len(join.parts))):
            return cut
    return None
