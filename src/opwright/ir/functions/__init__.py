"""Every element-wise function, written once: its reference, its derivative and how to build it from simpler ones."""

from opwright.ir.functions import (
    angles,
    arithmetic,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    logarithm,
    power,
    trigonometric,
)
from opwright.ir.functions.table import FUNCTIONS

__all__ = [
    "FUNCTIONS",
    "angles",
    "arithmetic",
    "error_function",
    "exponential",
    "gamma",
    "hyperbolic",
    "logarithm",
    "power",
    "trigonometric",
]
