"""Operators that split, join, index and leave inputs out, each with the same computation in PyTorch."""

import torch

import opwright as ow

F32 = [ow.float32]


@ow.operator
def rotary(x, cos, sin):
    a, b = ow.split(x, 2, -1)
    return x * cos + ow.concatenate([-b, a], -1) * sin


@ow.operator(dtypes=F32)
def gates(x, bias, *, dim: ow.Axis = -1):
    i, f, o = ow.split(x + bias, 3, dim)
    return ow.sigmoid(i) * f, ow.sum(o, dim)


@ow.operator(dtypes=F32)
def quarters(x):
    (a, b), (c, d) = (ow.split(half, 2, -1) for half in ow.split(x - ow.max(x, 0, keepdims=True), 2, 0))
    return a * d - b * c


@ow.operator(dtypes=F32)
def stacked(a, b, *, dim: ow.Axis = 0):
    both = ow.concatenate([a, 2 * b, a], dim)
    return both + 1, both - ow.mean(both, dim, keepdims=True)


@ow.operator(dtypes=F32)
def swap_halves(x: ow.InOut):
    x[...] = ow.concatenate(ow.split(x, 2, -1)[::-1], -1)


@ow.operator(dtypes=[ow.float32, ow.float16, ow.int32, ow.int8])
def extremes(x, *, dim: ow.Axis = -1):
    return ow.argmax(x, dim), ow.argmin(x, dim, keepdims=True), ow.argmax(x), ow.max(x, dim)


@ow.operator(dtypes=[(ow.float32, ow.float32, ow.float32), (ow.float16, ow.float32, ow.float16)])
def layer_norm(x, weight: ow.Tensor | None = None, bias=None, *, dim: ow.Axis = -1):
    centred = x - ow.mean(x, dim, keepdims=True)
    y = centred * ow.rsqrt(ow.mean(centred * centred, dim, keepdims=True) + 1e-5)
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).astype(x.dtype)


def _rotary(x, cos, sin):
    a, b = x.chunk(2, -1)
    return (x * cos + torch.cat([-b, a], -1) * sin,)


def _gates(x, bias, dim=-1):
    i, f, o = (x + bias).chunk(3, dim)
    return i.sigmoid() * f, o.sum(dim)


def _quarters(x):
    (a, b), (c, d) = (half.chunk(2, -1) for half in (x - x.amax(0, keepdim=True)).chunk(2, 0))
    return (a * d - b * c,)


def _stacked(a, b, dim=0):
    both = torch.cat([a, 2 * b, a], dim)
    return both + 1, both - both.mean(dim, keepdim=True)


def _layer_norm(x, weight=1, bias=0, dim=-1):
    return ((x - x.mean(dim, keepdim=True)) / (x.var(dim, correction=0, keepdim=True) + 1e-5).sqrt() * weight + bias,)


TWINS = {
    rotary: _rotary,
    gates: _gates,
    quarters: _quarters,
    stacked: _stacked,
    extremes: lambda x, dim=-1: (x.argmax(dim), x.argmin(dim, keepdim=True), x.argmax(), x.amax(dim)),
    layer_norm: _layer_norm,
}
