"""How narrow a dtype holds a product's factor."""

from opwright.dtypes import DType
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
)
from opwright.ir.walks import walk


class _Computed:
    """The nodes that do more than move or widen elements."""

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, Node)
        is_widening = beneath_widening(node) is not node or beneath_stretches(node) is not node
        return not (is_widening or isinstance(node, Reindex | Temporary | Join | Update))


_COMPUTED = _Computed()


def copies_in(factor: Node) -> list[Node]:
    """The nodes on its way that only move or widen elements."""
    return [node for node in walk([factor], stop=_COMPUTED) if node not in _COMPUTED]


def exact_dtype(factor: Node) -> DType:
    """That of all the elements which it is put together from, apart from zeros."""
    parts = (node for node in walk([factor], stop=_COMPUTED) if node in _COMPUTED)
    found = {part.dtype for part in parts if not (isinstance(part, Constant) and part.value == 0)}
    return found.pop() if len(found) == 1 else factor.dtype


def in_dtype(factor: Node, dtype: DType) -> Node:
    """Its elements are converted before they are moved, so that no wider copy is made."""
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
