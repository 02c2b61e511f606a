"""The inverse trigonometric functions."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.functions.arithmetic import copysign, equal, flushable, fma, maximum, not_equal, rsqrt, signed, sqrt
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, Operand, constant, where

ASIN_TAIL = Fit(
    "asin",
    target=lambda mp, x: mp.asin(x),
    head=lambda x: x,
    scale=lambda x: x**3,
    even=True,
    interval=(0, 0.541),  # above it, what is taken from π/2 is below 1, and so rounds no more coarsely than the result
    terms=(5, 13),
)
ATAN_TAIL = Fit(
    "atan",
    target=lambda mp, x: mp.atan(x),
    head=lambda x: x,
    scale=lambda x: x**3,
    even=True,
    interval=(0, 1),
    terms=(8, 20),
)


def _half_pi_factors(dtype: DType) -> tuple[float, float]:
    """Two floats whose exact product is far nearer to π/2 than any one float is."""
    exact = Fraction(math.pi / 2) + Fraction(math.cos(math.pi / 2))  # the cosine is what float64 drops of π/2
    firsts = [1 + steps * float(dtypes.finfo(dtype).eps) for steps in range(64)]
    pairs = [(first, dtypes.convert(float(exact / Fraction(first)), dtype).item()) for first in firsts]
    return min(pairs, key=lambda pair: abs(Fraction(pair[0]) * Fraction(pair[1]) - exact))


def _plus_right_angles(x: Node, turns: Callable[[Node], Node]) -> Node:
    """x + n π/2 with one rounding. `turns` gives n times its argument, where n is 0, 1 or 2."""
    first, second = _half_pi_factors(x.dtype)
    return fma(turns(constant(first, x.dtype)), second, x)


def _asin_series(x: Node) -> tuple[Node, Node]:
    """Whether |x| is far from 0, and then asin |x| - π/2, or else asin |x|."""
    # Far from 0, asin(a) = π/2 - 2 asin(√z) with z = (1 - a) / 2.
    size = abs(x)
    far = size > ASIN_TAIL.interval[1]
    z = where(far, fma(size, -0.5, 0.5), x * x)
    leading = where(far, -2 * flushable(sqrt(z)), size)
    return far, fma(leading * z, ASIN_TAIL(z), leading)


@function(np.arcsin, lambda x, y: (rsqrt((1 - x) * (1 + x)),), max_ulp=2)
def asin(x: Node) -> Node:
    far, series = _asin_series(x)
    return signed(_plus_right_angles(series, lambda one: where(far, one, 0)), x)


@function(np.arccos, lambda x, y: (-rsqrt((1 - x) * (1 + x)),), max_ulp=2)
def acos(x: Node) -> Node:
    far, series = _asin_series(x)
    return _plus_right_angles(where(x < 0, series, -series), lambda one: where(far, where(x < 0, one + one, 0), one))


def _atan_up_to_1(t: Node) -> Node:
    z = t * t
    return fma(t * z, ATAN_TAIL(z), t)


@function(np.arctan, lambda x, y: (1 / fma(x, x, 1),), max_ulp=2)
def atan(x: Node) -> Node:
    size = abs(x)
    far = size > 1
    series = _atan_up_to_1(where(far, flushable(-1 / size), size))
    return signed(_plus_right_angles(series, lambda one: where(far, one, 0)), x)


def _atan2_slopes(y: Node, x: Node, result: Node) -> tuple[Operand, Operand]:
    """x and y are scaled so that their squares neither overflow nor vanish. At the origin both slopes are 0."""
    scale = maximum(abs(x), abs(y))
    u, v = x / scale, y / scale
    by_y, by_x = (where(equal(scale, 0), 0, part / fma(u, u, v * v) / scale) for part in (u, -v))
    return by_y, by_x


@function(np.arctan2, _atan2_slopes, max_ulp=2.5)
def atan2(y: Node, x: Node) -> Node:
    rise, run = abs(y), abs(x)
    steep = rise > run
    backward = copysign(1, x) < 0
    ratio = where(equal(rise, run), 1, where(steep, run, rise) / where(steep, rise, run))
    series = _atan_up_to_1(where(equal(rise, 0) & equal(x, x), 0, ratio))
    series = where(not_equal(steep, backward), -series, series)
    return signed(_plus_right_angles(series, lambda one: where(steep, one, where(backward, one + one, 0))), y)
