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
from opwright.native.llvm_builder import CACHE_LINE
from opwright.plan.accesses import Access, access_of, memory_order
from opwright.plan.host_tracing import round_up, value_of
from opwright.plan.kernels import Blocks, Kernel, Plan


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
        self.plan = plan
        self._shapes = shapes
        self._layouts = layouts
        # A temporary follows the memory order of one of these. With ranks, the fuser has counted on C order instead.
        self._inputs: list[Strided] = []
        if plan.program.ranks is None:
            self._inputs = [Strided(*layouts[tensor.name][:2]) for tensor in plan.program.inputs]
        self._offsets: dict[Node, int] = {}
        self._orders = orders_across_rows(plan, shapes)
        self.workspace_bytes = 0
        if plan.temporaries:
            self._allocate(plan)

    def place(self, access: Access, rank: int, turn: int = 0) -> Place:
        tensor = access.tensor
        itemsize = tensor.dtype.itemsize
        dims = self._shapes[tensor.shape]
        source = int(Space.NOWHERE)
        swapped = False
        if isinstance(tensor, Position):
            whole = self._shapes.positions(tensor.of, tensor.axes)
        elif isinstance(tensor, Data):
            address = np.frombuffer(tensor.content, np.uint8).ctypes.data
            whole = Strided(dims, dense_strides(dims, itemsize), address)
        elif isinstance(tensor, Input | Store):
            dims, strides, swapped = self._layouts[tensor.name]
            source = list(self._layouts).index(tensor.name)
            whole = Strided(dims, strides)
        else:
            strides = dense_strides(dims, itemsize, self._orders.get(tensor) or memory_order(dims, self._inputs))
            source = Space.WORKSPACE
            whole = Strided(dims, strides, self._offsets[tensor])
        shapes = self._shapes.at_turn(turn) if turn else self._shapes
        seen = shapes.seen(whole, access.views)
        if access.is_table:
            return Place(source, seen.offset, (0,) * rank, itemsize, is_counted=True)
        is_position = isinstance(tensor, Position)
        return Place(source, seen.offset, broadcast_strides(seen, rank), itemsize, swapped, is_counted=is_position)

    def _allocate(self, plan: Plan) -> None:
        """A temporary takes over the room of one as large that no kernel reads any more, in any later turn or block."""
        steps: list[list[Kernel]] = []  # the kernels that repeat together are one step
        for repeats, kernels in plan.spans:
            if repeats:
                steps.append(kernels)
            else:
                steps += ([kernel] for kernel in kernels)
        read = [dict.fromkeys(access_of(node).tensor for kernel in step for node in kernel.reads) for step in steps]
        last_readers = {tensor: place for place, tensors in enumerate(read) for tensor in tensors}
        sizes: dict[Node, int] = {}
        free: dict[int, list[Node]] = {}  # by their sizes in this call
        for place, step in enumerate(steps):
            for node in (node for kernel in step for node in (*kernel.spilled, *(w.target for w in kernel.writes))):
                if isinstance(node, Node) and node not in self._offsets:
                    sizes[node] = size = self._size(node, step[0].blocks)
                    spare = free.get(value_of(size))
                    if spare and sizes[spare[-1]] == size:  # on traced sizes, this comparison leaves a guard
                        self._offsets[node] = self._offsets[spare.pop()]
                    else:
                        self._offsets[node] = self.workspace_bytes
                        self.workspace_bytes += round_up(size, CACHE_LINE)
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
