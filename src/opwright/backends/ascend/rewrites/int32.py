"""Computes indices in int32, where the vector unit is at home. The host refuses a call so large that one would not fit.

An integer has a bound if it follows from positions, lengths and checked indices, and grows no faster than the lengths.
"""

import dataclasses
import functools
import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.backends.ascend.lowering.doubles import known_to_host
from opwright.backends.ascend.rewrites.nodes import (
    CHECKED,
    POSITIONS,
    PUTS,
    SATURATED,
    TAKES,
    UNLESS_NEGATIVE,
    WITHIN,
    Merge,
    is_op,
)
from opwright.dtypes import float32, int32, int64
from opwright.ir.cuts import pushed_in
from opwright.ir.indexed import Scatter, Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    COMPARISONS,
    Apply,
    Blank,
    Constant,
    Extent,
    Join,
    Node,
    Position,
    Reduce,
    Reindex,
    Temporary,
    Update,
    apply,
    bitcast,
    cast,
    constant,
    where,
)
from opwright.ir.program import Program, Requirement
from opwright.ir.routines import Order, Scan

_NORMAL = 2**23  # the bits of the least normal float32. From there up to infinity, bits and floats have one order.
_MOST = 2**31 - 1 - 2 * _NORMAL
_MOST_FACTOR, _MOST_CONSTANT = 2**12, 2**28
_WRAPPING = ("add", "subtract", "multiply", "negative", "stretched", "bitwise_and", "bitwise_or", "bitwise_xor")

# A sum of lengths, each with its factor. The key None stands for 1.
Linear = Counter[Extent | None]


class _Span(NamedTuple):
    """The values lie from -below to above. None is no bound."""

    below: Linear | None = None
    above: Linear | None = None

    @property
    def size(self) -> Linear | None:
        return _larger(self)


def with_indices_in_int32(program: Program, lengths: Lengths) -> Program:
    narrower = _Narrower(lengths, known_to_host(program))
    program = program.rewritten(narrower.rewritten)
    if not (terms := [key * factor if factor > 1 else key for key, factor in narrower.most.items() if key]):
        return program
    fits = functools.reduce(operator.add, terms) <= _MOST - narrower.most[None]
    return replace(
        program, requirements=(*program.requirements, Requirement(fits, "a size whose indices fit in int32"))
    )


class _Narrower:
    def __init__(self, lengths: Lengths, known: set[Node]) -> None:
        self._lengths, self._known = lengths, known
        self._spans: dict[Node, _Span] = {}  # of the rewritten nodes
        self._low = functools.cache(self._low_word)
        self.most: Linear = Counter()  # of all that has been narrowed

    def rewritten(self, old: Node, new: Node) -> Node:
        span = self._span(old) if old.dtype.kind in "ib" else _Span()
        if is_op(old, *TAKES, *PUTS, POSITIONS):  # their positions are never computed
            new = new.with_sources([*new.sources[:-1], old.sources[-1]])
        self._spans[old] = span
        if old in self._known or isinstance(new, Blank):
            return new
        if isinstance(new, Apply) and new.op in COMPARISONS and new.args[0].dtype == int64:
            sizes = [self._spans[arg].size for arg in old.sources]
            if sizes != [None, None]:
                self.most |= _larger(size for size in sizes if size is not None) or Counter()
                return apply(new.op, *map(self._saturated, old.sources, new.args))
        is_bounded = span.size is not None or is_op(old, CHECKED, WITHIN)  # tables have their own limit
        if new.dtype != int64 or not is_bounded or isinstance(old, Reindex | Table) or is_op(old, "cast", *PUTS):
            return new
        if (narrow := self._narrow(old, new)) is None:
            return new
        self.most |= span.size or Counter()
        return cast(narrow, int64)

    def _narrow(self, old: Node, new: Node) -> Node | None:
        low = [self._low(source) if source.dtype == int64 else source for source in new.sources]
        match new:
            case Position():
                return Position(int32, new.of, new.axes)
            case Reduce(op="maximum" | "minimum") if not self._spans[old.sources[0]].below:
                found = Reduce(float32, new.op, bitcast(low[0] + _NORMAL, float32), new.axes, new.keepdims)
                return bitcast(found, int32) - _NORMAL
            case Apply() if new.op == CHECKED:
                return _checked(self._saturated(old.sources[0], new.args[0]), low[1], new.args[2])
            case Apply() if new.op == WITHIN:
                return apply("minimum", apply("maximum", low[0], 0), low[1])
            case Apply() if new.op in TAKES:
                (table,) = new.args[0].sources
                if not is_op(table, "cast"):
                    return None
                return Apply(int32, new.op, (Table(int32, (self._low(table),), frozenset()), *new.args[1:]))
            case Apply(op="maximum" | "minimum"):
                return apply(new.op, *map(self._saturated, old.sources, new.args))
            case Apply() if new.op not in (*_WRAPPING, "where"):
                if any(self._spans[arg].size is None for arg in old.sources):
                    return None
                self.most |= _larger(self._spans[arg].size for arg in old.sources) or Counter()
            case Scatter():
                low[1] = new.args[1]
        return _in_dtype(new.with_sources(low), int32)

    def _low_word(self, node: Node) -> Node:
        if isinstance(node, Blank):
            return Blank(int32, node.value, node.of)
        if is_op(node, "cast") and node.sources[0].dtype not in dtypes.FLOATS:
            return cast(node.sources[0], int32)
        if isinstance(node, Apply) and node.op in (*_WRAPPING, "where") and node not in self._known:
            return Apply(int32, node.op, tuple(self._low(arg) if arg.dtype == int64 else arg for arg in node.args))
        return cast(node, int32)

    def _saturated(self, old: Node, new: Node) -> Node:
        if (size := self._spans[old].size) is not None:
            self.most |= size
            return self._low(new)
        if is_op(new, "cast"):
            return cast(new.sources[0], int32)
        if is_op(old, "maximum", "minimum") and isinstance(new, Apply) and old not in self._known:
            return apply(new.op, *map(self._saturated, old.sources, new.args))
        if old in self._known:
            return cast(apply("minimum", apply("maximum", new, -(2**31)), 2**31 - 1), int32)
        return Apply(int32, SATURATED, (new,))

    def _length(self, of: Extent | Position) -> Linear:
        count = self._lengths.count(of) if self._lengths.has_ranks else None
        return +Counter(
            {None: count} if isinstance(count, int) and count <= _MOST_CONSTANT else {Extent(int64, of.of, of.axes): 1}
        )

    def _span(self, node: Node) -> _Span:
        span = self._unchecked_span(node)
        if node.dtype.itemsize <= 2 or (node.dtype == int32 and not is_op(node, "cast")):
            return _of_dtype(node.dtype)  # it may have wrapped
        return _Span(*(side if side is not None and _is_modest(side) else None for side in span))

    def _unchecked_span(self, node: Node) -> _Span:
        spans = [self._spans[source] for source in node.sources]
        match node:
            case Constant():
                return _Span(_at_least_zero(-int(node.value)), _at_least_zero(int(node.value)))
            case Extent() | Position():
                return _Span(Counter(), self._length(node))
            case Order(args=(keys,)):
                return _Span(Counter(), self._length(Extent(int64, keys.shape, (-1,))))
            case Reduce(op="add"):
                return _scaled(spans[0], self._length(Extent(int64, node.source.shape, node.axes)))
            case Scan(op="add"):
                return _scaled(spans[0], self._length(Extent(int64, node.of, (node.axis,))))
            case Merge(op="add") | Scatter(op="add"):
                return _sum(spans[0], _scaled(spans[2], self._length(Extent(int64, node.args[1].shape, None))))
            case Merge() | Scatter() if node.op != "multiply":
                return _either([spans[0], spans[2]])
            case Reduce() | Reindex() | Join() | Update() | Temporary() | Table() | Scan(op="maximum" | "minimum"):
                return _either(spans)
            case Apply():
                return _of_function(node, spans)
        return _Span()


def _of_function(node: Apply, spans: list[_Span]) -> _Span:
    a, b = spans[0], spans[-1]
    match node.op:
        case "cast":
            return a if node.dtype == int64 else _Span()
        case "stretched" | "right_shift" | "take_elements" | "take_rows":
            return a
        case "checked" | "within":
            return _Span(Counter(), spans[1].above)
        case "where":
            return _either(spans[1:])
        case "add":
            return _sum(a, b)
        case "subtract":
            return _sum(a, _Span(b.above, b.below))
        case "negative":
            return _Span(a.above, a.below)
        case "abs":
            return _Span(Counter(), a.size)
        case "multiply":
            is_positive = a.below == b.below == Counter()
            size = _product(a.size, b.size)
            return _Span(Counter() if is_positive else size, size)
        case "maximum":
            return _Span(_smaller(a.below, b.below), _larger([a.above, b.above]))
        case "minimum":
            return _Span(_larger([a.below, b.below]), _smaller(a.above, b.above))
        case "floor_divide" | "divide_to_zero":
            return a if b.below == Counter() else _Span(a.size, a.size)
        case "remainder":
            return b
        case "fmod":
            return a
    return _Span()


def _checked(index: Node, length: Node, may_be_negative: Node) -> Node:
    if may_be_negative is constant(True, dtypes.bool_):
        index = where(index < 0, index + length, index)
    return Apply(int32, UNLESS_NEGATIVE, (index, cast(apply("minimum", index, length - 1 - index), float32)))


def _in_dtype(node: Node, dtype: dtypes.DType) -> Node:
    return pushed_in(type(node)(dtype, *(getattr(node, field.name) for field in dataclasses.fields(node)[1:])))


def _of_dtype(dtype: dtypes.DType) -> _Span:
    if dtype == dtypes.bool_:
        return _Span(Counter(), Counter({None: 1}))
    if dtype == int32:
        return _Span()
    return _Span(_at_least_zero(-int(np.iinfo(dtype).min)), _at_least_zero(int(np.iinfo(dtype).max)))


def _at_least_zero(number: int) -> Linear:
    return Counter({None: number} if number > 0 else {})


def _is_modest(bound: Linear) -> bool:
    return all(factor <= (_MOST_FACTOR if key else _MOST_CONSTANT) for key, factor in bound.items())


def _larger(bounds: Iterable[Linear | None]) -> Linear | None:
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


def _scaled(span: _Span, count: Linear) -> _Span:
    return _Span(_product(span.below, count), _product(span.above, count))


def _sum(a: _Span, b: _Span) -> _Span:
    return _Span(*(None if x is None or y is None else x + y for x, y in zip(a, b, strict=True)))


def _either(spans: Iterable[_Span]) -> _Span:
    return _Span(*map(_larger, zip(*spans, strict=True)))
