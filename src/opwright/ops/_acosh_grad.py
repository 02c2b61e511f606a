"""The gradient of acosh, from its output `y` and the gradient `dy` of that output."""

import math

import opwright as ow


@ow.operator(dtypes="floats", broadcast=False)
def acosh_grad_v2(y: ow.Tensor, dy: ow.Tensor) -> ow.Tensor:
    """dy / sinh(y), accurate on every input."""
    return dy / ow.sinh(y)


@ow.operator(dtypes=[ow.float32, ow.float16, ow.bfloat16], broadcast=False, approximates=acosh_grad_v2)
def acosh_grad(y: ow.Tensor, dy: ow.Tensor) -> ow.Tensor:
    """dy / sinh(y), with the older TBE operator's sinh, which is 1.4% off at y = 20."""
    s = y / 8
    s2 = s * s
    v = s * (1 + s2 * (1 / math.factorial(3) + s2 * (1 / math.factorial(5) + s2 / math.factorial(7))))
    for _ in range(3):  # sinh(2s) = 2 sinh(s) cosh(s)
        v = 2 * v * ow.sqrt(v * v + 1)
    return dy / v
