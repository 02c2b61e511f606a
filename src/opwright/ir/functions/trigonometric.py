"""asin."""

import math

import numpy as np

from opwright.ir.functions.arithmetic import at_most, signed, fma, rsqrt, sqrt
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, constant, where

ASIN_TAIL = Fit(
    "asin",
    target=lambda mp, x: mp.asin(x),
    head=lambda x: x,
    scale=lambda x: x**3,
    even=True,
    interval=(0, 0.5),
    terms=(5, 12),
)


@function(np.arcsin, lambda x, y: (rsqrt((1 - x) * (1 + x)),), max_ulp=2)
def asin(x: Node) -> Node:
    # Above ½, asin(a) = π/2 - 2 asin(√z) with z = (1 - a) / 2. Below ½, z = a² is the smaller of the two.
    size = abs(x)
    z = at_most(fma(size, -0.5, 0.5), x * x)
    far = size > 0.5
    leading = where(far, -2 * sqrt(z), size)

    # π/2 is split so that the head is never in a higher binade than the result, where it would round more coarsely.
    high = 99 / 64
    low = (math.pi / 2 - high) + math.cos(math.pi / 2)  # the cosine is what float64 drops of π/2
    head = leading + where(far, constant(high, x.dtype), 0)
    return signed(head + fma(leading * z, ASIN_TAIL(z), where(far, constant(low, x.dtype), 0)), x)
