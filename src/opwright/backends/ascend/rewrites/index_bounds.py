"""Bounds on the integers of a program, as sums of its lengths.

An integer has a bound if it follows from positions, lengths and checked indices, and grows no faster than the lengths.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.rewrites.nodes import (
    Merge,
    is_op,
)
from opwright.dtypes import int32, int64
from opwright.ir.indexed import Scatter, Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    Apply,
    Constant,
    Extent,
    Join,
    Node,
    Position,
    Reduce,
    Reindex,
    Temporary,
    Update,
)
from opwright.ir.routines import Order, Scan
from opwright.ir.symbols import Axes, Shape

_MOST_FACTOR = 2**12
_MOST_CONSTANT = 2**28

# A sum of lengths, each with its factor. The key None stands for 1.
Linear = Counter[Extent | None]


class Bounds(NamedTuple):
    """The values lie from -below to above. None is no bound."""

    below: Linear | None = None
    above: Linear | None = None

    @property
    def size(self) -> Linear | None:
        return larger(self)


def of(node: Node, known: Mapping[Node, Bounds], lengths: Lengths) -> Bounds:
    """The bounds of an integer or a bool. `known` has those of its sources."""
    bounds = _without_wrapping(node, [known[source] for source in node.sources], lengths)
    if node.dtype.itemsize <= 2 or (node.dtype == int32 and not is_op(node, "cast")):
        return _of_dtype(node.dtype)  # it may have wrapped
    return Bounds(*(side if side is not None and _is_modest(side) else None for side in bounds))


def _length(extent: Extent, lengths: Lengths) -> Linear:
    count = lengths.count(extent) if lengths.has_ranks else None
    if isinstance(count, int) and count <= _MOST_CONSTANT:
        return _at_least_zero(count)
    return Counter({extent: 1})


def _without_wrapping(node: Node, sources: list[Bounds], lengths: Lengths) -> Bounds:
    def length(shape: Shape, axes: Axes) -> Linear:
        return _length(Extent(int64, shape, axes), lengths)

    match node:
        case Constant():
            return Bounds(_at_least_zero(-int(node.value)), _at_least_zero(int(node.value)))
        case Extent() | Position():
            return Bounds(Counter(), length(node.of, node.axes))
        case Order(args=(keys,)):
            return Bounds(Counter(), length(keys.shape, (-1,)))
        case Reduce(op="add"):
            return _scaled(sources[0], length(node.source.shape, node.axes))
        case Scan(op="add"):
            return _scaled(sources[0], length(node.of, (node.axis,)))
        case Merge(op="add") | Scatter(op="add"):
            return _sum(sources[0], _scaled(sources[2], length(node.args[1].shape, None)))
        case Merge() | Scatter() if node.op != "multiply":
            return _either([sources[0], sources[2]])
        case Reduce() | Reindex() | Join() | Update() | Temporary() | Table() | Scan(op="maximum" | "minimum"):
            return _either(sources)
        case Apply():
            return _of_function(node, sources)
    return Bounds()


def _of_function(node: Apply, sources: list[Bounds]) -> Bounds:
    a, b = sources[0], sources[-1]
    match node.op:
        case "cast":
            return a if node.dtype == int64 else Bounds()
        case "stretched" | "right_shift" | "take_elements" | "take_rows":
            return a
        case "checked" | "within":
            return Bounds(Counter(), sources[1].above)
        case "where":
            return _either(sources[1:])
        case "add":
            return _sum(a, b)
        case "subtract":
            return _sum(a, Bounds(b.above, b.below))
        case "negative":
            return Bounds(a.above, a.below)
        case "abs":
            return Bounds(Counter(), a.size)
        case "multiply":
            is_positive = a.below == b.below == Counter()
            size = _product(a.size, b.size)
            return Bounds(Counter() if is_positive else size, size)
        case "maximum":
            return Bounds(_smaller(a.below, b.below), larger([a.above, b.above]))
        case "minimum":
            return Bounds(larger([a.below, b.below]), _smaller(a.above, b.above))
        case "floor_divide" | "divide_to_zero":
            return a if b.below == Counter() else Bounds(a.size, a.size)
        case "remainder":
            return b
        case "fmod":
            return a
    return Bounds()


def _of_dtype(dtype: dtypes.DType) -> Bounds:
    if dtype == dtypes.bool_:
        return Bounds(Counter(), Counter({None: 1}))
    if dtype == int32:
        return Bounds()
    return Bounds(_at_least_zero(-int(np.iinfo(dtype).min)), _at_least_zero(int(np.iinfo(dtype).max)))


def _at_least_zero(number: int) -> Linear:
    return Counter({None: number} if number > 0 else {})


def _is_modest(bound: Linear) -> bool:
    return all(factor <= (_MOST_FACTOR if key else _MOST_CONSTANT) for key, factor in bound.items())


def larger(bounds: Iterable[Linear | None]) -> Linear | None:
    found: Linear = Counter()
    for bound in bounds:
        if bound is None:
            return None
        found = found | bound
    return found


def _smaller(a: Linear | None, b: Linear | None) -> Linear | None:
    return min((bound for bound in (a, b) if bound is not None), key=len, default=None)


def _product(a: Linear | None, b: Linear | None) -> Linear | None:
    if a is None or b is None or (any(a) and any(b)):
        return None
    lengths, factor = (a, b[None]) if any(a) else (b, a[None])
    return +Counter({key: own * factor for key, own in lengths.items()})


def _scaled(bounds: Bounds, count: Linear) -> Bounds:
    return Bounds(_product(bounds.below, count), _product(bounds.above, count))


def _sum(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(*(None if x is None or y is None else x + y for x, y in zip(a, b, strict=True)))


def _either(sources: Iterable[Bounds]) -> Bounds:
    return Bounds(*map(larger, zip(*sources, strict=True)))
