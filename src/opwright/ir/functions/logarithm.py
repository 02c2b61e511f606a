"""log, log1p, and a power by way of them."""

import math

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import copysign, equal, floor, fma, not_equal, power, usually
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, apply, bitcast, cast, constant, where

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


def _from_bits(pattern: Node, dtype: DType) -> Node:
    """The logarithm of the positive number with these bits, whose exponent field may have gone below 1."""
    digits, root_half = dtypes.finfo(dtype).nmant, bits.as_integer(constant(math.sqrt(0.5), dtype))

    # The number is 2^k (1 + f), with 1 + f in [√½, √2).
    offset = pattern - root_half
    k = cast(cast(offset >> digits, dtypes.int32), dtype)
    f = bitcast((offset & (2**digits - 1)) + root_half, dtype) - 1

    s = f / (2 + f)
    z = s * s
    near = fma(s, fma(z, ATANH_TAIL(z), -f), f)  # 2s = f - s f, and f is exact
    return fma(k, math.log(2), near)


@function(np.log, lambda x, y: (1 / x,), max_ulp=1.5)
def log(x: Node) -> Node:
    digits, pattern = bits.mantissa_bits(x), bits.as_integer(x)
    scaled = bits.as_integer(x * 2.0**digits) - (digits << digits)
    finite = _from_bits(where(x < float(dtypes.finfo(x.dtype).smallest_normal), scaled, pattern), x.dtype)
    general = where(equal(x, 0), -math.inf, where(x < 0, math.nan, where(x < math.inf, finite, x)))

    # One step up in the exponent wraps infinity and NaN to the negative integers, where negative numbers are already.
    not_normal = pattern + (1 << digits) < (2 << digits)
    return usually(not_normal, _from_bits(pattern, x.dtype), general)


@function(np.log1p, lambda x, y: (1 / (1 + x),), max_ulp=2)
def log1p(x: Node) -> Node:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded  # what the sum dropped, times the slope of log there
    return where(equal(rounded, 1), x, log(rounded) + where(abs(lost) < 1, lost, 0))  # `lost` is NaN at -1 and inf


@power.otherwise
def _power_from_log(base: Node, exponent: Node) -> Node:
    """Its relative error is about |log of the result| roundings."""
    size = apply("exp", exponent * log(abs(base)))
    size = where(equal(abs(base), 1) & equal(abs(exponent), math.inf) | equal(base, 1) | equal(exponent, 0), 1, size)
    odd = equal(floor(exponent), exponent) & not_equal(floor(0.5 * exponent), 0.5 * exponent)
    undefined = not_equal(floor(exponent), exponent) & (base < 0) & (base > -math.inf)
    return where(odd, copysign(size, base), where(undefined, math.nan, size))
