"""Bounds on the floats of a legal graph, from which it follows where a subnormal can occur and where it matters."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from opwright import dtypes
from opwright.dtypes import DType, float16, float32
from opwright.ir.node import Apply, Constant, Input, Node, Parameter

NORMAL = 2.0**-126  # the least float32 that is not subnormal

_TINIEST = 2.0**-149
_LARGEST = 2.0**128
_CANCELLED = 2.0**-25  # a sum that is not 0 is at least this much of either term
_ABSORBED = 2.0**-30  # so much of a term changes no sum with it
_NOTHING_IN_FLOAT16 = 2.0**-60
_KEEPS_RELATIVE_ERROR = ("multiply", "divide", "negative", "abs", "where")


@dataclass(frozen=True)
class Range:
    """Bounds that hold for every value of a node but NaN, give or take a few roundings."""

    low: float = -math.inf
    high: float = math.inf
    step: float = _TINIEST  # no value but 0 is nearer to 0
    may_be_minus_zero: bool = True

    @property
    def gap(self) -> float:
        """The distance from 0 that no value is within."""
        return max(self.low, -self.high, 0)

    @property
    def least(self) -> float:
        """The least size of a value that is not 0."""
        return max(self.step, self.gap, _TINIEST)

    @property
    def most(self) -> float:
        return max(-self.low, self.high)

    @property
    def most_finite(self) -> float:
        return min(max(self.most, _TINIEST), _LARGEST)

    def __neg__(self) -> "Range":
        return Range(-self.high, -self.low, self.step)


COUNT = Range(0, 2.0**64, step=1, may_be_minus_zero=False)


def ranges(nodes: Iterable[Node], given: Mapping[str, Range]) -> dict[Node, Range]:
    """The range of each of `nodes`, which come after their sources. `given` has those of inputs and parameters."""
    found: dict[Node, Range] = {}
    for node in nodes:
        if isinstance(node, Constant) and not math.isnan(node.value):
            step = min(abs(node.value) or _LARGEST, _LARGEST)
            found[node] = Range(min(node.value, _LARGEST), max(node.value, -_LARGEST), step)
        elif isinstance(node, Apply) and node.dtype == float32:
            bound = _applied(node, [found[arg] for arg in node.args])
            step = min(bound.step, _LARGEST)
            found[node] = replace(bound, low=-_above(-bound.low), high=_above(bound.high), step=step)
        elif isinstance(node, Input | Parameter) and node.name in given:
            found[node] = given[node.name]
        else:
            found[node] = of_dtype(node.dtype)
    return found


def tolerances(
    nodes: Sequence[Node], results: Iterable[tuple[Node, DType]], known: Mapping[Node, Range]
) -> dict[Node, float]:
    """By how much each of `nodes` may be off without harm to `results`, which are stored in those dtypes."""
    found = dict.fromkeys(nodes, math.inf)
    for node, dtype in results:
        found[node] = min(found[node], _NOTHING_IN_FLOAT16 if dtype == float16 else 0)
    for node in reversed(nodes):
        for place, source in enumerate(node.sources):
            assert isinstance(node, Apply)
            other = known[node.args[-1 - place]]
            found[source] = min(found[source], _passed_on(node, found[node], other))
    return found


def rounded_away(nodes: Sequence[Node], results: Iterable[tuple[Node, DType]]) -> set[Node]:
    """Those of `nodes` that are only factors of 16-bit results, whose rounding hides a few ULP of float32."""
    exact = {node for node, dtype in results if dtype not in dtypes.HALVES}
    for node in reversed(nodes):
        if node in exact or not (isinstance(node, Apply) and node.op in _KEEPS_RELATIVE_ERROR):
            exact.update(node.sources)
    return {node for node in nodes if node not in exact and node.dtype == float32}


def _passed_on(node: Apply, own: float, other: Range) -> float:
    """What `node` tolerates in one operand, where `other` bounds the second of two."""
    match node.op:
        case "cast" if node.dtype == float16:
            return _NOTHING_IN_FLOAT16
        case "add" | "subtract":
            return max(own, other.gap * _ABSORBED)
        case "multiply":
            return own / max(other.most, 1)
        case "where" | "negative" | "abs":
            return own
    return 0


def _above(high: float) -> float:
    """An upper bound that still holds after an overflow or an underflow."""
    if 0 < abs(high) < NORMAL:
        return NORMAL if high > 0 else 0
    return math.inf if high > _LARGEST / 2 else max(high, -_LARGEST / 2)


def of_dtype(dtype: DType) -> Range:
    if dtype not in dtypes.FLOATS:
        return Range(-(2.0**64), 2.0**64, 1)
    return Range(step=max(float(dtypes.finfo(dtype).smallest_subnormal), _TINIEST))


def _applied(node: Apply, args: Sequence[Range]) -> Range:
    a, b = args[0], args[-1]
    match node.op:
        case "cast" | "flushable":
            return a
        case "negative":
            return -a
        case "abs":
            return Range(a.gap, a.most, a.step, may_be_minus_zero=False)
        case "add":
            return _sum(a, b)
        case "subtract":
            return _sum(a, -b)
        case "multiply" if node.args[0] is node.args[1]:
            return Range(a.gap * a.gap, a.most * a.most, a.least * a.least, may_be_minus_zero=False)
        case "multiply":
            return _product(a, b)
        case "divide":
            return _product(a, _inverse(b))
        case "reciprocal":
            return _inverse(a)
        case "sqrt":
            return _root(a)
        case "rsqrt":
            return _inverse(_root(a))
        case "exp":
            return Range(math.exp(min(a.low, 88)), math.exp(a.high) if a.high < 88 else math.inf)
        case "log":
            return Range(step=_CANCELLED)
        case "maximum":
            return Range(max(a.low, b.low), max(a.high, b.high), min(a.least, b.least))
        case "minimum":
            return Range(min(a.low, b.low), min(a.high, b.high), min(a.least, b.least))
        case "where":
            return Range(min(args[1].low, b.low), max(args[1].high, b.high), min(args[1].least, b.least))
    return Range()


def _sum(a: Range, b: Range) -> Range:
    may_cancel = a.low < 0 < b.high or b.low < 0 < a.high
    smaller, larger = sorted([a.least, b.least])
    step = min(smaller, larger * _CANCELLED) if may_cancel else smaller
    step = max(step, a.gap * _CANCELLED, b.gap * _CANCELLED)
    low, high = a.low + b.low, a.high + b.high
    if may_cancel:  # the roundings of the terms may then be all that is left
        low -= (abs(a.low) + abs(b.low)) * 2.0**-16
        high += (abs(a.high) + abs(b.high)) * 2.0**-16
    return Range(low, high, step, a.may_be_minus_zero and b.may_be_minus_zero)


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x, y in itertools.product((a.low, a.high), (b.low, b.high))]
    return Range(min(corners), max(corners), a.least * b.least)


def _inverse(a: Range) -> Range:
    step = 1 / a.most_finite
    if a.gap:
        return Range(1 / a.high, 1 / a.low, step)
    return Range(0, step=step) if a.low >= 0 and not a.may_be_minus_zero else Range(step=step)


def _root(a: Range) -> Range:
    return Range(math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0)), math.sqrt(a.least), a.may_be_minus_zero)
