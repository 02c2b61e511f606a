"""Moves a block of a matrix between a dense buffer and a tensor in which its lines and columns may lie anywhere.

The offset of each line and of each column is listed first, so the axes of a convolution need no code of their own.
"""

from collections.abc import Sequence

from llvmlite import ir

from opwright import dtypes
from opwright.backends.cpu.records import AxesRecord
from opwright.backends.cpu.transposes import every_nth, shuffled
from opwright.backends.cpu.vectors import Vectors, stored_dtype
from opwright.dtypes import DType
from opwright.native.llvm_builder import WORD_BYTES, Code, Word
from opwright.native.target import Target

LIST_SLACK = 16  # offsets after the end of a list
_LISTED = 8  # offsets at a time
_LEAST_RUN = 3  # of neighbouring elements, for a vector's load to pay


def write_listing(module: ir.Module, target: Target) -> None:
    """Adds `list(table, axes, first, count, offsets)`. The last offset is repeated to fill a vector after them."""
    code = Code(module, "list", 5)
    v = Vectors(code, target)
    table, record, first, count, offsets = code.arguments
    axes = table + AxesRecord.at(record).axes
    rank = AxesRecord.at(record).rank
    done = code.variable(0)
    with code.repeat(lambda: done < count):
        rest = code.variable(first + done)
        start = code.variable(0)
        run = code.min(axes[0] - rest % axes[0], count - done)
        with code.count(rank) as axis:
            start.set(start + rest % axes[2 * axis] * axes[2 * axis + 1])
            rest.set(rest // axes[2 * axis])
        stride = axes[1]
        place = offsets + done * WORD_BYTES
        steps = v.builder.mul(v.counted(code.value(0), _LISTED), v.spread(stride.value, _LISTED))
        with code.count(run, step=_LISTED) as index:
            found = v.builder.add(v.spread((start + index * stride).value, _LISTED), steps)
            v.store(place + index * WORD_BYTES, found, dtypes.int64)
        done.set(done + run)
    last = offsets[count - 1]
    with code.count(LIST_SLACK) as index:
        offsets[count + index] = last
    code.ret()


class _Mover:
    """Writes a function of (base, line offsets, lines, column offsets, columns, buffer, pitch in bytes)."""

    def __init__(self, module: ir.Module, name: str, target: Target, stored: DType, dtype: DType) -> None:
        self.code = Code(module, name, 7)
        self.v = Vectors(self.code, target)
        self.stored = stored
        self.dtype = dtype
        self.lanes = target.vector_bytes // dtype.itemsize
        arguments = self.code.arguments
        self.base, self.line_offsets, self.lines, self.offsets, self.columns, self.buffer, self.pitch = arguments

    def run_at(self, offsets: Word, place: Word, step: int = 1) -> Word:
        """How many of the listed elements from `place` on lie `step` elements apart, up to a vector's worth."""
        v, b = self.v, self.v.builder
        found = v.load(offsets + place * WORD_BYTES, dtypes.int64, self.lanes)
        steps = found.type([lane * step * self.stored.itemsize for lane in range(self.lanes)])
        differing = b.icmp_signed("!=", found, b.add(v.broadcast(found, self.lanes), steps))
        word = b.zext(b.bitcast(differing, ir.IntType(self.lanes)), ir.IntType(64))
        return Word(self.code, b.cttz(b.or_(word, word.type(1 << self.lanes)), ir.IntType(1)(0)))

    def element(self, line: Word, column: Word) -> Word:
        return self.base + self.line_offsets[line] + self.offsets[column]

    def slot(self, line: Word, column: Word) -> Word:
        return self.buffer + line * self.pitch + column * self.dtype.itemsize


def write_pack(module: ir.Module, name: str, target: Target, stored: DType, dtype: DType) -> None:
    """Adds a function that fills the buffer.

    It may write up to a vector past the end of each line, so the pitch must allow for that.
    """
    m = _Mover(module, name, target, stored, dtype)
    code, v = m.code, m.v
    column = code.variable(0)
    with code.repeat(lambda: column < m.columns):
        first = code.word(column)
        run = m.run_at(m.offsets, column)
        lie_across = (run < m.lanes) & (m.run_at(m.line_offsets, code.word(0)) == m.lanes)
        with code.either((run >= _LEAST_RUN) & (lie_across == 0)) as (together, apart):
            with together:
                start = m.base + m.offsets[first]
                for is_whole in (True, False):
                    with code.when((run == m.lanes) == is_whole), code.count(m.lines) as line:
                        vector = v.load(start + m.line_offsets[line], stored, m.lanes, None if is_whole else run)
                        v.store(m.slot(line, first), v.convert(vector, stored, dtype), dtype)
                column.set(first + run)
            with apart:
                with code.either(m.run_at(m.offsets, first, step=2) == m.lanes) as (alternate, others):
                    with alternate, code.count(m.lines) as line:
                        bits = every_nth(code, m.element(line, first), ir.IntType(8 * stored.itemsize), m.lanes, 2)
                        kind = stored_dtype(stored)
                        v.store(m.slot(line, first), v.convert(v.reinterpret(bits, kind), kind, dtype), dtype)
                    with others:
                        _pack_columns(m, first)
                column.set(first + m.lanes)
    code.ret()


def _pack_columns(m: _Mover, first: Word) -> None:
    """Packs a vector's worth of columns. They are transposed in registers wherever enough lines lie side by side."""
    code, v = m.code, m.v
    line = code.variable(0)
    with code.repeat(lambda: line < m.lines):
        top = code.word(line)
        with code.either(m.run_at(m.line_offsets, top) == m.lanes) as (square, single):
            with square:
                loads = (v.load(m.element(top, first + k), m.stored, m.lanes) for k in range(m.lanes))
                for k, vector in enumerate(_transposed(v, [v.convert(each, m.stored, m.dtype) for each in loads])):
                    v.store(m.slot(top + k, first), vector, m.dtype)
                line.set(top + m.lanes)
            with single:
                vector = v.gathered([m.element(top, first + k) for k in range(m.lanes)], m.stored)
                v.store(m.slot(top, first), v.convert(vector, m.stored, m.dtype), m.dtype)
                line.set(top + 1)


def write_unpack(module: ir.Module, name: str, target: Target, dtype: DType) -> None:
    m = _Mover(module, name, target, dtype, dtype)
    code, v = m.code, m.v
    column = code.variable(0)
    with code.repeat(lambda: column < m.columns):
        first = code.word(column)
        run = m.run_at(m.offsets, column)
        for lanes, live, fits in (
            (m.lanes, None, run == m.lanes),
            (m.lanes, run, (run > 1) & (run < m.lanes)),
            (1, None, run == 1),
        ):
            with code.when(fits), code.count(m.lines) as line:
                v.store(m.element(line, first), v.load(m.slot(line, first), dtype, lanes), dtype, live)
        column.set(first + run)
    code.ret()


def _transposed(v: Vectors, vectors: Sequence[ir.Value]) -> Sequence[ir.Value]:
    """Each round swaps the blocks that lie off the diagonal, at one size of block."""
    rows = list(vectors)
    count = len(rows)
    for size in (1 << power for power in range(count.bit_length() - 1)):
        lower = [k + count - size if k & size else k for k in range(count)]
        upper = [k + count if k & size else k + size for k in range(count)]
        for row in range(count):
            if not row & size:
                first, second = rows[row], rows[row + size]
                rows[row] = shuffled(v.code, first, second, lower)
                rows[row + size] = shuffled(v.code, first, second, upper)
    return rows
