"""erf and the normal distribution function. The tail of each is a Gaussian times a polynomial in 1 / (|x| + c)."""

import importlib
import math
from collections.abc import Callable
from typing import Any

from opwright import dtypes
from opwright.ir.functions import bits
from opwright.ir.functions.arithmetic import at_most, equal, flushable, fma, head, signed
from opwright.ir.functions.exponential import LN2, exp
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, where

_CENTRE = 3.75
_LIFT = 64  # 2^k is made this many binades too large, so that it is normal even where the result is not


def _tail_factor(mp: Any, t: Any) -> Any:
    """t = 1 - 2c / (a + c) maps [0, ∞) to [-1, 1)."""
    a = _CENTRE * (1 + t) / (1 - t)
    return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + _CENTRE)


ERF_TAIL = Fit(
    "erf",
    target=lambda mp, x: mp.erf(x),
    head=lambda x: x,
    scale=lambda x: x,
    even=True,
    interval=(0, 1),
    terms=(7, 12),
)
TAIL_FACTOR = Fit(
    "normal_tail",
    target=_tail_factor,
    head=lambda t: 0,
    scale=lambda t: 1,
    even=False,
    interval=(-1, 0.83),
    terms=(9, 24),
)
EXP2 = Fit(
    "exp2",
    target=lambda mp, r: 2**r,
    head=lambda r: 1,
    scale=lambda r: r,
    even=False,
    interval=(-0.5, 0.501),
    terms=(5, 12),
)

_Tail = Callable[[Node], Node]  # the probability beyond a size


def special(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`. That module takes 0.2 s to import, so the first call imports it."""
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


def _factor(size: Node, scale: float) -> tuple[Node, Node]:
    """The size, clamped where the tail has become 0, and `scale` times the tail over the Gaussian."""
    a = at_most(size, 39 if size.dtype == dtypes.float64 else 14.5)
    inverse = flushable(scale / (a + _CENTRE))
    return a, TAIL_FACTOR(fma(inverse, -2 * _CENTRE / scale, 1)) * inverse


def _tail_from_bits(size: Node) -> Node:
    lift = _LIFT * size.dtype.itemsize // 4
    a, factor = _factor(size, 2.0**-lift)
    shift = bits.rounder(size) + bits.bias(size) + lift
    shifted = fma(a * a, -0.5 / LN2, shift)
    r = fma(a * a, -0.5 / LN2, shift - shifted)
    return factor * fma(r, EXP2(r), 1) * bits.from_exponent(bits.as_integer(shifted), size)


def _tail_from_exp(size: Node) -> Node:
    a, factor = _factor(size, 1)
    return factor * exp(a * a * -0.5)


def _distribution(x: Node, beyond: _Tail) -> Node:
    tail = beyond(abs(x))
    return where(x > 0, 1 - tail, tail)


def _erf(x: Node, beyond: _Tail) -> Node:
    size = abs(x)
    far = fma(beyond(size * math.sqrt(2)), -2, 1)
    return signed(where(size < ERF_TAIL.interval[1], fma(size, ERF_TAIL(x * x), size), far), x)


@function(special("ndtr"), lambda x, y: (exp(x * x * -0.5) / math.sqrt(2 * math.pi),))
def ndtr(x: Node) -> Node:
    """Below 0 its error grows with x², as does the effect of rounding x itself."""
    return _distribution(x, _tail_from_bits)


@function(special("erf"), lambda x, y: (exp(-x * x) * (2 / math.sqrt(math.pi)),), max_ulp=2.5)
def erf(x: Node) -> Node:
    return _erf(x, _tail_from_bits)


@function(special("erfc"), lambda x, y: (exp(-x * x) * (-2 / math.sqrt(math.pi)),), max_ulp=10)
def erfc(x: Node) -> Node:
    """The square is taken in two parts, of which the large one is exact."""
    size = at_most(abs(x), 28)
    high = head(size)
    _, factor = _factor(size * math.sqrt(2), 2)
    tail = factor * exp((high - size) * (high + size)) * exp(-high * high)
    return where(x < 0, 2 - tail, where(equal(x, 0), 1, tail))


ndtr.otherwise(lambda x: _distribution(x, _tail_from_exp))
erf.otherwise(lambda x: _erf(x, _tail_from_exp))
