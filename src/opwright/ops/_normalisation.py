"""Operators that scale each row by a reduction of that row."""

import opwright as ow
from opwright.language.statistics import safe_scale

_SIZE_OF_ZEROS = 1e-12  # any scale serves a row of zeros. This is the vendor's, and can be divided by.


@ow.operator(dtypes="floats")
def softmax(x: ow.Tensor, *, dim: ow.Axis = -1) -> ow.Tensor:
    """exp(x), over its sum along `dim`."""
    e = ow.exp(x - ow.stop_gradient(ow.max(x, dim, keepdims=True)))
    return e * ow.reciprocal(ow.sum(e, dim, keepdims=True))


@ow.operator(dtypes="floats")
def rms_norm(x: ow.Tensor, gamma: ow.Tensor, *, epsilon: float = 1e-6) -> ow.Tensor:
    """x over its root mean square along the last axis, times `gamma`, which has one element for each column."""
    ow.require(gamma.size == x.shape[-1], gamma.shape[-1] == x.shape[-1])
    scale = safe_scale(ow.maximum(ow.max(abs(x), -1, keepdims=True), ow.sqrt(abs(epsilon))))
    scaled = x * scale
    mean_square = ow.sum(scaled * scaled, -1, keepdims=True) / x.shape[-1]
    return scaled * ow.rsqrt(mean_square + epsilon * scale * scale) * gamma


@ow.operator(dtypes=[ow.float16, ow.bfloat16, ow.float32], outputs=["y", "scale"])
def dynamic_quant(x: ow.Tensor) -> tuple[ow.Tensor, ow.Tensor]:
    """Each row as int8, and the float32 scale that maps 127 to its largest size."""
    wide = x.astype(ow.float32)
    (step, lift), (scale, scale_lift) = (_lifted_step(wide, keepdims) for keepdims in (True, False))
    return ow.round(wide * lift / step).astype(ow.int8), scale / scale_lift


def _lifted_step(x: ow.Tensor, keepdims: bool) -> tuple[ow.Tensor, ow.Tensor]:
    """Each row's step, times a power of two that keeps it from being subnormal, and that power."""
    largest = ow.max(abs(x), -1, keepdims)
    largest = ow.where(largest == 0, _SIZE_OF_ZEROS, largest)
    lift = safe_scale(largest)
    return largest * lift / 127, lift
