"""The benchmark of matrix products, attention and convolutions, beside PyTorch eager and compiled."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

import opwright as ow
from opwright import dtypes
from opwright.bench.measurement import Benchmark, Timing, compared
from opwright.bench.sides import ON_TENSORS, Side, torch_compiled
from opwright.ir.shapes import Dims

_HEADS = (1, 12, 1024, 64)


def _attention(query: Any, key: Any, value: Any) -> Any:
    return functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def _convolution(**options: int) -> Callable[[Any, Any], Any]:
    return lambda x, weight: functional.conv2d(x, weight, **options)


_CASES: dict[str, tuple[Callable[..., Any], Sequence[Dims]]] = {
    "product of 1024 × 1024 × 1024": (lambda a, b: a @ b, [(1024, 1024)] * 2),
    "linear layer and GELU, 128 × 384 to 1536": (
        lambda x, weight, bias: functional.gelu(functional.linear(x, weight, bias)),
        [(128, 384), (1536, 384), (1536,)],
    ),
    "causal attention, 12 heads of 1024 × 64": (_attention, [_HEADS] * 3),
    "convolution 7 × 7, stride 2, 3 to 64 channels of 224²": (
        _convolution(stride=2, padding=3),
        [(8, 3, 224, 224), (64, 3, 7, 7)],
    ),
    "convolution 3 × 3, 64 channels of 56²": (_convolution(padding=1), [(8, 64, 56, 56), (64, 64, 3, 3)]),
    "convolution 3 × 3, stride 2, 128 channels of 56²": (
        _convolution(stride=2, padding=1),
        [(8, 128, 56, 56), (128, 128, 3, 3)],
    ),
    "convolution 3 × 3, 256 channels of 14²": (_convolution(padding=1), [(8, 256, 14, 14), (256, 256, 3, 3)]),
    "convolution 1 × 1, 256 to 64 channels of 56²": (_convolution(), [(8, 256, 56, 56), (64, 256, 1, 1)]),
    "depthwise convolution 3 × 3, 128 channels of 56²": (
        _convolution(padding=1, groups=128),
        [(8, 128, 56, 56), (128, 1, 3, 3)],
    ),
}


def jobs(device: str) -> list[Benchmark]:
    kinds = [dtypes.float32] if device == "cpu" else [dtypes.float32, dtypes.float16]
    if device != "cpu":
        torch.backends.cudnn.allow_tf32 = False  # or PyTorch's float32 convolutions would keep 11 bits of each factor
    return [functools.partial(_measure, name, kind, device) for kind in kinds for name in _CASES]


def _measure(name: str, kind: dtypes.DType, device: str, peers: Sequence[str], rounds: int) -> Timing:
    function, shapes = _CASES[name]
    random = torch.Generator().manual_seed(0)
    tensors = [torch.randn(shape, generator=random).to(device, getattr(torch, kind.name)) for shape in shapes]
    calls = {ON_TENSORS: ow.from_torch(function), "torch": function, "torch.compile": torch_compiled(function)}
    ready = {
        side: Side(functools.partial(call, *map(torch.clone, tensors)), lambda result: [result])
        for side, call in calls.items()
        if side == ON_TENSORS or side in peers
    }
    exact = function(*(tensor.double() for tensor in tensors))
    return compared(name, ready, [exact], kind, tensors[0].numel(), rounds)
