"""The KL divergence, with the signature, the broadcasting and the promotion of PyTorch's."""

import torch

from opwright import ops
from opwright.errors import ArgumentError, ArgumentTypeError, brief
from opwright.runtime import torch_private


def kl_div(
    input: torch.Tensor,
    target: torch.Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> torch.Tensor:
    """`torch.nn.functional.kl_div`, but where the target's probability is 0, the loss and its gradients are 0."""
    if size_average is not None or reduce is not None:
        reduction = torch_private.legacy_reduction(size_average, reduce)
    for name, tensor in (("input", input), ("target", target)):
        if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
            raise ArgumentTypeError(
                f"kl_div: {name} is {getattr(tensor, 'dtype', brief(tensor))}. Pass a float tensor."
            )
    x, target = _promoted(input, target)
    if x.shape == target.shape:
        return ops.kl_div_v2(x, target, reduction=reduction, log_target=bool(log_target))
    if any(a != b and a != 1 and b != 1 for a, b in zip(reversed(x.shape), reversed(target.shape), strict=False)):
        raise ArgumentError(
            f"kl_div: input has shape {tuple(x.shape)} and target {tuple(target.shape)}, which do not broadcast. "
            "From the last on, each dimension must agree or be 1."
        )
    x, target = torch.broadcast_tensors(x, target)
    if reduction != "batchmean" or input.shape[:1] == x.shape[:1]:
        return ops.kl_div_v2(x, target, reduction=reduction, log_target=bool(log_target))
    total = ops.kl_div_v2(x, target, reduction="sum", log_target=bool(log_target))
    return total / input.shape[0] if input.ndim else total  # the batch is the input's own first dimension


class KLDivLoss(torch.nn.KLDivLoss):  # type: ignore[misc]
    """`torch.nn.KLDivLoss`, computed by `kl_div`."""

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


def _promoted(x: torch.Tensor, target: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The two in one dtype. A 0-D tensor does not widen one with dimensions, and autocast uses at least float32."""
    dtype = torch.promote_types(x.dtype, target.dtype)
    if bool(x.ndim) != bool(target.ndim):
        dtype = x.dtype if x.ndim else target.dtype
    if torch.is_autocast_enabled(x.device.type):
        dtype = torch.promote_types(dtype, torch.float32)
    return x.to(dtype), target.to(dtype)
