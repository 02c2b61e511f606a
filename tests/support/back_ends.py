"""The back ends that run Triton kernels on this machine."""

import torch

TRITON = ["triton-interpreter", *["cuda"] * torch.cuda.is_available()]
