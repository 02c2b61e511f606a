"""The op types of ONNX Runtime's domain, com.microsoft, that are accepted, each as ONNX Runtime defines it."""

from typing import Any

from opwright import ops
from opwright.graph import activations
from opwright.graph.rules import Rule
from opwright.language.tensor import Tensor

DOMAIN = "com.microsoft"

_QUICK_ALPHA = 1.7020000219345093  # 1.702 in float32, which is how ONNX holds an attribute


def _gelu(x: Tensor) -> Any:
    return ops.gelu(x, approximate="none")


def _bias_gelu(x: Tensor, bias: Tensor) -> Any:
    return ops.gelu(x + bias, approximate="none")


def _fast_gelu(x: Tensor, bias: Tensor | None = None) -> Any:
    return ops.gelu(x if bias is None else x + bias, approximate="tanh")


def _quick_gelu(x: Tensor, *, alpha: float = _QUICK_ALPHA) -> Any:
    return activations.swish(x, alpha=alpha)


RULES: dict[str, Rule] = {
    "BiasGelu": Rule(_bias_gelu),
    "FastGelu": Rule(_fast_gelu),
    "Gelu": Rule(_gelu),
    "QuickGelu": Rule(_quick_gelu),
}
