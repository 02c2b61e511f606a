"""Fitted polynomials. `tools/fit_polynomials.py` finds each `Fit` here and writes `coefficients.py`."""

from collections.abc import Callable, Sequence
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
        single, double = COEFFICIENTS[self.name]
        return horner(argument, double if argument.dtype == dtypes.float64 else single)


def horner(x: Node, coefficients: Sequence[float]) -> Node:
    """The polynomial in `x` with these coefficients, lowest power first."""
    *lower, highest = coefficients
    total = constant(highest, x.dtype)
    for coefficient in reversed(lower):
        total = fma(total, x, coefficient)
    return total
