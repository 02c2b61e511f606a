"""Comparisons of values whose dtypes differ, where rounding one to the other's dtype would change the answer."""

import math
import operator

import numpy as np

from opwright import dtypes
from opwright.ir.functions.arithmetic import ceil, equal, floor, not_equal
from opwright.ir.node import Apply, Constant, Input, Node, Parameter, Reindex, apply, cast
from opwright.ir.program import Requirement
from opwright.ir.text import text
from opwright.ir.thresholds import Kind, Threshold
from opwright.ir.walks import walk
from opwright.language.promotion import Typed, common_dtype, computed_in, converted, fits, loses_digits, require

_IN_PYTHON = {"less": operator.lt, "less_equal": operator.le, "equal": operator.eq, "not_equal": operator.ne}
_WHOLE_IN_FLOAT64 = 2.0**53  # from here on, it lacks some whole numbers


def compare(op: str, a: Typed, b: Typed) -> Typed:
    """A comparison, where `op` is less, less_equal, equal or not_equal."""
    return Typed(_compared(op, a, b), dtypes.bool_, a.weak and b.weak)


def _compared(op: str, a: Typed, b: Typed) -> Node:
    dtype = common_dtype([a, b])
    for first, second, is_swapped in ((a, b, False), (b, a, True)):
        if first.dtype not in dtypes.FLOATS and not first.weak and second.dtype in dtypes.FLOATS:
            return _whole_with_float(op, first.node, second, is_swapped)
        if first.dtype == dtypes.uint64 and second.dtype.kind == "i" and not (second.weak and fits(second, dtype)):
            return _unsigned_with_signed(op, first.node, second.node, is_swapped)
        is_in_float32 = first.dtype == dtype and first.node.dtype == dtypes.float32
        if is_in_float32 and _is_plain_number(second) and not _is_plain_number(first):
            return _tensor_with_number(op, first, cast(second.node, dtypes.float32), is_swapped)
        is_scalar = first.double is not None and first.is_number
        if is_scalar and second.weak and loses_digits(second.node, dtypes.float32):
            return _applied(op, first.precise, cast(second.node, dtypes.float64), is_swapped)
    if dtype in dtypes.INTEGERS and not (fits(a, dtype) and fits(b, dtype)):
        dtype = dtypes.int64
    working = dtypes.widened(dtype) if a.is_number and b.is_number else computed_in(dtype)
    return apply(op, converted(a, working), converted(b, working))


def _applied(op: str, first: Node, second: Node | float, is_swapped: bool) -> Node:
    return apply(op, second, first) if is_swapped else apply(op, first, second)


def _is_plain_number(value: Typed) -> bool:
    return value.weak or (value.double is not None and value.is_number)


def _tensor_with_number(op: str, tensor: Typed, number: Node, is_swapped: bool) -> Node:
    """Compares in the tensor's dtype, as NumPy and PyTorch do, so that float16 0.3 equals 0.3.

    A computed 16-bit tensor has float32's digits. It equals the number wherever the two round alike.
    """
    x = tensor.node
    stored = x.args[0] if isinstance(x, Apply) and x.op == "cast" else x
    if stored.dtype == tensor.dtype and (stored is not x or isinstance(x, Input | Reindex)):
        return _applied(op, x, Threshold(Kind.NEAREST, number, tensor.dtype).node, is_swapped)
    least, greatest = (Threshold(kind, number, tensor.dtype).node for kind in (Kind.LEAST, Kind.GREATEST))
    if op in ("less", "less_equal"):
        return _applied(op, x, least if (op == "less") != is_swapped else greatest, is_swapped)
    if tensor.dtype == dtypes.float32 or least is greatest:
        return _applied(op, x, number, is_swapped)
    same = (x >= least) & (x <= greatest)
    return same if op == "equal" else apply("invert", same)


def _unsigned_with_signed(op: str, unsigned: Node, signed: Node, is_swapped: bool) -> Node:
    """Compares a uint64 with a signed integer. No dtype holds both, but a negative number is below every uint64."""
    found = _applied(op, unsigned, cast(cast(signed, dtypes.int64), dtypes.uint64), is_swapped)
    if_negative = _IN_PYTHON[op](-1, 0) if is_swapped else _IN_PYTHON[op](0, -1)
    return found | (signed < 0) if if_negative else found & (signed >= 0)


def _whole_with_float(op: str, whole: Node, other: Typed, is_swapped: bool) -> Node:
    """Compares an integer with a float exactly, by way of a whole number next to the float."""
    real = cast(other.precise, dtypes.widened(other.precise.dtype))
    if not other.is_number and not loses_digits(whole, real.dtype):
        return _applied(op, cast(whole, real.dtype), real, is_swapped)
    if whole.dtype == dtypes.bool_:
        whole = cast(whole, dtypes.uint8)
    if isinstance(real, Constant):
        return _whole_with_constant(op, whole, real.value, is_swapped)
    if other.is_number and loses_digits(whole, dtypes.float64):
        _refuse_rounded_numbers(real)

    lowest, past = float(np.iinfo(whole.dtype).min), float(np.iinfo(whole.dtype).max + 1)
    down, up = floor(real), ceil(real)  # the casts below saturate, and take NaN to 0
    match op, is_swapped:
        case "less", False:
            return (whole < cast(up, whole.dtype)) & equal(real, real) | (up >= past)
        case "less", True:
            return (cast(down, whole.dtype) < whole) & equal(real, real) | (real < lowest)
        case "less_equal", False:
            return (whole <= cast(down, whole.dtype)) & (real >= lowest)
        case "less_equal", True:
            return (cast(up, whole.dtype) <= whole) & (up < past)
    same = equal(whole, cast(down, whole.dtype)) & (equal(down, real) & (real >= lowest) & (real < past))
    return same if op == "equal" else apply("invert", same)


def _whole_with_constant(op: str, whole: Node, real: float, is_swapped: bool) -> Node:
    limits = np.iinfo(whole.dtype)
    if not limits.min <= real <= limits.max or (real % 1 and op in ("equal", "not_equal")):
        always = _IN_PYTHON[op](real, 0) if is_swapped else _IN_PYTHON[op](0, real)
        return equal(whole, whole) if always else not_equal(whole, whole)
    nearby = math.ceil(real) if (op == "less") != is_swapped else math.floor(real)
    return _applied(op, whole, nearby, is_swapped)


def _refuse_rounded_numbers(real: Node) -> None:
    """Refuses a float parameter from 2^53 to 2^64. A caller may have passed an integer that float64 has rounded."""
    for node in walk([real]):
        if isinstance(node, Parameter) and node.dtype == dtypes.float64:
            is_doubtful = (abs(node) >= _WHOLE_IN_FLOAT64) & (abs(node) <= 2.0**64)
            wanted = f"|{text(node)}| < 2^53, for an exact comparison of a float with 64-bit integers,"
            require(Requirement(apply("invert", is_doubtful), wanted))
