"""Finds the values whose last bit matters, because a comparison or a rounding may jump on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from opwright import dtypes
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.node import COMPARISONS, Apply, Constant, Node, Reduce, constant
from opwright.ir.routines import Order
from opwright.ir.walks import walk

_STEPPED = frozenset({*ROUNDINGS, "sign", "fmod", "remainder", "floor_divide"})


@dataclass(frozen=True, eq=False)
class Seam(Constant):
    """Where one way to compute a value takes over from another. Nothing jumps on a comparison with it."""


def decisive(roots: Iterable[Node]) -> set[Node]:
    """The jumps among what `roots` need, and all that they are computed from."""
    return set(walk(node for node in walk(roots) if _jumps(node)))


def _is_sum_of_exponentials(node: Node) -> bool:
    """Any of the exponentials may be masked. Whether such a sum is 0 does not depend on their last bits."""
    while True:
        match node:
            case Reduce(op="add", source=inner) | Apply(op="where", args=(_, Constant(value=0), inner)):
                node = inner
            case _:
                return isinstance(node, Apply) and node.op == "exp"


def _jumps(node: Node) -> bool:
    if isinstance(node, Order):
        return True
    if not isinstance(node, Apply) or node.args[-1].dtype not in dtypes.FLOATS:
        return False
    if node.op == "bitcast" or any(isinstance(arg, Seam) for arg in node.args):
        return False
    if node.op in COMPARISONS and node.args[1] is constant(0, node.args[1].dtype):
        return not _is_sum_of_exponentials(node.args[0])
    return node.op in _STEPPED or node.dtype not in dtypes.FLOATS
