"""Rewrites that trade work against memory, for the shapes of one call."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

from opwright.ir.cuts import on_views, with_joins_last
from opwright.ir.indexed import Table
from opwright.ir.node import Apply, Node, Reduce, Temporary, apply, beneath_stretches, stretched
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import Index, Indexing, Shape
from opwright.ir.walks import TENSORS, beneath, frontier, walk
from opwright.plan.host_tracing import value_of

_LARGEST_WINDOW = 49
_LEAST_USES, _LEAST_STEPS, _LEAST_ELEMENTS = 4, 4, 2**14  # for which storing a broadcast value pays


def with_equal_joins_last(program: Program, are_equal: Callable[[Shape, Shape], bool]) -> Program:
    new = with_joins_last(program.nodes, are_equal)
    origins = {new[node]: origin for node, origin in program.origins.items() if node in new}
    return replace(program.with_nodes(new), origins=origins)


def unrolled(total: Reduce, shapes: Shapes) -> Node:
    """A reduction over a small window becomes a map over shifted views, and so is compiled for that window's size."""
    views = (view for tensor in frontier([total.source]) for view in beneath(tensor)[1])
    if not isinstance(total.axes, tuple) or not any(isinstance(view, Indexing) and view.has_windows for view in views):
        return total
    domain = total.source.shape
    axes, dims = shapes.axes(domain, total.axes), shapes[domain]
    if not 0 < shapes.count(domain, total.axes) <= _LARGEST_WINDOW:
        return total
    lengths = [value_of(dims[axis]) for axis in axes if dims[axis] == value_of(dims[axis])]  # which leaves a guard
    kept = [axis for axis in range(len(dims)) if total.keepdims or axis not in axes]
    terms = []
    for place in itertools.product(*map(range, lengths)):
        fixed = dict(zip(axes, place, strict=True))
        indices = tuple(Index(None, fixed[k]) if k in fixed else Index(kept.index(k)) for k in range(len(dims)))
        terms.append(on_views(total.source, Indexing(domain, total.shape, indices, shows_all=False)))
    return stretched(functools.reduce(functools.partial(apply, total.op), terms), total.shape)


def with_temporaries_reused(program: Program) -> Program:
    """A formula that is stored anyway is read from there. In a residual network, it holds all the layers before it."""
    stored = {node.source for node in program.nodes if isinstance(node, Temporary) and isinstance(node.source, Apply)}

    def rule(old: Node, new: Node) -> Node:
        if isinstance(old, Temporary) and old.source in stored:
            return new.sources[0]
        return Temporary(new.dtype, new) if old in stored else new

    return program.rewritten(rule) if stored else program


def with_broadcasts_stored(program: Program, shapes: Shapes) -> Program:
    """Around a gather, the arithmetic on indices and weights is often the same for every channel."""
    if not any(isinstance(node, Table) for node in program.nodes):
        return program

    def is_worth_storing(node: Node, user: Node) -> bool:
        if not isinstance(node, Apply) or not node.shape or node.shape == user.shape:
            return False
        parts = walk([node], stop=TENSORS)
        if sum(isinstance(part, Apply) and bool(part.shape) for part in parts) < _LEAST_STEPS:
            return False
        size = shapes.count(user.shape, None)
        is_of_rows = any(isinstance(part, Reduce) and part.shape for part in parts)  # which its kernel holds anyway
        return not is_of_rows and size >= _LEAST_ELEMENTS and size >= _LEAST_USES * shapes.count(node.shape, None)

    users = (node for node in program.nodes if isinstance(node, Apply) and node.op != "stretched")
    stored = {arg for user in users for arg in map(beneath_stretches, user.args) if is_worth_storing(arg, user)}
    return (
        program.rewritten(lambda old, new: Temporary(new.dtype, new) if old in stored else new) if stored else program
    )
