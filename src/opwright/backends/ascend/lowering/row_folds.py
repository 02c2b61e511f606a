"""Makes one graph of all the phases of a kernel, for rows that fit in the UB.

There a reduction is a `fold`, which leaves one value for each row, and `spread` gives that to each element of the row.
"""

from collections.abc import Container, Iterable, Sequence

from opwright.dtypes import float32
from opwright.ir.node import Apply, Node, Reduce, cast
from opwright.ir.walks import TENSORS, walk

FOLDS = {"fold_add": "Summing", "fold_maximum": "Maximising", "fold_minimum": "Minimising"}
SPREAD = "spread"


def folded(reductions: Container[Node], roots: Sequence[Node]) -> tuple[dict[Node, Node], dict[Node, Node]]:
    """Two forms of the nodes: with a value for every element, and, for those that have one, with one for every row."""
    full: dict[Node, Node] = {}
    by_row: dict[Node, Node] = {}
    given = {node for node in walk(roots) if node in TENSORS and node not in reductions}
    varying: set[Node] = set(given)
    for node in walk(roots, stop=given):
        if isinstance(node, Reduce) and node not in given:
            by_row[node] = cast(Apply(float32, f"fold_{node.op}", (cast(full[node.source], float32),)), node.dtype)
        elif node in given or not varying.isdisjoint(node.sources):
            varying.add(node)
        elif any(source in by_row for source in node.sources):
            by_row[node] = node.with_sources(by_row.get(source, source) for source in node.sources)
        if node in by_row and (node.dtype == float32 or isinstance(node, Reduce)):
            full[node] = cast(Apply(float32, SPREAD, (cast(by_row[node], float32),)), node.dtype)
        else:
            full[node] = node if node in given else node.with_sources(full[source] for source in node.sources)
    return full, by_row


def per_row(nodes: Iterable[Node]) -> set[Node]:
    """Those of `nodes` that have one value for each row."""
    found: set[Node] = set()
    for node in nodes:
        if isinstance(node, Apply) and node.op != SPREAD and (node.op in FOLDS or not found.isdisjoint(node.args)):
            found.add(node)
    return found
