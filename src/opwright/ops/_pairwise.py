"""Functions of two tensors, which broadcast."""

import itertools

import opwright as ow

_FLOATS = [ow.float32, ow.float16, ow.bfloat16]


@ow.operator(dtypes=[*_FLOATS, ow.int8, ow.int32, ow.int64])
def maximum(x1: ow.Tensor, x2: ow.Tensor) -> ow.Tensor:
    """The larger of each pair, and NaN if either is."""
    return ow.maximum(x1, x2)


@ow.operator(dtypes=list(itertools.product(_FLOATS, [ow.int8, ow.uint8, ow.bool_, *_FLOATS])))
def masked_scale(x: ow.Tensor, mask: ow.Tensor, *, scale: float = 1.0) -> ow.Tensor:
    """x · mask · scale, in the dtype of x."""
    product = x * mask
    if mask.dtype == ow.bool_:
        return product * scale
    overflows = ow.isinf(product) & (abs(x) >= 1)  # which `scale` may undo
    return ow.where(overflows, x * scale * mask, product * scale).astype(x.dtype)
