"""Finds the sums whose results serve only where another sum overflows, as the scaled sum of a mean does."""

import functools
import math

from opwright.ir.node import Apply, Constant, Node, Reduce
from opwright.ir.walks import TENSORS, beneath, walk
from opwright.plan.kernels import Plan


@functools.lru_cache(maxsize=1024)
def fallback_sums(plan: Plan) -> dict[Reduce, Reduce]:
    """Maps each fallback sum to the plain sum of the same phase that it stands in for, which is always needed."""
    phases = [phase for kernel in plan.kernels for phase in kernel.phases]
    needed_if = _conditions([root for phase in phases for root in phase.roots])
    found = {}
    for phase in phases:
        for reduction in phase.reductions:
            plain = needed_if.get(reduction)
            if plain in phase.reductions and plain.shape == reduction.shape and needed_if[plain] is None:
                found[reduction] = plain
    return found


def _conditions(roots: list[Node]) -> dict[Node, Reduce | None]:
    """For each node, the sum that must overflow for its value to matter, or None if it always matters."""
    needed_if: dict[Node, Reduce | None] = dict.fromkeys(roots)
    for node in reversed(walk(roots, stop=TENSORS)):
        if node in TENSORS:
            tensor, views = beneath(node)
            if views:
                needed_if[tensor] = None
            continue
        conditions = [needed_if[node]] * len(node.sources)
        if tested := _tested_sum(node):
            conditions[-1] = tested
        for source, condition in zip(node.sources, conditions, strict=True):
            needed_if[source] = condition if needed_if.get(source, condition) is condition else None
    return needed_if


def _tested_sum(node: Node) -> Reduce | None:
    """The sum s of `where(abs(s) < inf, a, b)`."""
    if not isinstance(node, Apply) or node.op != "where":
        return None
    match node.args[0]:
        case Apply(op="less", args=(Apply(op="abs", args=(Reduce(op="add") as total,)), Constant(value=math.inf))):
            return total
    return None
