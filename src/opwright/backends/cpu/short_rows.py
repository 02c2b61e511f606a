"""Vectors lie across short rows, so each kernel transposes what it reads. For many kernels, that is done once."""

from collections import Counter

from opwright.backends.cpu.tiling import SHORT_ROW
from opwright.ir.node import Input, Node
from opwright.ir.program import Program, Store
from opwright.ir.shapes import Shapes
from opwright.ir.walks import frontier
from opwright.plan.accesses import Access, access_of
from opwright.plan.kernels import Plan
from opwright.plan.phases import reading_copies

_LEAST_KERNELS = 4


def with_short_rows_copied(program: Program, shapes: Shapes) -> Program:
    """The program with a copy of each input that is often reduced along short rows, by turns along different axes."""
    if len(program.reductions) < _LEAST_KERNELS or len({total.axes for total in program.reductions}) < 2:
        return program
    short = [total for total in program.reductions if shapes.count(total.source.shape, total.axes) < SHORT_ROW]
    uses = Counter(node for total in short for node in frontier([total.source]) if isinstance(node, Input))
    often = (tensor for tensor, count in uses.items() if count >= 2 * _LEAST_KERNELS)
    return reading_copies(program, frozenset(tensor.name for tensor in often))


def orders_across_rows(plan: Plan, shapes: Shapes) -> dict[Node, list[int]]:
    """A temporary that is read mostly by kernels of short rows gets its long axis innermost.

    That leaves out any whose C order the fuser has counted on.
    """
    if len(plan.kernels) < _LEAST_KERNELS:
        return {}
    votes: Counter[Node] = Counter()
    fixed: set[Node | Store] = set()
    for kernel in plan.kernels:
        reads = list(map(access_of, kernel.reads))
        for access in (*reads, *map(access_of, kernel.writes), *map(Access, kernel.spilled)):
            if kernel.routine or kernel.repeats or access.is_table or access.views:
                fixed.add(access.tensor)
        is_across = bool(kernel.results) and shapes.count(kernel.domain, kernel.axes) < SHORT_ROW
        for tensor in {access.tensor for access in reads if isinstance(access.tensor, Node)}:
            votes[tensor] += 1 if is_across else -1
    orders = {}
    for node in plan.temporaries:
        if votes[node] <= 0 or node in fixed:
            continue
        dims = shapes[node.shape]
        if long_axes := [axis for axis, length in enumerate(dims) if length >= SHORT_ROW]:
            orders[node] = [*range(long_axes[-1] + 1, len(dims)), *range(long_axes[-1] + 1)]
    return orders
