"""Puts a product's factor in the narrowest dtype that holds it, whole or as a sum of parts."""

import math

from opwright.dtypes import DType, bfloat16, float32
from opwright.ir.node import (
    Apply,
    Constant,
    Join,
    Node,
    Reindex,
    Temporary,
    Update,
    beneath_stretches,
    beneath_widening,
    cast,
    stretched,
    where,
)
from opwright.ir.walks import walk
from opwright.plan.arguments import copied

_PARTS = 3
_SHRINKING = 1 - 2**-8  # a number times this is nearer to 0 than before, even when it is rounded to bfloat16


class _Computed:
    """The nodes that do more than move or widen elements."""

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, Node)
        is_widening = beneath_widening(node) is not node or beneath_stretches(node) is not node
        return not (is_widening or isinstance(node, Reindex | Temporary | Join | Update))


_COMPUTED = _Computed()


def copies_in(factor: Node) -> list[Node]:
    """The nodes that lead to a factor and only move or widen elements."""
    return [node for node in walk([factor], stop=_COMPUTED) if node not in _COMPUTED]


def exact_dtype(factor: Node) -> DType:
    """The dtype of all the elements that a factor is put together from, apart from zeros."""
    parts = (node for node in walk([factor], stop=_COMPUTED) if node in _COMPUTED)
    found = {part.dtype for part in parts if not (isinstance(part, Constant) and part.value == 0)}
    return found.pop() if len(found) == 1 else factor.dtype


def in_dtype(factor: Node, dtype: DType) -> Node:
    """The factor in `dtype`. Its elements are converted before they are moved, so that no wider copy is made."""
    new: dict[Node, Node] = {}
    for node in walk([factor], stop=_COMPUTED):
        if node in _COMPUTED:
            new[node] = stretched(cast(node, dtype), node.shape)
        elif isinstance(node, Apply):
            new[node] = stretched(new[node.args[0]], node.shape)
        elif isinstance(node, Reindex):
            is_converted = isinstance(new[node.source], Apply)
            source = Temporary(dtype, new[node.source]) if is_converted else new[node.source]
            new[node] = Reindex(dtype, source, node.view)
        elif isinstance(node, Temporary):
            new[node] = Temporary(dtype, new[node.source])
        elif isinstance(node, Join):
            new[node] = Join(dtype, tuple(new[part] for part in node.parts), node.cut)
        else:
            assert isinstance(node, Update)
            new[node] = Update(dtype, new[node.base], new[node.value], node.view)
    return new[factor]


def in_parts(factor: Node) -> list[Node]:
    """Splits a temporary of float32, or a view of one, into three of bfloat16 whose sum has its first 22 bits.

    Each part has the sign of the whole, and is 0 only if that is. So an infinite weight gives an infinite product.
    """
    if isinstance(factor, Reindex):
        return [Reindex(bfloat16, part, factor.view) for part in in_parts(factor.source)]
    assert isinstance(factor, Temporary)
    rest = factor.source
    parts = []
    is_infinite = abs(rest) >= math.inf
    for _ in range(_PARTS - 1):
        parts.append(cast(rest * _SHRINKING, bfloat16))
        rest = where(is_infinite, rest, rest - cast(parts[-1], float32))
    return [Temporary(bfloat16, copied(part)) for part in (*parts, cast(rest, bfloat16))]
