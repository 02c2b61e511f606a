"""Fitted polynomials. `tools/fit_polynomials.py` finds each `Fit` here and writes `coefficients.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opwright import dtypes
from opwright.ir.functions.arithmetic import fma
from opwright.ir.functions.coefficients import COEFFICIENTS
from opwright.ir.node import Node, constant

FITS: list["Fit"] = []


@dataclass(frozen=True)
class Fit:
    """The polynomial P for which `head(x) + scale(x) * P(x or x²)` is nearest to `target(x)`, in relative error.

    The head carries the leading terms exactly, so that only a small tail bears the error of the fit. `target` is
    given the mpmath module and x.
    """

    name: str
    target: Callable[[Any, Any], Any]
    head: Callable[[Any], Any]
    scale: Callable[[Any], Any]
    even: bool  # whether P takes x²
    interval: tuple[float, float]
    terms: tuple[int, int]  # in float32 and in float64

    def __post_init__(self) -> None:
        FITS.append(self)

    def __call__(self, argument: Node) -> Node:
        *lower, highest = COEFFICIENTS[self.name][argument.dtype == dtypes.float64]
        total = constant(highest, argument.dtype)
        for coefficient in reversed(lower):
            total = fma(total, argument, coefficient)
        return total
