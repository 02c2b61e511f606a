"""The benchmarks of training: losses and layers with their backward, and an optimizer's step. They need PyTorch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from opwright import ops
from opwright.bench import layers
from opwright.bench.measurement import Benchmark, Timing, compared
from opwright.bench.model_workloads import TEMPERATURE
from opwright.bench.sides import ON_TENSORS, Side, torch_compiled
from opwright.bench.workloads import L1, L2, LR
from opwright.dtypes import DType
from opwright.ir.shapes import Dims
from opwright.runtime import torch_private
from opwright.torch import ProximalAdagrad, kl_div

LOGITS = (512, 50257)

# The weights and biases of 25 transformer-like blocks of width 256.
_PARAMETERS = [(256,), (256,), (768, 256), (768,), (256, 256), (1024, 256), (1024,), (256, 1024)] * 25


def losses(shape: Dims, kind: DType) -> list[Benchmark]:
    return [functools.partial(_loss, name, shape, kind) for name in _LOSSES]


def _distillation(student: Any, teacher: Any) -> Any:
    log_q, log_p = (
        (x.to(torch.promote_types(x.dtype, torch.float32)) / TEMPERATURE).log_softmax(-1) for x in (student, teacher)
    )
    return functional.kl_div(log_q, log_p, reduction="batchmean", log_target=True) * TEMPERATURE**2


_LOSSES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "kl_div": (
        functools.partial(kl_div, reduction="batchmean"),
        lambda x, target: functional.kl_div(x, target, reduction="batchmean"),
    ),
    "distillation_loss": (lambda s, t: ops.distillation_loss(s, t, TEMPERATURE), _distillation),
}


def _loss(name: str, shape: Dims, kind: DType, peers: Sequence[str], rounds: int) -> Timing:
    dtype = getattr(torch, kind.name)
    x, target = torch.randn(2, math.prod(shape[:-1]), shape[-1], generator=torch.Generator().manual_seed(0))
    if name == "kl_div":
        x = x.log_softmax(-1)
        target = target.softmax(-1)
    x = x.to(dtype)
    target = target.to(dtype)

    def side(function: Callable[..., Any], dtype: Any = dtype) -> Side:
        first = x.to(dtype, copy=True).requires_grad_()
        second = target.to(dtype, copy=True)
        return Side(lambda: ((loss := function(first, second)).detach(), *torch.autograd.grad(loss, first)))

    ours, theirs = _LOSSES[name]
    ready = {label: side(function) for label, function in _sides(ours, theirs, peers).items()}
    return compared(f"{name}, with backward", ready, side(theirs, torch.float64).call(), kind, x.numel(), rounds)


def blocks(kind: DType) -> list[Benchmark]:
    """The parts of a transformer block that lie between its products."""
    return [functools.partial(_block, name, kind) for name in _BLOCKS]


def _torch_swi_glu(x: Any) -> Any:
    gate, value = x.chunk(2, -1)
    return functional.silu(gate) * value


def _torch_rms_norm(x: Any, gamma: Any) -> Any:
    return functional.rms_norm(x, gamma.shape, gamma, 1e-6)


class _Block(NamedTuple):
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    trained: Sequence[Dims]  # the shapes of the inputs that require a gradient
    fixed: Sequence[Dims] = ()


_BLOCKS = {
    "RMSNorm": _Block(ops.rms_norm, _torch_rms_norm, [(4, 512, 1024), (1024,)]),
    "SwiGLU": _Block(ops.swi_glu, _torch_swi_glu, [(4, 512, 2 * 1408)]),
    "RoPE": _Block(layers.rope, layers.torch_rope, [(4, 16, 512, 64)], [(512, 64), (512, 64)]),
}


def _block(name: str, kind: DType, peers: Sequence[str], rounds: int) -> Timing:
    block = _BLOCKS[name]
    dtype = getattr(torch, kind.name)
    random = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=random).to(dtype) for shape in (*block.trained, *block.fixed)]
    seed = torch.randn(block.theirs(*inputs).shape, generator=random).to(dtype)

    def side(function: Callable[..., Any], dtype: Any = dtype) -> Side:
        *tensors, gradient = (tensor.to(dtype, copy=True) for tensor in (*inputs, seed))
        trained = [tensor.requires_grad_() for tensor in tensors[: len(block.trained)]]
        return Side(lambda: ((y := function(*tensors)).detach(), *torch.autograd.grad(y, trained, gradient)))

    ready = {label: side(function) for label, function in _sides(block.ours, block.theirs, peers).items()}
    exact = side(block.theirs, torch.float64).call()
    return compared(f"{name}, with backward", ready, exact, kind, inputs[0].numel(), rounds)


def _sides(ours: Callable[..., Any], theirs: Callable[..., Any], peers: Sequence[str]) -> dict[str, Callable[..., Any]]:
    calls = {"torch": theirs, "torch.compile": torch_compiled(theirs, fullgraph=True)}
    return {ON_TENSORS: ours} | {name: call for name, call in calls.items() if name in peers}


def optimizer(kind: DType, peers: Sequence[str], rounds: int) -> Timing:
    dtype = getattr(torch, kind.name)

    def parameters(held: Any) -> list[Any]:
        random = torch.Generator().manual_seed(0)
        made = [torch.randn(shape, generator=random).to(dtype).to(held) for shape in _PARAMETERS]
        for parameter in made:
            parameter.grad = torch.randn(parameter.shape, generator=random).to(dtype).to(held)
        return made

    def by_foreach(held: Any) -> Side:
        weights = parameters(held)
        state = [torch.full_like(p, 0.1) for p in weights]
        return Side(lambda: _foreach_step(weights, state, [p.grad for p in weights]), lambda _: weights)

    ours = parameters(dtype)
    ready = {ON_TENSORS: Side(ProximalAdagrad(ours, LR, L1, L2).step, lambda _: ours)}
    if "torch" in peers:
        ready["torch"] = by_foreach(dtype)
    exact = by_foreach(torch.float64)
    size = sum(p.numel() for p in ours)
    return compared(f"ProximalAdagrad, {len(ours)} tensors", ready, exact.written(exact.call()), kind, size, rounds)


def _foreach_step(weights: list[Any], state: list[Any], grads: list[Any]) -> None:
    """Proximal Adagrad in PyTorch. Its soft threshold subtracts a clamped copy, which takes the fewest passes."""
    torch_private.foreach_addcmul_(state, grads, grads)
    eta = torch_private.foreach_rsqrt(state)
    torch_private.foreach_addcmul_(weights, eta, grads, -LR)
    bound = torch_private.foreach_mul(eta, LR * L1)
    inside = torch_private.foreach_minimum(weights, bound)
    torch_private.foreach_neg_(bound)
    torch_private.foreach_maximum_(inside, bound)
    torch_private.foreach_sub_(weights, inside)
    torch_private.foreach_mul_(eta, LR * L2)
    torch_private.foreach_add_(eta, 1)
    torch_private.foreach_div_(weights, eta)
