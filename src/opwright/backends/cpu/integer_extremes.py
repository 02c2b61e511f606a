"""Reduces floats to their largest or smallest by way of integers in the same order, which is several times as quick.

The instruction for floats heeds neither NaN nor the sign of 0, and making up for that takes five more.
"""

import functools
import math

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import not_equal
from opwright.ir.node import Apply, Node, Reduce, bitcast, where
from opwright.ir.program import Program


@functools.lru_cache(maxsize=1024)
def with_integer_extremes(program: Program) -> Program:
    return program.rewritten(lambda _, node: _by_integers(node))


def _by_integers(node: Node) -> Node:
    if not isinstance(node, Reduce) or node.op == "add" or node.dtype not in dtypes.FLOATS:
        return node
    pattern = bits.as_integer(node.source)

    def reduced(keys: Node) -> Node:
        return Reduce(keys.dtype, node.op, keys, node.axes, node.keepdims)

    if node.op == "maximum" and isinstance(node.source, Apply) and node.source.op == "abs":
        found = reduced(pattern)
    else:  # the NaNs of one sign lie at the losing end, until this step wraps them round
        step = (2 ** bits.mantissa_bits(node) - 1) * (-1 if node.op == "maximum" else 1)
        found = _mirrored(reduced(_mirrored(pattern) + step) - step)
    value = bitcast(found, node.dtype)
    return where(not_equal(value, value), math.nan, value)  # the default NaN, which `Bfloat16Lanes` expects


def _mirrored(pattern: Node) -> Node:
    """Turns the order of the negative numbers round. It is its own inverse."""
    limits = np.iinfo(pattern.dtype)
    return pattern ^ ((pattern >> (limits.bits - 1)) & limits.max)
