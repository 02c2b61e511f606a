"""Activation functions."""

import math
from typing import Literal

import opwright as ow


@ow.operator
def exp(x: ow.Tensor, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> ow.Tensor:
    """`base` to the power of scale · x + shift. A base that is not above 0 stands for e."""
    return ow.exp((scale * x + shift) * ow.where(base > 0, ow.log(base), 1))


@ow.operator
def sigmoid(x: ow.Tensor) -> ow.Tensor:
    """1 / (1 + exp(-x))."""
    return ow.sigmoid(x)


@ow.operator
def gelu(x: ow.Tensor, *, approximate: Literal["none", "tanh"] = "none") -> ow.Tensor:
    """x times the normal distribution function of x, or times its approximation by tanh."""
    if approximate == "tanh":  # (1 + tanh u) / 2 is sigmoid(2u), which does not cancel
        return x * ow.sigmoid(x * (1 + 0.044715 * x * x) * math.sqrt(8 / math.pi))
    return x * ow.ndtr(x)


@ow.operator
def mish(x: ow.Tensor) -> ow.Tensor:
    """x · tanh(log(1 + exp(x)))."""
    e = ow.exp(ow.minimum(x, 20))  # from there on, the tanh rounds to 1
    n = e * (e + 2)
    return x * (n / (n + 2))


@ow.operator(outputs="output")
def swi_glu(input: ow.Tensor, *, dim: ow.Axis = -1) -> ow.Tensor:
    """The first half along `dim`, times its own sigmoid, times the second half."""
    gate, value = ow.split(input, 2, dim)
    return gate * ow.sigmoid(gate) * value
