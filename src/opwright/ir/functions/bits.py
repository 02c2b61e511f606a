"""What expansions need to know about the bits of float32 and float64."""

import math
from decimal import Decimal

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.node import Node, bitcast


def mantissa_bits(x: Node) -> int:
    return dtypes.finfo(x.dtype).nmant


def bias(x: Node) -> int:
    """What is added to the exponent when it is stored, which is also the largest exponent."""
    return dtypes.finfo(x.dtype).maxexp - 1


def as_integer(x: Node) -> Node:
    return bitcast(x, dtypes.int64 if x.dtype == dtypes.float64 else dtypes.int32)


def from_exponent(stored: Node, like: Node) -> Node:
    """The power of two whose stored exponent is in the low bits of the integer `stored`."""
    return bitcast(stored << mantissa_bits(like), like.dtype)


def rounder(x: Node) -> float:
    """Adding this to a small number rounds it to an integer, which then stands in the low bits of the sum."""
    return 1.5 * 2.0 ** mantissa_bits(x)


def ln2_parts(dtype: DType) -> tuple[float, float]:
    """ln 2 as a sum. The first part is short enough that its product with any exponent is exact."""
    kept = dtypes.finfo(dtype).nmant - dtypes.finfo(dtype).nexp - 1
    high = math.floor(math.ldexp(math.log(2), kept)) / 2**kept
    return high, float(Decimal(2).ln() - Decimal(high))
