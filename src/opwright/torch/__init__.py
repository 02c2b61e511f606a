"""For training with PyTorch: an optimizer that it lacks, and a quicker and safer form of one of its losses."""

from opwright.torch._kl_div import KLDivLoss, kl_div
from opwright.torch._proximal_adagrad import ProximalAdagrad

__all__ = ["KLDivLoss", "ProximalAdagrad", "kl_div"]
