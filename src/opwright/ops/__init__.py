"""The built-in operators."""

from opwright.ops._acosh_grad import acosh_grad, acosh_grad_v2
from opwright.ops._activations import exp, gelu, mish, sigmoid, swi_glu
from opwright.ops._adam_w import apply_adam_w
from opwright.ops._asin import asin, asin_with_agent
from opwright.ops._distillation import distillation_loss
from opwright.ops._kl_div import kl_div, kl_div_v2
from opwright.ops._normalisation import dynamic_quant, rms_norm, softmax
from opwright.ops._pairwise import masked_scale, maximum
from opwright.ops._proximal_adagrad import apply_proximal_adagrad, inplace_apply_proximal_adagrad
from opwright.ops._sinh import sinh, sinh_custom

__all__ = [
    "acosh_grad",
    "acosh_grad_v2",
    "apply_adam_w",
    "apply_proximal_adagrad",
    "asin",
    "asin_with_agent",
    "distillation_loss",
    "dynamic_quant",
    "exp",
    "gelu",
    "inplace_apply_proximal_adagrad",
    "kl_div",
    "kl_div_v2",
    "masked_scale",
    "maximum",
    "mish",
    "rms_norm",
    "sigmoid",
    "sinh",
    "sinh_custom",
    "softmax",
    "swi_glu",
]
