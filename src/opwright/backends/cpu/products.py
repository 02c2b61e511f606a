"""Matrix products of strided tensors, which include convolutions over windows.

A task makes one block of the result. It packs a part of each factor into a dense buffer, converting as it goes, and
runs a kernel whose totals stay in registers. The terms of each sum come in one order, whatever the blocks are.
"""

import functools
import math
from collections.abc import Sequence

from llvmlite import ir

from opwright.backends.cpu.host_program import Table
from opwright.backends.cpu.packing import LIST_SLACK, write_listing, write_pack, write_unpack
from opwright.backends.cpu.placement import Place
from opwright.backends.cpu.records import AxesRecord, axes_fields
from opwright.backends.cpu.tiling import merged_axes
from opwright.backends.cpu.vectors import Vectors
from opwright.dtypes import DType
from opwright.ir.routines import Contract
from opwright.ir.shapes import Dims
from opwright.native import jit
from opwright.native import target as targets
from opwright.native.llvm_builder import CACHE_LINE, WORD_BYTES, Code, Record, View, Word, words
from opwright.native.target import Target
from opwright.plan.axes import merged, product_axes
from opwright.plan.host_tracing import ceil_div, least, most, round_up

# The block of the result that one task makes, which stays in the L2 cache.
_BLOCK_ROWS = 264
_BLOCK_COLUMNS = 256
_DEPTH = 128  # terms at a time, for which a panel of the second factor stays in the L1 cache
_KERNEL_ROWS = (6, 4, 2, 1)
_ENOUGH_TASKS = 8
_FETCHED = 2  # cache lines that are prefetched for each term
_PADDING = 64  # bytes after each line of a buffer, which also keep its lines out of each other's cache sets
_LIST_BYTES = (max(_BLOCK_ROWS, _BLOCK_COLUMNS) + LIST_SLACK) * WORD_BYTES
_SIDES = ("a_batch", "a_rows", "a_terms", "b_batch", "b_terms", "b_columns", "c_batch", "c_rows", "c_columns")
_LISTED_SIDES = [side for side in _SIDES if not side.endswith("_batch")]  # each has a list of offsets in the scratch


class _Parameters(Record):
    """A pitch is 0 unless the kernel can use that matrix as it lies."""

    _fields_ = words("rows", "columns", "terms", "block_rows", "block_columns", "adds", "a_pitch", "c_pitch", *_SIDES)


class _Step(Record):
    """What `multiply` takes: it writes a times one panel of b to `out`, with the `totals` so far if it `adds`.

    Meanwhile it fetches the next panel's lines, at these `offsets` from `ahead`. No processor guesses such strides.
    """

    _fields_ = words(
        *("a", "a_pitch", "b", "totals", "out", "out_pitch", "rows", "columns", "depth", "adds", "ahead", "offsets")
    )


def lowered(
    product: Contract, domain: Dims, summed: Dims, places: Sequence[Place], table: Table, *, adds: bool
) -> tuple[list[Place], dict[str, int]]:
    """The operands in the order that the task takes, and the routine's fields. With `adds`, it adds to the result."""
    a, b, c = places
    types = [arg.dtype for arg in product.args]
    batch, rows, columns, terms = product_axes(domain, summed, a.strides, b.strides, c.strides)

    def count(axes: Dims) -> int:
        return math.prod(domain[axis] for axis in axes)

    def fitness(axes: Dims) -> tuple[int, bool]:
        """How well vectors lie along `axes`: by having enough elements first, and then by the result's order."""
        return min(count(axes), 16), bool(axes) and c.strides[axes[-1]] == c.itemsize

    if fitness(rows) > fitness(columns):
        a, b = b, a
        types.reverse()
        batch, rows, columns, terms = product_axes(domain, summed, a.strides, b.strides, c.strides)
    own = {"rows": count(rows), "columns": count(columns), "terms": count(terms), "adds": adds}
    sides = {
        "a_batch": (a, batch),
        "a_rows": (a, rows),
        "a_terms": (a, terms),
        "b_batch": (b, batch),
        "b_terms": (b, terms),
        "b_columns": (b, columns),
        "c_batch": (c, batch),
        "c_rows": (c, rows),
        "c_columns": (c, columns),
    }
    for name, (place, axes) in sides.items():
        own[name] = table.records(AxesRecord, [axes_fields(table, merged_axes(domain, place.strides, axes))])

    own["a_pitch"] = _pitch(domain, a, rows, terms) if types[0] == product.dtype else 0
    own["c_pitch"] = _pitch(domain, c, rows, columns)

    panel = _panel_columns(targets.host(), product.dtype)
    block_rows, block_columns = _blocks(count(batch), own["rows"], own["columns"], panel)
    tasks = count(batch) * ceil_div(own["rows"], block_rows) * ceil_div(own["columns"], block_columns)
    a_pitch, b_pitch, c_pitch = _pitches(targets.host(), product.dtype)
    buffer_bytes = block_rows * (a_pitch + c_pitch) + _DEPTH * b_pitch
    return [a, b, c], {
        "words": table.records(_Parameters, [own | {"block_rows": block_rows, "block_columns": block_columns}]),
        "task": _task(types[0], types[1], product.dtype),
        "tasks": tasks,
        "cost": block_rows * block_columns * own["terms"] // 2,
        "scratch_bytes": len(_LISTED_SIDES) * _LIST_BYTES + buffer_bytes,
    }


def _pitch(domain: Dims, place: Place, lines: Dims, columns: Dims) -> int:
    """The distance between lines, if they are dense and lie evenly apart. Otherwise it is 0."""
    down, along = (merged(domain, [place.strides], axes) for axes in (lines, columns))
    if len(down) != 1 or len(along) != 1:
        return 0
    _, (pitch,) = down[0]
    _, (stride,) = along[0]
    return pitch if stride == place.itemsize else 0


def _blocks(batch: int, rows: int, columns: int, panel: int) -> tuple[int, int]:
    """The rows and the columns of a block, such that the blocks are about equal.

    If the blocks are too few to share out, the rows are cut further, and then the columns.
    """
    down, along = ceil_div(rows, _BLOCK_ROWS), ceil_div(columns, _BLOCK_COLUMNS)
    down = most(down, least(ceil_div(_ENOUGH_TASKS, batch * along), rows // (_BLOCK_ROWS // 2 - 4)))
    along = most(along, ceil_div(2, batch * down))
    return ceil_div(rows, down), round_up(ceil_div(columns, along), panel)


def _kernel_vectors(target: Target) -> int:
    """The vectors in a row of totals. With six rows, they leave just enough registers for the terms."""
    return 4 if target.vector_bytes == 64 or not target.is_x86 else 2


def _panel_columns(target: Target, dtype: DType) -> int:
    return _kernel_vectors(target) * target.vector_bytes // dtype.itemsize


@functools.cache
def _task(first: DType, second: DType, dtype: DType) -> int:
    imports = {
        **_multiply_and_unpack(dtype),
        "pack_a": _packer(first, dtype),
        "pack_b": _packer(second, dtype),
        "pack_c": _packer(dtype, dtype),
    }
    write = functools.partial(_write_task, dtype=dtype)
    return jit.load_function(f"product {first} {second} {dtype}", write, "product", imports)


def _packer(stored: DType, dtype: DType) -> int:
    def write(target: Target) -> ir.Module:
        module = ir.Module()
        write_pack(module, "pack", target, stored, dtype)
        return module

    return jit.load_function(f"pack {stored} {dtype}", write, "pack")


def _multiply_and_unpack(dtype: DType) -> dict[str, int]:
    def write(target: Target) -> ir.Module:
        module = ir.Module()
        write_unpack(module, "unpack", target, dtype)
        _write_multiply(Vectors(Code(module, "multiply", 1), target), dtype)
        return module

    return jit.load(f"multiply {dtype}", write, ["multiply", "unpack"])


def _pitches(target: Target, dtype: DType) -> tuple[int, int, int]:
    """The pitches, in bytes, of the buffers of the two factors and of the result."""
    a, b, c = (n * dtype.itemsize + _PADDING for n in (_DEPTH, _panel_columns(target, dtype), _BLOCK_COLUMNS))
    return a, b, c


def _write_task(target: Target, dtype: DType) -> ir.Module:
    module = ir.Module()
    write_listing(module, target)
    code = Code(module, "product", 5)
    table, own_words, pointers, number, scratch = code.arguments
    own = _Parameters.at(own_words)
    panel = _panel_columns(target, dtype)
    a_pitch, b_pitch, c_pitch = _pitches(target, dtype)
    lists = {side: scratch + k * _LIST_BYTES for k, side in enumerate(_LISTED_SIDES)}
    b_buffer = scratch + len(lists) * _LIST_BYTES
    a_buffer = b_buffer + _DEPTH * b_pitch
    c_buffer = a_buffer + own.block_rows * a_pitch

    def listed(side: str, first: Word, count: Word | int) -> Word:
        offsets = lists.get(side, lists["a_terms"])  # a batch's one offset is used at once, and so borrows that room
        code.call("list", table, table + getattr(own, side), first, count, offsets)
        return offsets

    down, along = code.ceil_div(own.rows, own.block_rows), code.ceil_div(own.columns, own.block_columns)
    top = number // along % down * own.block_rows
    left = number % along * own.block_columns
    rows = code.min(own.rows - top, own.block_rows)
    columns = code.min(own.columns - left, own.block_columns)
    a, b, c = (pointers[k] + listed(f"{name}_batch", number // along // down, 1)[0] for k, name in enumerate("abc"))
    a_rows, b_columns = listed("a_rows", top, rows), listed("b_columns", left, columns)
    c_rows, c_columns = listed("c_rows", top, rows), listed("c_columns", left, columns)
    result = c, c_rows, rows, c_columns, columns, c_buffer, c_pitch
    reads_in_place = (own.a_pitch != 0) & (columns <= panel)  # each element is then used once
    writes_in_place = (own.c_pitch != 0) & (columns * dtype.itemsize % target.vector_bytes == 0)
    with code.when(own.adds):
        code.call("pack_c", *result)
    step = code.local(_Step, b=b_buffer, rows=rows, a_pitch=code.choose(reads_in_place, own.a_pitch, a_pitch))
    with code.count(own.terms, step=_DEPTH) as first:
        depth = code.min(own.terms - first, _DEPTH)
        a_terms, b_terms = listed("a_terms", first, depth), listed("b_terms", first, depth)
        with code.when(reads_in_place == 0):
            code.call("pack_a", a, a_rows, rows, a_terms, depth, a_buffer, a_pitch)
        finishes = writes_in_place & (first + depth == own.terms)
        step.a = code.choose(reads_in_place, a + a_rows[0] + a_terms[0], a_buffer)
        step.depth = depth
        step.adds = first | own.adds
        step.offsets = b_terms
        step.out_pitch = code.choose(finishes, own.c_pitch, c_pitch)
        next_terms = (b_terms[depth - 1] - b_terms[0]) * depth // code.max(depth - 1, 1)
        with code.count(columns, step=panel) as column:
            step.columns = width = code.min(columns - column, panel)
            code.call("pack_b", b, b_terms, depth, b_columns + column * WORD_BYTES, width, b_buffer, b_pitch)
            step.totals = totals = c_buffer + column * dtype.itemsize
            step.out = code.choose(finishes, c + c_rows[0] + c_columns[column], totals)
            step.ahead = b + code.choose(column + width < columns, b_columns[column + width], b_columns[0] + next_terms)
            code.call("multiply", step.address)
    with code.when(writes_in_place == 0):
        code.call("unpack", *result)
    code.ret()
    return module


def _write_multiply(v: Vectors, dtype: DType) -> None:
    code = v.code
    lanes = v.target.vector_bytes // dtype.itemsize
    step = _Step.at(code.arguments[0])
    with code.switch(code.ceil_div(step.columns, lanes)) as case:
        for vectors in range(1, _kernel_vectors(v.target) + 1):
            with case(vectors):
                done = code.variable(0)
                for height in _KERNEL_ROWS:
                    with code.count(step.rows - height + 1, start=code.word(done), step=height) as top:
                        _write_kernel(v, dtype, step, top, height, vectors)
                        done.set(top + height)
    code.ret()


def _write_kernel(v: Vectors, dtype: DType, step: View, top: Word, height: int, vectors: int) -> None:
    """The microkernel, for `height` rows from `top` on.

    It sums from 0 and adds to the result afterwards, so that the error grows slowly with the number of terms.
    """
    code, builder = v.code, v.builder
    size = v.target.vector_bytes
    lanes = size // dtype.itemsize
    _, b_pitch, c_pitch = _pitches(v.target, dtype)
    totals = {(row, k): code.slot(v.type(dtype, lanes)) for row in range(height) for k in range(vectors)}
    for total in totals.values():
        builder.store(v.constant(0, dtype, lanes), total)
    last_line = _kernel_vectors(v.target) * size // CACHE_LINE - 1
    ahead = step.ahead + code.min(top // _KERNEL_ROWS[0] * _FETCHED, last_line) * CACHE_LINE
    b, offsets = step.b, step.offsets
    lines = [step.a + (top + row) * step.a_pitch for row in range(height)]
    with code.count(step.depth) as term:
        for line in range(_FETCHED):
            v.prefetch(ahead + offsets[term] + line * CACHE_LINE, level=2)
        right = [v.load(b + term * b_pitch + k * size, dtype, lanes) for k in range(vectors)]
        for row in range(height):
            left = v.broadcast(v.load(lines[row] + term * dtype.itemsize, dtype, 1), lanes)
            for k in range(vectors):
                builder.store(v.intrinsic("fmuladd", left, right[k], builder.load(totals[row, k])), totals[row, k])
    before = step.totals + top * c_pitch
    out, out_pitch = step.out, step.out_pitch
    with code.when(step.adds):
        for (row, k), total in totals.items():
            earlier = v.load(before + row * c_pitch + k * size, dtype, lanes)
            builder.store(builder.fadd(builder.load(total), earlier), total)
    for (row, k), total in totals.items():
        v.store(out + (top + row) * out_pitch + k * size, builder.load(total), dtype)
