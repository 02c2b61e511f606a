"""The activation functions of graphs, with ONNX's attributes. Their slopes at kinks are PyTorch's."""

from typing import Literal

import opwright as ow
from opwright import ops
from opwright.graph.formulas import plus_number
from opwright.language.marks import differentiated_as
from opwright.language.tensor import Tensor
from opwright.ops._activations import SIGMOID_ENDS, gated


def relu(x: Tensor) -> Tensor:
    return differentiated_as(ow.maximum(x, 0), ow.where(x <= 0, 0, x))


def saturated(x: Tensor, low: int, high: int) -> Tensor:
    """`ow.clip`, but with slope 0 on the bounds."""
    return differentiated_as(ow.clip(x, low, high), ow.where((x <= low) | (x >= high), 0, x))


def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return ow.where(x > 0, x, alpha * x) if alpha else relu(x)


def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    return differentiated_as(ow.where(x < 0, slope * x, x), ow.where(x > 0, x, slope * x))


def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return ow.where(x > alpha, x, 0)


def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return ow.where(x > 0, x, alpha * ow.expm1(x))


def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return ow.where(x > 0, x, alpha * ow.expm1(x / alpha))


def selu(x: Tensor, *, alpha: float = 1.67326319217681884765625, gamma: float = 1.05070102214813232421875) -> Tensor:
    return gamma * elu(x, alpha=alpha)


def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return saturated(alpha * x + beta, 0, 1)


def hard_swish(x: Tensor) -> Tensor:
    return ow.where(x >= 3, x, ow.where(x <= -3, -0.0, x * (x + 3) * (1 / 6)))


def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    return ow.where(x < -lambd, plus_number(x, bias), ow.where(x > lambd, plus_number(x, -bias), 0))


def softplus(x: Tensor) -> Tensor:
    is_positive = x > 0
    return ow.where(is_positive, x, 0) + ow.log1p(ow.exp(ow.where(is_positive, -x, x)))


def softsign(x: Tensor) -> Tensor:
    """The slope of the quotient would cancel for large x."""
    value = ow.where(ow.isinf(x), ow.sign(x), x / (1 + abs(x)))
    return differentiated_as(value, ow.where(x < 0, 1 / (1 - x), -1 / (1 + x)))


def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    if alpha <= 0:
        return -swish(-x, alpha=-alpha) if alpha else x / 2
    end = SIGMOID_ENDS / alpha
    return gated(x, lambda held: ow.sigmoid(alpha * held), -end, end)


def swi_glu(gate: Tensor, value: Tensor, *, alpha: float = 1.0) -> Tensor:
    return swish(gate, alpha=alpha) * value


def gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    result: Tensor = ops.gelu(x, approximate=approximate)
    return result
