"""Copies between a dense buffer and a tile of an operand that is strided, broadcast or byte-swapped."""

import functools
from collections.abc import Callable

from llvmlite import ir

from opwright.backends.cpu.records import BUFFER_SLACK, OperandRecord
from opwright.native import jit
from opwright.native.llvm_builder import WORD, WORD_BYTES, Code, Word

_SHORT_RUN = 16  # below this many elements, a loop beats a call to memcpy


@functools.cache
def copier(itemsize: int, *, swapped: bool, scatter: bool) -> int:
    """The address of `copy(operand, base, start, count, buffer)`, for `count` elements from the `start`-th on."""
    recipe = f"copy {itemsize} {swapped} {scatter}"
    return jit.load(recipe, lambda _: write_copy(itemsize, swapped=swapped, scatter=scatter), ["copy"])["copy"]


@functools.cache
def counter() -> int:
    """The address of a `copy` that fills the buffer with each element's own offset, as an int64."""
    return jit.load("count", lambda _: _write_walk(WORD_BYTES, _count_run), ["copy"])["copy"]


def write_copy(itemsize: int, *, swapped: bool, scatter: bool) -> ir.Module:
    return _write_walk(itemsize, functools.partial(_copy_run, itemsize=itemsize, swapped=swapped, scatter=scatter))


def _write_walk(itemsize: int, write_run: Callable[[Code, Word, Word, Word, Word], None]) -> ir.Module:
    code = Code(module := ir.Module(), "copy", 5)
    record, base, start, count, buffer = code.arguments
    operand = OperandRecord.at(record)
    dims, rank = operand.dims, operand.rank
    columns, stride, lines, line_stride = dims[0], dims[1], dims[2], dims[3]
    place, end = code.variable(buffer), buffer + count * itemsize
    column, next_line = code.variable(start % columns), code.variable(start // columns)

    with code.repeat(lambda: place < end):  # once for each plane of the two innermost dimensions
        line, outer = code.variable(next_line % lines), code.variable(next_line // lines)
        next_line.set(next_line + lines - line)
        plane = code.variable(base)
        with code.count(rank, start=2) as axis:
            plane.set(plane + outer % dims[2 * axis] * dims[2 * axis + 1])
            outer.set(outer // dims[2 * axis])
        with code.repeat(lambda: (place < end) & (line < lines)):
            run = code.min(columns - column, (end - place) // itemsize)
            first = plane + line * line_stride + column * stride
            write_run(code, first, stride, code.word(place), run)
            place.set(place + run * itemsize)
            column.set(0)
            line.set(line + 1)
    code.give()
    return module


def _count_run(code: Code, first: Word, stride: Word, buffer: Word, run: Word) -> None:
    builder, lanes = code.builder, BUFFER_SLACK // WORD_BYTES

    def spread(word: Word) -> ir.Value:
        one = builder.bitcast(word.value, ir.VectorType(WORD, 1))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))

    steps = builder.mul(spread(stride), ir.VectorType(WORD, lanes)(list(range(lanes))))
    with code.count(run, step=lanes) as i:
        builder.store(builder.add(steps, spread(first + i * stride)), (buffer + i * WORD_BYTES).pointer, align=1)


def _copy_run(
    code: Code, first: Word, stride: Word, buffer: Word, run: Word, itemsize: int, *, swapped: bool, scatter: bool
) -> None:
    builder, item = code.builder, ir.IntType(8 * itemsize)

    def ordered(strided: Word, dense: Word) -> tuple[Word, Word]:
        return (strided, dense) if scatter else (dense, strided)

    def load(address: Word) -> ir.Value:
        value = builder.load(address.pointer, typ=item, align=1)
        return code.intrinsic(f"llvm.bswap.{item}", item, value) if swapped else value

    done = code.variable(0)
    if not swapped:
        with code.when((stride == itemsize) & (run >= _SHORT_RUN)):
            code.copy(*ordered(first, buffer), run * itemsize)
            done.set(run)
    if not scatter:
        with code.when(stride == 0):
            lanes = BUFFER_SLACK // itemsize
            one = builder.bitcast(load(first), ir.VectorType(item, 1))
            many = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))
            with code.count(run, step=lanes) as i:
                builder.store(many, (buffer + i * itemsize).pointer, align=1)
            done.set(run)
    for group in (4, 1):
        with code.repeat(lambda group=group: done + group <= run):  # type: ignore[misc]
            for i in (done + offset for offset in range(group)):
                destination, source = ordered(first + i * stride, buffer + i * itemsize)
                builder.store(load(source), destination.pointer, align=1)
            done.set(done + group)
