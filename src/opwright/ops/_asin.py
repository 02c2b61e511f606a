"""The arcsine. Integers and bools give float32."""

import math

import opwright as ow

_WHOLE = [ow.int8, ow.uint8, ow.int16, ow.int32, ow.int64, ow.bool_]

# The Taylor coefficients of x, x³, ..., x¹⁷.
_TAYLOR = [math.comb(2 * n, n) / (4**n * (2 * n + 1)) for n in range(9)]


@ow.operator(dtypes=[ow.float32, ow.float16, ow.bfloat16, ow.float64, *_WHOLE])
def asin(x: ow.Tensor) -> ow.Tensor:
    """The arcsine, accurate on every input, and NaN outside [-1, 1]."""
    return ow.asin(x)


@ow.operator(dtypes=[ow.float32, ow.float16, ow.float64, *_WHOLE], approximates=asin)
def asin_with_agent(x: ow.Tensor) -> ow.Tensor:
    """The arcsine by a fixed Taylor series, whose error reaches 2.4e-5. It is computed in float32."""
    dtype = ow.float32 if x.dtype in _WHOLE else x.dtype
    x = x.astype(ow.float32)
    near = abs(x) < math.sqrt(0.5)
    t = ow.where(near, x, ow.sqrt(1 - x * x))
    polynomial: ow.Tensor | float = _TAYLOR[-1]
    for coefficient in reversed(_TAYLOR[:-1]):
        polynomial = polynomial * (t * t) + coefficient
    series = t * polynomial
    return ow.where(near, series, ow.sign(x) * (math.pi / 2 - series)).astype(dtype)
