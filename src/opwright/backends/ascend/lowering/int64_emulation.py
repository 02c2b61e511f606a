"""Does int64 arithmetic on pairs of int32 words, since the 910s' vector unit can only cast 64 bits."""

from collections.abc import Sequence
from typing import NamedTuple

from opwright.backends.ascend.rewrites.nodes import SATURATED, is_op
from opwright.dtypes import FLOATS, bool_, float32, int32, int64
from opwright.ir.functions.arithmetic import equal, not_equal
from opwright.ir.node import Apply, Constant, Node, apply, cast, constant, where
from opwright.ir.walks import rewrite

LOW = "low_word"
HIGH = "high_word"

_PAIR = "from_words"
_SIGN = -(2**31)


class _Words(NamedTuple):
    low: Node
    high: Node


def in_words(roots: Sequence[Node]) -> list[Node]:
    """`roots`, in which an int64 is only cast, taken apart into its words, or put together by `|`."""
    return rewrite(rewrite(roots, _lowered), _assembled)


def _lowered(node: Node) -> Node:
    if not isinstance(node, Apply) or node.args[-1].dtype != int64:
        return node
    if node.op == "cast":
        low, high = _words(node.args[0])
        if node.dtype in FLOATS:
            return node
        return cast(low | high if node.dtype == bool_ else low, node.dtype)
    if node.op == SATURATED:
        low, high = _words(node.args[0])
        return where(equal(high, low >> 31), low, (2**31 - 1) - (high >> 31))  # a negative one wraps to the lowest
    if node.op == "where":
        found = _chosen(node.args[0], *map(_words, node.args[1:]))
    elif node.op.endswith("shift") and isinstance(bits := node.args[1], Constant):
        shift = _left if node.op == "left_shift" else _right
        found = shift(_words(node.args[0]), int(bits.value))
    elif node.dtype == bool_:
        return _compared(node.op, *map(_words, node.args))
    else:
        found = _computed(node.op, _words(node.args[0]), _words(node.args[-1]))
    return Apply(int64, _PAIR, found)


def _words(x: Node) -> _Words:
    match x:
        case Constant():
            return _Words(_low_word(int(x.value)), _low_word(int(x.value) >> 32))
        case Apply(op="cast", args=(source,)) if source.dtype not in FLOATS:
            return _Words(cast(source, int32), cast(source, int32) >> 31)
        case Apply() if x.op == _PAIR:
            return _Words(*x.args)
    return _Words(Apply(int32, LOW, (x,)), Apply(int32, HIGH, (x,)))


def _low_word(number: int) -> Node:
    return constant((number - _SIGN) % 2**32 + _SIGN, int32)


def _assembled(node: Node) -> Node:
    """Puts a pair of words together. A float32 holds 24 bits exactly, and a Cast to int64 puts them in any place."""
    if not is_op(node, _PAIR):
        return node
    low, high = node.args
    middle = cast(_unsigned_right(low, 24) | ((high & 0xFFFF) << 8), float32) * 2.0**24
    return cast(low & 0xFFFFFF, int64) | cast(middle, int64) | cast(cast(high >> 16, float32) * 2.0**48, int64)


def _chosen(condition: Node, a: _Words, b: _Words) -> _Words:
    return _Words(where(condition, a.low, b.low), where(condition, a.high, b.high))


def _below(a: Node, b: Node) -> Node:
    """Whether `a` is less than `b` as unsigned numbers."""
    return apply("less", a + _SIGN, b + _SIGN)


def _unsigned_right(x: Node, bits: int) -> Node:
    return (x >> bits) & ((1 << (32 - bits)) - 1)


def _compared(op: str, a: _Words, b: _Words) -> Node:
    if op in ("equal", "not_equal"):
        differ = not_equal(a.low, b.low) | not_equal(a.high, b.high)
        return differ if op == "not_equal" else Apply(bool_, "invert", (differ,))
    lows = _below(a.low, b.low) if op == "less" else a.low + _SIGN <= b.low + _SIGN
    return (a.high < b.high) | (equal(a.high, b.high) & lows)


def _computed(op: str, a: _Words, b: _Words) -> _Words:
    match op:
        case "add":
            return _Words(a.low + b.low, a.high + b.high + cast(_below(a.low + b.low, a.low), int32))
        case "subtract":
            return _Words(a.low - b.low, a.high - b.high - cast(_below(a.low, b.low), int32))
        case "multiply":
            return _Words(a.low * b.low, _upper_product(a.low, b.low) + a.low * b.high + a.high * b.low)
        case "negative":
            return _computed("subtract", _words(constant(0, int64)), a)
        case "abs":
            return _chosen(a.high < 0, _computed("negative", a, a), a)
        case "maximum":
            return _chosen(_compared("less", a, b), b, a)
        case "minimum":
            return _chosen(_compared("less", a, b), a, b)
        case "invert":
            return _Words(Apply(int32, op, (a.low,)), Apply(int32, op, (a.high,)))
    return _Words(Apply(int32, op, (a.low, b.low)), Apply(int32, op, (a.high, b.high)))


def _upper_product(a: Node, b: Node) -> Node:
    """The high word of the product of two unsigned words."""
    (a0, a1), (b0, b1) = ((x & 0xFFFF, _unsigned_right(x, 16)) for x in (a, b))
    first = a1 * b0 + _unsigned_right(a0 * b0, 16)
    return a1 * b1 + _unsigned_right(first, 16) + _unsigned_right(a0 * b1 + (first & 0xFFFF), 16)


def _left(x: _Words, bits: int) -> _Words:
    if bits >= 32:
        return _Words(constant(0, int32), x.low << (bits - 32))
    return _Words(x.low << bits, (x.high << bits) | _unsigned_right(x.low, 32 - bits)) if bits else x


def _right(x: _Words, bits: int) -> _Words:
    if bits >= 32:
        return _Words(x.high >> (bits - 32), x.high >> 31)
    return _Words(_unsigned_right(x.low, bits) | (x.high << (32 - bits)), x.high >> bits) if bits else x
