"""One step of Adagrad with an L1 and L2 proximal term (FOBOS). `use_locking` is TensorFlow's, and changes nothing."""

import math

import opwright as ow

# With accum padded by 1, no lane divides by √0.
_KERNEL = ow.AscendOptions(core_elements=1, pad={"accum": 1}, often_zero="l1")


def proximal_step(
    var: ow.Tensor, accum: ow.Tensor, lr: ow.Tensor, l1: ow.Tensor, l2: ow.Tensor, grad: ow.Tensor
) -> ow.Tensor:
    """The new `var`, for an `accum` that already has this gradient's square."""
    eta = lr / ow.sqrt(accum)
    prox = var - eta * grad
    shrunk = ow.where(l1 > 0, ow.copysign(ow.maximum(abs(prox) - eta * l1, 0), prox), prox)
    return shrunk / (1 + eta * l2)


@ow.operator(dtypes="floats", broadcast=False, allow_empty=False, ascend=_KERNEL)
def apply_proximal_adagrad(
    var: ow.InOut,
    accum: ow.InOut,
    lr: ow.Scalar,
    l1: ow.Scalar,
    l2: ow.Scalar,
    grad: ow.Tensor,
    *,
    use_locking: bool = False,
) -> ow.Tensor:
    """One proximal Adagrad step. It updates `var` and `accum`, and returns `var`."""
    ow.require(lr > 0, lr < math.inf, l1 >= 0, l2 >= 0)  # NaN fails each of these
    accum += grad * grad
    var[...] = proximal_step(var, accum, lr, l1, l2, grad)
    return var


@ow.operator(dtypes=[ow.float32, ow.float16, ow.bfloat16], broadcast=False, allow_empty=False, ascend=_KERNEL)
def inplace_apply_proximal_adagrad(
    var: ow.InOut,
    accum: ow.InOut,
    lr: ow.Scalar,
    l1: ow.Scalar,
    l2: ow.Scalar,
    grad: ow.Tensor,
    *,
    use_locking: bool = False,
) -> tuple[ow.Tensor, ow.Tensor]:
    """One proximal Adagrad step. It updates and returns both `var` and `accum`."""
    return apply_proximal_adagrad(var, accum, lr, l1, l2, grad), accum
