"""Cumulative operations on a dense tensor, whose shape is taken as (outer, length, inner)."""

import functools
import math

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.instructions import instruction
from opwright.backends.cpu.transposes import shuffled
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.routines import Scan
from opwright.ir.shapes import Dims
from opwright.native import jit
from opwright.native.llvm_builder import WORD_BYTES, Code, Record, Word, words
from opwright.native.target import Target
from opwright.plan.host_tracing import ceil_div, least, most

_COLUMNS = 512  # of the inner axis, in one task
_TASK_ELEMENTS = 2**14
_COST = 16  # of an element, in instructions


class _Parameters(Record):
    _fields_ = words("outer", "length", "inner", "rows_per_task", "is_reversed")


def lowered(scan: Scan, dims: Dims, table: Table) -> dict[str, int]:
    outer = math.prod(dims[: scan.axis])
    length = dims[scan.axis]
    inner = math.prod(dims[scan.axis + 1 :])
    row_size = length * least(inner, _COLUMNS)
    rows = most(_TASK_ELEMENTS // row_size, 1)
    own = {"outer": outer, "length": length, "inner": inner, "rows_per_task": rows, "is_reversed": scan.is_reversed}
    return {
        "words": table.records(_Parameters, [own]),
        "task": _task(scan.op, scan.args[0].dtype, scan.dtype),
        "tasks": ceil_div(outer, rows) * ceil_div(inner, _COLUMNS),
        "cost": least(rows, outer) * row_size * _COST,
        "scratch_bytes": _COLUMNS * WORD_BYTES,
    }


@functools.cache
def _task(op: str, source: DType, result: DType) -> int:
    write = functools.partial(_write_task, op=op, source=source, result=result)
    return jit.load_function(f"scan {op} {source} {result}", write, "scan")


def _write_task(target: Target, op: str, source: DType, result: DType) -> ir.Module:
    """Sums and products of floats run in float64."""
    module = ir.Module()
    code = Code(module, "scan", 5)
    v = Vectors(code, target)
    _, own_words, pointers, number, totals = code.arguments
    own = _Parameters.at(own_words)
    terms, results = pointers[0], pointers[1]
    running = dtypes.float64 if result in dtypes.FLOATS and op in ("add", "multiply") else dtypes.widened(result)
    identity = {"add": -0.0, "multiply": 1, "maximum": -math.inf, "minimum": math.inf}[op]
    lanes = target.vector_bytes // max(running.itemsize, 4)
    length, inner = own.length, own.inner

    def scanned_within(term: ir.Value) -> ir.Value:
        """Each lane, combined with the lanes before it."""
        for power in range(lanes.bit_length() - 1):
            shift = 1 << power
            places = [k - shift if k >= shift else lanes for k in range(lanes)]
            earlier = shuffled(code, term, v.constant(identity, running, lanes), places)
            term = instruction(v, op, running, earlier, term)
        return term

    def step(total: ir.Value, place: Word, live: Word | None = None, *, is_along: bool = False) -> ir.Value:
        term = v.convert(v.load(terms + place * source.itemsize, source, total.type.count, live), source, running)
        if is_along:
            term = scanned_within(term)
        total = instruction(v, op, running, total, term)
        v.store(results + place * result.itemsize, v.convert(total, running, result), result, live)
        return total

    parts = code.ceil_div(inner, _COLUMNS)
    first_row = number // parts * own.rows_per_task
    first_column = number % parts * _COLUMNS
    width = code.min(inner - first_column, _COLUMNS)
    stride = code.choose(own.is_reversed, 0 - inner, inner)
    with code.count(code.min(first_row + own.rows_per_task, own.outer), start=first_row) as row:
        start = (row * length + code.choose(own.is_reversed, length - 1, 0)) * inner + first_column
        with code.either(inner == 1) as (along, across):
            with along:
                total = code.slot(v.type(running, 1))
                whole = code.choose(own.is_reversed, 0, length - length % lanes)
                v.builder.store(v.constant(identity, running, 1), total)
                with code.count(whole, step=lanes) as index:
                    found = step(v.broadcast(v.builder.load(total), lanes), start + index, is_along=True)
                    v.builder.store(v.pick(found, [lanes - 1]), total)
                with code.count(length, start=whole) as index:
                    v.builder.store(step(v.builder.load(total), start + index * stride), total)
            with across:
                with code.count(width, step=lanes) as column:
                    v.store(totals + column * running.itemsize, v.constant(identity, running, lanes), running)
                with code.count(length) as index, code.count(width, step=lanes) as column:
                    slot = totals + column * running.itemsize
                    place = start + index * stride + column
                    v.store(slot, step(v.load(slot, running, lanes), place, code.min(width - column, lanes)), running)
    code.ret()
    return module
