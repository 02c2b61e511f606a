"""The logarithm of the gamma function, and its derivative."""

import math

from opwright.ir.functions.arithmetic import equal, fma, rint
from opwright.ir.functions.error_function import special
from opwright.ir.functions.logarithm import log, log1p
from opwright.ir.functions.polynomial import Fit, horner
from opwright.ir.functions.table import function
from opwright.ir.node import Node, apply, constant, where

_LARGE = 10  # from here on, the asymptotic series reach a float64's precision
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # those of index 2, 4, 6 and so on

NEAR_TWO = Fit(
    "log_gamma",
    target=lambda mp, t: mp.loggamma(2 + t),
    head=lambda t: 0,
    scale=lambda t: t,
    even=False,
    interval=(-0.5, 0.501),
    terms=(9, 19),
)


def digamma(x: Node) -> Node:
    """A plain formula, so that it has derivatives of its own. Near its zeros, only its absolute error is small."""
    size = where(x < 0, 1 - x, x)
    far = size + _LARGE
    z = 1 / (far * far)
    value = log(far) - 0.5 / far - z * horner(z, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)])
    for step in reversed(range(_LARGE)):
        value = value - 1 / (size + step if step else size)
    reflected = value - math.pi / apply("tan", math.pi * (x - rint(x)))
    return where(x < 0, where(equal(x, rint(x)), math.nan, reflected), value)


@function(special("gammaln"), lambda x, y: (digamma(x),))
def lgamma(x: Node) -> Node:
    """Near the function's zeros below -2, only the absolute error is small."""
    size = abs(x)
    whole = rint(size)
    t = size - whole
    product = constant(1, x.dtype)
    for step in range(2, _LARGE):
        product = where(whole > step, product * (t + step), product)
    logarithm = log(where(size >= _LARGE, size, where(whole < 1, size, product)))
    near = t * NEAR_TWO(t) + where(whole < 1, -logarithm, logarithm) - where(whole < 2, log1p(t), 0)
    tail = horner(1 / (size * size), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / size
    far = fma(size - 0.5, logarithm - 1, tail + (math.log(2 * math.pi) - 1) / 2)
    positive = where(size >= _LARGE, far, near)
    reflected = log(math.pi / abs(apply("sin", math.pi * t))) - log(size) - positive
    return where(equal(size, math.inf), math.inf, where(x < -(2.0**-60), reflected, positive))
