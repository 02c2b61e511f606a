"""A program, compiled and planned for the shapes and strides of one call."""

import ctypes
import functools
import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.backends.cpu import driver
from opwright.backends.cpu.compiled import compile_guard, compile_loop
from opwright.backends.cpu.copies import copier, counter
from opwright.backends.cpu.integer_extremes import with_integer_extremes
from opwright.backends.cpu.records import (
    BUFFER_SLACK,
    NOWHERE,
    PLACES,
    STACK,
    TILE,
    LoopRecord,
    OperandRecord,
    PlanRecord,
    StepRecord,
)
from opwright.backends.cpu.schedule import Step, Written, schedule, without_single_sums
from opwright.ir.node import Input, Node, Parameter, Position, Reduce
from opwright.ir.program import Patch, Program, Requirement, Store
from opwright.ir.shapes import Dims, Strided, dense_strides, padded, resolve
from opwright.ir.symbols import Piece, Refit
from opwright.ir.walks import beneath
from opwright.native.llvm_builder import WORD_BYTES, Arena

_WORK_PER_THREAD = 200_000  # in elements × instructions: some microseconds, which pay for waking a thread

_LONG_LINE = 256  # elements. A strided operand with shorter runs goes through a buffer.
_BLOCK = 2**16  # elements that a thread takes at once, where neither a buffer nor a reduction bounds them

_Guard = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_Run = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64)


class Layout(NamedTuple):
    """How a tensor lies in memory. Alignment does not matter."""

    shape: Dims
    strides: Dims  # in bytes
    swapped: bool = False
    also_read: bool = False  # for an output, whether it is the very memory of an input


class Kernel:
    """Runs a program on the tensors `names`, which are its inputs and then its new outputs."""

    def __init__(self, program: Program, layouts: Mapping[str, Layout]) -> None:
        self.names = list(layouts)
        self.shapes = resolve(program, tuple(layouts[tensor.name].shape for tensor in program.inputs))
        self.program, self._layouts, self._arena = program, layouts, Arena()
        lowered = with_integer_extremes(without_single_sums(program, self.shapes))
        steps = schedule(lowered, self.shapes, [name for name, layout in layouts.items() if layout.also_read])
        written = (tensor for step in steps for loop, _ in step.loops for tensor in loop.writes)
        self.temporaries: list[Node] = [*(t for t in written if isinstance(t, Reduce)), *lowered.temporaries]
        self.guard = compile_guard(program)
        records = self._arena.array([self._step(step) for step in steps])
        self.plan = self._arena.array([PlanRecord(self.guard, records, len(steps))])
        self.entry = driver.entry()
        whole = all(stage.axes in ((), None) for stage in program.stages) and not program.moves_elements
        self.one_row = steps[0].domain if whole and len(steps) == 1 else None  # the shape that is all of the plan
        self.elements = max(math.prod(step.domain) for step in steps)

    def unmet(self, numbers: Mapping[str, float]) -> Requirement | None:
        """The first requirement that these scalar inputs and attributes fail."""
        failed = _Guard(self.guard)(self.scalars(numbers)) if self.guard else 0
        return self.program.requirements[failed - 1] if failed else None

    def __call__(self, addresses: Sequence[int], numbers: Mapping[str, float]) -> None:
        temporaries = [np.empty(self.shapes[node.shape], node.dtype) for node in self.temporaries]
        table = [*addresses, *(array.ctypes.data for array in temporaries)]
        _Run(self.entry)(self.plan, struct.pack(f"{len(table)}Q", *table), self.scalars(numbers), 0)

    def scalars(self, numbers: Mapping[str, float]) -> bytes:
        """A float64 or an int64 for each of the program's scalars."""
        nodes = self.program.scalars
        values = [numbers[n.name] if isinstance(n, Parameter) else self.shapes.extents[n] for n in nodes]
        return struct.pack("".join("d" if node.dtype in dtypes.FLOATS else "q" for node in nodes), *values)

    def _step(self, step: Step) -> StepRecord:
        kept = [axis for axis in range(len(step.domain)) if axis not in step.axes]
        across = bool(step.held) and step.across
        if step.held:
            order, rows, length = [*step.axes, *kept] if across else [*kept, *step.axes], step.rows, step.length
            block_rows = PLACES if across else min(TILE // max(length, 1), PLACES)
        else:  # any order will do, so follow the memory of the output
            ((loop, _),) = step.loops
            strides = self._place(loop.writes[0]).strides
            order = sorted(kept, key=lambda axis: -abs(strides[axis]))
            length = self._line([*loop.reads, *loop.writes], step.domain, order)
            rows, block_rows = max(step.rows // max(length, 1), 1), _BLOCK // max(length, 1)
        records, work, block_rows = [], 0, max(block_rows, 1)
        room = -(-block_rows * length // BUFFER_SLACK) * BUFFER_SLACK * WORD_BYTES
        stacked: dict[Written, OperandRecord] = {
            node: OperandRecord(STACK, place * room, node.dtype.itemsize, length * node.dtype.itemsize)
            for place, node in enumerate(step.kept)
        }
        for loop, domain in step.loops:
            code, width = compile_loop(loop, self.program.scalars), rows if loop.streams_results else length
            lines = domain, range(len(domain)) if loop.over_rows else order, width
            operands, scratch = [], 0
            for number, tensor in enumerate([*loop.reads, *loop.writes]):
                operand = stacked.get(tensor) or self._operand(tensor, *lines, written=number >= len(loop.reads))
                if operand.rank:
                    operand.buffer, scratch = scratch, scratch + TILE * operand.itemsize + BUFFER_SLACK
                operands.append(operand)
            table = self._arena.array(operands), len(operands)
            records.append(LoopRecord(code.body, code.fold, loop.over_rows, *table, scratch))
            work += 0 if loop.over_rows else code.cost
        loops, stack = (self._arena.array(records), len(records)), (len(step.held), len(stacked) * room)
        return StepRecord(rows, length, across, block_rows, *loops, *stack, _WORK_PER_THREAD // work + 1)

    def _line(self, tensors: Sequence[Written], domain: Dims, order: Sequence[int]) -> int:
        """The longest run that lets an element-wise loop do without buffers, or else all of its elements."""
        places = [self._place(tensor) for tensor in tensors]
        width = min((dims[0][0] for place in places if (dims := _merged(place, domain, order))), default=0)
        direct = all(_pitch(place, domain, order, width) is not None for place in places)
        return width if direct and width >= _LONG_LINE else math.prod(domain)

    def _operand(
        self, tensor: Written, domain: Dims, order: Sequence[int], width: int, *, written: bool
    ) -> OperandRecord:
        place = self._place(tensor)
        operand, dense = OperandRecord(place.source, place.offset, place.itemsize), width * place.itemsize
        if (
            pitch := dense if written and isinstance(tensor, Reduce) else _pitch(place, domain, order, width)
        ) is not None:
            operand.pitch, operand.fresh = pitch, written and pitch == dense and not place.also_read
            return operand
        dims = _merged(place, domain, order)
        dims += [(1, 0)] * (2 - len(dims))
        operand.rank, operand.dims = len(dims), self._arena.array([n for dim in dims for n in dim])
        copy = counter() if place.source == NOWHERE else copier(place.itemsize, swapped=place.swapped, scatter=written)
        operand.gather, operand.scatter = (0, copy) if written else (copy, 0)
        return operand

    def _place(self, tensor: Written) -> "_Place":
        itemsize = tensor.dtype.itemsize
        whole: Node | Store
        windows: Sequence[Piece | Refit]
        if isinstance(tensor, Patch):
            whole, windows = tensor.target, [tensor.piece]
        else:
            whole, windows = (tensor, []) if isinstance(tensor, Store) else beneath(tensor)
        if isinstance(whole, Position):
            return _Place(*self.shapes.seen(self.shapes.positions(whole.of, whole.axes), windows), itemsize)
        if isinstance(whole, Input | Store):
            source, layout = self.names.index(whole.name), self._layouts[whole.name]
        else:
            dims = self.shapes[whole.shape]
            source, layout = (
                len(self.names) + self.temporaries.index(whole),
                Layout(dims, dense_strides(dims, itemsize)),
            )
        seen = self.shapes.seen(Strided(layout.shape, layout.strides), windows)
        return _Place(*seen, itemsize, source, layout.swapped, layout.also_read)


class _Place(NamedTuple):
    """Where a loop finds an operand."""

    shape: Dims
    strides: Dims
    offset: int
    itemsize: int
    source: int = NOWHERE  # if so, each element is its own offset
    swapped: bool = False
    also_read: bool = False


@functools.lru_cache(maxsize=1024)
def build(program: Program, layouts: tuple[tuple[str, Layout], ...]) -> Kernel:
    """The kernel for the layouts of a program's tensors. Code is shared by all that have the same schedule."""
    return Kernel(program, dict(layouts))


def _pitch(place: _Place, domain: Dims, order: Sequence[int], width: int) -> int | None:
    """The bytes between its lines, if those are dense and evenly spaced."""
    if 0 in domain:
        return 0
    dims = _merged(place, domain, order)
    if place.swapped or place.source == NOWHERE or (dims and dims[0][1] != place.itemsize):
        return None
    return width * place.itemsize if len(dims) < 2 else dims[1][1] if len(dims) == 2 and dims[0][0] == width else None


def _merged(layout: _Place, domain: Dims, order: Sequence[int]) -> list[tuple[int, int]]:
    """The fewest extents and strides, innermost first, that walk a tensor broadcast to `domain` in `order`."""
    if 0 in domain:
        return []
    shape, strides = padded(layout.shape, len(domain)), padded(layout.strides, len(domain))
    dims: list[tuple[int, int]] = []
    for axis in reversed(order):
        extent, stride = domain[axis], strides[axis] if shape[axis] > 1 else 0
        if dims and stride == dims[-1][0] * dims[-1][1]:
            dims[-1] = dims[-1][0] * extent, dims[-1][1]
        elif extent > 1:
            dims.append((extent, stride))
    return dims
