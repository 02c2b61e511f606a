"""The Kullback-Leibler divergence of the log-probabilities `x` from `target`."""

from typing import Literal

import opwright as ow

Reduction = Literal["none", "sum", "mean", "batchmean"]


@ow.operator(dtypes="floats", op_type="KLDivV2", broadcast=False)
def kl_div_v2(x: ow.Tensor, target: ow.Tensor, *, reduction: Reduction = "mean", log_target: bool = False) -> ow.Tensor:
    """target · (log target - x), and 0 where the target's probability is 0."""
    p, log_p = (ow.exp(target), target) if log_target else (target, ow.log(target))
    loss = ow.where(p == 0, 0, p * (log_p - x))
    if reduction == "none":
        return loss
    if reduction == "sum":
        return ow.sum(loss)
    return ow.sum(loss) / (x.size if reduction == "mean" else x.shape[0])


@ow.operator(op_type="KLDiv", dtypes=[ow.float32, ow.float16, ow.bfloat16], broadcast=False)
def kl_div(x: ow.Tensor, target: ow.Tensor, *, reduction: Reduction) -> ow.Tensor:
    """The older form of `kl_div_v2`, whose target always holds probabilities."""
    loss: ow.Tensor = kl_div_v2(x, target, reduction=reduction, log_target=False)
    return loss
