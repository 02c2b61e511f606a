"""A PyTorch function as a model has it. docs/guides/from-pytorch.md makes an Ascend C project of it."""

import torch


def gated_norm(x: torch.Tensor, gate: torch.Tensor, weight: torch.Tensor, epsilon: float = 1e-6) -> torch.Tensor:
    """Each row of x · silu(gate), over its root mean square, times weight."""
    y = x.float() * torch.nn.functional.silu(gate.float())
    return (y * torch.rsqrt(y.square().mean(-1, keepdim=True) + epsilon) * weight).to(x.dtype)
