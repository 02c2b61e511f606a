"""Compares an operator with a PyTorch function: its values, its float64 golden and its gradients."""

import numpy as np
import torch

import opwright as ow
from support.back_ends import TRITON

BACK_ENDS = ["cpu", *TRITON]


def made(spec, rng):
    """Normal float64 values for a shape, and any array as it is."""
    return torch.from_numpy(np.asarray(rng.normal(size=spec)) if isinstance(spec, tuple) else np.asarray(spec))


def agrees(ours, theirs, specs, on, rng):
    operator = ours if isinstance(ours, ow.Operator) else ow.operator(ours)
    plain = [made(spec, rng) for spec in specs]
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in plain]
    wanted = _listed(theirs(*inputs))
    for _ in range(2):  # the second call takes the shortcut
        torch.testing.assert_close(_listed(operator.on(on)(*plain)), wanted, equal_nan=True)
    for golden, value in zip(operator.reference(*plain).values(), wanted, strict=True):
        np.testing.assert_allclose(golden, value.detach(), atol=1e-12)

    outputs, floats = [y for y in wanted if y.is_floating_point()], [x for x in inputs if x.requires_grad]
    if not any(y.requires_grad for y in outputs):
        return
    seeds = [made(tuple(y.shape), rng) for y in outputs]
    names = [port.name for port, x in zip(operator._signature.ports, inputs, strict=False) if x.requires_grad]
    found = operator.gradient(*names).on(on)(*plain, *seeds)
    expected = torch.autograd.grad(outputs, floats, seeds, materialize_grads=True)
    torch.testing.assert_close(_listed(found), list(expected))


def _listed(result):
    return list(result) if isinstance(result, tuple | list) else [result]
