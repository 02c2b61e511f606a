"""The cases that every back end must serve: an operator, the same in PyTorch, and the kernels that it should become."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

import opwright as ow
from opwright import ops
from support import axis_operators

operator = ow.operator(dtypes=[ow.float32])


@dataclass(frozen=True)
class Case:
    name: str
    operator: ow.Operator
    twin: Callable
    shapes: list
    kernels: int
    gradient_kernels: int | None = None
    attributes: dict = field(default_factory=dict)

    @property
    def gradient(self):
        return self.operator.gradient(*(port.name for port in self.operator._signature.tensors))

    def inputs(self, rng):
        return [torch.from_numpy(rng.normal(size=shape).astype("f4")) for shape in self.shapes]


@operator
def softmax_of_centred_columns(x):
    return ops.softmax(x - ow.mean(x, 0, keepdims=True))


@operator
def masked_softmax(x, scores):
    return ops.softmax(ow.where(scores > 1, -math.inf, x))


@operator
def batch_norm(x, weight):
    centred = x - ow.mean(x, (0, 2), keepdims=True)
    return centred * ow.rsqrt(ow.mean(centred * centred, (0, 2), keepdims=True) + 1e-5) * weight


@operator
def cross_entropy(x, target):
    shifted = x - ow.stop_gradient(ow.max(x, -1, keepdims=True))
    return ow.mean(ow.log(ow.sum(ow.exp(shifted), -1)) - ow.sum(target * shifted, -1))


@operator
def symmetric(x, bias):
    return x + ow.transpose(x * bias, (1, 0))


@operator
def heads_first(x, scale):
    return ops.softmax(ow.transpose(x, (0, 2, 1, 3)) * scale)


@operator
def transposed_sums(x):
    return ow.transpose(ow.sum(ow.transpose(x, (2, 0, 1)), -1), (1, 0))


@operator
def statistics(x):
    y = x.copy()
    y[y > 2] = 2
    return y.std(-1, ddof=1) + np.linalg.norm(x, axis=-1) * ow.logsumexp(x, -1)


def _statistics(x):
    return x.clamp(max=2).std(-1) + x.norm(dim=-1) * x.logsumexp(-1)


def _centred_repeatedly(x, times=9):
    for _ in range(times):
        x = x * 0.5 - x.mean(-1, keepdim=True).sin()
    return x


@operator
def centred_repeatedly(x):
    for _ in range(9):
        x = x * 0.5 - ow.sin(ow.mean(x, -1, keepdims=True))
    return x


def _cross_entropy(x, target):
    shifted = x - x.amax(-1, keepdim=True).detach()
    return (shifted.logsumexp(-1) - (target * shifted).sum(-1)).mean()


def _batch_norm(x, weight):
    return functional.batch_norm(x, None, None, weight.view(-1), training=True)


ROWS = (37, 130)
CASES = [
    Case("softmax", ops.softmax, lambda x: x.softmax(-1), [ROWS], 1, 1),
    Case("softmax of columns", ops.softmax, torch.softmax, [(33, 70)], 1, 1, {"dim": 0}),
    Case("masked softmax", masked_softmax, lambda x, s: x.masked_fill(s > 1, -math.inf).softmax(-1), [ROWS, (130,)], 1),
    Case("softmax of centred columns", softmax_of_centred_columns, lambda x: (x - x.mean(0)).softmax(-1), [ROWS], 2),
    Case("rms norm", ops.rms_norm, lambda x, g: functional.rms_norm(x, g.shape, g, 1e-6), [ROWS, (130,)], 1, 2),
    Case(
        "layer norm",
        axis_operators.layer_norm,
        lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
        [ROWS, (130,), (130,)],
        1,
        2,
    ),
    Case("batch norm", batch_norm, _batch_norm, [(5, 6, 40), (6, 1)], 1, 2),
    Case("cross entropy", cross_entropy, _cross_entropy, [ROWS, ROWS], 2),
    Case("a sum with a transpose", symmetric, lambda x, bias: x + (x * bias).T, [(70, 70), (70,)], 1),
    Case(
        "softmax of a transpose",
        heads_first,
        lambda x, s: (x.transpose(1, 2) * s).softmax(-1),
        [(2, 5, 3, 40), (3, 1, 1)],
        1,
    ),
    Case("a transposed sum", transposed_sums, lambda x: x.sum(1), [(4, 50, 9)], 2, 1),
    Case("statistics", statistics, _statistics, [ROWS], 1),
    Case("a long chain", centred_repeatedly, _centred_repeatedly, [(7, 50)], 2),
]
