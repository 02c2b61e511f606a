"""Operators that between them need every part of the Ascend lowering. Each has many outputs, since a build is slow."""

from typing import Literal

import opwright as ow

F32 = [ow.float32]


@ow.operator(dtypes=F32)
def functions(x):
    names = "abs sign floor ceil reciprocal sqrt rsqrt exp expm1 log log1p sigmoid sinh cosh tanh asin"
    return tuple(getattr(ow, name)(x) for name in names.split())


@ow.operator(dtypes=F32)
def more_functions(x):
    names = "round trunc exp2 log2 sin cos tan acos atan asinh acosh atanh erf ndtr"
    return *(getattr(ow, name)(x) for name in names.split()), ow.atan2(x, 1 - x * x)


@ow.operator(dtypes=F32, broadcast=False)
def pairs(a, b):
    extremes = ow.maximum(a, b), ow.minimum(a, b)
    return a + b, a - b, a * b, a / b, a**b, a % b, a // b, *extremes, ow.copysign(a, b), a**2.5, 3 - a, 2 / a, a / 3


@ow.operator(dtypes=[ow.float32, ow.float16, ow.int64, ow.int32, ow.int8], broadcast=False)
def logic(a, b):
    less, zero = a < b, b == 0
    tests = less, a <= b, a == b, a != b, a > 1, a >= 1, ow.isnan(a), less & zero, less | ~zero, less ^ zero
    return *tests, ow.where(less, a, b), ow.where(zero, 3, a), ow.where(less, zero, a > 0), less.astype(ow.int32)


@ow.operator(dtypes=[ow.int64, ow.int32, ow.int16, ow.int8, ow.uint8], broadcast=False)
def integers(a, b):
    bits = a & b, a | b, a ^ b, ~a, a << 3, a >> 2, a << 8 * a.dtype.itemsize - 1, a >> 8 * a.dtype.itemsize - 2
    return a + b, a - b, a * b, -a, abs(a), ow.sign(a), ow.maximum(a, b), *bits, a * 3 + 1, a / b, a.astype(ow.int16)


@ow.operator(dtypes=[ow.int32, ow.int8, ow.uint8], broadcast=False)
def division(a, b):
    return a // b, a % b


@ow.operator(dtypes=[ow.int32, ow.int8, ow.bool_])
def whole_reductions(x):
    return ow.sum(x, -1), ow.max(x, -1), ow.min(x, 0)


@ow.operator(dtypes=[ow.float32, ow.bfloat16, ow.int32, ow.uint8, ow.bool_])
def conversions(x):
    goals = ow.float32, ow.float16, ow.bfloat16, ow.int64, ow.int32, ow.int16, ow.int8, ow.uint8, ow.bool_
    return tuple(x.astype(dtype) for dtype in goals)


@ow.operator(dtypes=[ow.float16, ow.bfloat16], widen=False, broadcast=False)
def rounded_steps(a, b, scale: ow.Scalar, *, shift: float = 0.1):
    return (a * b + shift) * scale - ow.sqrt(abs(a)), ow.where(a > b, a / 3, -b)


@ow.operator(dtypes=F32)
def branches(x, y, gain: ow.Scalar, *, level: int = 1, beta: float = 0.9, mode: Literal["a", "b"] = "a"):
    ow.require(level >= 0, beta < 1)
    inner = ow.where(gain > 1, ow.exp(x), ow.where(level > 2, y, x * y + gain * x))
    first = ow.where(level > 0, inner, 0.5) * (1 - beta**level) if mode == "a" else ow.where(beta > 0, x, y)
    return first, ow.where((x > 0) & (gain > 0), ow.exp(gain), y)


@ow.operator(dtypes=[(ow.float16, ow.int8, ow.int64), (ow.float32, ow.bool_, ow.float32)])
def mixed(x, mask, offset):
    return ow.where(mask != 0, x, 0) + offset.astype(ow.float32)


@ow.operator(dtypes=[ow.float32, ow.float16])
def reductions(x):
    rows, columns = ow.sum(x, -1), ow.max(x, 0, keepdims=True)
    return rows, columns, ow.min(x), ow.mean(x, (0, -1)), ow.min(x > 0, -1)


@ow.operator
def softmax(x):
    e = ow.exp(x - ow.max(x, -1, keepdims=True))
    return e / ow.sum(e, -1, keepdims=True)


@ow.operator(dtypes=F32)
def centred(running: ow.InOut, x):
    y = x - running
    running[...] = 0.5 * running + 0.5 * ow.mean(x, 0)
    return y


@ow.operator(dtypes=F32, broadcast=False)
def many_inputs(a, b, c, d, e, f):
    return a * b + c * d - e * f
