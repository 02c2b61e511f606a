"""Takes the 64-bit dtypes out of a graph. They come mostly from Python's own numbers, as in `where(c, 1, 0)`."""

import itertools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from opwright.backends.ascend.rewrites.nodes import SATURATED
from opwright.dtypes import INTEGERS, bool_, float32, float64, int32, int64
from opwright.ir.node import COMPARISONS, Apply, Constant, Node, Parameter, cast, constant
from opwright.ir.walks import walk

Bounds = tuple[float, float]

_INT32: Bounds = (-(2**31), 2**31 - 1)
_AT_CORNERS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "maximum": max,
    "minimum": min,
}


def narrowed(roots: Sequence[Node]) -> list[Node]:
    """Each float64 becomes a float32, and an int64 becomes an int32 where its values are sure to fit."""
    new: dict[Node, Node] = {}
    bounds: dict[Node, Bounds] = {}
    for node in walk(roots):
        if found := _bounds(node, bounds):
            bounds[node] = found
        dtype = node.dtype
        if dtype == float64:
            dtype = float32
        elif dtype == int64 and found:
            dtype = int32
        if isinstance(node, Constant):
            new[node] = constant(node.value, dtype)
        elif isinstance(node, Parameter):
            new[node] = Parameter(dtype, node.name)
        elif not isinstance(node, Apply):
            new[node] = node
        elif node.op == "cast" or (node.op == SATURATED and new[node.args[0]].dtype == int32):
            new[node] = cast(new[node.args[0]], dtype)
        else:
            wide = dtype == int64 or (node.op in COMPARISONS and any(new[arg].dtype == int64 for arg in node.args))
            args = [cast(new[arg], int64) if wide and arg.dtype == int64 else new[arg] for arg in node.args]
            new[node] = Apply(dtype, node.op, tuple(args))
    return [new[root] for root in roots]


def _bounds(node: Node, known: dict[Node, Bounds]) -> Bounds | None:
    """The least and the greatest value of an integer, if int32 holds them."""
    if node.dtype == bool_:
        return 0, 1
    if node.dtype not in INTEGERS:
        return None
    if isinstance(node, Constant):
        corners = [node.value]
    elif node.dtype != int64:
        corners = [np.iinfo(node.dtype).min, np.iinfo(node.dtype).max]
    elif not isinstance(node, Apply) or not all(arg in known for arg in node.args):
        return None
    elif node.op in ("cast", "where"):
        corners = [edge for arg in node.args[-2:] for edge in known[arg]]
    elif node.op in _AT_CORNERS:
        corners = [_AT_CORNERS[node.op](*edges) for edges in itertools.product(*(known[arg] for arg in node.args))]
    else:
        return None
    return (min(corners), max(corners)) if _INT32[0] <= min(corners) and max(corners) <= _INT32[1] else None
