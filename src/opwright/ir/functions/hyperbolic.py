"""sinh, cosh and tanh.

With |x| = k ln 2 + r and r in [0, ln 2), the addition theorems give sinh and cosh as sums of positive terms. Nothing
cancels, nothing is divided, small arguments need no path of their own, and nothing overflows before the result does.
"""

from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import at_most, copysign, floor, fma, minimum
from opwright.ir.functions.exponential import LN2, exp
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, where

SINH_TAIL = Fit(
    "sinh",
    target=lambda mp, r: mp.sinh(r),
    head=lambda r: r,
    scale=lambda r: r**3,
    even=True,
    interval=(0, 0.694),
    terms=(3, 6),
)
COSH_TAIL = Fit(
    "cosh",
    target=lambda mp, r: mp.cosh(r),
    head=lambda r: 1,
    scale=lambda r: r**2,
    even=True,
    interval=(0, 0.694),
    terms=(3, 6),
)
TANH_TAIL = Fit(
    "tanh",
    target=lambda mp, x: mp.tanh(x),
    head=lambda x: x,
    scale=lambda x: x**3,
    even=True,
    interval=(0, 0.625),
    terms=(5, 11),
)


class _Split(NamedTuple):
    """|x| = k ln 2 + r_high + r_low, where r_high is exact."""

    k: Node  # as an integer
    r_high: Node
    r_low: Node


def _split(x: Node, largest_k: int) -> _Split:
    """Where k is held at its limit, r grows instead, and overflows the polynomials if the result must overflow."""
    size = abs(x)
    k = floor(at_most(size * (1 / LN2), largest_k))
    high, low = bits.ln2_parts(x.dtype)
    return _Split(bits.whole_number(k), fma(k, -high, size), k * -low)


def _at_multiple(k: Node, x: Node) -> tuple[Node, Node]:
    """sinh and cosh of k ln 2."""
    rising = bits.from_exponent(k + (bits.bias(x) - 1), x)
    falling = 0.25 / rising
    return rising - falling, rising + falling


def _combine(even: Node, odd: Node, split: _Split) -> Node:
    """even · cosh r + odd · sinh r, summed from the smallest term up."""
    r = split.r_high + split.r_low
    z = r * r
    tails = fma(odd, fma(r * z, SINH_TAIL(z), split.r_low), even * (z * COSH_TAIL(z)))
    return even + fma(odd, split.r_high, tails)


@function(np.sinh, lambda x, y: (cosh(x),), max_ulp=2)
def sinh(x: Node) -> Node:
    split = _split(x, bits.bias(x) + 1)
    sinh_k, cosh_k = _at_multiple(split.k, x)
    return copysign(_combine(sinh_k, cosh_k, split), x)


@sinh.otherwise
def _sinh_from_exp(x: Node) -> Node:
    root = exp(0.5 * abs(x))  # exp(|x|) itself overflows before sinh does
    far = (0.5 * root) * root - 0.5 / (root * root)
    z = x * x
    return where(abs(x) < SINH_TAIL.interval[1], x * fma(z, SINH_TAIL(z), 1), where(x < 0, -far, far))


@function(np.cosh, lambda x, y: (sinh(x),), max_ulp=2)
def cosh(x: Node) -> Node:
    split = _split(x, bits.bias(x) + 1)
    sinh_k, cosh_k = _at_multiple(split.k, x)
    return _combine(cosh_k, sinh_k, split)


def _over_sinh_reference(a: dtypes.Array, x: dtypes.Array) -> dtypes.Array:
    root = np.exp(-0.5 * np.abs(x))
    return np.where(np.abs(x) < 700, a / np.sinh(x), a * root * 2 * root * np.sign(x))


@function(_over_sinh_reference, lambda a, x, y: (over_sinh(1, x), -y / tanh(x)), max_ulp=3)
def over_sinh(a: Node, x: Node) -> Node:
    """a / sinh(x), which is still finite and not 0 well after sinh(x) has overflowed."""
    split = _split(x, 2 * bits.bias(x) + bits.mantissa_bits(x) + 4)
    # Past `kept`, a step of k only doubles sinh. Those steps are taken after the division, in two halves.
    kept = minimum(split.k, bits.mantissa_bits(x) + 8)
    rest = split.k - kept
    sinh_k, cosh_k = _at_multiple(kept, x)
    quotient = a / copysign(_combine(sinh_k, cosh_k, split), x)
    half = bits.bias(x) - (rest >> 1)
    return quotient * bits.from_exponent(half, x) * bits.from_exponent(2 * bits.bias(x) - half - rest, x)


@over_sinh.otherwise
def _divide_by_sinh(a: Node, x: Node) -> Node:
    return a / sinh(x)


@function(np.tanh, lambda x, y: (1 - y * y,), max_ulp=2)
def tanh(x: Node) -> Node:
    size, z = abs(x), x * x
    near = fma(size * z, TANH_TAIL(z), size)
    far = 1 - 2 / (exp(size + size) + 1)  # cancels near 0
    return copysign(where(size < TANH_TAIL.interval[1], near, far), x)
