"""Views and joins, moved out to where memory is read and written, so that neither costs a pass of its own."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from opwright.ir.node import Apply, Blank, Join, Node, Reindex, beneath_widening, cast
from opwright.ir.symbols import Cut, Piece, Reshape, Shape, View, even_cut
from opwright.ir.walks import TENSORS, rewrite, walk


def viewed(node: Node, view: View) -> Node:
    """`node` seen through `view`. A reshape is left for the fuser, and any other view moves to the tensors at once."""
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

    return rewrite([node], given={tensor: leaf(tensor) if tensor.shape else tensor for tensor in leaves_of(node)})[0]


def leaves_of(formula: Node) -> list[Node]:
    """The tensors that `formula` is computed from directly, and the blanks that lend it their shapes."""
    return [node for node in walk([formula], stop=TENSORS) if node in TENSORS or isinstance(node, Blank)]


def pushed_in(node: Node) -> Node:
    """If `node` views something that is no longer a tensor in memory, this moves the view to that formula's tensors."""
    return viewed(node.source, node.view) if isinstance(node, Reindex) and node.source not in TENSORS else node


def with_joins_last(nodes: Sequence[Node], are_equal: Callable[[Shape, Shape], bool] = operator.eq) -> dict[Node, Node]:
    """What stands for each of `nodes` once arithmetic on a join has become a join of arithmetic."""

    def joined(node: Node) -> Node:
        if not isinstance(node, Apply):
            return node
        cut = _common_cut(node, are_equal)
        if cut is None:
            return node
        parts = tuple(node.with_sources(_part(arg, piece) for arg in node.args) for piece in cut.pieces)
        return Join(node.dtype, parts, cut)

    return dict(zip(nodes, rewrite(nodes, joined), strict=True))


def _part(node: Node, piece: Piece) -> Node:
    if isinstance(node, Join) and _same_places(node.cut, piece.cut):
        return node.parts[piece.place]
    return viewed(node, piece)


def _same_places(a: Cut, b: Cut) -> bool:
    """Whether two cuts divide a tensor at the same places."""
    if (a.axis, a.shapes) == (b.axis, b.shapes):
        return True
    # Broadcasting leaves an axis alone if that counts from the end and is longer than 1.
    from_end = isinstance(a.axis, int) and a.axis < 0 and a.axis == b.axis
    return from_end and a.is_even and b.is_even and len(a.shapes) == len(b.shapes) > 1


def _common_cut(node: Apply, are_equal: Callable[[Shape, Shape], bool]) -> Cut | None:
    """The cut of `node` whose pieces are those of a join among its arguments."""
    for join in (arg for arg in node.args if isinstance(arg, Join)):
        if are_equal(node.shape, join.shape):
            return replace(join.cut, whole=node.shape)
        cut = even_cut(node.shape, join.cut.axis, len(join.parts))
        if _same_places(join.cut, cut):
            return cut
    return None
