"""A program, fused and lowered for the shapes and strides of one call."""

import ctypes
import functools
import math
import struct
from collections.abc import Iterator, Mapping, Sequence

from opwright import dtypes
from opwright.backends.cpu import driver
from opwright.backends.cpu.compiled import compile_guard
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.integer_extremes import with_integer_extremes
from opwright.backends.cpu.placement import Layout, Placement
from opwright.backends.cpu.records import FreshRecord, PlanRecord, SpanRecord
from opwright.backends.cpu.short_rows import with_short_rows_copied
from opwright.backends.cpu.sorts import with_sort_keys
from opwright.backends.cpu.spans import SpanLowering
from opwright.ir.node import Parameter
from opwright.ir.program import Program, Requirement, Store
from opwright.ir.shapes import Dims, Shapes
from opwright.plan import host
from opwright.plan.blocks import in_blocks
from opwright.plan.fusion import Aliases, fuse
from opwright.plan.kernels import Plan
from opwright.plan.memory import Memory

_BLOCK_ELEMENTS = 2**18  # of a product, whose block then stays in the L2 caches of two cores

_Guard = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_Run = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_char_p, ctypes.c_char_p)


def plan_of(program: Program, shapes: Shapes, layouts: Mapping[str, Layout], aliases: Aliases) -> Plan:
    """The CPU's plan. Threads can share a row through all of its phases, so a row of any length can be held."""
    strides = {name: layout.strides for name, layout in layouts.items()}
    swapped = [name for name in layouts if layouts[name].swapped]
    memory = Memory(shapes, strides, in_bytes=True, swapped=swapped, is_slower_than_doubles=True)
    program = with_short_rows_copied(program, shapes)
    plan = fuse(program, lambda a, b: shapes[a] == shapes[b], lambda domain, axes: True, aliases, memory)
    return in_blocks(plan, memory, _BLOCK_ELEMENTS)


def write_plan(table: Table, program: Program, shapes: Shapes, layouts: Mapping[str, Layout], aliases: Aliases) -> int:
    """Adds a `PlanRecord` and all that it leads to, and gives its offset. Lengths and strides may be traced."""
    plan = plan_of(with_sort_keys(with_integer_extremes(program)), shapes, layouts, aliases)
    placement = Placement(plan, shapes, layouts)
    lowering = SpanLowering(placement, shapes, table, program.scalars)
    spans = [lowering.record(kernels) for _, kernels in plan.spans]

    fresh = [
        {"source": list(layouts).index(store.name), "size": size}
        for store, size in _dense_new_outputs(program, plan, layouts)
    ]
    record = {
        "spans": table.records(SpanRecord, spans),
        "span_count": len(spans),
        "most_moving": max(span["moving_count"] for span in spans),
        "fresh": table.records(FreshRecord, fresh),
        "fresh_count": len(fresh),
        "workspace_bytes": placement.workspace_bytes,
        "elements": lowering.elements,
    }
    return table.records(PlanRecord, [record])


def _dense_new_outputs(program: Program, plan: Plan, layouts: Mapping[str, Layout]) -> Iterator[tuple[Store, int]]:
    """Each output that replaces no input and has no gaps, with its size in bytes."""
    for store in program.stores:
        if store.name in plan.overwriting:
            continue
        dims, strides, _ = layouts[store.name]
        size = math.prod(dims) * store.dtype.itemsize
        last_offset = sum((length - 1) * stride for length, stride in zip(dims, strides, strict=True))
        if last_offset == size - store.dtype.itemsize:
            yield store, size


class Launch:
    """Runs a program on the tensors of `layouts`, which are its inputs and then its new outputs."""

    def __init__(self, program: Program, layouts: Mapping[str, Layout], aliases: Aliases, counts: Dims = ()) -> None:
        self._program = program
        self._shapes = host.resolve(program, tuple(layouts[tensor.name].shape for tensor in program.inputs), counts)
        table = Table()
        self._plan = write_plan(table, program, self._shapes, layouts, aliases)
        self._table = struct.pack(f"{len(table.words)}q", *table.words)
        self.guard = compile_guard(program)
        self.entry = driver.entries().run

    def unmet(self, numbers: Mapping[str, float]) -> Requirement | None:
        """The first requirement that these scalar inputs and attributes fail."""
        failed = _Guard(self.guard)(self.scalars(numbers)) if self.guard else 0
        return self._program.requirements[failed - 1] if failed else None

    def __call__(self, addresses: Sequence[int], numbers: Mapping[str, float]) -> None:
        _Run(self.entry)(self._table, self._plan, struct.pack(f"{len(addresses)}Q", *addresses), self.scalars(numbers))

    def scalars(self, numbers: Mapping[str, float]) -> bytes:
        """A float64 or an int64 for each of the program's scalars."""
        nodes = self._program.scalars
        values = [numbers[n.name] if isinstance(n, Parameter) else self._shapes.extent(n) for n in nodes]
        return struct.pack("".join("d" if node.dtype in dtypes.FLOATS else "q" for node in nodes), *values)


@functools.lru_cache(maxsize=1024)
def build(program: Program, layouts: tuple[tuple[str, Layout], ...], aliases: Aliases, counts: Dims = ()) -> Launch:
    return Launch(program, dict(layouts), aliases, counts)
