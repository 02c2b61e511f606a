"""The power. It is 2^(y log2 x), and the product needs more digits than the result has."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.ir.functions import bits, scaling
from opwright.ir.functions.arithmetic import at_least, at_most, copysign, equal, floor, head, not_equal, rint
from opwright.ir.functions.exponential import exp
from opwright.ir.functions.logarithm import log
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function, primitive
from opwright.ir.node import Node, Operand, cast, where

LONG_ATANH_TAIL = Fit(
    "thrice_atanh",
    target=lambda mp, s: 3 * mp.atanh(s),
    head=lambda s: 3 * s + s**3,
    scale=lambda s: s**5,
    even=True,
    interval=(0, 0.1716),
    terms=(3, 8),
)
LONG_EXP_TAIL = Fit(
    "long_exp",
    target=lambda mp, r: mp.exp(r),
    head=lambda r: 1 + r,
    scale=lambda r: r * r,
    even=False,
    interval=(-0.35, 0.35),
    terms=(6, 11),
)


class _HighLow(NamedTuple):
    """A number as a sum. `high` has half of a float's digits, so that the product of two such is exact."""

    high: Node
    low: Node


def _power_rule(base: Node, exponent: Node, result: Node) -> tuple[Operand, Operand]:
    by_base = where(equal(exponent, 0), 0, exponent * power(base, exponent - 1))
    return by_base, where(equal(base, 0) & (exponent >= 0), 0, result * log(base))


library_power = primitive("library_power", np.power)


@function(np.power, _power_rule, max_ulp=1)
def power(base: Node, exponent: Node) -> Node:
    if base.dtype == dtypes.float64:
        return library_power(base, exponent)
    wide = cast(exponent, dtypes.float64) * log.expansions[0](cast(abs(base), dtypes.float64))
    return _signed_power(cast(exp(wide), base.dtype), base, exponent)


@power.otherwise
def _power_in_extended_precision(base: Node, exponent: Node) -> Node:
    """All but the last rounding err by far less than half a step, so a result that the dtype holds is exact."""
    size = abs(base)
    limit = 2.0 ** (bits.mantissa_bits(base) + 14)  # beyond it, even the neighbours of 1 give 0 or infinity
    y = at_least(at_most(exponent, limit), -limit)
    y_high = head(y)
    logarithm = _extended_log2(size)
    ordinary = _extended_exp2(y_high * logarithm.high, (y - y_high) * logarithm.high + y * logarithm.low)

    growth = exponent * (size - 1)
    extreme = where(growth < 0, 0, growth * math.inf)
    return _signed_power(where((size > 0) & (size < math.inf), ordinary, extreme), base, exponent)


@power.otherwise
def _power_from_log(base: Node, exponent: Node) -> Node:
    """Its relative error is about |log of the result| roundings, which will do for a result of 16 bits."""
    return _signed_power(exp(exponent * log(abs(base))), base, exponent)


def _signed_power(size: Node, base: Node, exponent: Node) -> Node:
    """The power, from the exponential of `exponent` times log |base|."""
    is_one = (equal(abs(base), 1) & equal(abs(exponent), math.inf)) | equal(base, 1) | equal(exponent, 0)
    size = where(is_one, 1, size)
    odd = equal(floor(exponent), exponent) & not_equal(floor(0.5 * exponent), 0.5 * exponent)
    undefined = not_equal(floor(exponent), exponent) & (base < 0) & (base > -math.inf)
    return where(odd, copysign(size, base), where(undefined, math.nan, size))


def _extended_sum(large: Node, small: Node) -> _HighLow:
    high = head(large + small)
    return _HighLow(high, small - (high - large))


def _times(x: _HighLow, factor: Decimal) -> tuple[Node, Node]:
    """The product, as an exact leading part and a small rest."""
    step = 2.0 ** (math.frexp(factor)[1] - (bits.mantissa_bits(x.high) + 1) // 2)
    high = round(float(factor) / step) * step
    return x.high * high, x.high * float(factor - Decimal(high)) + x.low * float(factor)


def _extended_log2(size: Node) -> _HighLow:
    """With size = 2^k m and s = (m - 1) / (m + 1), it is k + 2 / (3 ln 2) · s (3 + s² + ...)."""
    k = scaling.nearest_exponent(size)
    m = scaling.ldexp(size, -k)
    s = (m - 1) / (m + 1)
    s_high, divisor_high = head(s), head(m + 1)
    s_low = (((m - 1) - s_high * divisor_high) - s_high * (m - (divisor_high - 1))) / (m + 1)

    z, z_high = s * s, s_high * s_high
    rest = s_low * (s_high + s) + z * z * LONG_ATANH_TAIL(z)
    series_high = head(3 + z_high + rest)
    series_low = rest - ((series_high - 3) - z_high)

    product = _extended_sum(s_high * series_high, s_low * series_high + s * series_low)
    leading, trailing = _times(product, 2 / (3 * Decimal(2).ln()))
    high = head(leading + trailing + k)
    return _HighLow(high, trailing - ((high - k) - leading))


def _extended_exp2(large: Node, small: Node) -> Node:
    """2 to the power of the sum."""
    k = rint(large + small)
    reach = scaling.reach(large)
    leading, trailing = _times(_extended_sum(large - k, small), Decimal(2).ln())
    r = leading + trailing
    first = 1 + r
    lost = ((1 - first) + r) + (trailing - (r - leading)) * first  # by the roundings of `first` and of `r`
    near_1 = first + (lost + r * r * LONG_EXP_TAIL(r))
    return where(k > reach, math.inf, where(k < -reach, 0, scaling.ldexp(near_1, k)))
