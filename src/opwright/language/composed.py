"""The element-wise functions of the language that are short formulas of the others."""

import math

from opwright import dtypes
from opwright.language.functions import copysign, exp, gcd, isinf, isnan, log, log1p, maximum, minimum, sqrt, where
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.statistics import safe_scale
from opwright.language.tensor import Tensor, Value, lift


def square(x: Value) -> Tensor:
    return lift(x) * x


def hypot(a: Value, b: Value) -> Tensor:
    """The root of a² + b², which does not overflow on the way. Its slope at (0, 0) is 0."""
    scale = safe_scale(maximum(abs(lift(a) * 1.0), abs(lift(b) * 1.0)))
    squares = square(a * scale) + square(b * scale)
    return where(isinf(a) | isinf(b), math.inf, where(squares == 0, 0, sqrt(squares) / scale))


def logaddexp(a: Value, b: Value) -> Tensor:
    """log(exp(a) + exp(b))."""
    larger = stop_gradient(maximum(a, b) * 1.0)
    value = larger + log1p(exp(minimum(a, b) - larger))
    return where(isinf(larger), maximum(a, b), differentiated_as(value, log(exp(a - larger) + exp(b - larger))))


def lcm(a: Value, b: Value) -> Tensor:
    """The least common multiple of two integers."""
    return abs(a // gcd(a, b) * b)


def signbit(x: Value) -> Tensor:
    """Whether x is below 0, or is -0."""
    return copysign(1.0, x) < 0


def fmax(a: Value, b: Value) -> Tensor:
    """The larger of each pair, and NaN only if both are."""
    return where(isnan(a), b, where(isnan(b), a, maximum(a, b)))


def fmin(a: Value, b: Value) -> Tensor:
    """The smaller of each pair, and NaN only if both are."""
    return where(isnan(a), b, where(isnan(b), a, minimum(a, b)))


def nan_to_num(x: Value, *, nan: Value = 0.0, posinf: "Value | None" = None, neginf: "Value | None" = None) -> Tensor:
    """`x` with numbers for NaN and the infinities, which by default become the dtype's largest."""
    tensor = lift(x)
    if tensor.dtype not in dtypes.FLOATS:
        return +tensor
    largest = float(dtypes.finfo(tensor._value.dtype).max)
    ends = where(tensor > 0, largest if posinf is None else posinf, -largest if neginf is None else neginf)
    return where(isnan(tensor), nan, where(isinf(tensor.astype(tensor.dtype)), ends, tensor))
