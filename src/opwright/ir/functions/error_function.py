"""erf and erfc."""

import importlib
import math
from collections.abc import Callable
from typing import Any

from opwright import dtypes
from opwright.ir.functions.arithmetic import at_most, fma, signed
from opwright.ir.functions.exponential import exp
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import function
from opwright.ir.node import Node, where

_SLOPE = 2 / math.sqrt(math.pi)
_CENTRE = 2.5  # t = (a - this) / (a + this) maps [0, ∞) to [-1, 1), where erfc's slowly varying factor is smooth


def _scaled_erfc(mp: Any, t: Any) -> Any:
    a = _CENTRE * (1 + t) / (1 - t)
    return mp.erfc(a) * mp.exp(a * a) * (a + _CENTRE)


ERF_TAIL = Fit(
    "erf",
    target=lambda mp, x: mp.erf(x),
    head=lambda x: x,
    scale=lambda x: x,
    even=True,
    interval=(0, 1),
    terms=(7, 12),
)
ERFC_FACTOR = Fit(
    "erfc",
    target=_scaled_erfc,
    head=lambda t: 0,
    scale=lambda t: 1,
    even=False,
    interval=(-1, 0.84),
    terms=(11, 24),
)


def _special(name: str) -> Callable[..., Any]:
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)  # which takes 0.2 s to import


def _erfc_of_size(size: Node) -> Node:
    a = at_most(size, 28 if size.dtype == dtypes.float64 else 10.1)  # beyond it the result is 0
    z, inverse = a * a, 1 / (a + _CENTRE)
    factor = ERFC_FACTOR(fma(a + a, inverse, -1)) * inverse
    return fma(factor, fma(-a, a, z), factor) * exp(-z)  # the factor makes up for the rounding of z


@function(_special("erfc"), lambda x, y: (-_SLOPE * exp(-x * x),), max_ulp=6)
def erfc(x: Node) -> Node:
    tail = _erfc_of_size(abs(x))
    return where(x < 0, 2 - tail, tail)


@function(_special("erf"), lambda x, y: (_SLOPE * exp(-x * x),), max_ulp=2)
def erf(x: Node) -> Node:
    size = abs(x)
    far = 1 - _erfc_of_size(at_most(size, 6))
    return signed(where(size < ERF_TAIL.interval[1], fma(size, ERF_TAIL(x * x), size), far), x)
