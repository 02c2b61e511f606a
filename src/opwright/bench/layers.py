"""Layers of real models, written as a user of Opwright would write them."""

import math
from typing import Any

import torch

import opwright as ow
from opwright import ops

_EPSILON = 1e-5


def _normalised(x: ow.Tensor, axes: int | tuple[int, ...]) -> ow.Tensor:
    centred = x - ow.mean(x, axes, keepdims=True)
    return centred * ow.rsqrt(ow.mean(centred * centred, axes, keepdims=True) + _EPSILON)


@ow.operator
def layer_norm(x: ow.Tensor, weight: ow.Tensor, bias: ow.Tensor) -> ow.Tensor:
    return _normalised(x, -1) * weight + bias


@ow.operator
def batch_norm(x: ow.Tensor, weight: ow.Tensor, bias: ow.Tensor) -> ow.Tensor:
    return _normalised(x, (0, 2, 3)) * weight + bias


@ow.operator
def log_softmax(x: ow.Tensor) -> ow.Tensor:
    shifted = x - ow.stop_gradient(ow.max(x, -1, keepdims=True))
    return shifted - ow.log(ow.sum(ow.exp(shifted), -1, keepdims=True))


@ow.operator(dtypes=[(ow.float32, ow.bool_)])
def masked_softmax(x: ow.Tensor, keep: ow.Tensor) -> ow.Tensor:
    result: ow.Tensor = ops.softmax(ow.where(keep, x, -math.inf))
    return result


@ow.operator
def rope(x: ow.Tensor, cos: ow.Tensor, sin: ow.Tensor) -> ow.Tensor:
    first, second = ow.split(x, 2, -1)
    return x * cos + ow.concatenate([-second, first], -1) * sin


def torch_rope(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin
