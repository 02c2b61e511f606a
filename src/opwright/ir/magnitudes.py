"""How large a float can get, as far as a few steps back to tensors of narrow dtypes show."""

import math

import numpy as np

from opwright import dtypes
from opwright.ir.node import Apply, Constant, Extent, Node, Reduce, beneath_widening

_MOST_STEPS = 10


def largest_finite(node: Node, steps: int = _MOST_STEPS) -> float:
    """A bound on |node|, for the values that do not come from an infinity."""
    node = beneath_widening(node)
    if isinstance(node, Constant):
        return math.inf if math.isnan(node.value) else abs(node.value)
    if node.dtype == dtypes.float16:
        return float(np.finfo(np.float16).max)
    if not isinstance(node, Apply) or not steps:
        return math.inf
    match node:
        case Apply(op="divide", args=(Reduce(op="add") as total, Apply(op="cast", args=(Extent() as count,)))):
            is_mean = count.of == total.source.shape and count.axes == total.axes
            if is_mean:
                return largest_finite(total.source, steps - 1)
        case Apply(op="negative" | "abs" | "add" | "subtract" | "maximum" | "minimum"):
            return sum(largest_finite(arg, steps - 1) for arg in node.args)
        case Apply(op="multiply"):
            return math.prod(max(largest_finite(arg, steps - 1), 1) for arg in node.args)
    return math.inf
