"""How a kernel reaches a tensor: whose memory that is, and through which views."""

from collections.abc import Iterable
from dataclasses import dataclass

from opwright.ir.indexed import Table
from opwright.ir.node import Node
from opwright.ir.program import Store
from opwright.ir.routines import Contract
from opwright.ir.shapes import Dims, Strided
from opwright.ir.symbols import Refit, View, kept_shape
from opwright.ir.walks import beneath
from opwright.plan.axes import by_stride
from opwright.plan.kernels import Kernel, Write


@dataclass(frozen=True)
class Access:
    tensor: Node | Store  # an input, an output, a temporary, or positions, which are in no memory
    views: tuple[View, ...] = ()  # from the innermost out
    is_table: bool = False  # the kernel chooses which of its elements to take, or to write


def access_of(operand: Node | Write) -> Access:
    if isinstance(operand, Write):
        return Access(operand.target, (operand.view,) if operand.view else (), is_table=operand.offset is not None)
    tensor, views = beneath(operand)
    return Access(tensor, tuple(views), isinstance(operand, Table))


def per_row_access(kernel: Kernel, operand: Node | Write) -> Access:
    """The access to a tensor with one element for each of the kernel's rows, so that it broadcasts to the domain."""
    kept = kept_shape(kernel.domain, kernel.axes)
    views = () if operand.shape == kept else (Refit(operand.shape, kept),)
    return Access(access_of(operand).tensor, views)


def accesses_written(kernel: Kernel) -> list[Access]:
    """The access for each tensor that the kernel writes, so that it broadcasts to the kernel's domain."""
    found = [per_row_access(kernel, result) for result in kernel.spilled]
    for phase in kernel.phases:
        is_reduced = phase.per_row or isinstance(phase.routine, Contract)
        found += [per_row_access(kernel, write) if is_reduced else access_of(write) for write in phase.writes]
    return found


def memory_order(shape: Dims, inputs: Iterable[Strided]) -> list[int] | None:
    """A new output's axes, outermost first, as they lie in the first input of its shape. None stands for C order."""
    for tensor in inputs:
        if len(tensor.dims) == len(shape) and tensor.dims == shape:
            moving = by_stride(shape, tensor.strides)
            if all(tensor.strides[axis] != 0 for axis in moving):
                if list(moving) == sorted(moving):
                    return None
                inner = iter(moving)
                return [next(inner) if axis in moving else axis for axis in range(len(shape))]
    return None
