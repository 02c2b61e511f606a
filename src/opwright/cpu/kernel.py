"""A program, compiled and planned for the shapes and strides of one call."""

import ctypes
import functools
import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opwright import dtypes
from opwright.cpu import driver, jit, loops
from opwright.cpu.copies import copier
from opwright.cpu.records import BUFFER_SLACK, TILE, LoopRecord, OperandRecord, PlanRecord, StepRecord
from opwright.cpu.schedule import Loop, Step, Tensor, schedule
from opwright.cpu.words import Arena
from opwright.ir.node import Apply, Constant, Node, Parameter, Reduce, walk
from opwright.ir.program import Program, Requirement
from opwright.ir.shapes import Dims, dense_strides, padded, resolve

_WORK_PER_THREAD = 200_000  # in elements × instructions: some microseconds, which pay for waking a thread

_Cost = ctypes.CFUNCTYPE(ctypes.c_int64)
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
        steps = schedule(program, self.shapes, [name for name, layout in layouts.items() if layout.also_read])
        written = (tensor for step in steps for loop, _ in step.loops for tensor in loop.writes)
        self.temporaries = [tensor for tensor in written if isinstance(tensor, Reduce)]
        self.guard = _compile_guard(program)
        records = self._arena.array([self._step(step) for step in steps])
        self.plan = self._arena.array([PlanRecord(self.guard, records, len(steps))])
        self.entry = driver.entry()
        whole = all(stage.axes in ((), None) for stage in program.stages)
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
        rank = len(step.domain)
        if step.held:
            order = [axis for axis in range(rank) if axis not in step.axes] + list(step.axes)
            length = math.prod(step.domain[axis] for axis in step.axes)
            rows = math.prod(step.domain[axis] for axis in order[: rank - len(step.axes)])
        else:  # any order will do, so follow the memory of the output
            strides = self._layout(step.loops[0][0].writes[0]).strides
            order = sorted(range(rank), key=lambda axis: -abs(strides[axis]))
            rows, length = 1, math.prod(step.domain)
        records, work = [], 0
        for loop, domain in step.loops:
            code = _compile_loop(loop, self.program.scalars)
            records.append(self._loop(loop, code, domain, range(len(domain)) if loop.over_rows else order))
            work += 0 if loop.over_rows else code.cost
        return StepRecord(
            rows, length, self._arena.array(records), len(records), len(step.held), _WORK_PER_THREAD // work + 1
        )

    def _loop(self, loop: Loop, code: "_Code", domain: Dims, order: Sequence[int]) -> LoopRecord:
        operands, scratch = [], 0
        for place, tensor in enumerate([*loop.reads, *loop.writes]):
            layout, itemsize, written = self._layout(tensor), tensor.dtype.itemsize, place >= len(loop.reads)
            operand = OperandRecord(source=self._source(tensor), itemsize=itemsize)
            dims = [] if written and isinstance(tensor, Reduce) else _merged(layout, domain, order)
            if layout.swapped or (dims and dims != [(math.prod(domain), itemsize)]):
                dims += [(1, 0)] * (2 - len(dims))
                operand.rank, operand.dims = len(dims), self._arena.array([n for dim in dims for n in dim])
                function = copier(itemsize, swapped=layout.swapped, scatter=written)
                operand.gather, operand.scatter = (0, function) if written else (function, 0)
                operand.buffer, scratch = scratch, scratch + TILE * itemsize + BUFFER_SLACK
            else:
                operand.fresh = written and not layout.also_read
            operands.append(operand)
        return LoopRecord(code.body, code.fold, loop.over_rows, self._arena.array(operands), len(operands), scratch)

    def _layout(self, tensor: Tensor) -> Layout:
        if isinstance(tensor, Reduce):
            return Layout(self.shapes[tensor.shape], dense_strides(self.shapes[tensor.shape], tensor.dtype.itemsize))
        return self._layouts[tensor.name]

    def _source(self, tensor: Tensor) -> int:
        if isinstance(tensor, Reduce):
            return len(self.names) + self.temporaries.index(tensor)
        return self.names.index(tensor.name)


@functools.lru_cache(maxsize=1024)
def build(program: Program, layouts: tuple[tuple[str, Layout], ...]) -> Kernel:
    """The kernel for the layouts of a program's tensors. Code is shared by all that have the same schedule."""
    return Kernel(program, dict(layouts))


def _merged(layout: Layout, domain: Dims, order: Sequence[int]) -> list[tuple[int, int]]:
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


class _Code(NamedTuple):
    body: int
    fold: int
    cost: int


@functools.lru_cache(maxsize=1024)
def _compile_loop(loop: Loop, scalars: tuple[Node, ...]) -> _Code:
    roles = {"scalars": scalars, "held": loop.held, "reads": loop.reads, "roots": loop.roots}
    facts = [r.op for r in loop.reductions], [tensor.dtype.name for tensor in loop.writes], loop.over_rows
    recipe = f"loop {facts} {_recipe(loop.nodes, roles)}"
    found = jit.load(recipe, lambda target: loops.write_loop(target, loop, scalars), _Code._fields)
    return _Code(found["body"], found["fold"] if loop.reductions else 0, _Cost(found["cost"])())


@functools.lru_cache(maxsize=1024)
def _compile_guard(program: Program) -> int:
    if not (conditions := [requirement.condition for requirement in program.requirements]):
        return 0
    recipe = f"guard {_recipe(walk(conditions), {'scalars': program.scalars, 'roots': conditions})}"
    return jit.load(recipe, lambda target: loops.write_guard(target, conditions, program.scalars), ["guard"])["guard"]


def _recipe(nodes: Sequence[Node], roles: Mapping[str, Sequence[Node]]) -> str:
    """A graph as text. A leaf is known by its dtype and by its place in one of the `roles`."""
    number = {node: place for place, node in enumerate(nodes)}

    def line(node: Node) -> object:
        if isinstance(node, Apply):
            return node.op, [number[arg] for arg in node.args]
        return np.float64(node.value).tobytes().hex() + repr(node.value) if isinstance(node, Constant) else ""

    places = {role: [number.get(node) for node in members] for role, members in roles.items()}
    return f"{[(node.dtype.name, line(node)) for node in nodes]} {places}"
