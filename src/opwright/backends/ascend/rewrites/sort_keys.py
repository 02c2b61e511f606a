"""Turns each sort into sorts of float32 keys from the largest down, which is all that the instructions do."""

import math

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.rewrites.nodes import UNLESS_NEGATIVE, clipped
from opwright.dtypes import float32, int32, int64
from opwright.ir import indexed
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    Apply,
    Extent,
    Node,
    Position,
    apply,
    beneath_widening,
    bitcast,
    cast,
    stretched,
    where,
)
from opwright.ir.program import Program
from opwright.ir.routines import Order
from opwright.ir.symbols import Shape

# The sort instructions do not say where NaN goes, so it needs a number above infinity, and float32 has none to spare.
# Every number above this one moves down a step. The kernel stops if it meets this one, which is about 2.9e38.
_GAP_BITS = 0x7F5A3C97


def with_float_keys(program: Program, lengths: Lengths) -> Program:
    """Keys that a float32 cannot hold are sorted digit by digit, from the least significant one up."""
    ranks = {node: len(lengths.of(node.of)) for node in program.nodes if isinstance(node, Order)}

    def rule(old: Node, new: Node) -> Node:
        if not isinstance(new, Order):
            return new
        assert isinstance(old, Order)
        whole = new.args[0].shape
        order: Node | None = None
        *minor, major = (digit if new.is_descending else 0 - digit for digit in _digits(beneath_widening(new.args[0])))
        for digit, shape in [*((digit, whole) for digit in minor), (major, new.of)]:
            keys = stretched(digit, whole) if order is None else _along_rows(digit, order, whole, ranks[old])
            found = Order(int64, (keys,), shape, True)
            order = found if order is None else _along_rows(order, found, whole, ranks[old])
        assert order
        return order

    return program.rewritten(rule)


def _digits(keys: Node) -> list[Node]:
    """Numbers whose order is that of the keys, the least significant first. None is NaN or -0."""
    if keys.dtype == int64:
        return [cast(cast(part, int32), float32) for part in (keys & 0xFFFFFF, (keys >> 24) & 0xFFFFFF, keys >> 48)]
    if keys.dtype == int32:
        return [cast(keys & 0xFF, float32), cast(keys >> 8, float32)]
    wide = cast(keys, float32)
    if keys.dtype not in dtypes.FLOATS:
        return [wide]
    if keys.dtype in dtypes.HALVES:
        lowered = apply("minimum", wide, float(np.finfo(np.float32).max))
    else:
        bits = bitcast(wide, int32)
        beyond = apply("maximum", bits, 0) - _GAP_BITS
        margin = abs(cast(beyond, float32)) - 1
        moved = bits - clipped(beyond, 0, 1)
        lowered = bitcast(Apply(int32, UNLESS_NEGATIVE, (moved, margin)), float32)
    return [where(apply("equal", wide, wide), lowered + 0, math.inf)]


def _along_rows(table: Node, order: Node, whole: Shape, rank: int) -> Node:
    offset = order
    if rank > 1:
        offset = Position(int64, order.shape, tuple(range(rank - 1))) * Extent(int64, whole, (rank - 1,)) + order
    return indexed.take(stretched(table, whole), offset)
