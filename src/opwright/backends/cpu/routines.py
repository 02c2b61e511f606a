"""Lowers a kernel that is a routine to its record."""

import ctypes
import functools

from llvmlite import ir

from opwright.backends.cpu import products, scans, sorts
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.placement import Place, Site
from opwright.backends.cpu.records import OperandRecord, RoutineRecord
from opwright.ir.indexed import InRange, index_error
from opwright.ir.routines import Contract, Order, Scan
from opwright.native import jit
from opwright.native.llvm_builder import Code
from opwright.plan.accesses import access_of, accesses_written
from opwright.plan.blocks import adds_up
from opwright.plan.kernels import Kernel


def routine_record(kernel: Kernel, site: Site, table: Table) -> int:
    """Adds a `RoutineRecord` and gives its offset. Its operands are the routine's arguments, and then the result."""
    routine = kernel.routine
    shapes = site.shapes
    assert routine
    accesses = [*map(access_of, routine.args), *accesses_written(kernel)]
    places: list[Place] = [site.place(access, len(site.domain)) for access in accesses]
    if isinstance(routine, Contract):
        summed = shapes.axes(kernel.domain, kernel.axes)
        places, fields = products.lowered(routine, site.domain, summed, places, table, adds=adds_up(kernel, summed))
    elif isinstance(routine, Scan):
        fields = scans.lowered(routine, site.domain, table)
    elif isinstance(routine, Order):
        fields = sorts.lowered(routine, shapes, table)
    else:
        assert isinstance(routine, InRange)
        length = shapes.extent(routine.axis)
        words = table.array([-length if routine.counts_from_end else 0, length])
        fields = {"words": words, "is_needed": _range_test(), "python": _error_raiser(routine.complaint)}
    operands = table.records(OperandRecord, ({"source": place.source, "offset": place.offset} for place in places))
    return table.records(RoutineRecord, [fields | {"operands": operands, "operand_count": len(places)}])


@functools.cache
def _range_test() -> int:
    def write(_: object) -> ir.Module:
        module = ir.Module()
        code = Code(module, "is_outside", 2)
        bounds, pointers = code.arguments
        pointers[2][0] = 0
        code.ret((pointers[0][0] < bounds[0]) | (pointers[1][0] >= bounds[1]))
        return module

    return jit.load_function("range test", write, "is_outside", tuned=False)


@functools.cache
def _error_raiser(complaint: str) -> int:
    """The address of a Python function that raises the error for an index that is out of range."""

    def raise_error(words: int, pointers: int) -> None:
        _, length = (ctypes.c_int64 * 2).from_address(words)
        lowest, highest = (pointer[0] for pointer in (ctypes.POINTER(ctypes.c_int64) * 2).from_address(pointers))
        raise index_error(complaint, lowest, highest, length)

    return id(jit.forever(raise_error))
