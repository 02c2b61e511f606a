"""Cumulative operations on a dense tensor, whose shape is taken as (outer, length, inner)."""

import functools
import math

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.instructions import instruction
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.routines import Scan
from opwright.ir.shapes import Dims
from opwright.native import jit
from opwright.native.llvm_builder import WORD_BYTES, Code, Record, Word, words
from opwright.native.target import Target
from opwright.plan.host_tracing import least, most

_COLUMNS = 512  # of the inner axis, in one task
_TASK_ELEMENTS = 2**14
_COST = 16  # of an element, in instructions


class _Words(Record):
    _fields_ = words("outer", "length", "inner", "rows_per_task", "is_reversed")


def lowered(scan: Scan, dims: Dims, table: Table) -> dict[str, int]:
    outer, length, inner = math.prod(dims[: scan.axis]), dims[scan.axis], math.prod(dims[scan.axis + 1 :])
    row_size = length * least(inner, _COLUMNS)
    rows = most(_TASK_ELEMENTS // row_size, 1)
    own = {"outer": outer, "length": length, "inner": inner, "rows_per_task": rows, "is_reversed": scan.is_reversed}
    return {
        "words": table.records(_Words, [own]),
        "task": _task(scan.op, scan.args[0].dtype, scan.dtype),
        "tasks": (outer + rows - 1) // rows * ((inner + _COLUMNS - 1) // _COLUMNS),
        "cost": least(rows, outer) * row_size * _COST,
        "scratch_bytes": _COLUMNS * WORD_BYTES,
    }


@functools.cache
def _task(op: str, source: DType, result: DType) -> int:
    write = functools.partial(_write_task, op=op, source=source, result=result)
    return jit.load(f"scan {op} {source} {result}", write, ["scan"])["scan"]


def _write_task(target: Target, op: str, source: DType, result: DType) -> ir.Module:
    """Sums and products of floats run in float64."""
    code = Code(module := ir.Module(), "scan", 5)
    _, own_words, pointers, number, totals = code.arguments
    v, own, terms, results = Vectors(code, target), _Words.at(own_words), pointers[0], pointers[1]
    running = dtypes.float64 if result in dtypes.FLOATS and op in ("add", "multiply") else dtypes.widened(result)
    identity = {"add": -0.0, "multiply": 1, "maximum": -math.inf, "minimum": math.inf}[op]
    lanes, length, inner = target.vector_bytes // max(running.itemsize, 4), own.length, own.inner

    def step(total: ir.Value, place: Word, live: Word | None = None, *, is_along: bool = False) -> ir.Value:
        term = v.convert(v.load(terms + place * source.itemsize, source, total.type.count, live), source, running)
        for shift in (1 << power for power in range(lanes.bit_length() - 1) if is_along):  # among its own lanes
            places = v.type(dtypes.int32, lanes)([k - shift if k >= shift else lanes for k in range(lanes)])
            earlier = v.builder.shuffle_vector(term, v.constant(identity, running, lanes), places)
            term = instruction(v, op, running, earlier, term)
        total = instruction(v, op, running, total, term)
        v.store(results + place * result.itemsize, v.convert(total, running, result), result, live)
        return total

    parts = code.parts(inner, _COLUMNS)
    first_row, first_column = number // parts * own.rows_per_task, number % parts * _COLUMNS
    width, stride = code.min(inner - first_column, _COLUMNS), code.choose(own.is_reversed, 0 - inner, inner)
    with code.count(code.min(first_row + own.rows_per_task, own.outer), start=first_row) as row:
        start = (row * length + code.choose(own.is_reversed, length - 1, 0)) * inner + first_column
        with code.either(inner == 1) as (along, across):
            with along:
                total, whole = code.slot(v.type(running, 1)), code.choose(own.is_reversed, 0, length - length % lanes)
                v.builder.store(v.constant(identity, running, 1), total)
                with code.count(whole, step=lanes) as index:
                    found = step(v.pick(v.builder.load(total), [0] * lanes), start + index, is_along=True)
                    v.builder.store(v.pick(found, [lanes - 1]), total)
                with code.count(length, start=whole) as index:
                    v.builder.store(step(v.builder.load(total), start + index * stride), total)
            with across:
                with code.count(width, step=lanes) as column:
                    v.store(totals + column * running.itemsize, v.constant(identity, running, lanes), running)
                with code.count(length) as index, code.count(width, step=lanes) as column:
                    slot, place = totals + column * running.itemsize, start + index * stride + column
                    v.store(slot, step(v.load(slot, running, lanes), place, code.min(width - column, lanes)), running)
    code.give()
    return module
