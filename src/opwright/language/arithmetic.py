"""The element-wise operations on values of any dtypes. No operand is rounded in a way that would change the result."""

import math
from collections.abc import Sequence

import numpy as np

from opwright import dtypes
from opwright.dtypes import DType
from opwright.errors import brief
from opwright.ir.functions.arithmetic import ROUNDINGS, at_least, at_most, copysign, not_equal
from opwright.ir.functions.hyperbolic import over_sinh
from opwright.ir.node import COMPARISONS, Apply, Constant, Node, Parameter, apply, cast, constant, where
from opwright.ir.program import Requirement
from opwright.ir.text import text
from opwright.language.comparisons import compare
from opwright.language.promotion import (
    Typed,
    combined,
    common_dtype,
    computed_in,
    converted,
    loses_digits,
    require,
    result,
)
from opwright.language.trace import mistake

_ON_BOOLS = {"maximum", "minimum"}
_PERIODIC = {"remainder", "fmod", "floor_divide", "sin", "cos", "tan"}  # the last digit of an operand decides these
_SATURATING = {"add", "subtract", "negative", "abs", "sign", "copysign", *_ON_BOOLS, *ROUNDINGS}  # huge may be infinite
_LARGEST_UNROLLED_POWER = 4  # beyond it, the rounding errors of a product of floats add up


def applied(op: str, values: Sequence[Typed], *, floats: bool = False) -> Typed:
    """A function of `opwright.ir.functions`, on promoted operands."""
    if op in COMPARISONS:
        return compare(op, *values)
    if op == "power":
        return _power(*values)
    dtype = common_dtype(values, floats=floats or op == "divide")
    if op.startswith("bitwise") or op == "invert":
        if dtype in dtypes.FLOATS:
            raise mistake(
                f"&, |, ^ and ~ take bools or integers, but this is {dtype}.",
                "They bind tighter than comparisons, so write (x > 0) & (x < 1).",
            )
    elif op in ROUNDINGS and dtype not in dtypes.FLOATS:
        return values[0]
    elif dtype == dtypes.bool_ and op not in _ON_BOOLS:
        raise mistake(f"{op} is not defined on bools alone.", "Write &, | or ~, or convert with .astype(ow.int32).")
    if dtype not in dtypes.FLOATS:
        return combined(lambda *args: apply(op, *args), values)
    return _of_floats(op, values, dtype)


def shifted(op: str, x: Typed, bits: object) -> Typed:
    if x.dtype not in dtypes.INTEGERS or type(bits) is not int or not 0 <= bits < 8 * x.dtype.itemsize:
        raise mistake(
            f"<< and >> move an integer by a constant number of its bits, but this moves {x.dtype} by {brief(bits)}.",
            "Give a Python int from 0 to one less than the dtype's width.",
        )
    return Typed(apply(op, x.node, bits), x.dtype, x.weak)


def _of_floats(op: str, values: Sequence[Typed], dtype: DType) -> Typed:
    def build(goal: DType) -> Node:
        working = _working_dtype(op, values, goal)
        node = _float_node(op, [converted(value, working) for value in values])
        if op in ("add", "subtract"):
            node = _without_cancellation(op, *values, plain=node)
        elif op == "power":
            node = _with_parity(*values, plain=node)
        return cast(node, goal)

    if op not in _SATURATING:
        for value in values:
            _require_in_range(value, _working_dtype(op, values, computed_in(dtype)))
    return result(values, dtype, build)


def _float_node(op: str, args: Sequence[Node]) -> Node:
    last = args[-1]
    if op == "divide" and isinstance(last, Apply) and last.op == "sinh" and last.dtype not in dtypes.HALVES:
        return over_sinh(args[0], *last.args)  # the quotient outlasts the overflow of sinh
    return apply(op, *args)


def _working_dtype(op: str, values: Sequence[Typed], goal: DType) -> DType:
    """`goal`, or a wider float if an operand would not survive in it."""

    def is_harmed(value: Typed, dtype: DType) -> bool:
        node = value.node
        if isinstance(node, Constant) and op not in _SATURATING and 0 < abs(node.value) < math.inf:
            return not 0 < abs(dtypes.convert(float(node.value), dtype).item()) < math.inf
        if dtype in dtypes.HALVES and op not in _SATURATING and not isinstance(node, Constant) and value.is_number:
            return True  # its value is not known yet
        if value.weak or node.dtype not in dtypes.INTEGERS:
            return False
        overflows = np.iinfo(node.dtype).max > float(dtypes.finfo(dtype).max)
        return overflows or (loses_digits(node, dtype) and (op in _PERIODIC or dtype in dtypes.HALVES))

    if goal == dtypes.float64:
        return goal
    sound = (dtype for dtype in (goal, dtypes.float32) if not any(is_harmed(value, dtype) for value in values))
    return next(sound, dtypes.float64)


def _require_in_range(value: Typed, dtype: DType) -> None:
    """Refuses a call in which a finite number would become infinite on its way to the float `dtype`."""
    source: Node
    if isinstance(value.double, Parameter):
        source = value.double
    elif value.weak and not isinstance(value.node, Constant):
        source = value.node
    else:
        return
    if dtype == dtypes.float64 or source.dtype != dtypes.float64 or not value.is_number:
        return
    limits = dtypes.finfo(dtype)
    size = abs(source)
    first_infinite = (float(limits.max) + 2.0**limits.maxexp) / 2
    overflows = (size >= first_infinite) & (size < math.inf)
    wanted = f"a value of {text(source)} that fits in {dtype}"
    require(Requirement(apply("invert", overflows), wanted, of_range=True))


def _without_cancellation(op: str, a: Typed, b: Typed, *, plain: Node) -> Node:
    """The sum or difference of a wide integer and a float. Where they cancel, their whole parts meet as integers."""
    whole, other = (a, b) if b.dtype in dtypes.FLOATS else (b, a)
    if whole.weak or other.dtype not in dtypes.FLOATS or not loses_digits(whole.node, plain.dtype):
        return plain
    real = converted(other, dtypes.float64) if plain.dtype == dtypes.float64 else other.precise
    real = cast(real, dtypes.widened(real.dtype))
    if isinstance(real, Constant) and not 2 ** (dtypes.finfo(plain.dtype).nmant - 1) < abs(real.value) < math.inf:
        return plain  # it is too small to cancel an integer that was rounded

    n = whole.node
    taken = real if op == "subtract" else -real  # the result is ±(n - taken)
    limits = np.iinfo(n.dtype)
    past = float(limits.max + 1)
    cut = at_most(at_least(apply("trunc", taken), float(limits.min)), past)
    k = cast(cut, n.dtype)  # 1 less than `cut`, if that is `past`
    if limits.min < 0:
        difference = cast(n - k, plain.dtype)
        alike = (n < 0) ^ (taken >= 0)
    else:
        difference = where(n >= k, cast(n - k, plain.dtype), -cast(k - n, plain.dtype))
        alike = taken >= 0
    exact = difference - cast(taken - cut + cast(taken >= past, taken.dtype), plain.dtype)
    cancels = alike & (abs(taken) >= 1)
    return where(cancels, 0 - exact if op == "subtract" and whole is b else exact, plain)


def _with_parity(base: Typed, exponent: Typed, *, plain: Node) -> Node:
    """A power with the right sign. A large odd exponent becomes even as a float, which would lose that sign."""
    if (base.weak and exponent.weak) or not loses_digits(exponent.node, plain.dtype):
        return plain
    is_large = abs(cast(exponent.node, plain.dtype)) >= 2.0 ** (dtypes.finfo(plain.dtype).nmant + 1)
    return where(is_large & not_equal(exponent.node & 1, 0), copysign(plain, converted(base, plain.dtype)), plain)


def _power(base: Typed, exponent: Typed) -> Typed:
    """`base ** exponent`. A small whole exponent multiplies, 0.5 takes a root, and any other is slower."""
    known = exponent.node.value if isinstance(exponent.node, Constant) else None
    dtype = common_dtype([base, exponent])
    is_whole = dtype not in dtypes.FLOATS
    if known == 0.5:
        return applied("sqrt", [base], floats=True)
    if known is not None and known % 1 == 0 and (known > 0 if is_whole else 0 < abs(known) <= _LARGEST_UNROLLED_POWER):
        factor = combined(lambda x, _: x, [base, exponent])
        count = abs(int(known))
        if known > 0:
            return _product(factor, count)
        one = Typed(constant(1, dtypes.int64), dtypes.int64, weak=True)
        half = applied("divide", [one, _product(factor, count - count // 2)])  # the whole product might overflow
        return half if count == 1 else applied("divide", [half, _product(factor, count // 2)])
    if is_whole:
        raise mistake(
            "the power of an integer needs a constant exponent above 0.",
            "Make the base a float: 2.0 for 2, or x.astype(ow.float32).",
        )
    return _of_floats("power", [base, exponent], dtype)


def _product(factor: Typed, count: int) -> Typed:
    """`factor` to the power of `count`, by repeated squaring."""
    product = factor
    for bit in bin(count)[3:]:
        product = applied("multiply", [product, product])
        if bit == "1":
            product = applied("multiply", [product, factor])
    return product
