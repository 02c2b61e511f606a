"""cann-bench's quant_matmul. Its golden computes in float64, which no chip has."""

import torch


def quant_matmul(
    x1: torch.Tensor,
    x2: torch.Tensor,
    scale: torch.Tensor,
    offset: torch.Tensor | None = None,
    pertoken_scale: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    output_dtype: str | None = None,
) -> torch.Tensor:
    y = x1.int() @ x2.int()
    if bias is not None and bias.dtype == torch.int32:
        y = y + bias
    y = y.float() * scale.float()
    if offset is not None:
        y = y + offset.float()
    if pertoken_scale is not None:
        y = y * pertoken_scale.float().unsqueeze(-1)
    if bias is not None and bias.dtype != torch.int32:
        y = y + bias.float()
    return y.to(getattr(torch, output_dtype or "float16"))
