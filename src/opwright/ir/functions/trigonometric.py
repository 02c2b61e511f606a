"""asin."""

import math
from fractions import Fraction

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.functions.arithmetic import fma, rsqrt, signed, sqrt
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, constant, where

ASIN_TAIL = Fit(
    "asin",
    target=lambda mp, x: mp.asin(x),
    head=lambda x: x,
    scale=lambda x: x**3,
    even=True,
    interval=(0, 0.541),  # above it, what is taken from π/2 is below 1, and so rounds no more coarsely than the result
    terms=(5, 13),
)


def _half_pi_factors(dtype: DType) -> tuple[float, float]:
    """Two floats whose exact product is far nearer to π/2 than any one float is."""
    exact = Fraction(math.pi / 2) + Fraction(math.cos(math.pi / 2))  # the cosine is what float64 drops of π/2
    firsts = [1 + steps * float(dtypes.finfo(dtype).eps) for steps in range(64)]
    pairs = [(first, dtypes.convert(float(exact / Fraction(first)), dtype).item()) for first in firsts]
    return min(pairs, key=lambda pair: abs(Fraction(pair[0]) * Fraction(pair[1]) - exact))


@function(np.arcsin, lambda x, y: (rsqrt((1 - x) * (1 + x)),), max_ulp=2)
def asin(x: Node) -> Node:
    # Far from 0, asin(a) = π/2 - 2 asin(√z) with z = (1 - a) / 2.
    size = abs(x)
    far = size > ASIN_TAIL.interval[1]
    z = where(far, fma(size, -0.5, 0.5), x * x)
    leading = where(far, -2 * sqrt(z), size)
    first, second = _half_pi_factors(x.dtype)
    series = fma(leading * z, ASIN_TAIL(z), leading)
    return signed(fma(where(far, constant(first, x.dtype), 0), second, series), x)
