"""Rewrites that trade work against memory, for the shapes of one call."""

from collections.abc import Callable, Collection

from opwright.ir.cuts import with_joins_last
from opwright.ir.indexed import Table
from opwright.ir.node import Apply, Node, Reduce, Temporary, beneath_stretches
from opwright.ir.program import Program
from opwright.ir.shapes import Shapes
from opwright.ir.symbols import Shape
from opwright.ir.walks import TENSORS, walk

# Storing a broadcast value pays from these on.
_LEAST_USES = 4  # of each of its elements
_LEAST_STEPS = 4  # in its formula
_LEAST_ELEMENTS = 2**14  # of the value that uses it


def with_equal_joins_last(program: Program, are_equal: Callable[[Shape, Shape], bool]) -> Program:
    return program.with_nodes_and_origins(with_joins_last(program.nodes, are_equal))


def with_values_stored(program: Program, stored: Collection[Node]) -> Program:
    """The program with each of these values computed once, into a temporary."""
    if not stored:
        return program
    return program.rewritten(lambda old, new: Temporary(new.dtype, new) if old in stored else new)


def with_temporaries_reused(program: Program) -> Program:
    """Every use of a formula that is stored anyway reads the temporary.

    In a residual network, each such formula would otherwise compute all the layers before it again.
    """
    stored = {node.source for node in program.nodes if isinstance(node, Temporary) and isinstance(node.source, Apply)}

    def rule(old: Node, new: Node) -> Node:
        if isinstance(old, Temporary) and old.source in stored:
            return new.sources[0]
        return Temporary(new.dtype, new) if old in stored else new

    return program.rewritten(rule) if stored else program


def with_broadcasts_stored(program: Program, shapes: Shapes) -> Program:
    """In a program with a gather, this stores each costly value that is broadcast.

    The arithmetic on a gather's indices and weights is often the same for every channel.
    """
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
    return with_values_stored(program, stored)
