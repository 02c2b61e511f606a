"""The element-wise operators."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from opwright import dtypes
from opwright.ir import node as nodes
from opwright.language import composed, functions
from opwright.language.creation import full_like
from opwright.language.functions import clip, exp, log1p, maximum, minimum, sigmoid, where
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.promotion import combined
from opwright.language.pytorch.rules.table import RULES, Rule, Step, as_dtype, rule
from opwright.language.tensor import Tensor, lift, typed

_SAME_NAMES = """abs sign floor ceil trunc reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sigmoid sin cos tan
sinh cosh tanh asin acos atan asinh acosh atanh erf erfc lgamma digamma atan2 fmod gcd copysign maximum minimum"""
_COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_BITWISE: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
}


def _operand(value: Any, dtype: dtypes.DType) -> Any:
    """An argument as an operand of `dtype`. A Python int wraps, as it does in PyTorch."""
    if isinstance(value, Tensor):
        return value if value._value.weak and dtype in dtypes.FLOATS else as_dtype(value, dtype)
    if isinstance(value, int) and dtype in dtypes.INTEGERS:
        return int(np.int64(value).astype(dtype))
    return float(value) if isinstance(value, int) and dtype in dtypes.FLOATS else value


def _promoting(formula: Callable[..., Any]) -> Rule:
    """A rule whose positional arguments meet in the result's dtype. Arithmetic on bools is done on integers."""

    def promoted(step: Step, *args: Any, **options: Any) -> Any:
        dtype = dtypes.uint8 if step.dtype == dtypes.bool_ else step.dtype
        return formula(*(_operand(arg, dtype) for arg in args), **options)

    return promoted


def _pointwise(*names: str) -> Callable[[Rule], Rule]:
    return lambda formula: rule(*names)(_promoting(formula))


def _comparing(compare: Callable[[Any, Any], Tensor]) -> Rule:
    def compared(step: Step, a: Tensor, b: Any) -> Tensor:
        if not isinstance(step.args[1], torch.Tensor):
            return compare(a, b)
        dtype = dtypes.parse(torch.result_type(*step.args))
        assert dtype is not None
        return compare(as_dtype(a, dtype), as_dtype(b, dtype))

    return compared


def _on_truths(function: Callable[..., Tensor]) -> Rule:
    return lambda step, *args: function(*(lift(arg).astype(dtypes.bool_) for arg in args))


def _on_bits(function: Callable[..., Tensor]) -> Rule:
    return lambda step, *args: function(*(lift(_operand(arg, step.dtype)) for arg in args))


RULES.update({name: _promoting(getattr(functions, name)) for name in _SAME_NAMES.split()})
RULES.update({name: _promoting(getattr(composed, name)) for name in ("hypot", "logaddexp", "lcm")})
RULES.update({name: _comparing(compare) for name, compare in _COMPARISONS.items()})
RULES.update({f"logical_{name}": _on_truths(function) for name, function in _BITWISE.items()})
RULES.update({f"bitwise_{name}": _on_bits(function) for name, function in _BITWISE.items()})
RULES.update(
    neg=_promoting(operator.neg),
    mul=_promoting(operator.mul),
    sgn=RULES["sign"],
    remainder=_promoting(operator.mod),
    floor_divide=_promoting(operator.floordiv),
    special_ndtr=_promoting(functions.ndtr),
    isnan=lambda step, x: functions.isnan(x),
    isinf=lambda step, x: functions.isinf(x),
    isfinite=lambda step, x: functions.isfinite(x),
    signbit=lambda step, x: composed.signbit(x),
)


def _times(x: Any, alpha: Any) -> Any:
    if not isinstance(alpha, Tensor) and alpha == 1:
        return x
    return x * (int(alpha) if isinstance(alpha, bool) else alpha)


@_pointwise("add")
def _add(a: Tensor, b: Any, alpha: Any = 1) -> Any:
    return a + _times(b, alpha)


@_pointwise("sub")
def _sub(a: Tensor, b: Any, alpha: Any = 1) -> Any:
    return a - _times(b, alpha)


@_pointwise("rsub")
def _rsub(a: Tensor, b: Any, alpha: Any = 1) -> Any:
    return b - _times(a, alpha)


@_pointwise("div", "true_divide")
def _div(a: Tensor, b: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "floor":
        return a // b
    if rounding_mode is None:
        return a / b
    if lift(a).dtype in dtypes.FLOATS:
        return functions.trunc(a / b)
    return Tensor(combined(lambda *args: nodes.apply("divide_to_zero", *args), [typed(a), typed(b)]))


@_pointwise("round")
def _round(x: Tensor, decimals: int = 0) -> Tensor:
    if decimals < 0:
        return functions.round(x / 10.0**-decimals) * 10.0**-decimals
    return functions.round(x * 10.0**decimals) / 10.0**decimals if decimals else functions.round(x)


@rule("pow")
def _pow(step: Step, base: Any, exponent: Any) -> Any:
    base, exponent = (_operand(each, step.dtype) for each in (base, exponent))
    if not isinstance(exponent, Tensor) and exponent == 0:
        return full_like(base, 1)
    if step.dtype in dtypes.FLOATS or not isinstance(exponent, Tensor):
        return lift(base) ** exponent
    result, square = as_dtype(1, step.dtype), as_dtype(base, step.dtype)
    for bit in range(8 * step.dtype.itemsize):
        result = where((exponent >> bit) & 1 == 1, result * square, result)
        square = square * square
    return where((exponent < 0) & (abs(lift(base)) != 1), 0, result)


def _shifting(op: str) -> Rule:
    def shifted(step: Step, x: Any, bits: Any) -> Tensor:
        width = 8 * step.dtype.itemsize
        value = as_dtype(x, step.dtype)
        count = as_dtype(bits, step.dtype)
        is_within = (count >= 0) & (count < width)
        safe_count = where(is_within, count, width - 1)
        moved = Tensor(combined(lambda *args: nodes.apply(op, *args), [value._value, safe_count._value]))
        return moved if op == "right_shift" and step.dtype.kind == "i" else where(is_within, moved, 0)

    return shifted


rule("bitwise_left_shift", "__lshift__")(_shifting("left_shift"))
rule("bitwise_right_shift", "__rshift__")(_shifting("right_shift"))


@_pointwise("fmax")
def _fmax(a: Tensor, b: Tensor) -> Tensor:
    return where((a >= b) | functions.isnan(b), a, b)


@_pointwise("fmin")
def _fmin(a: Tensor, b: Tensor) -> Tensor:
    return where((a <= b) | functions.isnan(b), a, b)


@_pointwise("clamp", "clamp_min")
def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return clip(x, min, max)


@_pointwise("clamp_max")
def _clamp_max(x: Tensor, max: Any) -> Tensor:
    return clip(x, None, max)


@rule("where.self")
def _where(step: Step, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return where(condition.astype(dtypes.bool_), step.promoted(a), step.promoted(b))


@rule("masked_fill")
def _masked_fill(step: Step, x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return where(mask, lift(value).astype(step.dtype), x)


@_pointwise("nan_to_num")
def _nan_to_num(x: Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Tensor:
    return composed.nan_to_num(x, nan=0.0 if nan is None else nan, posinf=posinf, neginf=neginf)


@_pointwise("relu")
def _relu(x: Tensor) -> Tensor:
    return differentiated_as(maximum(x, 0), where(x <= 0, 0, x))


@_pointwise("hardtanh")
def _hardtanh(x: Tensor, min_val: Any = -1, max_val: Any = 1) -> Tensor:
    return differentiated_as(clip(x, min_val, max_val), where((x > min_val) & (x < max_val), x, 0))


@_pointwise("silu")
def _silu(x: Tensor) -> Tensor:
    return x * sigmoid(x)


@_pointwise("gelu")
def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "none":
        return x * functions.ndtr(x)
    return x * sigmoid(x * (x * x * (0.044715 * math.sqrt(8 / math.pi)) + math.sqrt(8 / math.pi)))


@_pointwise("mish")
def _mish(x: Tensor) -> Tensor:
    """tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2), and from 20 on it is 1."""
    e = exp(minimum(x, 20))
    n = e * (e + 2)
    return x * (n / (n + 2))


@rule("log_sigmoid")
def _log_sigmoid(step: Step, x: Tensor) -> Tensor:
    return differentiated_as(minimum(x, 0) - log1p(exp(-abs(x))), -composed.logaddexp(-x, 0))


@_pointwise("erfinv", "special_erfinv")
def _erfinv(x: Tensor) -> Tensor:
    """Newton's steps on the logarithm of erfc, or near 0 on erf itself, from Winitzki's estimate."""
    size = stop_gradient(abs(x).astype(dtypes.float64))
    gap = log1p(-size) + log1p(size)
    offset = 2 / (math.pi * 0.147) + gap / 2
    root = where(size < 0.01, size, functions.sqrt(functions.sqrt(offset * offset - gap / 0.147) - offset))
    for _ in range(3):
        tail = functions.erfc(root)
        slope = 2 / math.sqrt(math.pi) * exp(-root * root)
        root = root + where(size < 0.5, size - functions.erf(root), tail * functions.log(tail / (1 - size))) / slope
    value = functions.copysign(where(size == 1, math.inf, root), stop_gradient(x))
    return differentiated_as(value, x * (math.sqrt(math.pi) / 2 * exp(value * value)))
