"""The element-wise functions of the language, under NumPy's names. Each takes traced tensors or numbers."""

import functools
import math
from collections.abc import Callable

from opwright import dtypes
from opwright.ir import node as nodes
from opwright.ir.functions import gamma
from opwright.ir.node import Input
from opwright.ir.program import Requirement
from opwright.ir.text import text
from opwright.ir.walks import walk
from opwright.language.marks import differentiated_as
from opwright.language.promotion import combined, common_dtype
from opwright.language.tensor import Tensor, Value, elementwise, lift, typed
from opwright.language.trace import current, mistake


def _unary(op: str, doc: str, *, floats: bool = True) -> Callable[[Value], Tensor]:
    def function(x: Value) -> Tensor:
        return elementwise(op, x, floats=floats)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc
    return function


abs = _unary("abs", "|x|, as Python's abs(x).", floats=False)
sign = _unary("sign", "-1, 0 or 1, and NaN for NaN.", floats=False)
floor = _unary("floor", "The largest whole number that is not above x.", floats=False)
ceil = _unary("ceil", "The smallest whole number that is not below x.", floats=False)
trunc = _unary("trunc", "x without its fraction.", floats=False)
round = _unary("round", "The nearest whole number, and the even one at a tie.", floats=False)
reciprocal = _unary("reciprocal", "1 / x.")
sqrt = _unary("sqrt", "The square root.")
rsqrt = _unary("rsqrt", "1 / sqrt(x).")
exp = _unary("exp", "e to the power of x.")
exp2 = _unary("exp2", "2 to the power of x.")
expm1 = _unary("expm1", "exp(x) - 1, accurate near 0.")
log = _unary("log", "The natural logarithm.")
log2 = _unary("log2", "The logarithm to base 2.")
log10 = _unary("log10", "The logarithm to base 10.")
log1p = _unary("log1p", "log(1 + x), accurate near 0.")
sigmoid = _unary("sigmoid", "1 / (1 + exp(-x)).")
sinh = _unary("sinh", "The hyperbolic sine.")
cosh = _unary("cosh", "The hyperbolic cosine.")
tanh = _unary("tanh", "The hyperbolic tangent.")
asinh = _unary("asinh", "The inverse of sinh.")
acosh = _unary("acosh", "The inverse of cosh, and NaN below 1.")
atanh = _unary("atanh", "The inverse of tanh, and NaN outside [-1, 1].")
sin = _unary("sin", "The sine of x radians.")
cos = _unary("cos", "The cosine of x radians.")
tan = _unary("tan", "The tangent of x radians.")
asin = _unary("asin", "The arcsine, and NaN outside [-1, 1].")
acos = _unary("acos", "The arccosine, and NaN outside [-1, 1].")
atan = _unary("atan", "The arctangent.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 - erf(x), which keeps its digits where it is tiny.")
lgamma = _unary("lgamma", "The logarithm of the size of the gamma function.")
ndtr = _unary("ndtr", "The normal distribution function, which keeps its digits where it is tiny.")


def atan2(y: Value, x: Value) -> Tensor:
    """The angle of the point (x, y), from -π to π."""
    return elementwise("atan2", y, x, floats=True)


def fmod(a: Value, b: Value) -> Tensor:
    """The remainder that has the sign of `a`, where that of `a % b` has the sign of `b`."""
    return elementwise("fmod", a, b)


def digamma(x: Value) -> Tensor:
    """The derivative of `lgamma`."""

    def build(node: nodes.Node) -> nodes.Node:
        return nodes.cast(gamma.digamma(nodes.cast(node, dtypes.widened(node.dtype))), node.dtype)

    return Tensor(combined(build, [typed(x)], floats=True))


def gcd(a: Value, b: Value) -> Tensor:
    """The greatest common divisor of two integers."""
    if (dtype := common_dtype([typed(a), typed(b)])) not in dtypes.INTEGERS:
        raise mistake(f"ow.gcd takes integers, but this is {dtype}.", "Convert with .astype(ow.int64).")
    return elementwise("gcd", a, b)


def power(base: Value, exponent: Value) -> Tensor:
    """`base ** exponent`."""
    return lift(base) ** exponent


pow = power


def maximum(a: Value, b: Value) -> Tensor:
    """The larger of each pair, and NaN if either is."""
    return elementwise("maximum", a, b)


def minimum(a: Value, b: Value) -> Tensor:
    """The smaller of each pair, and NaN if either is."""
    return elementwise("minimum", a, b)


def clip(x: Value, low: "Value | None" = None, high: "Value | None" = None) -> Tensor:
    """`x`, held between the bounds that are given. On a bound, the gradient goes to `x`."""
    tensor = lift(x)
    raised = +tensor if low is None else maximum(tensor, low)
    held = raised if high is None else minimum(raised, high)
    if held._value.weak or held._value.dtype not in dtypes.FLOATS:
        return held
    bottom = lift(-math.inf if low is None else low)
    top = lift(math.inf if high is None else high)
    computed = tensor * 1  # so that a bound which 16 bits would take for 0 is compared as it is used
    is_inside = (computed >= bottom) & (computed <= top)
    is_top = (computed > top) | (top < bottom)
    return differentiated_as(held, where(is_inside, tensor, where(is_top, top, where(computed < bottom, bottom, 0))))


def copysign(size: Value, sign: Value) -> Tensor:
    """`size` with the sign bit of `sign`."""
    return elementwise("copysign", size, sign, floats=True)


def isnan(x: Value) -> Tensor:
    return elementwise("not_equal", x, x)


def isinf(x: Value) -> Tensor:
    return elementwise("abs", x, floats=True) == math.inf


def isfinite(x: Value) -> Tensor:
    return elementwise("abs", x, floats=True) < math.inf


def where(condition: Value, if_true: Value, if_false: Value) -> Tensor:
    """For each element, one of two values. Both are computed, and a NaN in the other does no harm."""
    choice = _condition("ow.where", condition)
    return Tensor(combined(functools.partial(nodes.where, choice._node), [typed(if_true), typed(if_false)]))


def require(*conditions: Value) -> None:
    """Refuses a call, before anything is written, unless these conditions on scalars, attributes and sizes hold."""
    for condition in conditions:
        node = _condition("ow.require", condition)._node
        if any(isinstance(part, Input | nodes.Primitive) for part in walk([node])):
            raise mistake(
                "ow.require checks scalars, attributes and sizes, but this condition reads a tensor's elements.",
                "Annotate the input as ow.Scalar, or give NaN for a bad element with ow.where(...).",
            )
        if isinstance(node, nodes.Constant) and not node.value:
            raise mistake("this requirement does not hold.", "Call the operator with attributes that meet it.")
        current().requirements.append(Requirement(node, text(node)))


def _condition(user: str, value: Value) -> Tensor:
    tensor = lift(value)
    if tensor.dtype != dtypes.bool_:
        raise mistake(f"{user} needs a condition, but this is {tensor.dtype}.", "Compare it, as in x != 0.")
    return tensor
