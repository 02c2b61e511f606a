"""log and log1p."""

import math

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import at_least, equal, fma
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, bitcast, cast, constant, where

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


@function(np.log, lambda x, y: (1 / x,), max_ulp=1.5)
def log(x: Node) -> Node:
    digits = bits.mantissa_bits(x)
    limits = dtypes.finfo(x.dtype)
    scaled = bits.as_integer(x * 2.0**digits) - (digits << digits)  # a subnormal, with an exponent that may be negative
    normal = where(x < float(limits.smallest_normal), scaled, bits.as_integer(x))

    # x = 2^k (1 + f), with 1 + f in [√½, √2).
    root_half = bits.as_integer(constant(math.sqrt(0.5), x.dtype))
    offset = normal - root_half
    k = cast(cast(offset >> digits, dtypes.int32), x.dtype)
    f = bitcast((offset & (2**digits - 1)) + root_half, x.dtype) - 1

    s = f / (2 + f)
    z = s * s
    near = fma(s, fma(z, ATANH_TAIL(z), -f), f)  # 2s = f - s f, and f is exact
    high, low = bits.ln2_parts(x.dtype)
    finite = fma(k, high, fma(k, low, near))
    unbounded = fma(x, 0.5, -float(limits.max))  # far below any logarithm, unless x is infinite or NaN
    return where(equal(x, 0), -math.inf, where(x < 0, math.nan, at_least(unbounded, finite)))


@function(np.log1p, lambda x, y: (1 / (1 + x),), max_ulp=2)
def log1p(x: Node) -> Node:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded  # what the sum dropped, times the slope of log there
    return where(equal(rounded, 1), x, log(rounded) + where(abs(lost) < 1, lost, 0))  # `lost` is NaN at -1 and inf
