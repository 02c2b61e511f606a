"""Keeps a large matrix product, such as attention's scores, from ever being in memory whole.

The kernels that make and use it take one block of its rows at a time. A tensor is *split by rows* if it is in C order,
and each row has a run of its elements to itself. A kernel that reaches those only through their own rows can take part.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from opwright.ir.indexed import InRange, Table
from opwright.ir.node import Node, Position, constant
from opwright.ir.program import Store
from opwright.ir.routines import Contract
from opwright.ir.shapes import Dims, broadcast_strides
from opwright.plan.accesses import Access, access_of, accesses_written, per_row_access
from opwright.plan.kernels import Blocks, Kernel, Phase, Plan, Write
from opwright.plan.memory import Memory


def in_blocks(plan: Plan, memory: Memory, most_elements: int) -> Plan:
    """The plan with blocks for each product that has more than `most_elements`, and more than its factors have."""
    kernels = list(plan.kernels)
    products = [kernel for kernel in plan.kernels if isinstance(kernel.routine, Contract) and not kernel.repeats]
    for seed in products:
        if seed in kernels and not plan.overwriting and _is_large(seed, memory, most_elements):
            kernels = _Grouping(seed, memory).arranged(kernels, most_elements) or kernels
    return replace(plan, kernels=tuple(kernels))


def adds_up(kernel: Kernel, reduced: Dims) -> bool:
    """Whether each block adds its part to a product, which is one that sums over the rows."""
    return any(axis in reduced for axis in kernel.row_axes)


def _is_large(product: Kernel, memory: Memory, most_elements: int) -> bool:
    def size(tensor: Node | Store) -> int:
        return memory.shapes.count(tensor.shape, None)

    result = product.writes[0].target
    factors = sum(size(access_of(factor).tensor) for factor in product.reads)
    return isinstance(result, Node) and size(result) > most_elements and size(result) > factors


class _Grouping:
    """Finds the members: the kernels that can run on each block of rows together with the product `seed`."""

    def __init__(self, seed: Kernel, memory: Memory) -> None:
        self._seed = seed
        self._memory = memory
        self._shapes = memory.shapes
        dims = [length for length in self._shapes[seed.writes[0].shape] if length != 1]
        self._size = math.prod(dims)
        self._rows = math.prod(dims[:-1])
        self._split: set[Node | Store] = set()  # what the members write, if it is split by rows
        self._late: set[Node | Store] = set()  # what is complete only after the last block
        self._members: list[Kernel] = []

    def arranged(self, kernels: Sequence[Kernel], most_elements: int) -> list[Kernel] | None:
        """`kernels` with the members side by side, or None if that would keep no temporary small."""
        first = kernels.index(self._seed)
        before = list(kernels[:first])
        after: list[Kernel] = []
        for kernel in kernels[first:]:
            touched = {access.tensor for access in (*map(access_of, kernel.reads), *accesses_written(kernel))}
            is_late = not touched.isdisjoint(self._late) or (kernel.repeats and bool(after))
            follows = not touched.isdisjoint(self._split)
            if not is_late and (follows or self._is_like_seed(kernel)) and self._try_to_add(kernel):
                continue
            if is_late or follows or kernel.repeats:
                after.append(kernel)
                self._late.update(access.tensor for access in accesses_written(kernel))
            else:
                before.append(kernel)

        needed = {access_of(node).tensor for kernel in after for node in kernel.reads}
        made = (access.tensor for kernel in self._members for access in accesses_written(kernel))
        local = tuple(x for x in made if isinstance(x, Node) and x in self._split and x not in needed)
        if self._seed.writes[0].target not in local or any(isinstance(k.routine, InRange) for k in after):
            return None
        if not (finest := self._finest()):
            return None
        blocks = Blocks(finest.domain, finest.row_axes, local, most_elements)
        return [*before, *self._zeroing(), *(replace(kernel, blocks=blocks) for kernel in self._members), *after]

    def _is_like_seed(self, kernel: Kernel) -> bool:
        """Whether the kernel is a product as large as the seed, as the gradient of attention's weights is."""
        if not isinstance(kernel.routine, Contract) or isinstance(kernel.writes[0].target, Store):
            return False
        return self._shapes.count(kernel.writes[0].shape, None) == self._size

    def _try_to_add(self, kernel: Kernel) -> bool:
        is_product = isinstance(kernel.routine, Contract)
        if kernel.repeats or (kernel.phases[0].stands_alone and not is_product):
            return False
        reads = [node for node in kernel.reads if access_of(node).tensor in self._split]
        written = accesses_written(kernel)
        if any(isinstance(node, Table) for node in reads) or any(access.tensor in self._split for access in written):
            return False
        deciding = [access_of(node) for node in reads] or written
        choices = {self._row_axes(kernel, access) for access in deciding}
        axes = choices.pop() if len(choices) == 1 else None
        if axes is None:
            return False
        member = replace(kernel, row_axes=axes)
        if adds_up(member, self._shapes.axes(kernel.domain, kernel.axes)) and not is_product:
            return False
        rank = len(self._shapes[kernel.domain])
        counted = (self._memory.seen(Access(node)) for node in kernel.reads if isinstance(node, Position))
        if any(broadcast_strides(positions, rank)[axis] != 0 for positions in counted for axis in axes):
            return False
        if any(self._row_axes(kernel, per_row_access(kernel, result)) != axes for result in kernel.spilled):
            return False
        self._members.append(member)
        for access in written:
            is_part = any(write.target is access.tensor and write.view for write in kernel.writes)
            is_split = isinstance(access.tensor, Node) and not is_part and self._row_axes(kernel, access) == axes
            if is_split:
                self._split.add(access.tensor)
            else:
                self._late.add(access.tensor)
        return True

    def _row_axes(self, kernel: Kernel, access: Access) -> Dims | None:
        """The axes of the domain that count the rows, outermost first, if the access keeps within each row."""
        domain = self._shapes[kernel.domain]
        size = self._shapes.count(access.tensor.shape, None)
        if size == 0 or 0 in domain or size % self._rows != 0:
            return None
        seen = self._memory.seen(access)
        run = size // self._rows
        strides = broadcast_strides(seen, len(domain))
        outer = sorted((axis for axis, stride in enumerate(strides) if stride >= run), key=lambda axis: strides[axis])
        span = run
        for axis in outer:
            if strides[axis] != span:
                return None
            span *= domain[axis]
        inner = [(domain[axis] - 1) * stride for axis, stride in enumerate(strides) if axis not in outer]
        is_within = all(reach >= 0 for reach in inner) and seen.offset + sum(inner) < run
        return tuple(reversed(outer)) if is_within and span == size else None

    def _finest(self) -> Kernel | None:
        """A member whose row axes end wherever those of another do."""
        finest = max(self._members, key=lambda kernel: len(kernel.row_axes))
        ends = self._ends(finest)
        return finest if all(end in ends for kernel in self._members for end in self._ends(kernel)) else None

    def _ends(self, kernel: Kernel) -> list[int]:
        lengths = [self._shapes[kernel.domain][axis] for axis in kernel.row_axes]
        return [math.prod(lengths[place:]) for place in range(len(lengths))]

    def _zeroing(self) -> Iterable[Kernel]:
        """A kernel that sets to 0 each product to which the blocks add their parts."""
        for kernel in self._members:
            if adds_up(kernel, self._shapes.axes(kernel.domain, kernel.axes)):
                target = kernel.writes[0].target
                yield Kernel((Phase(target.shape, writes=(Write(target, constant(0, target.dtype)),)),))
