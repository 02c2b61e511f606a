"""sinh, cosh and tanh.

With x = k ln 2 + r, the addition theorems give sinh and cosh from two powers of two and two short polynomials. Nothing
is divided, and neither the sign nor small arguments need a path of their own.
"""

import math
from collections.abc import Callable

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import at_least, at_most, beyond, floor, flushable, fma, maximum, signed, usually
from opwright.ir.functions.exponential import LN2, exp, reduce
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, apply, bitcast, constant, where

SINH_TAIL = Fit(
    "sinh",
    target=lambda mp, r: mp.sinh(r),
    head=lambda r: r,
    scale=lambda r: r**3,
    even=True,
    interval=(0, 0.35),
    terms=(2, 5),
)
COSH_TAIL = Fit(
    "cosh",
    target=lambda mp, r: mp.cosh(r),
    head=lambda r: 1,
    scale=lambda r: r**2,
    even=True,
    interval=(0, 0.35),
    terms=(3, 5),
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


def _reach(x: Node) -> int:
    """The largest |k| for which both 2^(k - 1) and 2^(-k - 1) are normal."""
    return bits.bias(x) - 2


def _from_parts(stored: Node, r: Node, *, odd: bool) -> Node:
    """sinh (if `odd`) or cosh of k ln 2 + r. `stored` holds the exponent field of 2^(k - 1)."""
    rising = bits.from_exponent(stored, r)
    falling = bitcast(bits.as_integer(constant(2.0 ** _reach(r), r.dtype)) - bits.as_integer(rising), r.dtype)
    sinh_k, cosh_k = -(falling - rising), falling + rising  # written so, sinh_k is -0 at 0 and keeps the sign of r
    by_cosh_r, by_sinh_r = (sinh_k, cosh_k) if odd else (cosh_k, sinh_k)
    z = r * r
    tails = fma(by_sinh_r * r, SINH_TAIL(z), by_cosh_r * COSH_TAIL(z))
    head = fma(by_sinh_r, r, by_cosh_r)  # what may cancel does so before it is rounded
    if r.dtype != dtypes.float64:
        return fma(z, tails, head)
    # In float64 the leading term's own rounding falls on a tie at |k| = 27, and would use up the bound.
    other = -falling if odd else falling
    share = by_cosh_r - rising
    excess = ((by_cosh_r - share) - rising) + (share - other)
    return head + fma(z, tails, -excess)


def _of_sinh_or_cosh(x: Node, finish: Callable[[Node], Node], *, odd: bool, power: int) -> Node:
    """`finish(sinh x)` if `odd`, or else `finish(cosh x)`. `finish(y)` grows as y to the `power`, which is 1 or -1."""
    offset = bits.bias(x) - 1
    reach = _reach(x)
    stored, _, r = reduce(x, offset)
    quick = finish(_from_parts(stored, r, odd=odd))

    # Out of reach, a step of k only doubles. Those steps are taken last, in two halves.
    limit = (2 * bits.bias(x) + bits.mantissa_bits(x) + 4) * LN2  # beyond it, every result is 0 or infinite
    _, k, r = reduce(at_least(at_most(x, limit), -limit), offset)
    kept = at_least(at_most(k, reach), -reach)
    steps = abs(k - kept) * power
    half = floor(steps * 0.5)

    def power_of_two(n: Node) -> Node:
        return bits.from_exponent(bits.as_integer(n + (bits.rounder(x) + bits.bias(x))), x)

    within_reach = finish(_from_parts(bits.as_integer(kept + (bits.rounder(x) + offset)), r, odd=odd))
    general = within_reach * power_of_two(half) * power_of_two(steps - half)
    return usually(beyond(x, reach * LN2), quick, where(abs(x) < math.inf, general, finish(x if odd else abs(x))))


def _roots_of_exp(x: Node) -> tuple[Node, Node]:
    """The square roots of exp(x) and exp(-x), since those two overflow before sinh and cosh do.

    A root is subnormal only where sinh and cosh have overflowed too, so it may be flushed.
    """
    up = flushable(exp(0.5 * x))
    return up, flushable(1 / up)


def _sinh_near_0(x: Node) -> Node:
    z = x * x
    return fma(z * SINH_TAIL(z), x, x)


@function(np.sinh, lambda x, y: (apply("cosh", x),), max_ulp=2)
def sinh(x: Node) -> Node:
    return _of_sinh_or_cosh(x, lambda y: y, odd=True, power=1)


@sinh.otherwise
def _sinh_from_exp(x: Node) -> Node:
    up, down = _roots_of_exp(x)
    return where(abs(x) < SINH_TAIL.interval[1], _sinh_near_0(x), (up - down) * (0.5 * (up + down)))


@function(np.cosh, lambda x, y: (sinh(x),), max_ulp=2)
def cosh(x: Node) -> Node:
    return _of_sinh_or_cosh(x, lambda y: y, odd=False, power=1)


@cosh.otherwise
def _cosh_from_exp(x: Node) -> Node:
    up, down = _roots_of_exp(x)
    return 0.5 * up * up + 0.5 * down * down


def _over_sinh_reference(a: dtypes.Array, x: dtypes.Array) -> dtypes.Array:
    root = np.exp(-0.5 * np.abs(x))
    return np.where(np.abs(x) < 700, a / np.sinh(x), a * root * 2 * root * np.sign(x))


@function(_over_sinh_reference, lambda a, x, y: (apply("over_sinh", 1, x), -y / apply("tanh", x)), max_ulp=3)
def over_sinh(a: Node, x: Node) -> Node:
    """a / sinh(x), which is still finite and not 0 well after sinh(x) has overflowed."""
    return _of_sinh_or_cosh(x, lambda y: a / y, odd=True, power=-1)


@over_sinh.otherwise
def _over_sinh_from_exp(a: Node, x: Node) -> Node:
    """Far from 0 it is a exp(-|x|) over ±(1 - exp(-2|x|)) / 2. The first exponential is applied by way of its root."""
    # At this size the root is not yet 0, but the quotient of every finite `a` is.
    last = 2 * (bits.bias(x) + bits.mantissa_bits(x) - 4) * LN2
    t = maximum(-2 * abs(x), -2 * last)
    root = exp(0.25 * t)
    half = flushable(x / t)  # ∓1/2, and growing beyond `last`, so that an infinite x gives an infinite divisor
    near = abs(x) < SINH_TAIL.interval[1]
    return where(near, a, a * root * root) / where(near, _sinh_near_0(x), (exp(t) - 1) * half)


def _tanh_slope(x: Node, result: Node) -> tuple[Node]:
    """The usual form, 1 - tanh², would cancel."""
    e = exp(-2 * abs(x))
    return (4 * e / ((1 + e) * (1 + e)),)


@function(np.tanh, _tanh_slope, max_ulp=2)
def tanh(x: Node) -> Node:
    size = abs(x)
    z = x * x
    near = fma(size * z, TANH_TAIL(z), size)
    far = 1 - 2 / (exp(size + size) + 1)  # cancels near 0
    return signed(where(size < TANH_TAIL.interval[1], near, far), x)
