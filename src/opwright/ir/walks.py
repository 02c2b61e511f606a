"""Ways through an expression graph. None recurses, so a graph may be of any depth."""

from collections.abc import Callable, Container, Iterable, Mapping

from opwright.ir.indexed import Table
from opwright.ir.node import Input, Join, Marked, Node, Position, Primitive, Reduce, Reindex, Temporary, Update
from opwright.ir.symbols import View


class _Tensors:
    """The nodes that a kernel takes as given, and does not compute element by element."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Input | Position | Reduce | Reindex | Join | Update | Temporary | Marked | Primitive)


TENSORS = _Tensors()


def walk(roots: Iterable[Node], stop: Container[Node] = ()) -> list[Node]:
    """Each node that `roots` need, after its sources. A node in `stop` is listed, but its sources are not followed."""
    done: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, ready = pending.pop()
        if ready or node in stop:
            done[node] = None
        elif node not in done:
            pending.append((node, True))
            pending.extend((source, False) for source in reversed(node.sources))
    return list(done)


def frontier(roots: Iterable[Node]) -> list[Node]:
    """The `TENSORS` that `roots` are computed from directly."""
    return [node for node in walk(roots, stop=TENSORS) if node in TENSORS]


def beneath(node: Node) -> tuple[Node, list[View]]:
    """The tensor under any views, and their views from the innermost out."""
    views: list[View] = []
    if isinstance(node, Table):
        node = node.args[0]
    while isinstance(node, Reindex):
        views.insert(0, node.view)
        node = node.source
    return node, views


def dependents(nodes: Iterable[Node], seeds: Iterable[Node]) -> set[Node]:
    """`seeds`, and each of `nodes` that is computed from one. `nodes` are in the order of `walk`."""
    found = set(seeds)
    for node in nodes:
        if not found.isdisjoint(node.sources):
            found.add(node)
    return found


def rewrite(
    roots: Iterable[Node], rule: Callable[[Node], Node] = lambda node: node, given: Mapping[Node, Node] | None = None
) -> list[Node]:
    """`roots` with the nodes in `given` replaced, and `rule` applied to each other node from the inputs up."""
    roots = list(roots)
    new = dict(given or {})
    for node in walk(roots, stop=new):
        if node not in new:
            new[node] = rule(node.with_sources(new[source] for source in node.sources))
    return [new[root] for root in roots]
