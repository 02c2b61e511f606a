"""Copies between a dense buffer and a tile of an operand that is strided, broadcast or byte-swapped."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from llvmlite import ir

from opwright.backends.cpu.records import BUFFER_SLACK, AxesRecord
from opwright.backends.cpu.transposes import LANE_BYTES, every_nth, write_transpose
from opwright.native import jit
from opwright.native.llvm_builder import WORD_BYTES, Code, Variable, View, Word
from opwright.native.target import Target

_SHORT_RUN = 16  # below this many elements, a loop beats a call to memcpy
_SHORT_STEPS = (2, 3, 4)  # between the elements of a line, for which whole vectors are loaded
_NARROW = 8  # a plane with fewer columns is copied column by column


class _Run(NamedTuple):
    """Consecutive lines or columns of a tile that are evenly spaced in the operand."""

    place: Word  # of the first, in the tile
    length: Word
    offset: Word
    stride: Word


class _Plane(NamedTuple):
    first: Word
    lines: _Run
    columns: _Run
    buffer: Word  # the place of its first element there
    pitch: Word


@functools.cache
def copier(itemsize: int, *, swapped: bool, scatter: bool) -> int:
    """The address of `copy(table, inner axes, base, line, lines, column, width, buffer)`."""
    write = functools.partial(write_copy, itemsize=itemsize, swapped=swapped, scatter=scatter)
    return jit.load_function(f"copy {itemsize} {swapped} {scatter}", write, "copy")


@functools.cache
def counter() -> int:
    """The address of a `copy` that fills the buffer with each element's own offset, as an int64."""
    return jit.load_function("count", lambda _: _write_planes(WORD_BYTES, _count_plane), "copy")


def write_copy(target: Target, itemsize: int, *, swapped: bool, scatter: bool) -> ir.Module:
    return _write_planes(itemsize, lambda code, plane: _Copy(code, target, itemsize, swapped, scatter).plane(plane))


def _write_planes(itemsize: int, write_plane: Callable[[Code, _Plane], None]) -> ir.Module:
    module = ir.Module()
    code = Code(module, "copy", 8)
    table, inner_axes, base, line, lines, column, width, buffer = code.arguments
    line_axes, column_axes = (AxesRecord.at(table + inner_axes, side) for side in (0, 1))
    with _runs(code, table, line_axes, line, lines) as down, _runs(code, table, column_axes, column, width) as along:
        start = buffer + (down.place * width + along.place) * itemsize
        write_plane(code, _Plane(base + down.offset + along.offset, down, along, start, width * itemsize))
    code.ret()
    return module


@contextlib.contextmanager
def _runs(code: Code, table: Word, record: View, start: Word, count: Word) -> Iterator[_Run]:
    axes = table + record.axes
    done = code.variable(0)
    with code.repeat(lambda: done < count):
        index = code.variable(start + done)
        offset = code.variable(0)
        with code.when(record.rank > 1):
            outer = code.variable(index // axes[0])
            index.set(index % axes[0])
            with code.count(record.rank, start=1) as axis:
                offset.set(offset + outer % axes[2 * axis] * axes[2 * axis + 1])
                outer.set(outer // axes[2 * axis])
        run = code.min(axes[0] - index, count - done)
        yield _Run(code.word(done), run, offset + index * axes[1], axes[1])
        done.set(done + run)


def _count_plane(code: Code, plane: _Plane) -> None:
    with code.count(plane.lines.length) as line, code.count(plane.columns.length, step=4) as group:
        for column in (code.min(group + k, plane.columns.length - 1) for k in range(4)):
            position = plane.first + line * plane.lines.stride + column * plane.columns.stride
            (plane.buffer + line * plane.pitch)[column] = position


class _Copy:
    def __init__(self, code: Code, target: Target, itemsize: int, swapped: bool, scatter: bool) -> None:
        self._code = code
        self._itemsize = itemsize
        self._swapped = swapped
        self._scatter = scatter
        self._item = ir.IntType(8 * itemsize)
        self._widest = min(target.vector_bytes // LANE_BYTES, 2)  # the lanes of a register that it uses

    def plane(self, plane: _Plane) -> None:
        """The ways to copy are tried from the quickest on. The one that does the work sets `left` to 0."""
        code, size = self._code, self._itemsize
        first, lines, columns, buffer, pitch = plane
        repeats = (lines.stride == 0) & (columns.length * size == pitch) & (not self._scatter)
        left = code.variable(code.choose(repeats, 1, lines.length))
        if not self._swapped:
            for lanes in range(self._widest, 0, -1):
                self._transpose(plane, left, lanes)
        with code.when((columns.length < _NARROW) & (columns.length < left)):
            with code.count(columns.length) as column:
                top = first + column * columns.stride
                self._elements(top, lines.stride, buffer + column * size, pitch, code.word(left))
            left.set(0)
        with code.count(left) as line:
            start = first + line * lines.stride
            self._line(start, columns, buffer + line * pitch, is_whole=columns.length * size == pitch)
        filled = code.variable(code.choose(repeats, 1, lines.length))
        with code.repeat(lambda: filled < lines.length):
            more = code.min(filled, lines.length - filled)
            code.copy(buffer + filled * pitch, buffer, more * pitch)
            filled.set(filled + more)

    def _transpose(self, plane: _Plane, left: Variable, lanes: int) -> None:
        """The inner loop runs along the operand's memory, so that each of its cache lines is met once."""
        operand = plane.first, plane.columns.stride
        buffer = plane.buffer, plane.pitch
        if self._scatter:
            source, destination = buffer, operand
            shape = plane.lines.length, plane.columns.length
        else:
            source, destination = operand, buffer
            shape = plane.columns.length, plane.lines.length
        side = LANE_BYTES // self._itemsize
        is_dense_down = (plane.lines.stride == self._itemsize) & (left > 0)
        with self._code.when(is_dense_down & (shape[0] >= side * lanes) & (shape[1] >= side)):
            write_transpose(
                self._code, self._itemsize, source, destination, shape, lanes=lanes, rows_outermost=not self._scatter
            )
            left.set(0)

    def _line(self, first: Word, columns: _Run, buffer: Word, *, is_whole: Word) -> None:
        code, size = self._code, self._itemsize
        left = code.variable(columns.length)
        if not self._swapped:
            with code.when((columns.stride == size) & (left >= _SHORT_RUN)):
                destination, source = (first, buffer) if self._scatter else (buffer, first)
                code.copy(destination, source, left * size)
                left.set(0)
        if not self._scatter:
            with code.when((columns.stride == 0) & is_whole):  # what runs over is filled again, or is slack
                lanes = BUFFER_SLACK // size
                one = code.builder.bitcast(self._load(first), ir.VectorType(self._item, 1))
                many = code.builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))
                with code.count(left, step=lanes) as column:
                    code.builder.store(many, (buffer + column * size).pointer, align=1)
                left.set(0)
        if not self._scatter and not self._swapped:
            for step in _SHORT_STEPS:
                self._gather_every_nth(first, columns, buffer, left, step)
        self._elements(first, columns.stride, buffer, code.word(size), code.word(left))

    def _gather_every_nth(self, first: Word, columns: _Run, buffer: Word, left: Variable, step: int) -> None:
        code, size = self._code, self._itemsize
        lanes = LANE_BYTES * self._widest // size
        with code.when((columns.stride == step * size) & (left >= lanes)):
            with code.count(left, step=lanes) as group:
                column = code.min(group, left - lanes)
                vector = every_nth(code, first + column * step * size, self._item, lanes, step)
                code.builder.store(vector, (buffer + column * size).pointer, align=1)
            left.set(0)

    def _elements(self, first: Word, stride: Word, buffer: Word, buffer_stride: Word, count: Word) -> None:
        code = self._code
        done = code.variable(0)
        for group in (4, 1):
            with code.count(count - group + 1, start=code.word(done), step=group) as start:
                for index in (start + k for k in range(group)):
                    places = first + index * stride, buffer + index * buffer_stride
                    destination, source = places if self._scatter else reversed(places)
                    code.builder.store(self._load(source), destination.pointer, align=1)
                done.set(start + group)

    def _load(self, address: Word) -> ir.Value:
        value = self._code.builder.load(address.pointer, typ=self._item, align=1)
        return self._code.intrinsic(f"llvm.bswap.{self._item}", self._item, value) if self._swapped else value
