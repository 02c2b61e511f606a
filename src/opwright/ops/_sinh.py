"""The hyperbolic sine."""

import opwright as ow


@ow.operator(dtypes="floats")
def sinh(x: ow.Tensor) -> ow.Tensor:
    """The hyperbolic sine, accurate on every input."""
    return ow.sinh(x)


@ow.operator(dtypes=[ow.float16], widen=False, ascend=ow.AscendOptions(fixed_split=(8, 8)), approximates=sinh)
def sinh_custom(x: ow.Tensor) -> ow.Tensor:
    """The hyperbolic sine by a fixed formula in float16, which cancels near 0 and overflows early."""
    e = ow.exp(x)
    return (e - ow.reciprocal(e)) * 0.5
