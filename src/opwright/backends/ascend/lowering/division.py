"""The division of int64 values, and the greatest common divisor. Each takes off multiples that float32 estimates."""

import math
from collections.abc import Sequence

from opwright import dtypes
from opwright.dtypes import float32, int32, int64
from opwright.ir.functions import FUNCTIONS
from opwright.ir.functions.arithmetic import equal, rint
from opwright.ir.node import Apply, Node, apply, cast, constant, where
from opwright.ir.walks import rewrite

_ESTIMATES = 4  # each settles 20 bits of a quotient


def with_integer_division(roots: Sequence[Node]) -> list[Node]:
    def rule(node: Node) -> Node:
        if not isinstance(node, Apply) or node.dtype not in dtypes.INTEGERS:
            return node
        if node.op == "gcd":
            return _gcd(*node.args)
        if node.dtype == int64 and node.op == "divide_to_zero":
            return _quotient(*node.args)
        if node.dtype == int64 and node.op in ("floor_divide", "remainder", "fmod"):
            parts = FUNCTIONS[node.op].expansions[0](*node.args)
            return rewrite([parts], rule, {arg: arg for arg in node.args})[0]
        return node

    return rewrite(roots, rule)


def _quotient(a: Node, b: Node) -> Node:
    """The quotient, rounded toward 0. No estimate overshoots, so at most one more step is left after them."""
    rest = a
    total = constant(0, int64)
    inverse = (1 - 2.0**-21) / cast(b, float32)
    for _ in range(_ESTIMATES):
        times = cast(cast(rest, float32) * inverse, int64)
        total, rest = total + times, rest - times * b
    fits_again = apply("minimum", rest, -rest) <= apply("minimum", b, -b)  # the lowest number has no positive twin
    step = where((rest < 0) ^ (b < 0), constant(-1, int64), 1)
    return where(equal(b, 0), 0, where(fits_again, total + step, total))


def _gcd(a: Node, b: Node) -> Node:
    """Euclid's algorithm with the nearest multiples. Once either number is 0, nothing is taken off the other.

    The slowest pairs shrink by 1 + √2 in a step. Any multiple keeps the divisor, so an inexact one only costs a step.
    """
    dtype = a.dtype
    bits = 8 * a.dtype.itemsize
    a, b = (cast(x, int64 if bits == 64 else int32) for x in (a, b))
    for _ in range(math.ceil(bits / math.log2(1 + math.sqrt(2)) / 2) + 1):
        a = a - cast(rint(apply("flushable", cast(a, float32) / cast(b, float32))), a.dtype) * b
        b = b - cast(rint(apply("flushable", cast(b, float32) / cast(a, float32))), a.dtype) * a
    return cast(abs(a + b), dtype)
