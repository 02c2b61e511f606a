"""sinh, cosh and tanh.

With |x| = k ln 2 + r and r in [0, ln 2), the addition theorems give sinh and cosh as sums of positive terms. Nothing
cancels, nothing is divided, small arguments need no path of their own, and nothing overflows before the result does.
"""

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import at_most, fma, signed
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


def _split(x: Node, largest_k: int, *, sign: int, offset: int) -> tuple[Node, Node, Node]:
    """An integer with `offset` + `sign` · k in its low bits, then k, then the exact |x| - k · (ln 2's first part).

    Where k is held at its limit, r grows instead, and overflows the polynomials if the result must overflow.
    """
    shift = bits.rounder(x) + offset
    nearly_k = at_most(fma(abs(x), 1 / LN2, -0.4999), largest_k)  # rounding this takes the floor, near enough
    shifted = shift + nearly_k if sign > 0 else shift - nearly_k
    k = shifted - shift if sign > 0 else shift - shifted
    return bits.as_integer(shifted), k, fma(k, -bits.ln2_parts(x.dtype)[0], abs(x))


def _parts(x: Node) -> tuple[Node, Node, Node]:
    """sinh(k ln 2), cosh(k ln 2) and r."""
    stored, k, r_high = _split(x, bits.bias(x) + 1, sign=1, offset=bits.bias(x) - 1)
    rising = bits.from_exponent(stored, x)
    falling = 0.25 / rising
    return rising - falling, rising + falling, fma(k, -bits.ln2_parts(x.dtype)[1], r_high)


def _combine(even: Node, odd: Node, r: Node) -> Node:
    """even · cosh r + odd · sinh r, summed from the smallest term up."""
    z = r * r
    return even + fma(odd, fma(r * z, SINH_TAIL(z), r), (even * z) * COSH_TAIL(z))


@function(np.sinh, lambda x, y: (cosh(x),), max_ulp=2)
def sinh(x: Node) -> Node:
    return signed(_combine(*_parts(x)), x)


@sinh.otherwise
def _sinh_from_exp(x: Node) -> Node:
    root = exp(0.5 * abs(x))  # exp(|x|) itself overflows before sinh does
    far = (0.5 * root) * root - 0.5 / (root * root)
    z = x * x
    return where(abs(x) < SINH_TAIL.interval[1], x * fma(z, SINH_TAIL(z), 1), where(x < 0, -far, far))


@function(np.cosh, lambda x, y: (sinh(x),), max_ulp=2)
def cosh(x: Node) -> Node:
    sinh_k, cosh_k, r = _parts(x)
    return _combine(cosh_k, sinh_k, r)


def _over_sinh_reference(a: dtypes.Array, x: dtypes.Array) -> dtypes.Array:
    root = np.exp(-0.5 * np.abs(x))
    return np.where(np.abs(x) < 700, a / np.sinh(x), a * root * 2 * root * np.sign(x))


@function(_over_sinh_reference, lambda a, x, y: (over_sinh(1, x), -y / tanh(x)), max_ulp=3)
def over_sinh(a: Node, x: Node) -> Node:
    """a / sinh(x), which is still finite and not 0 well after sinh(x) has overflowed."""
    # Both are multiplied by 2t = 2^(1 - k), in two halves since that may be out of range.
    stored, k, r_high = _split(x, 2 * bits.bias(x) + bits.mantissa_bits(x) + 4, sign=-1, offset=2 * bits.bias(x))
    first = bits.from_exponent(stored >> 1, x)
    second = bits.from_exponent(stored - (stored >> 1), x)
    t = first * second
    even, odd = fma(-t, t, 1), fma(t, t, 1)

    # As `_combine`, but r stays in two parts: the division leaves no room for its rounding error.
    r_low = k * -bits.ln2_parts(x.dtype)[1]
    r = r_high + r_low
    z = r * r
    tails = fma(odd, fma(r * z, SINH_TAIL(z), r_low), (even * z) * COSH_TAIL(z))
    return a * (first + first) * second / signed(even + fma(odd, r_high, tails), x)


@over_sinh.otherwise
def _divide_by_sinh(a: Node, x: Node) -> Node:
    return a / sinh(x)


@function(np.tanh, lambda x, y: (1 - y * y,), max_ulp=2)
def tanh(x: Node) -> Node:
    size, z = abs(x), x * x
    near = fma(size * z, TANH_TAIL(z), size)
    far = 1 - 2 / (exp(size + size) + 1)  # cancels near 0
    return signed(where(size < TANH_TAIL.interval[1], near, far), x)
