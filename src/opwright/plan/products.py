"""Finds the sums that are matrix products, and the reductions over small windows."""

import functools
import itertools
import math

from opwright import dtypes
from opwright.ir.cuts import leaves_of, on_views
from opwright.ir.node import (
    Blank,
    Node,
    Reduce,
    Reindex,
    Temporary,
    apply,
    beneath_stretches,
    beneath_widening,
    cast,
    stretched,
)
from opwright.ir.program import Program
from opwright.ir.routines import Contract, factors_of
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import Index, Indexing, Refit, Reshape
from opwright.ir.walks import TENSORS, beneath, frontier, rewrite
from opwright.plan.accesses import access_of
from opwright.plan.host_tracing import value_of
from opwright.plan.memory import Memory

_LEAST_USES = 2  # of each element of either factor. With fewer, a plain reduction reads no more memory.
# With so few uses of each element and so many terms in each sum, float64 costs little and saves the most digits.
_FEW_USES = 4
_LONG_SUM = 1024
_LEAST_TERMS = 512  # of one matrix product in a batch
_FLOAT64_DIGITS = 53
_LARGEST_WINDOW = 49  # elements


def with_products_found(program: Program, memory: Memory) -> Program:
    def rule(old: Node, new: Node) -> Node:
        found = _contracted(new, memory) if isinstance(new, Reduce) and factors_of(new) else new
        return _unrolled(found, memory.shapes) if isinstance(found, Reduce) else found

    return program.rewritten(rule)


def _contracted(total: Reduce, memory: Memory) -> Node:
    """`total` as a `Contract`, if that pays.

    A factor that is a formula is stored, or it would be computed anew for each use.
    """
    shapes = memory.shapes
    factors = [beneath_stretches(factor) for factor in factors_of(total)]
    if not all(factor.shape for factor in factors):
        return total
    size = shapes.count(total.source.shape, None)
    first, second = (math.prod(shapes[factor.shape]) for factor in factors)
    if size == 0 or size < _LEAST_USES * first or size < _LEAST_USES * second:
        return total

    def stored(factor: Node) -> Node:
        narrow = beneath_widening(factor)
        return narrow if narrow in TENSORS and memory.is_plain(access_of(narrow)) else kept(narrow)

    a, b = map(stored, factors)
    length = shapes.count(total.source.shape, total.axes)
    is_small = size * size * length < _LEAST_TERMS * first * second
    spare_bits = _FLOAT64_DIGITS - 8 * (a.dtype.itemsize + b.dtype.itemsize)
    is_exact_in_floats = spare_bits > 0 and length <= 2**spare_bits
    if is_small or not (total.dtype in dtypes.FLOATS or is_exact_in_floats):
        terms = stretched(cast(a, total.dtype) * cast(b, total.dtype), total.source.shape)
        return total.with_sources([terms])
    waits_for_memory = memory.is_slower_than_doubles and size <= _FEW_USES * max(first, second) and length >= _LONG_SUM
    dtype = total.dtype if total.dtype in dtypes.FLOATS and not waits_for_memory else dtypes.float64
    result: Node = Contract(dtype, (a, b), total.shape, total.source.shape, total.axes)
    return cast(result if total.dtype in dtypes.FLOATS else cast(result, dtypes.int64), total.dtype)


def _unrolled(total: Reduce, shapes: Shapes) -> Node:
    """A reduction over a small window becomes a map over shifted views, and so is compiled for that window's size."""
    views = (view for tensor in frontier([total.source]) for view in beneath(tensor)[1])
    if not isinstance(total.axes, tuple) or not any(isinstance(view, Indexing) and view.has_windows for view in views):
        return total
    domain = total.source.shape
    axes = shapes.axes(domain, total.axes)
    dims = shapes[domain]
    if not 0 < shapes.count(domain, total.axes) <= _LARGEST_WINDOW:
        return total
    # The comparison always holds. On a traced length it leaves a guard, so that the plan serves only this window.
    lengths = [value_of(dims[axis]) for axis in axes if dims[axis] == value_of(dims[axis])]
    left = [axis for axis in range(len(dims)) if total.keepdims or axis not in axes]
    terms = []
    for place in itertools.product(*map(range, lengths)):
        fixed = dict(zip(axes, place, strict=True))
        indices = tuple(Index(None, fixed[k]) if k in fixed else Index(left.index(k)) for k in range(len(dims)))
        terms.append(on_views(total.source, Indexing(domain, total.shape, indices, shows_all=False)))
    return stretched(functools.reduce(functools.partial(apply, total.op), terms), total.shape)


def kept(formula: Node) -> Node:
    """`formula` in a temporary, as it was before its last views, so that the kernel of its rows can write it."""
    leaves = [leaf for leaf in leaves_of(formula) if leaf.shape]
    view = next((leaf.view for leaf in leaves if isinstance(leaf, Reindex)), None)
    if not (isinstance(view, Refit | Reshape) or (isinstance(view, Indexing) and view.shows_all)):
        return Temporary(formula.dtype, formula)
    before: dict[Node, Node] = {}
    for leaf in leaves:
        if isinstance(leaf, Reindex) and leaf.view == view:
            before[leaf] = leaf.source
        elif isinstance(leaf, Blank) and leaf.shape == view.shape:
            before[leaf] = Blank(leaf.dtype, leaf.value, view.whole)
        else:
            return Temporary(formula.dtype, formula)
    inner = rewrite([formula], given=before)[0]
    whole = Temporary(inner.dtype, stretched(inner, view.whole)) if isinstance(view, Reshape) else kept(inner)
    return Reindex(formula.dtype, whole, view)
