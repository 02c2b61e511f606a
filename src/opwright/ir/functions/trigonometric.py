"""sin, cos and tan. Each writes x as k π/2 + r with a small r, and picks among ±sin r and ±cos r by k."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from opwright import dtypes
from opwright.ir.functions.arithmetic import equal, floor, fma, fused, rint, usually
from opwright.ir.functions.polynomial import Fit
from opwright.ir.functions.table import Derivative, Function, function, primitive
from opwright.ir.node import Node, apply, where

_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487472296")
_SHORT_BITS = 12  # two such factors have an exact product in float32
_LEAST_REST = 2.0**-31  # of x. The exact products leave an error of about 2^-57 of it.

SIN_TAIL = Fit(
    "sin",
    target=lambda mp, r: mp.sin(r),
    head=lambda r: r,
    scale=lambda r: r**3,
    even=True,
    interval=(0, 0.81),
    terms=(3, 6),
)
COS_TAIL = Fit(
    "cos",
    target=lambda mp, r: mp.cos(r),
    head=lambda r: 1,
    scale=lambda r: r**2,
    even=True,
    interval=(0, 0.81),
    terms=(4, 7),
)

_Finish = Callable[[Node, Node], Node]  # from k and r


def _half_pi_parts(*digits: int) -> list[float]:
    """π/2 as a sum of numbers with so many bits each."""
    parts = []
    rest = _HALF_PI
    for bits in digits:
        step = Fraction(2) ** (math.frexp(rest)[1] - bits)
        parts.append(float(round(rest / step) * step))
        rest -= Fraction(parts[-1])
    return parts


def _near_0(r: Node) -> tuple[Node, Node]:
    z = r * r
    return fma(r * z, SIN_TAIL(z), r), fma(z, COS_TAIL(z), 1)


def _is_odd(k: Node) -> Node:
    return floor(0.5 * k) < 0.5 * k


def _sine(k: Node, r: Node) -> Node:
    sine, cosine = _near_0(r)
    size = where(_is_odd(k), cosine, sine)
    return where(_is_odd(floor(0.5 * k)), -size, size)


def _tangent(k: Node, r: Node) -> Node:
    sine, cosine = _near_0(r)
    return where(_is_odd(k), -cosine, sine) / where(_is_odd(k), sine, cosine)


def _periodic(name: str, finish: _Finish, derivative: Derivative, max_ulp: float) -> Function:
    reference = getattr(np, name)
    library = primitive(f"library_{name}", reference)  # it is quick only if every argument is 0
    of_size = primitive(f"rare_{name}", reference)  # the same for a size from 1 up, and it has no value at 0
    is_even = name == "cos"

    def keeping_zeros(x: Node, result: Node) -> Node:
        return result if is_even else where(equal(x, 0), x, result)

    def by_fused_steps(x: Node) -> Node:
        digits = dtypes.finfo(x.dtype).nmant + 1
        k = rint(x * (2 / math.pi))
        r = x
        for part in _half_pi_parts(digits, digits, digits):
            r = fused(k, -part, r)
        quick = keeping_zeros(x, finish(k, r))
        huge = abs(x) > 2.0 ** (digits * 3 // 4)
        return usually(huge, quick, where(huge, library(where(huge, x, 0)), quick))

    def by_exact_products(x: Node) -> Node:
        """k is taken in two short parts. That is not enough beyond 2^24, nor where r is tiny beside x."""
        first, second, *others = _half_pi_parts(_SHORT_BITS, _SHORT_BITS, _SHORT_BITS, 24)
        high = rint(x * (2 / math.pi / 2**_SHORT_BITS)) * 2**_SHORT_BITS
        r = x - high * first
        low = rint((r - high * second) * (2 / math.pi))
        r = r - low * first
        for part in (second, *others):
            r = (r - high * part) - low * part
        rare = (abs(x) > 2.0**24) | (abs(r) < abs(x) * _LEAST_REST)
        slow = of_size(where(rare, abs(x), 0))
        if not is_even:
            slow = where(x < 0, -slow, slow)
        return where(rare, slow, keeping_zeros(x, finish(low, r)))

    by_fused_steps.__name__ = name
    defined = function(reference, derivative, max_ulp)(by_fused_steps)
    defined.otherwise(by_exact_products)
    return defined


sin = _periodic("sin", _sine, lambda x, y: (apply("cos", x),), max_ulp=2.5)
cos = _periodic("cos", lambda k, r: _sine(k + 1, r), lambda x, y: (-sin(x),), max_ulp=2.5)
tan = _periodic("tan", _tangent, lambda x, y: (fma(y, y, 1),), max_ulp=4.5)
