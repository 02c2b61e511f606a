"""Computes indices in int32, which the vector unit has. The host refuses a call so large that one would not fit."""

import functools
import operator
from collections import Counter
from dataclasses import replace

from opwright import dtypes
from opwright.backends.ascend.lowering.doubles import known_to_host
from opwright.backends.ascend.rewrites import index_bounds
from opwright.backends.ascend.rewrites.index_bounds import Bounds, Linear, larger
from opwright.backends.ascend.rewrites.nodes import (
    CHECKED,
    POSITIONS,
    PUTS,
    SATURATED,
    TAKES,
    UNLESS_NEGATIVE,
    WITHIN,
    clipped,
    is_op,
    retyped,
)
from opwright.dtypes import float32, int32, int64
from opwright.ir.cuts import pushed_in
from opwright.ir.indexed import Scatter, Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    COMPARISONS,
    Apply,
    Blank,
    Node,
    Position,
    Reduce,
    Reindex,
    apply,
    bitcast,
    cast,
    constant,
    where,
)
from opwright.ir.program import Program, Requirement

_NORMAL = 2**23  # the bits of the least normal float32. From there up to infinity, bits and floats have one order.
_MOST = 2**31 - 1 - 2 * _NORMAL
# The low word of each of these results depends only on the low words of its operands.
_WRAPPING = ("add", "subtract", "multiply", "negative", "stretched", "bitwise_and", "bitwise_or", "bitwise_xor")


def with_indices_in_int32(program: Program, lengths: Lengths) -> Program:
    narrower = _Narrower(lengths, known_to_host(program))
    program = program.rewritten(narrower.rewritten)
    terms = [key * factor if factor > 1 else key for key, factor in narrower.most.items() if key]
    if not terms:
        return program
    fits = functools.reduce(operator.add, terms) <= _MOST - narrower.most[None]
    requirement = Requirement(fits, "a size whose indices fit in int32")
    return replace(program, requirements=(*program.requirements, requirement))


class _Narrower:
    def __init__(self, lengths: Lengths, known: set[Node]) -> None:
        self._lengths = lengths
        self._known = known
        self._bounds: dict[Node, Bounds] = {}  # of the rewritten nodes
        self._low = functools.cache(self._low_word)
        self.most: Linear = Counter()  # a bound on the size of all that has been narrowed

    def rewritten(self, old: Node, new: Node) -> Node:
        bounds = index_bounds.of(old, self._bounds, self._lengths) if old.dtype.kind in "ib" else Bounds()
        if is_op(old, *TAKES, *PUTS, POSITIONS):  # their positions are never computed
            new = new.with_sources([*new.sources[:-1], old.sources[-1]])
        self._bounds[old] = bounds
        if old in self._known or isinstance(new, Blank):
            return new
        if isinstance(new, Apply) and new.op in COMPARISONS and new.args[0].dtype == int64:
            sizes = [self._bounds[arg].size for arg in old.sources]
            if sizes != [None, None]:
                self.most |= larger(size for size in sizes if size is not None) or Counter()
                return apply(new.op, *map(self._saturated, old.sources, new.args))
        is_bounded = bounds.size is not None or is_op(old, CHECKED, WITHIN)  # tables have their own limit
        if new.dtype != int64 or not is_bounded or isinstance(old, Reindex | Table) or is_op(old, "cast", *PUTS):
            return new
        if (narrow := self._narrow(old, new)) is None:
            return new
        self.most |= bounds.size or Counter()
        return cast(narrow, int64)

    def _narrow(self, old: Node, new: Node) -> Node | None:
        low = [self._low(source) if source.dtype == int64 else source for source in new.sources]
        match new:
            case Position():
                return Position(int32, new.of, new.axes)
            case Reduce(op="maximum" | "minimum") if not self._bounds[old.sources[0]].below:
                found = Reduce(float32, new.op, bitcast(low[0] + _NORMAL, float32), new.axes, new.keepdims)
                return bitcast(found, int32) - _NORMAL
            case Apply() if new.op == CHECKED:
                return _checked(self._saturated(old.sources[0], new.args[0]), low[1], new.args[2])
            case Apply() if new.op == WITHIN:
                return clipped(low[0], 0, low[1])
            case Apply() if new.op in TAKES:
                (table,) = new.args[0].sources
                if not is_op(table, "cast"):
                    return None
                return Apply(int32, new.op, (Table(int32, (self._low(table),), frozenset()), *new.args[1:]))
            case Apply(op="maximum" | "minimum"):
                return apply(new.op, *map(self._saturated, old.sources, new.args))
            case Apply() if new.op not in (*_WRAPPING, "where"):
                if any(self._bounds[arg].size is None for arg in old.sources):
                    return None
                self.most |= larger(self._bounds[arg].size for arg in old.sources) or Counter()
            case Scatter():
                low[1] = new.args[1]
        return pushed_in(retyped(new.with_sources(low), int32))

    def _low_word(self, node: Node) -> Node:
        if isinstance(node, Blank):
            return Blank(int32, node.value, node.of)
        if is_op(node, "cast") and node.sources[0].dtype not in dtypes.FLOATS:
            return cast(node.sources[0], int32)
        if isinstance(node, Apply) and node.op in (*_WRAPPING, "where") and node not in self._known:
            return Apply(int32, node.op, tuple(self._low(arg) if arg.dtype == int64 else arg for arg in node.args))
        return cast(node, int32)

    def _saturated(self, old: Node, new: Node) -> Node:
        """The int32 that is nearest to an int64, which compares with a bounded value as the int64 would."""
        if (size := self._bounds[old].size) is not None:
            self.most |= size
            return self._low(new)
        if is_op(new, "cast"):
            return cast(new.sources[0], int32)
        if is_op(old, "maximum", "minimum") and isinstance(new, Apply) and old not in self._known:
            return apply(new.op, *map(self._saturated, old.sources, new.args))
        if old in self._known:
            return cast(clipped(new, -(2**31), 2**31 - 1), int32)
        return Apply(int32, SATURATED, (new,))


def _checked(index: Node, length: Node, may_be_negative: Node) -> Node:
    if may_be_negative is constant(True, dtypes.bool_):
        index = where(index < 0, index + length, index)
    return Apply(int32, UNLESS_NEGATIVE, (index, cast(apply("minimum", index, length - 1 - index), float32)))
