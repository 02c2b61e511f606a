"""Exact scaling by powers of two, for the expansions of back ends that have their own exp and log."""

import math

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.table import function
from opwright.ir.node import Node, cast, constant, where


def reach(x: Node) -> int:
    """The largest |k| that `ldexp` takes. From there on, a number near 1 becomes 0 or infinite."""
    return bits.bias(x) + bits.mantissa_bits(x) + 4


@function(lambda x, k: np.ldexp(x, np.nan_to_num(k).astype(np.int32)))
def ldexp(x: Node, k: Node) -> Node:
    """x 2^k, for a whole k within `reach`. 2^k itself may be out of range, so it is applied in two halves."""
    stored = bits.as_integer(k + (bits.rounder(x) + 2 * bits.bias(x)))
    half = stored >> 1
    return x * bits.from_exponent(half, x) * bits.from_exponent(stored - half, x)


@function(lambda size: np.frexp(size * math.sqrt(0.5))[1].astype(size.dtype))
def nearest_exponent(size: Node) -> Node:
    """The k for which size / 2^k lies in [√½, √2). For 0, infinity and NaN it is some k within `reach`."""
    digits = bits.mantissa_bits(size)
    is_subnormal = size < float(dtypes.finfo(size.dtype).smallest_normal)
    normal = where(is_subnormal, size * 2.0**digits, size)
    offset = bits.as_integer(normal) - bits.as_integer(constant(math.sqrt(0.5), size.dtype))
    k = cast(cast(offset >> digits, dtypes.int32), size.dtype)
    return where(is_subnormal, k - digits, k)
