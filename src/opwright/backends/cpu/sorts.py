"""Sorts by way of NumPy, whose vectorised sort of integers is quick but not stable.

So a key of up to 32 bits has its index put in the low half of an int64, and then no two keys are equal.
"""

import ctypes
import functools
import math
from dataclasses import dataclass

import numpy as np

from opwright import dtypes
from opwright.backends.cpu.host_program import Table
from opwright.dtypes import Array
from opwright.ir.functions import bits
from opwright.ir.node import Node, Position, apply, cast, where
from opwright.ir.program import Program
from opwright.ir.routines import Order
from opwright.ir.shapes import Shapes
from opwright.native import jit

_INDEX_BITS = 32


@dataclass(frozen=True, eq=False, repr=False)
class _PackedOrder(Order):
    """A sort whose keys hold their own indices, and are sorted in place."""


@functools.lru_cache(maxsize=1024)
def with_sort_keys(program: Program) -> Program:
    """The program with each sort made an ascending sort of int64 keys."""

    def rule(_: Node, node: Node) -> Node:
        if not isinstance(node, Order):
            return node
        keys = _signed_keys(node.args[0])
        wide = cast(apply("invert", keys) if node.is_descending else keys, dtypes.int64)
        if keys.dtype == dtypes.int64:
            return Order(node.dtype, (wide,), node.of, False)
        packed = (wide << _INDEX_BITS) | Position(dtypes.int64, keys.shape, (-1,))
        return _PackedOrder(node.dtype, (packed,), node.of, False)

    return program.rewritten(rule) if any(isinstance(node, Order) for node in program.nodes) else program


def _signed_keys(x: Node) -> Node:
    """Integers in the same order. The zeros are equal, and so are the NaNs."""
    if x.dtype in dtypes.FLOATS:
        wide = cast(x, dtypes.widened(x.dtype))
        size = bits.as_integer(abs(wide))
        return where(apply("equal", wide, wide), where(wide < 0, -size, size), math.inf)
    if x.dtype.kind == "u" and x.dtype.itemsize >= 4:
        top_bit = 1 << (8 * x.dtype.itemsize - 1)
        return cast(x ^ top_bit, np.dtype(f"i{x.dtype.itemsize}"))
    return x if x.dtype == dtypes.int64 else cast(x, dtypes.int32)


def lowered(order: Order, shapes: Shapes, table: Table) -> dict[str, int]:
    *outer, length = shapes[order.args[0].shape]
    function = _sort_packed if isinstance(order, _PackedOrder) else _sort
    return {"words": table.array([math.prod(outer), length, shapes[order.of][-1]]), "python": id(function)}


def _arrays(words: int, pointers: int) -> tuple[Array, Array]:
    rows, length, wanted = (ctypes.c_int64 * 3).from_address(words)
    keys, indices = (ctypes.POINTER(ctypes.c_int64) * 2).from_address(pointers)
    return np.ctypeslib.as_array(keys, (rows, length)), np.ctypeslib.as_array(indices, (rows, wanted))


@jit.forever
def _sort(words: int, pointers: int) -> None:
    keys, indices = _arrays(words, pointers)
    indices[...] = np.argsort(keys, kind="stable")[:, : indices.shape[1]]


@jit.forever
def _sort_packed(words: int, pointers: int) -> None:
    keys, indices = _arrays(words, pointers)
    wanted = indices.shape[1]
    if 4 * wanted < keys.shape[1] and keys.shape[1] > 256:
        keys.partition(wanted - 1)
        keys = keys[:, :wanted]
    keys.sort()
    np.bitwise_and(keys[:, :wanted], 2**_INDEX_BITS - 1, out=indices)
