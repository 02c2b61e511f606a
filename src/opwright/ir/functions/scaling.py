"""Exact scaling by powers of two."""

import math

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.table import function
from opwright.ir.node import Node, apply, cast, constant, where


def reach(x: Node) -> int:
    """The largest |k| that `ldexp` takes. From there on, a number near 1 becomes 0 or infinite."""
    return bits.bias(x) + bits.mantissa_bits(x) + 4


@function(lambda x, k: np.ldexp(x, np.nan_to_num(k).astype(np.int32)), lambda x, k, y: (apply("ldexp", 1, k), 0))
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


def _unit_scale_reference(x: dtypes.Array) -> dtypes.Array:
    least = np.finfo(x.dtype).smallest_normal
    clamped = np.fmin(np.maximum(np.abs(x), least), 1 / least)
    return np.asarray(np.ldexp(np.ones_like(clamped), 1 - np.frexp(clamped)[1]))


@function(_unit_scale_reference)
def unit_scale(x: Node) -> Node:
    """The power of two that takes |x| into [1, 2), or as near as one can whose inverse is a normal number too."""
    stored = bits.as_integer(abs(x)) >> bits.mantissa_bits(x)
    clamped = apply("minimum", apply("maximum", stored, 1), 2 * bits.bias(x) - 1)
    return bits.from_exponent(2 * bits.bias(x) - clamped, x)


@unit_scale.otherwise
def _unit_scale_from_log(x: Node) -> Node:
    """Just below a power of two, the logarithm's rounding may halve the scale."""
    exponent = apply("floor", apply("log2", abs(x)))
    most = bits.bias(x) - 1
    return apply("exp2", -apply("minimum", apply("maximum", exponent, -most), most))
