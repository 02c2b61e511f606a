"""The logarithms, and what is built on them: the inverse hyperbolic functions."""

import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import copysign, equal, flushable, fma, rsqrt, signed, sqrt, usually
from opwright.ir.functions.exponential import LN2
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.scaling import ldexp, nearest_exponent
from opwright.ir.functions.table import function
from opwright.ir.node import Node, Operand, bitcast, cast, constant, where

# With s = f / (2 + f), log(1 + f) = 2 atanh(s), whose series has odd powers only.
ATANH_TAIL = Fit(
    "twice_atanh",
    target=lambda mp, s: 2 * mp.atanh(s),
    head=lambda s: 2 * s,
    scale=lambda s: s**3,
    even=True,
    interval=(0, 0.1716),
    terms=(3, 7),
)


def _from_bits(pattern: Node, dtype: DType) -> tuple[Node, Node]:
    """k and log(1 + f) of the positive number with these bits, whose exponent field may have gone below 1."""
    digits = dtypes.finfo(dtype).nmant
    root_half = bits.as_integer(constant(math.sqrt(0.5), dtype))

    # The number is 2^k (1 + f), with 1 + f in [√½, √2).
    offset = pattern - root_half
    k = cast(cast(offset >> digits, dtypes.int32), dtype)
    f = bitcast((offset & (2**digits - 1)) + root_half, dtype) - 1

    s = f / (2 + f)
    z = s * s
    return k, fma(s, fma(z, ATANH_TAIL(z), -f), f)  # 2s = f - s f, and f is exact


def _logarithm(x: Node, combine: Callable[[Node, Node], Node]) -> Node:
    digits = bits.mantissa_bits(x)
    pattern = bits.as_integer(x)
    scaled = bits.as_integer(x * 2.0**digits) - (digits << digits)
    is_subnormal = x < float(dtypes.finfo(x.dtype).smallest_normal)
    finite = combine(*_from_bits(where(is_subnormal, scaled, pattern), x.dtype))
    general = where(equal(x, 0), -math.inf, where(x < 0, math.nan, where(x < math.inf, finite, x)))

    # One step up in the exponent wraps infinity and NaN to the negative integers, where negative numbers are already.
    not_normal = pattern + (1 << digits) < (2 << digits)
    return usually(not_normal, combine(*_from_bits(pattern, x.dtype)), general)


@function(np.log, lambda x, y: (1 / x,), max_ulp=1.5)
def log(x: Node) -> Node:
    return _logarithm(x, lambda k, near: fma(k, LN2, near))


@function(np.log2, lambda x, y: (1 / LN2 / x,), max_ulp=2.5)
def log2(x: Node) -> Node:
    return _logarithm(x, lambda k, near: fma(near, 1 / LN2, k))


@log2.otherwise
def _log2_from_log(x: Node) -> Node:
    """The exponent is taken apart, so that a power of two gives it exactly."""
    k = nearest_exponent(abs(x))
    return fma(flushable(log(ldexp(x, -k))), 1 / LN2, k)


@function(np.log10, lambda x, y: (1 / math.log(10) / x,), max_ulp=2.5)
def log10(x: Node) -> Node:
    """log10(2) is taken in two parts, so that a power of ten gives its exponent exactly."""
    high = math.floor(math.log10(2) * 2**12) / 2**12
    low = float(Decimal(2).log10() - Decimal(high))
    log10_of_e = float(1 / Decimal(10).ln())  # 1 / math.log(10) is more than 1 ULP off
    return _logarithm(x, lambda k, near: fma(k, high, fma(near, log10_of_e, k * low)))


log10.otherwise(lambda x: log2(x) * math.log10(2))


@function(np.log1p, lambda x, y: (1 / (1 + x),), max_ulp=2)
def log1p(x: Node) -> Node:
    rounded = 1 + x
    lost = flushable((x - (rounded - 1)) / rounded)  # what the sum dropped, times the slope of log there
    return where(equal(rounded, 1), x, log(rounded) + where(abs(lost) < 1, lost, 0))  # `lost` is NaN at -1 and inf


def _log1p_or_log_of_twice(small: Node, x: Node) -> Node:
    """log1p of `small`, unless x is so large that `small` may have overflowed and is 2x anyway."""
    large = x > 2.0**28
    return log1p(where(large, x - 1, small)) + where(large, constant(LN2, x.dtype), 0)


def _asinh_slope(x: Node, result: Node) -> tuple[Operand]:
    return (where(abs(x) > 2.0**28, 1 / abs(x), rsqrt(fma(x, x, 1))),)


@function(np.arcsinh, _asinh_slope, max_ulp=3)
def asinh(x: Node) -> Node:
    size = abs(x)
    z = x * x
    return signed(_log1p_or_log_of_twice(size + flushable(z / (1 + sqrt(1 + z))), size), x)


@function(np.arccosh, lambda x, y: (rsqrt(x - 1) * rsqrt(x + 1),), max_ulp=3)
def acosh(x: Node) -> Node:
    t = x - 1
    return where(x < 1, math.nan, _log1p_or_log_of_twice(t + flushable(sqrt(fma(t, t, t + t))), x))


@function(np.arctanh, lambda x, y: (1 / ((1 - x) * (1 + x)),), max_ulp=3)
def atanh(x: Node) -> Node:
    size = abs(x)
    return copysign(0.5 * log1p((size + size) / (1 - size)), x)
