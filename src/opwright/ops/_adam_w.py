"""One step of Adam with decoupled weight decay."""

import opwright as ow
from opwright.ops._scaling import safe_scale


@ow.operator(broadcast=False)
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
    scale = safe_scale(abs(grad) + epsilon, v)  # it cancels in the quotient
    g = grad * scale
    m_hat = beta1 * first * (m * scale) + (1 - beta1) * first * g
    v_hat = beta2 * second * (v * scale * scale) + (1 - beta2) * second * g * g
    update = m_hat / (ow.sqrt(v_hat) + epsilon * scale)
    update = ow.where(weight_decay != 0, update + weight_decay * var, update)  # 0 times an infinite weight is NaN
    return var + (lr if maximize else -lr) * update
