"""Finds the values whose last bit matters, because a comparison or a rounding may jump on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from opwright import dtypes
from opwright.ir.functions.arithmetic import ROUNDINGS
from opwright.ir.node import Apply, Constant, Node
from opwright.ir.walks import walk

_STEPPED = frozenset({*ROUNDINGS, "sign", "fmod", "remainder", "floor_divide"})


@dataclass(frozen=True, eq=False)
class Seam(Constant):
    """Where one way to compute a value takes over from another. Nothing jumps on a comparison with it."""


def decisive(roots: Iterable[Node]) -> set[Node]:
    """The jumps among what `roots` need, and all that they are computed from."""
    return set(walk(node for node in walk(roots) if _jumps(node)))


def _jumps(node: Node) -> bool:
    if not isinstance(node, Apply) or node.args[-1].dtype not in dtypes.FLOATS:
        return False
    if node.op == "bitcast" or any(isinstance(arg, Seam) for arg in node.args):
        return False
    return node.op in _STEPPED or node.dtype not in dtypes.FLOATS
