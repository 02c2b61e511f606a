"""Where the tensors of one call lie: the call's own, and the temporaries in its workspace."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from opwright.backends.cpu.records import Space
from opwright.ir.node import Input, Node, Position
from opwright.ir.program import Store
from opwright.ir.shapes import Dims, Shapes, Strided, broadcast_strides, dense_strides
from opwright.ir.symbols import Shape
from opwright.plan.accesses import Access, access_of, memory_order
from opwright.plan.kernels import Plan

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


class Placement:
    """`layouts` are those of the inputs and the new outputs, in the order of the call's addresses."""

    def __init__(self, plan: Plan, shapes: Shapes, layouts: Mapping[str, Layout]) -> None:
        self.plan, self._shapes, self._layouts = plan, shapes, layouts
        self._inputs = [Strided(*layouts[tensor.name][:2]) for tensor in plan.program.inputs]
        if plan.program.reshapes:  # the fuser has taken temporaries to be in C order, and to follow no input
            self._inputs = []
        self._offsets: dict[Node, int] = {}
        self.workspace_bytes = 0
        if plan.temporaries:
            self._allocate(plan)

    def place(self, access: Access, rank: int) -> Place:
        tensor, itemsize, swapped = access.tensor, access.tensor.dtype.itemsize, False
        source: int
        if isinstance(tensor, Position):
            source, whole = Space.NOWHERE, self._shapes.positions(tensor.of, tensor.axes)
        elif isinstance(tensor, Input | Store):
            dims, strides, swapped = self._layouts[tensor.name]
            source, whole = list(self._layouts).index(tensor.name), Strided(dims, strides)
        else:
            dims = self._shapes[tensor.shape]
            strides = dense_strides(dims, itemsize, memory_order(dims, self._inputs))
            source, whole = Space.WORKSPACE, Strided(dims, strides, self._offsets[tensor])
        seen = self._shapes.seen(whole, access.views)
        return Place(source, seen.offset, broadcast_strides(seen, rank), itemsize, swapped)

    def _allocate(self, plan: Plan) -> None:
        """A temporary takes over the room of one like it that no kernel reads any more."""
        last_readers = {access_of(node).tensor: k for k, kernel in enumerate(plan.kernels) for node in kernel.reads}
        free: dict[tuple[Shape, int], list[int]] = {}
        for place, kernel in enumerate(plan.kernels):
            for node in (*kernel.spilled, *(write.target for write in kernel.writes)):
                if isinstance(node, Node) and node not in self._offsets:
                    spare = free.get((node.shape, node.dtype.itemsize))
                    self._offsets[node] = spare.pop() if spare else self._reserve(node)
            for tensor in dict.fromkeys(access_of(node).tensor for node in kernel.reads):
                if isinstance(tensor, Node) and tensor in self._offsets and last_readers[tensor] == place:
                    free.setdefault((tensor.shape, tensor.dtype.itemsize), []).append(self._offsets[tensor])

    def _reserve(self, node: Node) -> int:
        offset, size = self.workspace_bytes, math.prod(self._shapes[node.shape]) * node.dtype.itemsize
        self.workspace_bytes += (size + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
        return offset
