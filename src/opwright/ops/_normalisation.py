"""Operators that scale each row by a reduction of that row."""

import opwright as ow


@ow.operator
def softmax(x: ow.Tensor, *, dim: ow.Axis = -1) -> ow.Tensor:
    """exp(x), over its sum along `dim`."""
    e = ow.exp(x - ow.stop_gradient(ow.max(x, dim, keepdims=True)))
    return e * ow.reciprocal(ow.sum(e, dim, keepdims=True))


@ow.operator
def rms_norm(x: ow.Tensor, gamma: ow.Tensor, *, epsilon: float = 1e-6) -> ow.Tensor:
    """x over its root mean square along the last axis, times `gamma`, which has one element for each column."""
    ow.require(gamma.size == x.shape[-1], gamma.shape[-1] == x.shape[-1])
    return x * ow.rsqrt(ow.mean(x * x, -1, keepdims=True) + epsilon) * gamma


@ow.operator(dtypes=[ow.float16, ow.bfloat16, ow.float32], outputs=["y", "scale"])
def dynamic_quant(x: ow.Tensor) -> tuple[ow.Tensor, ow.Tensor]:
    """Each row as int8, and the float32 scale that maps 127 to its largest size."""
    size = abs(x.astype(ow.float32))
    step, scale = (ow.maximum(ow.max(size, -1, keepdims), 1e-12) / 127 for keepdims in (True, False))
    return ow.round(x / step).astype(ow.int8), scale
