"""One step of Adam with decoupled weight decay."""

import opwright as ow


@ow.operator(dtypes="floats", broadcast=False)
def apply_adam_w(
    var: ow.Tensor,
    grad: ow.Tensor,
    m: ow.Tensor,
    v: ow.Tensor,
    *,
    lr: float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    epsilon: float = 1e-8,
    step: int = 1,
    maximize: bool = False,
) -> ow.Tensor:
    """The weights after one AdamW step. No input is changed, and the new moments are not returned."""
    ow.require(step >= 1, beta1 >= 0, beta1 < 1, beta2 >= 0, beta2 < 1, epsilon >= 0)
    first, second = 1 / (1 - beta1**step), 1 / (1 - beta2**step)  # the corrections for starting from 0
    scale = _safe_scale(abs(grad) + epsilon, abs(v))  # it cancels in the quotient
    g = grad * scale
    m_hat = beta1 * first * (m * scale) + (1 - beta1) * first * g
    v_hat = beta2 * second * (v * scale * scale) + (1 - beta2) * second * g * g
    update = m_hat / (ow.sqrt(v_hat) + epsilon * scale)
    update = ow.where(weight_decay != 0, update + weight_decay * var, update)  # 0 times an infinite weight is NaN
    return var + (lr if maximize else -lr) * update


def _safe_scale(size: ow.Tensor, square: ow.Tensor) -> ow.Tensor:
    """A power of two with which size² + square neither overflows nor vanishes. Usually it is 1."""
    reach = 8 if size.dtype == ow.float64 else 1  # its exponents go eight times as far as float32's
    huge, tiny = 2.0 ** (50 * reach), 2.0 ** (-50 * reach)
    is_huge, is_tiny = (size > huge) | (square > huge**2), (size < tiny) & (square < tiny**2)
    scale = ow.where(is_huge, 2.0 ** (-70 * reach), ow.where(is_tiny, 2.0 ** (90 * reach), 1.0))
    return ow.copysign(scale, ow.stop_gradient(size))  # which gives it the tensors' dtype
