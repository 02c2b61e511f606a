"""Arithmetic, comparisons and bit operations. `cast` and `bitcast` take a dtype, so they stand with the nodes."""

import numpy as np

from opwright import dtypes
from opwright.ir.functions.bits import as_integer, bias, mantissa_bits
from opwright.ir.functions.table import function, primitive
from opwright.ir.node import Apply, Node, Operand, apply, bitcast, cast, constant, where

ROUNDINGS = ("floor", "ceil", "trunc", "round")


def _zero_slope(x: Node, result: Node) -> tuple[Operand]:
    return (0,)


def _slopes_of_extreme(a: Node, b: Node, result: Node) -> tuple[Operand, Operand]:
    """The gradient goes to the argument that was chosen, and half to each at a tie."""
    first = where(equal(a, b), 0.5, cast(equal(a, result), a.dtype))
    return first, 1 - first


primitive("add", np.add, lambda a, b, y: (1, 1))
primitive("subtract", np.subtract, lambda a, b, y: (1, -1))
primitive("multiply", np.multiply, lambda a, b, y: (b, a))
primitive("divide", np.divide, lambda a, b, y: (1 / b, -y / b))
primitive("negative", np.negative, lambda x, y: (-1,))
primitive("abs", np.abs, lambda x, y: (apply("sign", x),))
primitive("where", np.where, lambda c, a, b, y: (0, cast(c, y.dtype), 1 - cast(c, y.dtype)))
sqrt = primitive("sqrt", np.sqrt, lambda x, y: (0.5 / y,))
floor = primitive("floor", np.floor, _zero_slope)
rint = primitive("round", np.rint, _zero_slope)
primitive("trunc", np.trunc, _zero_slope)
fmod = primitive("fmod", np.fmod, lambda a, b, y: (1, (y - a) / b))
divide_to_zero = primitive("divide_to_zero", lambda a, b: (a - np.fmod(a, b)) // b)  # of integers; x / 0 is 0
copysign = primitive("copysign", np.copysign, lambda a, b, y: (apply("sign", a) * apply("sign", y), 0))

# NaN wins, and -0 is below +0. NumPy leaves the choice between zeros open.
maximum = primitive(
    "maximum", lambda a, b: np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b)), _slopes_of_extreme
)
minimum = primitive(
    "minimum", lambda a, b: np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b)), _slopes_of_extreme
)

primitive("gcd", np.gcd)

primitive("less", np.less)
primitive("less_equal", np.less_equal)
equal = primitive("equal", np.equal)
not_equal = primitive("not_equal", np.not_equal)

primitive("bitwise_and", np.bitwise_and)
primitive("bitwise_or", np.bitwise_or)
primitive("bitwise_xor", np.bitwise_xor)
primitive("invert", np.invert)
primitive("left_shift", np.left_shift)
primitive("right_shift", np.right_shift)


@function(lambda a, b, c: a * b + c, lambda a, b, c, y: (b, a, 1))
def fma(a: Node, b: Node, c: Node) -> Node:
    return c + a * b  # a back end that fuses one of two products takes the second


fused = primitive("fused", fma.reference)  # `fma` with one rounding even where that is slow

# Marks one operation in which subnormal operands and results may be taken as 0, as some chips' quickest forms do.
flushable = primitive("flushable", lambda x: x)
flushable.otherwise(lambda x: x)


@function(np.copysign, copysign.derivative)
def signed(size: Node, x: Node) -> Node:
    """`copysign` in one instruction fewer, for a `size` that is not negative."""
    return bitcast(as_integer(size) | as_integer(x) & as_integer(constant(-0.0, x.dtype)), x.dtype)


signed.otherwise(copysign)


@function(np.reciprocal, lambda x, y: (-y * y,), max_ulp=0.5)
def reciprocal(x: Node) -> Node:
    return 1 / x


@function(lambda x: 1 / np.sqrt(x), lambda x, y: (-0.5 * y / x,), max_ulp=1.5)
def rsqrt(x: Node) -> Node:
    return 1 / sqrt(x)


@function(np.ceil, _zero_slope)
def ceil(x: Node) -> Node:
    return -floor(-x)


@function(np.sign, _zero_slope)
def sign(x: Node) -> Node:
    if x.dtype in dtypes.FLOATS:
        size = abs(x)
        return where(size > 0, copysign(1, x), size)  # what is left is 0 or NaN
    return cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


@divide_to_zero.otherwise
def _quotient_from_floats(a: Node, b: Node) -> Node:
    """Two float32 estimates that never overshoot, and then at most one more step. It is exact for up to 32 bits."""
    rest, divisor = cast(a, dtypes.int32), cast(b, dtypes.int32)
    inverse = (1 - 2.0**-21) / cast(divisor, dtypes.float32)
    total = constant(0, dtypes.int32)
    for _ in range(2):
        times = cast(cast(rest, dtypes.float32) * inverse, dtypes.int32)
        total = total + times
        rest = rest - times * divisor
    fits_again = minimum(rest, -rest) <= minimum(divisor, -divisor)  # negated, since abs overflows at -2^31
    step = where((rest < 0) ^ (divisor < 0), constant(-1, dtypes.int32), 1)
    return cast(where(equal(divisor, 0), 0, where(fits_again, total + step, total)), a.dtype)


# The remainder of two sizes, one lane at a time. It is quick only if every dividend is 0, and has no value for those.
rare_fmod = primitive("rare_fmod", np.fmod)


@fmod.otherwise
def _fmod_from_quotient(a: Node, b: Node) -> Node:
    """For floats, this subtracts the nearest multiple of `b`.

    A quotient with few digits gives that multiple even if the division errs in its last place.
    """
    if a.dtype not in dtypes.FLOATS:
        return where(equal(b, 0), 0, a - b * divide_to_zero(a, b))
    size, step = abs(a), abs(b)
    times = rint(flushable(size / step))  # a divisor that is flushed makes the lane rare
    whole = times * step
    times_high, high = head(times), head(step)
    times_low, low = times - times_high, step - high
    lost = (((times_high * high - whole) + times_high * low) + times_low * high) + times_low * low  # Dekker's product
    rest = (size - whole) - lost
    is_short = times < 2.0 ** (mantissa_bits(a) - 2)
    cannot_overflow = size < 2.0 ** (bias(a) - mantissa_bits(a))
    rare = apply("invert", is_short & cannot_overflow) & (size >= step) & (step > 0)
    rest = where(rare, rare_fmod(where(rare, size, 0), step), where(rest < 0, rest + step, rest))
    return where(size < step, a, copysign(rest, a))


def head(x: Node) -> Node:
    """`x` rounded to half of its digits. The product of two such numbers is exact, and so is `x` less its head."""
    scaled = x * (2.0 ** ((mantissa_bits(x) + 2) // 2) + 1)
    return scaled - (scaled - x)


@function(np.remainder, lambda a, b, y: (1, -apply("floor_divide", a, b)))
def remainder(a: Node, b: Node) -> Node:
    rest = fmod(a, b)
    moved = where(_overshoots(rest, b), rest + b, rest)
    return where(equal(rest, 0), copysign(0, b), moved) if a.dtype in dtypes.FLOATS else moved


@function(np.floor_divide)
def floor_divide(a: Node, b: Node) -> Node:
    rest = fmod(a, b)
    step = cast(_overshoots(rest, b), a.dtype)
    if a.dtype not in dtypes.FLOATS:
        return divide_to_zero(a, b) - step
    nearly = (a - rest) / b - step  # a whole number, but for the division's rounding
    whole = floor(nearly) + cast(nearly - floor(nearly) > 0.5, a.dtype)
    return where(equal(b, 0), a / b, where(equal(nearly, 0), copysign(0, a / b), whole))


def _overshoots(rest: Node, b: Node) -> Node:
    """Whether the quotient that was cut toward 0 lies above the exact one."""
    return not_equal(rest, 0) & ((rest < 0) ^ (b < 0))


def usually(rare: Node, quick: Node, general: Node) -> Node:
    """`general`, with the promise that `quick` has the same bits wherever `rare` is false."""
    return Apply(general.dtype, "usually", (rare, quick, general))


primitive("usually", lambda rare, quick, general: general).otherwise(lambda rare, quick, general: general)


primitive("take", lambda table, offset: table[offset] if table.size else np.zeros_like(offset, table.dtype))
primitive("stretched", lambda x, blank: x, lambda x, blank, y: (1, 0)).otherwise(lambda x, blank: x)


def beyond(x: Node, limit: float) -> Node:
    """Whether |x| is above `limit` or is NaN. As integers, NaNs lie above infinity."""
    return as_integer(abs(x)) > as_integer(constant(limit, x.dtype))


def at_most(x: Node, limit: Operand) -> Node:
    """`minimum` as one instruction, for a limit that is not NaN and where the sign of 0 does not matter."""
    return where(x > limit, limit, x)


def at_least(x: Node, limit: Operand) -> Node:
    """The counterpart of `at_most`."""
    return where(x < limit, limit, x)
