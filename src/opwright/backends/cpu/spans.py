"""Lowers a run of kernels, which may be repeated for each turn of a loop or for each block of rows."""

import functools
import math
from collections.abc import Sequence

from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.kernels import Fields, KernelLowering
from opwright.backends.cpu.placement import Place, Placement, Site
from opwright.backends.cpu.records import KernelRecord, MovingRecord, axes_fields
from opwright.backends.cpu.routines import routine_record
from opwright.ir.node import Node
from opwright.ir.shapes import MOST_ELEMENTS, Shapes
from opwright.ir.symbols import AtTurn
from opwright.plan.accesses import Access
from opwright.plan.axes import narrowed
from opwright.plan.host_tracing import value_of
from opwright.plan.kernels import Kernel


def has_rows(kernel: Kernel, shapes: Shapes) -> bool:
    reduced = shapes.axes(kernel.domain, kernel.axes)
    return all(length != 0 for axis, length in enumerate(shapes[kernel.domain]) if axis not in reduced)


class SpanLowering:
    """Lowers the spans of one plan, in their order."""

    def __init__(self, placement: Placement, shapes: Shapes, table: Table, scalars: tuple[Node, ...]) -> None:
        self._placement = placement
        self._plan = placement.plan
        self._shapes = shapes
        self._table = table
        self._scalars = scalars
        self._is_interruptible = True
        self._moving: list[Fields] = []
        self.elements = 0  # that the kernels visit

    def record(self, span: Sequence[Kernel]) -> Fields:
        blocks = span[0].blocks
        turns = span[0].phases[0].turns
        rows = run_length = self._shapes.count(turns.count, None) if turns else 1
        block_rows = 1
        if blocks:
            rows, run_length, block_rows = blocks.cut(self._shapes)
        self._moving = []
        kernels = [kernel for kernel in span if has_rows(kernel, self._shapes)]
        for kernel in kernels:
            self._count(math.prod(self._shapes[kernel.domain]) * (rows if turns else 1))
        fields = {"kernels": self._records(kernels, block_rows), "kernel_count": len(kernels)}
        if rest := run_length % block_rows:
            fields["last_kernels"] = self._records(kernels, rest)
        return fields | {
            "runs": rows // run_length if blocks else 1,
            "run_length": run_length,
            "block_rows": block_rows,
            "is_reversed": bool(turns and turns.is_reversed),
            "moving": self._table.records(MovingRecord, self._moving),
            "moving_count": len(self._moving),
        }

    def _count(self, size: int) -> None:
        if size > MOST_ELEMENTS:
            reason = f"it would visit {value_of(size):,} elements, and 2^48 is the limit. Pass smaller shapes."
            raise self._shapes.refusal(reason)
        self.elements += size

    def _records(self, kernels: Sequence[Kernel], block_rows: int) -> int:
        records = []
        for kernel in kernels:
            self._is_interruptible &= not self._plan.overwrites_an_input(kernel)
            place = functools.partial(self._moving_place, kernel) if kernel.repeats else self._placement.place
            domain = narrowed(self._shapes[kernel.domain], kernel.row_axes, block_rows)
            site = Site(self._plan, self._shapes, domain, place)
            if kernel.routine:
                record = {"routine": routine_record(kernel, site, self._table)}
            else:
                record = KernelLowering(kernel, site, self._scalars, self._table).record()
            records.append(record | {"interruptible": self._is_interruptible})
        return self._table.records(KernelRecord, records)

    def _moving_place(self, kernel: Kernel, access: Access, rank: int) -> Place:
        place = self._placement.place(access, rank)
        axes = []
        if kernel.blocks and access.tensor not in kernel.blocks.local and not access.is_table:
            axes = [(self._shapes[kernel.domain][axis], place.strides[axis]) for axis in reversed(kernel.row_axes)]
        elif any(isinstance(view, AtTurn) for view in access.views):
            axes = [(MOST_ELEMENTS, self._placement.place(access, rank, turn=1).offset - place.offset)]
        self._moving.append({"source": place.source, **axes_fields(self._table, axes)})
        return place._replace(source=len(self._moving) - 1)
