"""The benchmark of layouts and masks: the tensors that real models pass, beside PyTorch eager, in float32."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

import opwright as ow
from opwright import dtypes, ops
from opwright.bench import layers
from opwright.bench.measurement import Benchmark, Timing, compared
from opwright.bench.sides import ON_TENSORS, Side

_IMAGES = (16, 64, 56, 56)
_SQUARE = (2048, 2048)
_SCORES = (2, 12, 512, 512)


@dataclass(frozen=True)
class _Case:
    name: str
    tensors: Callable[[], Sequence[Any]]
    ours: Callable[..., Any]
    theirs: Callable[..., Any]


def _channels_last() -> Any:
    return torch.randn(*_IMAGES).contiguous(memory_format=torch.channels_last)


def _causal() -> Any:
    return torch.randn(*_SCORES).masked_fill(torch.ones(_SCORES[-2:], dtype=torch.bool).triu(1), -math.inf)


def _padding(batch: int, length: int) -> Any:
    """True for each token of sequences that fill from a half to all of `length`."""
    return torch.arange(length) < torch.linspace(length // 2, length, batch)[:, None]


def _per_channel() -> tuple[Any, Any]:
    return torch.randn(64, 1, 1), torch.randn(64, 1, 1)


def _sparse_target() -> Any:
    return torch.randn(1024, 2048).softmax(-1) * (torch.randn(1024, 2048) > 0)


def _torch_batch_norm(x: Any, weight: Any, bias: Any) -> Any:
    return functional.batch_norm(x, None, None, weight.flatten(), bias.flatten(), training=True)


def _torch_layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return functional.layer_norm(x, weight.shape, weight, bias)


def _sum(axis: int | None) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return ow.operator(lambda x: ow.sum(x, axis)), lambda x: x.sum(axis)


def _softmax(dim: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return functools.partial(ops.softmax, dim=dim), lambda x: x.softmax(dim)


_ADD = ow.operator(lambda a, b: a + b), torch.add
_BATCH_NORM = layers.batch_norm, _torch_batch_norm
_LAYER_NORM = layers.layer_norm, _torch_layer_norm

_CASES = [
    _Case("sum of a transposed 2048 × 2048, by rows", lambda: [torch.randn(*_SQUARE).T], *_sum(-1)),
    _Case("sum of a transposed 2048 × 2048, whole", lambda: [torch.randn(*_SQUARE).T], *_sum(None)),
    _Case("sum of rows of 4", lambda: [torch.randn(2**18, 4)], *_sum(-1)),
    _Case("sum of 32 × 128 × 768 over its middle axis", lambda: [torch.randn(32, 128, 768)], *_sum(1)),
    _Case(
        "mean of each channel of channels-last images",
        lambda: [_channels_last()],
        ow.operator(lambda x: ow.mean(x, (2, 3))),
        lambda x: x.mean((2, 3)),
    ),
    _Case(
        "maximum of rows of 10",
        lambda: [torch.randn(2**17, 10)],
        ow.operator(lambda x: ow.max(x, -1)),
        lambda x: x.amax(-1),
    ),
    _Case(
        "argmax of 21 classes for each pixel",
        lambda: [torch.randn(4, 21, 128, 128)],
        ow.operator(lambda x: ow.argmax(x, 1)),
        lambda x: x.argmax(1),
    ),
    _Case("batch norm of channels-last 16 × 64 × 56 × 56", lambda: [_channels_last(), *_per_channel()], *_BATCH_NORM),
    _Case("batch norm of 16 × 64 × 56 × 56", lambda: [torch.randn(*_IMAGES), *_per_channel()], *_BATCH_NORM),
    _Case(
        "layer norm of 1500 × 1024",
        lambda: [torch.randn(1500, 1024), torch.randn(1024), torch.randn(1024)],
        *_LAYER_NORM,
    ),
    _Case("layer norm of rows of 64", lambda: [torch.randn(16384, 64), torch.randn(64), torch.randn(64)], *_LAYER_NORM),
    _Case(
        "RMS norm of the heads of a transposed query",
        lambda: [torch.randn(4, 512, 12, 64).transpose(1, 2), torch.randn(64)],
        ops.rms_norm,
        lambda x, gamma: functional.rms_norm(x, gamma.shape, gamma, 1e-6),
    ),
    _Case("softmax of rows of 16", lambda: [torch.randn(2**16, 16)], *_softmax(-1)),
    _Case("softmax of rows of 197", lambda: [torch.randn(2, 12, 197, 197)], *_softmax(-1)),
    _Case("softmax of 21 classes for each pixel", lambda: [torch.randn(4, 21, 128, 128)], *_softmax(1)),
    _Case("softmax of a transposed 1024 × 1024", lambda: [torch.randn(1024, 1024).T], *_softmax(-1)),
    _Case("softmax with a causal mask of -inf", lambda: [_causal()], *_softmax(-1)),
    _Case(
        "log-softmax with a causal mask of -inf", lambda: [_causal()], layers.log_softmax, lambda x: x.log_softmax(-1)
    ),
    _Case(
        "softmax with a padding mask of bools",
        lambda: [torch.randn(*_SCORES), _padding(2, 512)[:, None, None]],
        layers.masked_softmax,
        lambda x, keep: x.masked_fill(~keep, -math.inf).softmax(-1),
    ),
    _Case(
        "mean of the tokens that are not padding",
        lambda: [torch.randn(32, 128, 384), _padding(32, 128)[..., None].float()],
        ow.operator(lambda x, mask: ow.sum(x * mask, 1) / ow.sum(mask, 1)),
        lambda x, mask: (x * mask).sum(1) / mask.sum(1),
    ),
    _Case(
        "KL divergence from a target that is half zeros",
        lambda: [torch.randn(1024, 2048).log_softmax(-1), _sparse_target()],
        functools.partial(ops.kl_div, reduction="sum"),
        functools.partial(functional.kl_div, reduction="sum"),
    ),
    _Case("adding 3 numbers to each of 2^20 pixels", lambda: [torch.randn(2**20, 3), torch.randn(3)], *_ADD),
    _Case("adding a bias to channels-last images", lambda: [_channels_last(), torch.randn(64, 1, 1)], *_ADD),
    _Case("adding a bias to images", lambda: [torch.randn(*_IMAGES), torch.randn(64, 1, 1)], *_ADD),
    _Case(
        "adding a transposed 1024 × 1024 to a dense one",
        lambda: [torch.randn(1024, 1024), torch.randn(1024, 1024).T],
        *_ADD,
    ),
    _Case("sigmoid of every other column", lambda: [torch.randn(1024, 2048)[:, ::2]], ops.sigmoid, torch.sigmoid),
    _Case(
        "sigmoid of 3 of each pixel's 4 channels",
        lambda: [torch.randn(512, 512, 4)[..., :3]],
        ops.sigmoid,
        torch.sigmoid,
    ),
    _Case(
        "RoPE of a transposed query",
        lambda: [torch.randn(4, 512, 12, 64).transpose(1, 2), torch.randn(512, 64).cos(), torch.randn(512, 64).sin()],
        layers.rope,
        layers.torch_rope,
    ),
]


def jobs() -> list[Benchmark]:
    return [functools.partial(_measure, case) for case in _CASES]


def _measure(case: _Case, peers: Sequence[str], rounds: int) -> Timing:
    def side(function: Callable[..., Any], tensors: Sequence[Any]) -> Side:
        return Side(functools.partial(function, *tensors), lambda result: [result])

    def seeded() -> Sequence[Any]:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return case.tensors()

    tensors = seeded()
    exact = case.theirs(*(tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors))
    ready = {ON_TENSORS: side(case.ours, tensors), "torch": side(case.theirs, seeded())}
    return compared(case.name, ready, [exact], dtypes.float32, tensors[0].numel(), rounds)
