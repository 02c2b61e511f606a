"""exp and its relatives. Each writes x as k ln 2 + r, so that exp(x) = 2^k exp(r) with a small r."""

import math
from collections.abc import Callable

import numpy as np

from opwright.ir.functions import bits, scaling
from opwright.ir.functions.arithmetic import at_least, at_most, beyond, flushable, fma, rint, usually
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, apply, bitcast, where

LN2 = math.log(2)

EXPM1_TAIL = Fit(
    "expm1",
    target=lambda mp, r: mp.expm1(r),
    head=lambda r: r,
    scale=lambda r: r * r,
    even=False,
    interval=(-0.35, 0.35),
    terms=(5, 11),
)


def reduce(x: Node, offset: int) -> tuple[Node, Node, Node]:
    """An integer with k + `offset` in its low bits, then k, then r. An even offset does not change how a tie rounds."""
    shift = bits.rounder(x) + offset
    shifted = fma(x, 1 / LN2, shift)
    k = shifted - shift
    high, low = bits.ln2_parts(x.dtype)
    return bits.as_integer(shifted), k, fma(k, -low, fma(k, -high, x))


def _expm1_near_0(r: Node) -> Node:
    return fma(r * r, EXPM1_TAIL(r), r)


def _power_of_two(x: Node, step: float, split: Callable[[Node, int], tuple[Node, Node, Node]]) -> Node:
    """2 to the power of x / `step`, where `split` is a range reduction such as `reduce`."""
    # Where the result is normal, k is simply added to its exponent.
    stored, _, r = split(x, 0)
    quick = bitcast(bits.as_integer(1 + _expm1_near_0(r)) + (stored << bits.mantissa_bits(x)), x.dtype)

    limit = (bits.bias(x) + bits.mantissa_bits(x) + 2) * step  # beyond it the result is infinite
    lowest = -2 * bits.bias(x) * step  # both halves are 0 there, so a mask of -inf meets no slow underflow
    stored, _, r = split(at_least(at_most(x, limit), lowest), 2 * bits.bias(x))
    half = stored >> 1  # 2^k itself may be out of range, so it is applied in two halves
    general = (1 + _expm1_near_0(r)) * bits.from_exponent(half, x) * bits.from_exponent(stored - half, x)
    return usually(beyond(x, (bits.bias(x) - 2) * step), quick, general)


def _reduce_in_base_2(x: Node, offset: int) -> tuple[Node, Node, Node]:
    shifted = x + (bits.rounder(x) + offset)
    k = shifted - (bits.rounder(x) + offset)
    return bits.as_integer(shifted), k, (x - k) * LN2


@function(np.exp, lambda x, y: (y,), max_ulp=1.5)
def exp(x: Node) -> Node:
    return _power_of_two(x, LN2, reduce)


@function(np.exp2, lambda x, y: (y * LN2,), max_ulp=1.5)
def exp2(x: Node) -> Node:
    return _power_of_two(x, 1, _reduce_in_base_2)


@exp2.otherwise
def _exp2_from_exp(x: Node) -> Node:
    """The whole part goes into the exponent, so that a whole number gives an exact result."""
    clamped = at_least(at_most(x, scaling.reach(x)), -scaling.reach(x))
    k = rint(clamped)
    return scaling.ldexp(flushable(exp((clamped - k) * LN2)), k)


@function(np.expm1, lambda x, y: (exp(x),), max_ulp=2)
def expm1(x: Node) -> Node:
    clamped = at_least(at_most(x, (bits.bias(x) + 1.25) * LN2), -(bits.mantissa_bits(x) + 3) * LN2)
    stored, _, r = reduce(clamped, bits.bias(x) - 1)
    scale = bits.from_exponent(stored, x)  # 2^(k - 1), which cannot overflow
    half = fma(scale * (r * r), EXPM1_TAIL(r), fma(scale, r, scale - 0.5))
    return where(abs(x) < 2.0 ** -(bits.mantissa_bits(x) + 1), x, half + half)  # halving loses a subnormal's last bit


@expm1.otherwise
def _expm1_from_exp(x: Node) -> Node:
    near = x * fma(x, EXPM1_TAIL(x), 1)  # as a product, it keeps the sign of 0
    return where(abs(x) < EXPM1_TAIL.interval[1], near, exp(x) - 1)


@function(
    lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))), lambda x, y: (y * apply("sigmoid", -x),), max_ulp=3
)
def sigmoid(x: Node) -> Node:
    small = exp(-abs(x))  # never overflows, so that the far negative tail keeps its digits
    return where(x < 0, small, 1) / (1 + small)
