"""The built-in operators."""

from opwright.ops._acosh_grad import acosh_grad, acosh_grad_v2
from opwright.ops._asin import asin, asin_with_agent
from opwright.ops._kl_div import kl_div, kl_div_v2
from opwright.ops._proximal_adagrad import apply_proximal_adagrad, inplace_apply_proximal_adagrad
from opwright.ops._sinh import sinh, sinh_custom

__all__ = [
    "acosh_grad",
    "acosh_grad_v2",
    "apply_proximal_adagrad",
    "asin",
    "asin_with_agent",
    "inplace_apply_proximal_adagrad",
    "kl_div",
    "kl_div_v2",
    "sinh",
    "sinh_custom",
]
