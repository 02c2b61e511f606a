"""Activation functions."""

import math
from collections.abc import Callable
from typing import Literal

import opwright as ow

SIGMOID_ENDS = 800.0  # beyond it, sigmoid is 0 or 1 even in float64


def gated(x: ow.Tensor, gate: Callable[[ow.Tensor], ow.Tensor], low: float, high: float) -> ow.Tensor:
    """x · gate(x), for a gate that is 0 up to `low` and 1 from `high`. Neither value nor slope meets 0 · inf."""
    held = ow.where(x < low, low, x)
    return ow.where(x > high, x, held * gate(held))


@ow.operator(dtypes="floats")
def exp(x: ow.Tensor, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> ow.Tensor:
    """`base` to the power of scale · x + shift. A base that is not above 0 stands for e."""
    return ow.exp((scale * x + shift) * ow.where(base > 0, ow.log(base), 1))


@ow.operator(dtypes="floats")
def sigmoid(x: ow.Tensor) -> ow.Tensor:
    """1 / (1 + exp(-x))."""
    return ow.sigmoid(x)


@ow.operator(dtypes="floats")
def gelu(x: ow.Tensor, *, approximate: Literal["none", "tanh"] = "none") -> ow.Tensor:
    """x times the normal distribution function of x, or times its approximation by tanh."""
    return gated(x, _ndtr_by_tanh if approximate == "tanh" else ow.ndtr, -40, 40)


def _ndtr_by_tanh(x: ow.Tensor) -> ow.Tensor:
    """(1 + tanh u) / 2 is sigmoid(2u), which does not cancel."""
    return ow.sigmoid(x * (1 + 0.044715 * x * x) * math.sqrt(8 / math.pi))


@ow.operator(dtypes="floats")
def mish(x: ow.Tensor) -> ow.Tensor:
    """x · tanh(log(1 + exp(x)))."""
    return gated(x, _tanh_of_softplus, -SIGMOID_ENDS, 20)


def _tanh_of_softplus(x: ow.Tensor) -> ow.Tensor:
    e = ow.exp(x)
    n = e * (e + 2)
    return n / (n + 2)


@ow.operator(dtypes="floats", outputs="output")
def swi_glu(input: ow.Tensor, *, dim: ow.Axis = -1) -> ow.Tensor:
    """The first half along `dim`, times its own sigmoid, times the second half."""
    gate, value = ow.split(input, 2, dim)
    return gated(gate, ow.sigmoid, -SIGMOID_ENDS, SIGMOID_ENDS) * value
