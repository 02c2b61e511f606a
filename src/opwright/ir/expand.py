"""Rewrites a graph in terms of the functions that a back end has."""

import functools
from collections.abc import Container, Iterable

from opwright import dtypes
from opwright.dtypes import DType
from opwright.ir.functions import FUNCTIONS
from opwright.ir.node import Apply, Node, Parameter, apply, bitcast, cast, where
from opwright.ir.walks import rewrite


class MissingFunctionError(LookupError):
    """A back end has neither a function nor the parts of any expansion of it."""


def expand(roots: Iterable[Node], has: frozenset[str]) -> list[Node]:
    """`roots` with every function that is not in `has` replaced by its first expansion that needs only those."""

    def rule(node: Node) -> Node:
        if not isinstance(node, Apply) or node.op in has:
            return node
        placeholders, body = _template(node.op, tuple(arg.dtype for arg in node.args), has)
        return rewrite([body], given=dict(zip(placeholders, node.args, strict=True)))[0]

    return rewrite(roots, rule)


def widen_halves(roots: Iterable[Node], native: Container[tuple[str, DType]] = ()) -> list[Node]:
    """`roots` with each 16-bit float operation that is not `native` done in float32 and rounded, to the same result."""

    def rule(node: Node) -> Node:
        if not isinstance(node, Apply) or node.op in ("cast", "bitcast") or node.args[-1].dtype not in dtypes.HALVES:
            return node
        if (node.op, node.dtype) in native:
            return node
        args = tuple(cast(arg, dtypes.widened(arg.dtype)) for arg in node.args)
        return cast(Apply(dtypes.widened(node.dtype), node.op, args), node.dtype)

    return rewrite(roots, rule)


def rounding_once(roots: Iterable[Node]) -> list[Node]:
    """`roots` for a back end that casts to bfloat16 by way of float32, whose own rounding may land on a tie."""

    def rule(node: Node) -> Node:
        if not isinstance(node, Apply) or node.op != "cast" or node.dtype != dtypes.bfloat16:
            return node
        (x,) = node.args
        if x.dtype.itemsize < 4 or x.dtype == dtypes.float32:
            return node
        rounded = cast(x, dtypes.float32)
        is_tie = apply("equal", bitcast(rounded, dtypes.int32) & 0xFFFF, 0x8000)
        back = cast(rounded, x.dtype)
        nudge = abs(rounded) * 2.0**-12
        toward_x = where(x < back, rounded - nudge, where(x > back, rounded + nudge, rounded))
        return cast(where(is_tie, toward_x, rounded), dtypes.bfloat16)

    return rewrite(roots, rule)


@functools.cache
def _template(op: str, types: tuple[DType, ...], has: frozenset[str]) -> tuple[list[Node], Node]:
    """Placeholders for the arguments of `op`, and its full expansion in terms of them."""
    placeholders: list[Node] = [Parameter(dtype, f"argument {place}") for place, dtype in enumerate(types)]
    for expansion in FUNCTIONS[op].expansions if op in FUNCTIONS else ():
        try:
            return placeholders, expand([expansion(*placeholders)], has)[0]
        except MissingFunctionError:
            continue
    raise MissingFunctionError(op)
