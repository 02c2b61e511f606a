"""Plans a call once more, on traced lengths and strides, which gives the shortcut for every call like it."""

import itertools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from opwright import dtypes
from opwright.backends.cpu import driver, launch
from opwright.backends.cpu.host_program import Table, assemble
from opwright.backends.cpu.placement import Layout
from opwright.dtypes import Array
from opwright.ir.node import Extent
from opwright.ir.program import Store
from opwright.ir.shapes import Strided, dense_strides
from opwright.native.llvm_builder import WORD_BYTES, Arena
from opwright.plan import host
from opwright.plan.accesses import memory_order
from opwright.plan.axes import by_stride
from opwright.plan.host_tracing import HostTrace
from opwright.runtime import torch_tensors
from opwright.runtime.call import Call
from opwright.runtime.replay import Allocation, DisjointPair, Reading, ScalarSource, Shortcut

_LOWEST_STRIDE = -(2**63)


def traced_shortcut(
    call: Call, given: Sequence[str], arrays: Mapping[str, Any], numbers: Mapping[str, float], arena: Arena
) -> Shortcut | None:
    """The shortcut for calls like `call`, or None if guards cannot make sure that its writes are safe.

    `given` names the arguments in the fingerprint's order, and `arrays` are those that are arrays or tensors.
    """
    traced = _TracedCall(call, given, arrays)
    return traced.shortcut(numbers, arena) if traced.writes_are_safe() else None


class _TracedCall:
    def __init__(self, call: Call, given: Sequence[str], arrays: Mapping[str, Any]) -> None:
        self._call = call
        self._given = given
        self._arrays = arrays
        self._trace = HostTrace()
        self._table = Table()
        self._inputs = itertools.count()
        self._lengths: dict[tuple[int, int], int] = {}
        self._layouts: dict[str, Layout] = {}
        for name, value in arrays.items():
            if name in call.arrays:
                self._layouts[name] = self._layout(call.arrays[name])
            else:  # a scalar, whose one element is dense
                self._inputs = itertools.count(next(self._inputs) + value.ndim)
        self._shapes = host.run(call.program, {t.name: self._layouts[t.name].shape for t in call.program.inputs})
        self._allocated = [store for store in call.new if store.name not in given]
        self._places = {name: k for k, name in enumerate([*given, *(store.name for store in self._allocated)])}

    def writes_are_safe(self) -> bool:
        """Repeats the general path's choice of program and its checks of outputs, so that they leave their guards."""
        call = self._call
        layouts = self._layouts
        outs = [store for store in call.new if store.name in self._given]
        return (
            call.program.serves(tuple(layouts[tensor.name].shape for tensor in call.program.inputs))
            and all(layouts[store.name].shape == self._shapes[store.shape] for store in outs)
            and all(_has_nested_axes(layouts[name], call.arrays[name].itemsize) for name in call.given)
            and all(layouts[name][:2] == layouts[other][:2] for name, other in call.aliases)
        )

    def shortcut(self, numbers: Mapping[str, float], arena: Arena) -> Shortcut:
        call = self._call
        table = self._table
        places = self._places
        allocations = [self._allocation(store, arena) for store in self._allocated]
        layouts = {name: self._layouts[name] for name in call.arrays}
        plan = launch.write_plan(table, call.program, self._shapes, layouts, call.aliases)
        pairs = [
            {"first": places[name], "second": places[other], "may_coincide": (name, other) in call.aliases}
            for k, name in enumerate(call.given)
            for other in call.arrays
            if other in self._given and other not in call.given[: k + 1]
        ]
        scalars = self._scalar_sources(numbers)
        marked = [places[name] for name in call.given if torch_tensors.is_tensor(call.objects[name])]
        shortcut = Shortcut(guard=call.launch.guard, plan=plan, **driver.entries()._asdict())
        shortcut.scalars = table.records(ScalarSource, scalars)
        shortcut.scalar_count = len(scalars)
        shortcut.pairs = table.records(DisjointPair, pairs)
        shortcut.pair_count = len(pairs)
        shortcut.allocations = table.records(Allocation, allocations)
        shortcut.allocation_count = len(allocations)
        shortcut.tensors = table.array(places[name] for name in layouts)
        shortcut.tensor_count = len(layouts)
        shortcut.marked = table.array(marked)
        shortcut.marked_count = len(marked)
        returns = [places[name] for name in call.program.returns]
        shortcut.returns = table.array(returns)
        shortcut.return_count = len(returns)
        shortcut.nest = 0 if call.program.template is None else arena.reference(call.program.nested)

        template, instructions = assemble(table, self._trace)
        shortcut.template = arena.array(template)
        shortcut.template_bytes = len(template) * WORD_BYTES
        shortcut.instructions = arena.array(instructions)
        shortcut.instruction_count = len(instructions)
        return shortcut

    def _layout(self, array: Array) -> Layout:
        """The traced layout of the next array, whose lengths and strides are the fingerprint's next inputs."""
        dims = tuple(self._length(array.ndim - axis, length) for axis, length in enumerate(array.shape))
        if array.flags.c_contiguous and array.size:
            strides = dense_strides(dims, array.itemsize)
        else:
            strides = tuple(self._trace.length(next(self._inputs), s, _LOWEST_STRIDE) for s in array.strides)
        moving = (stride if length > 1 else 0 for length, stride in zip(array.shape, strides, strict=True))
        return Layout(dims, tuple(moving), not array.dtype.isnative)

    def _length(self, from_end: int, value: int) -> int:
        """A traced length. Equal ones that broadcasting would pair share a variable, which saves most guards."""
        place = next(self._inputs)
        if value < 2:
            return value
        own = self._trace.length(place, value, least=2)
        first = self._lengths.setdefault((from_end, value), own)
        return first if first == own else own

    def _allocation(self, store: Store, arena: Arena) -> dict[str, int]:
        dims = self._shapes[store.shape]
        is_tensor = self._call.gives_tensors
        order = memory_order(dims, (Strided(*self._layouts[tensor.name][:2]) for tensor in self._call.program.inputs))
        self._layouts[store.name] = Layout(dims, dense_strides(dims, store.dtype.itemsize, order))
        has_strides = is_tensor or order is not None
        strides = dense_strides(dims, 1 if is_tensor else store.dtype.itemsize, order) if has_strides else ()
        return {
            "is_tensor": is_tensor,
            "dtype": arena.reference(torch_tensors.torch_dtype(store.dtype) if is_tensor else store.dtype),
            "rank": len(dims),
            "dims": self._table.array(dims),
            "has_strides": has_strides,
            "strides": self._table.array(strides),
        }

    def _scalar_sources(self, numbers: Mapping[str, float]) -> list[dict[str, int]]:
        sources: list[dict[str, int]] = []
        fixed = struct.iter_unpack("q", self._call.launch.scalars(numbers))
        for node, (bits,) in zip(self._call.program.scalars, fixed, strict=True):
            if isinstance(node, Extent):
                sources.append({"reading": Reading.FIXED, "value": self._shapes.extent(node)})
            elif node.name not in self._given:
                sources.append({"reading": Reading.FIXED, "value": bits})
            elif node.dtype in dtypes.FLOATS:
                reading = Reading.ITEM if node.name in self._arrays else Reading.FLOAT
                sources.append({"reading": reading, "value": self._places[node.name]})
            else:
                sources.append({"reading": Reading.INTEGER, "value": self._places[node.name]})
        return sources


def _has_nested_axes(layout: Layout, itemsize: int) -> bool:
    """Whether each axis steps over all that the inner ones span, so that no two elements share memory."""
    if 0 in layout.shape:
        return True
    span = itemsize
    for axis in reversed(by_stride(layout.shape, layout.strides)):
        if abs(layout.strides[axis]) < span:
            return False
        span += abs(layout.strides[axis]) * (layout.shape[axis] - 1)
    return True
