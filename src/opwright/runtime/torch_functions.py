"""Each element-wise function of the IR in PyTorch's calls. They are calls that ONNX has too, wherever it has any."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp exp2 expm1 floor gcd lgamma log
log10 log1p log2 maximum minimum reciprocal round rsqrt sigmoid sin sinh sqrt tan tanh trunc where"""


def converted(x: Any, dtype: Any) -> Any:
    """A tensor in `dtype`, saturated as by `dtypes.convert`. PyTorch leaves a float that is out of range undefined."""
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    is_high = wide >= float(limits.max)
    inside = torch.where(is_high | wide.isnan(), 0, wide.clamp(min=float(limits.min))).to(dtype)
    return torch.where(is_high, limits.max, inside)


def _by_any_divisor(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`divide`, but giving 0 for an integer over 0, as the language does. PyTorch would raise an error."""

    def quotient(a: Any, b: Any) -> Any:
        return divide(a, b) if a.is_floating_point() else torch.where(b == 0, 0, divide(a, torch.where(b == 0, 1, b)))

    return quotient


def _copysign(size: Any, x: Any) -> Any:
    return torch.where((x < 0) | (1 / x < 0), -abs(size), abs(size))


def _ldexp(x: Any, k: Any) -> Any:
    half = torch.floor(k / 2)
    return x * torch.exp2(half) * torch.exp2(k - half)


def _unit_scale(x: Any) -> Any:
    most = -math.log2(torch.finfo(x.dtype).smallest_normal)
    return torch.exp2(-torch.floor(torch.log2(abs(x.detach()))).clamp(-most, most))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "power": operator.pow,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": torch.bitwise_left_shift,
    "right_shift": torch.bitwise_right_shift,
    "fmod": _by_any_divisor(torch.fmod),
    "divide_to_zero": _by_any_divisor(lambda a, b: (a - torch.fmod(a, b)) // b),
    "copysign": _copysign,
    "ldexp": _ldexp,
    "unit_scale": _unit_scale,
    "nearest_exponent": lambda size: torch.round(torch.log2(size.detach())).nan_to_num(0, 0, 0),
    "ndtr": lambda x: 0.5 * torch.erfc(x * -math.sqrt(0.5)),
    "take": lambda table, offset: table[offset],
}
