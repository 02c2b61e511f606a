"""Rewrites a legal graph for a chip whose Exp, Ln, Sqrt, Rsqrt, Div and Reciprocal take subnormals as 0.

The first three have a configuration that keeps them, at the cost of a few instructions. That of Div costs a hundred, so
a division is scaled instead. An instruction stays as it is wherever no subnormal can occur, or none would matter.
"""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from opwright.backends.ascend.lowering import scalars
from opwright.backends.ascend.lowering.ranges import NORMAL, Range, ranges, rounded_away, tolerances
from opwright.dtypes import DType, float32
from opwright.ir.jumps import Seam, decisive
from opwright.ir.node import Apply, Constant, Node, apply, constant, where
from opwright.ir.walks import walk

FLUSHING = ("exp", "log", "sqrt", "rsqrt", "divide", "reciprocal")
KEEPING = {"keeping_exp": "Exp", "keeping_log": "Ln", "keeping_sqrt": "Sqrt"}

_SURELY_NORMAL = 2.0**-124  # a bound may be off by some roundings
_ABSORBED_BY_LARGEST = 2.0**100  # such a term changes no sum near 2^126
_LARGEST_ROOT = 2.0**64
_SMALL_DIVISOR = 2.0**-100
_DIVISOR_SCALE = 2.0**50  # times this, no divisor is small
_SMALL_DIVIDEND = 4.0  # a larger dividend gives no subnormal quotient
_DIVIDEND_SCALE = 2.0**24


class _Operand(NamedTuple):
    node: Node
    bounds: Range
    is_scalar: bool = False
    is_moderate: Node | None = None  # a condition on scalars under which it is infinite or has a normal reciprocal

    @property
    def size(self) -> Node:
        return self.node if self.bounds.low >= 0 else abs(self.node)


_ONE = _Operand(constant(1, float32), Range(1, 1))


def keeping_subnormals(
    results: Sequence[Node], stored: Sequence[DType], given: Mapping[str, Range]
) -> dict[Node, Node]:
    """What takes the place of each node. `results` are `stored` in those dtypes, and `given` bounds the leaves."""
    nodes = walk(results)
    known = ranges(nodes, given)
    slack = tolerances(nodes, zip(results, stored, strict=True), known)
    on_core = scalars.on_core(nodes)
    exact = decisive(results)
    coarse = rounded_away(nodes, zip(results, stored, strict=True))
    new: dict[Node, Node] = {}
    for node in nodes:
        new[node] = node.with_sources(new[source] for source in node.sources)
        if not isinstance(node, Apply) or node in on_core:
            continue
        first, last = node.args[0], node.args[-1]
        if node.op == "flushable":
            new[node] = first.with_sources(new[source] for source in first.sources)
        elif node.op in ("divide", "reciprocal"):
            dividend = _Operand(new[first], known[first]) if node.op == "divide" else _ONE
            divisor = _Operand(new[last], known[last], last in on_core, _moderate_if(last, known, on_core))
            quotient = _quotient(dividend, divisor, slack[node], is_decisive=node in exact, is_coarse=node in coarse)
            new[node] = quotient or new[node]
        elif node.op in FLUSHING and _may_flush(node.op, known[first], known[node], slack[node]):
            new[node] = _squared_exp(new[first]) if node.op == "exp" and node in coarse else _kept(node.op, new[first])
    return new


def _may_flush(op: str, argument: Range, result: Range, slack: float) -> bool:
    if op == "exp":
        return result.low < _SURELY_NORMAL and slack < NORMAL
    if op == "sqrt" and argument.low >= 0 and slack >= NORMAL**0.5:
        return False
    return argument.least < _SURELY_NORMAL


def _kept(op: str, x: Node) -> Node:
    if op == "rsqrt":  # no root is subnormal, and neither is its reciprocal
        return apply("reciprocal", apply("keeping_sqrt", x))
    return apply(f"keeping_{op}", x)


def _squared_exp(x: Node) -> Node:
    """exp(x) as the square of exp(x / 2). Mul flushes nothing, and the square of a subnormal is 0 anyway."""
    match x:
        case (
            Apply(op="multiply", args=(other, Constant(value=factor)))
            | Apply(op="multiply", args=(Constant(value=factor), other))
        ) if abs(factor) > _SURELY_NORMAL:
            root = apply("exp", other * (factor / 2))
        case _:
            root = apply("exp", x * 0.5)
    return root * root


def _quotient(
    dividend: _Operand, divisor: _Operand, slack: float, *, is_decisive: bool, is_coarse: bool
) -> Node | None:
    """The cheapest form that is right, or None if the plain instruction is. A coarse one may be off by a few ULP."""
    above, below = dividend.bounds, divisor.bounds
    loses_dividend = above.least < _SURELY_NORMAL and slack * below.gap < NORMAL
    loses_quotient = above.least / below.most_finite < _SURELY_NORMAL and slack < NORMAL
    if not (loses_dividend or loses_quotient):
        if below.least >= _SURELY_NORMAL:
            return None
        dividend, divisor = _scaled_together(dividend, divisor)
        return dividend.node / divisor.node
    has_inverse = (below.least if is_coarse else below.gap) > _SMALL_DIVISOR and not is_decisive
    if has_inverse and not divisor.is_scalar:
        inverse = _inverse(divisor)
        return inverse if dividend is _ONE else dividend.node * inverse  # Mul flushes nothing
    if is_coarse and not divisor.is_scalar:
        return _in_two_factors(dividend, divisor)
    if below.least < 2 * _SMALL_DIVISOR:
        dividend, divisor = _scaled_together(dividend, divisor)
    a, b = dividend.node, divisor.node
    if divisor.is_scalar:
        return where(apply("equal", a / b, Seam(float32, 0.0)), a * (1 / b), a / b)
    is_small = dividend.size < Seam(float32, _SMALL_DIVIDEND)
    quotient = where(is_small, _scaled(a, _DIVIDEND_SCALE), a) / b
    return where(is_small, quotient * (1 / _DIVIDEND_SCALE), quotient)


def _in_two_factors(dividend: _Operand, divisor: _Operand) -> Node:
    """The quotient, as the dividend times two factors that are each about the root of the divisor's reciprocal.

    So both factors are normal, and no product leaves the range too early.
    """
    first = apply("maximum", apply("minimum", apply("rsqrt", abs(divisor.node)), _LARGEST_ROOT), 1 / _LARGEST_ROOT)
    second = apply("reciprocal", divisor.node * first)
    return (first if dividend is _ONE else dividend.node * first) * second


def _inverse(x: _Operand) -> Node:
    """The reciprocal of a number that is not small. For the largest floats it is subnormal, but 4 times it is not."""
    if x.bounds.most < 1 / _SURELY_NORMAL:
        return apply("reciprocal", x.node)
    careful = apply("reciprocal", x.node * 0.25) * 0.25
    return where(x.is_moderate, apply("reciprocal", x.node), careful) if x.is_moderate else careful


def _moderate_if(x: Node, known: Mapping[Node, Range], on_core: Container[Node]) -> Node | None:
    """A condition on scalars that keeps `x` from the largest floats, if there is one.

    `x` must be a product with a scalar, to which a term may be added. The condition is that the scalar is small.
    """
    match x:
        case Apply(op="add", args=(term, product)) if known[term].most < _ABSORBED_BY_LARGEST:
            return _moderate_if(product, known, on_core)
        case Apply(op="add", args=(product, term)) if known[term].most < _ABSORBED_BY_LARGEST:
            return _moderate_if(product, known, on_core)
        case Apply(op="multiply"):
            for factor in x.args:
                if factor in on_core and not isinstance(factor, Constant):
                    return _Operand(factor, known[factor]).size <= Seam(float32, 0.25)
    return None


def _scaled_together(dividend: _Operand, divisor: _Operand) -> tuple[_Operand, _Operand]:
    """The same quotient, with a divisor that is not small. If the dividend overflows, so does the quotient."""
    is_small = divisor.size < Seam(float32, _SMALL_DIVISOR)

    def scaled(x: _Operand) -> _Operand:
        if divisor.is_scalar:
            node = x.node * where(is_small, constant(_DIVISOR_SCALE, float32), 1)
        else:
            node = where(is_small, _scaled(x.node, _DIVISOR_SCALE), x.node)
        return _Operand(node, Range(0) if x.bounds.low >= 0 else Range(), x.is_scalar)

    return scaled(dividend), scaled(divisor)


def _scaled(x: Node, factor: float) -> Node:
    return constant(x.value * factor, float32) if isinstance(x, Constant) else x * factor
