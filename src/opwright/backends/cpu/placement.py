"""Where the tensors of one call lie: the call's own, and the temporaries in its workspace."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from opwright.backends.cpu.records import Space
from opwright.backends.cpu.short_rows import orders_across_rows
from opwright.ir.indexed import Data
from opwright.ir.node import Input, Node, Position
from opwright.ir.program import Store
from opwright.ir.shapes import Dims, Shapes, Strided, broadcast_strides, dense_strides
from opwright.plan.accesses import Access, access_of, memory_order
from opwright.plan.host_tracing import value_of
from opwright.plan.kernels import Blocks, Plan

_ALIGNMENT = 64


class Layout(NamedTuple):
    """How a tensor lies in memory. Alignment does not matter."""

    shape: Dims
    strides: Dims  # in bytes
    swapped: bool = False


class Place(NamedTuple):
    """An operand, with a stride for each axis of a kernel's domain."""

    source: int
    offset: int
    strides: Dims
    itemsize: int
    swapped: bool = False
    is_counted: bool = False  # a loop takes the address of each element, and not its value

    @property
    def unit(self) -> int:
        """The stride of elements that are dense."""
        return 1 if self.is_counted else self.itemsize


class Placement:
    """`layouts` are those of the inputs and the new outputs, in the order of the call's addresses."""

    def __init__(self, plan: Plan, shapes: Shapes, layouts: Mapping[str, Layout]) -> None:
        self.plan, self._shapes, self._layouts = plan, shapes, layouts
        self._inputs = [Strided(*layouts[tensor.name][:2]) for tensor in plan.program.inputs]
        if plan.program.ranks is not None:  # the fuser has taken temporaries to be in C order, and to follow no input
            self._inputs = []
        self._offsets: dict[Node, int] = {}
        self._orders = orders_across_rows(plan, shapes)
        self.workspace_bytes = 0
        if plan.temporaries:
            self._allocate(plan)

    def place(self, access: Access, rank: int, turn: int = 0) -> Place:
        tensor, itemsize, swapped = access.tensor, access.tensor.dtype.itemsize, False
        dims, source = self._shapes[tensor.shape], int(Space.NOWHERE)
        if isinstance(tensor, Position):
            whole = self._shapes.positions(tensor.of, tensor.axes)
        elif isinstance(tensor, Data):
            address = np.frombuffer(tensor.content, np.uint8).ctypes.data
            whole = Strided(dims, dense_strides(dims, itemsize), address)
        elif isinstance(tensor, Input | Store):
            dims, strides, swapped = self._layouts[tensor.name]
            source, whole = list(self._layouts).index(tensor.name), Strided(dims, strides)
        else:
            strides = dense_strides(dims, itemsize, self._orders.get(tensor) or memory_order(dims, self._inputs))
            source, whole = Space.WORKSPACE, Strided(dims, strides, self._offsets[tensor])
        seen = (self._shapes.at_turn(turn) if turn else self._shapes).seen(whole, access.views)
        if access.is_table:
            return Place(source, seen.offset, (0,) * rank, itemsize, is_counted=True)
        return Place(
            source, seen.offset, broadcast_strides(seen, rank), itemsize, swapped, isinstance(tensor, Position)
        )

    def _allocate(self, plan: Plan) -> None:
        """A temporary takes over the room of one as large that no kernel reads any more, in any later turn or block."""
        steps = [step for repeats, kernels in plan.spans for step in ([kernels] if repeats else ([k] for k in kernels))]
        read = [dict.fromkeys(access_of(node).tensor for kernel in step for node in kernel.reads) for step in steps]
        last_readers = {tensor: place for place, tensors in enumerate(read) for tensor in tensors}
        sizes: dict[Node, int] = {}
        free: dict[int, list[Node]] = {}  # by their sizes in this call
        for place, step in enumerate(steps):
            for node in (node for kernel in step for node in (*kernel.spilled, *(w.target for w in kernel.writes))):
                if isinstance(node, Node) and node not in self._offsets:
                    sizes[node] = size = self._size(node, step[0].blocks)
                    spare = free.get(value_of(size))
                    if spare and sizes[spare[-1]] == size:  # which leaves a guard
                        self._offsets[node] = self._offsets[spare.pop()]
                    else:
                        self._offsets[node] = self.workspace_bytes
                        self.workspace_bytes += (size + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
            for tensor in read[place]:
                if isinstance(tensor, Node) and tensor in sizes and last_readers[tensor] == place:
                    free.setdefault(value_of(sizes[tensor]), []).append(tensor)

    def _size(self, node: Node, blocks: Blocks | None) -> int:
        size = math.prod(self._shapes[node.shape]) * node.dtype.itemsize
        if blocks and node in blocks.local:
            rows, _, block_rows = blocks.cut(self._shapes)
            return size // rows * block_rows
        return size


class Site(NamedTuple):
    """Where one kernel runs: over the lengths `domain`, on operands that `place` finds."""

    plan: Plan
    shapes: Shapes
    domain: Dims
    place: Callable[[Access, int], Place]
