"""Finds the sums that are matrix products, and the reductions over small windows."""

import math

from opwright import dtypes
from opwright.ir.node import (
    Blank,
    Node,
    Reduce,
    Reindex,
    Temporary,
    beneath_stretches,
    beneath_widening,
    cast,
    stretched,
)
from opwright.ir.program import Program
from opwright.ir.routines import Contract, factors_of
from opwright.ir.symbols import Indexing, Refit, Reshape
from opwright.ir.walks import TENSORS, rewrite, walk
from opwright.plan.accesses import access_of
from opwright.plan.memory import Memory
from opwright.plan.reuse import unrolled

_LEAST_USES = 2  # of each element of either factor. With fewer, a plain reduction reads no more memory.
_FEW_USES, _LONG_SUM = 4, 1024  # with which float64 costs little, and saves the most digits
_LEAST_TERMS = 512  # of one matrix product in a batch


def with_products_found(program: Program, memory: Memory) -> Program:
    def rule(old: Node, new: Node) -> Node:
        found = _contracted(new, memory) if isinstance(new, Reduce) and factors_of(new) else new
        return unrolled(found, memory.shapes) if isinstance(found, Reduce) else found

    return program.rewritten(rule)


def _contracted(total: Reduce, memory: Memory) -> Node:
    """A factor that is a formula is stored, or it would be computed anew for each use."""
    shapes, factors = memory.shapes, [beneath_stretches(factor) for factor in factors_of(total)]
    if not all(factor.shape for factor in factors):
        return total
    size, (first, second) = shapes.count(total.source.shape, None), (math.prod(shapes[x.shape]) for x in factors)
    if size == 0 or size < _LEAST_USES * first or size < _LEAST_USES * second:
        return total

    def stored(factor: Node) -> Node:
        narrow = beneath_widening(factor)
        return narrow if narrow in TENSORS and memory.is_plain(access_of(narrow)) else kept(narrow)

    a, b = map(stored, factors)
    length = shapes.count(total.source.shape, total.axes)
    is_small = size * size * length < _LEAST_TERMS * first * second
    is_exact_in_floats = (bits := 8 * (a.dtype.itemsize + b.dtype.itemsize)) < 53 and length <= 2 ** (53 - bits)
    if is_small or not (total.dtype in dtypes.FLOATS or is_exact_in_floats):
        terms = stretched(cast(a, total.dtype) * cast(b, total.dtype), total.source.shape)
        return total.with_sources([terms])
    waits_for_memory = memory.is_slower_than_doubles and size <= _FEW_USES * max(first, second) and length >= _LONG_SUM
    dtype = total.dtype if total.dtype in dtypes.FLOATS and not waits_for_memory else dtypes.float64
    result: Node = Contract(dtype, (a, b), total.shape, total.source.shape, total.axes)
    return cast(result if total.dtype in dtypes.FLOATS else cast(result, dtypes.int64), total.dtype)


def kept(formula: Node) -> Node:
    """It is stored as it was before its last views, so that the kernel of its rows can write it."""
    leaves = [
        node for node in walk([formula], stop=TENSORS) if node.shape and (node in TENSORS or isinstance(node, Blank))
    ]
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
