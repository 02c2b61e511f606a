"""The benchmarks of training: losses with their backward, and an optimizer's step. They need PyTorch."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.nn import functional

from opwright import ops
from opwright.bench.measurement import Timing, WrongResultError, difference, timed
from opwright.bench.sides import ON_TENSORS, Side
from opwright.dtypes import DType
from opwright.ir.shapes import Dims
from opwright.torch import ProximalAdagrad, kl_div

LOGITS = (512, 50257)

_TEMPERATURE = 2.0
_LR, _L1, _L2 = 0.01, 0.001, 0.001
# The weights and biases of 25 transformer-like blocks of width 256.
_PARAMETERS = [(256,), (256,), (768, 256), (768,), (256, 256), (1024, 256), (1024,), (256, 1024)] * 25

Job = Callable[[Sequence[str], int], Timing]


def losses(shape: Dims, kind: DType) -> list[Job]:
    """Each takes the peers and the number of rounds."""
    return [functools.partial(_loss, name, shape, kind) for name in _LOSSES]


def _distillation(student: Any, teacher: Any) -> Any:
    log_q, log_p = (
        (x.to(torch.promote_types(x.dtype, torch.float32)) / _TEMPERATURE).log_softmax(-1) for x in (student, teacher)
    )
    return functional.kl_div(log_q, log_p, reduction="batchmean", log_target=True) * _TEMPERATURE**2


_LOSSES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "kl_div": (
        functools.partial(kl_div, reduction="batchmean"),
        lambda x, target: functional.kl_div(x, target, reduction="batchmean"),
    ),
    "distillation_loss": (lambda s, t: ops.distillation_loss(s, t, _TEMPERATURE), _distillation),
}


def _loss(name: str, shape: Dims, kind: DType, peers: Sequence[str], rounds: int) -> Timing:
    dtype = getattr(torch, kind.name)
    x, target = torch.randn(2, math.prod(shape[:-1]), shape[-1], generator=torch.Generator().manual_seed(0))
    if name == "kl_div":
        x, target = x.log_softmax(-1), target.softmax(-1)
    x, target = x.to(dtype), target.to(dtype)

    def side(function: Callable[..., Any], dtype: Any = dtype) -> Side:
        first, second = x.to(dtype, copy=True).requires_grad_(), target.to(dtype, copy=True)
        return Side(lambda: ((loss := function(first, second)).detach(), *torch.autograd.grad(loss, first)))

    ours, theirs = _LOSSES[name]
    torch.compiler.reset()
    compiled = torch.compile(theirs, fullgraph=True, dynamic=False, options={"compile_threads": 1})
    functions = {ON_TENSORS: ours} | {n: f for n, f in (("torch", theirs), ("torch.compile", compiled)) if n in peers}
    ready = {label: side(function) for label, function in functions.items()}
    return _measured(f"{name}, with backward", ready, side(theirs, torch.float64).call(), kind, x.numel(), rounds)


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
    ready = {ON_TENSORS: Side(ProximalAdagrad(ours, _LR, _L1, _L2).step, lambda _: ours)}
    ready |= {"torch": by_foreach(dtype)} if "torch" in peers else {}
    exact, size = by_foreach(torch.float64), sum(p.numel() for p in ours)
    return _measured(f"ProximalAdagrad, {len(ours)} tensors", ready, exact.written(exact.call()), kind, size, rounds)


def _foreach_step(weights: list[Any], state: list[Any], grads: list[Any]) -> None:
    """Soft thresholding is what lies beyond a clamp, which takes the fewest passes."""
    torch._foreach_addcmul_(state, grads, grads)
    eta = torch._foreach_rsqrt(state)
    torch._foreach_addcmul_(weights, eta, grads, -_LR)
    bound = torch._foreach_mul(eta, _LR * _L1)
    inside = torch._foreach_minimum(weights, bound)
    torch._foreach_neg_(bound)
    torch._foreach_maximum_(inside, bound)
    torch._foreach_sub_(weights, inside)
    torch._foreach_mul_(eta, _LR * _L2)
    torch._foreach_add_(eta, 1)
    torch._foreach_div_(weights, eta)


def _measured(
    name: str, ready: Mapping[str, Side], exact: Sequence[Any], kind: DType, size: int, rounds: int
) -> Timing:
    golden, notes = [tensor.double().numpy() for tensor in exact], {}
    for label, side in ready.items():
        if problem := difference(side.written(side.call()), golden, [kind] * len(golden)):
            if label == ON_TENSORS:
                raise WrongResultError(f"{name}: {label} {problem}.")
            notes[label] = problem
    return Timing(name, kind.name, size, timed(ready, rounds), notes)
