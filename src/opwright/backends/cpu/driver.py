"""The native code that walks a plan: it cuts steps into blocks, pieces and tiles, and shares them among threads."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

from llvmlite import ir

from opwright.backends.cpu.records import (
    PLACES,
    SLOT_BYTES,
    STACK,
    TILE,
    LoopRecord,
    OperandRecord,
    PlanRecord,
    StepRecord,
)
from opwright.native import jit, threads
from opwright.native.llvm_builder import WORD_BYTES, Code, Record, View, Word, words
from opwright.native.pool import pool_of, write_pool
from opwright.native.target import Target

_BLOCKS_PER_THREAD = 4  # with fewer, threads share each row instead
_ACROSS_PIECES = 16  # the most for one block, each of which has a set of slots
_ACROSS_BLOCKS = 64  # with this many, rows that go side by side are not cut into pieces
_HUGE_PAGE = 2**21
_MADV_HUGEPAGE = 14
_DEFAULT_MXCSR = 0x1F80


class _Job(Record):
    """A step that is running."""

    _fields_ = words("step", "addresses", "scalars", "length", "piece_length", "pieces", "row_team")


class _Pass(Record):
    """A loop that is running on `rows` rows from the `first` on, which have `length` elements each."""

    _fields_ = words("job", "loop", "first", "rows", "length", "earlier", "results", "piece_bytes", "kept")


@functools.cache
def entry() -> int:
    """The address of `run(plan, addresses, scalars, length)`. A length other than 0 replaces that of the plan's row."""
    return jit.load("driver", write_driver, ["run"], {"pool": ctypes.addressof(threads.pool)}, tuned=False)["run"]


def write_driver(target: Target) -> ir.Module:
    write_pool(module := ir.Module(), target)
    _write_piece(Code(module, "piece", 2), target)
    _write_block(Code(module, "block", 2))
    _write_run(Code(module, "run", 4), target)
    return module


def _parts(total: Word, size: Word | int) -> Word:
    return (total + size - 1) // size


def _write_run(code: Code, target: Target) -> None:
    plan_address, addresses, scalars, stretched = code.arguments
    plan = PlanRecord.at(plan_address)
    with code.count(plan.step_count) as index:
        step = StepRecord.at(plan.steps, index)
        length = code.choose(stretched, stretched, step.length)
        if "linux" in target.triple:
            _ask_for_huge_pages(code, step, addresses, length)
        blocks = _parts(step.rows, step.block_rows)
        most = code.choose(step.across, code.choose(blocks < _ACROSS_BLOCKS, _ACROSS_PIECES, 1), PLACES)
        unit = code.choose(step.across, PLACES, TILE)
        piece_length = code.max(_parts(length, most * unit), 1) * unit
        pieces = code.max(_parts(length, piece_length), 1)
        team = code.min(step.rows * length // step.elements_per_thread, pool_of(code).threads)
        by_block = (pieces < team) | (blocks >= _BLOCKS_PER_THREAD * team)
        by_block = by_block & (blocks > 1)
        job = code.local(_Job, step=step.address, addresses=addresses, scalars=scalars, length=length)
        job.piece_length, job.pieces = piece_length, pieces
        job.row_team = code.choose(by_block, 1, team)
        code.call("parallel", code.address_of("block"), job.address, blocks, code.choose(by_block, team, 1))
    code.give()


def _ask_for_huge_pages(code: Code, step: View, addresses: Word, length: Word) -> None:
    """Faulting in small pages takes several times as long as computing what goes in them, and PyTorch does not ask."""
    with code.count(step.loop_count) as index:
        loop = LoopRecord.at(step.loops, index)
        with code.count(loop.operand_count) as place:
            operand = OperandRecord.at(loop.operands, place)
            size = step.rows * code.choose(loop.over_rows, 1, length) * operand.itemsize
            with code.when(operand.fresh & (size >= 2 * _HUGE_PAGE)):
                start = addresses[operand.source] + operand.offset
                first = _parts(start, _HUGE_PAGE) * _HUGE_PAGE
                code.call("madvise", first, (start + size - first) // _HUGE_PAGE * _HUGE_PAGE, _MADV_HUGEPAGE)


def _write_block(code: Code) -> None:
    job, block = _Job.at(code.arguments[0]), code.arguments[1]
    step = StepRecord.at(job.step)
    slots = step.slot_count * SLOT_BYTES
    results, partial = code.stack(slots), code.stack(slots * code.choose(step.across, job.pieces, 1))
    first, kept = block * step.block_rows, code.stack(step.kept_bytes)
    rows = code.min(step.block_rows, step.rows - first)
    with code.count(step.loop_count) as index:
        loop = LoopRecord.at(step.loops, index)
        work = code.local(_Pass, job=job.address, loop=loop.address, first=first, rows=rows, earlier=results, kept=kept)
        work.length = code.choose(loop.over_rows, 1, job.length)
        work.results, work.piece_bytes = partial, code.choose(step.across, slots, WORD_BYTES)
        pieces = code.choose(loop.over_rows, 1, job.pieces)
        code.call("parallel", code.address_of("piece"), work.address, pieces, job.row_team)
        with code.when(loop.fold), code.count(pieces, start=1) as piece:
            code.call(loop.fold, results, partial + piece * work.piece_bytes, rows)
    code.give()


def _write_piece(code: Code, target: Target) -> None:
    work, piece = _Pass.at(code.arguments[0]), code.arguments[1]
    job, loop = _Job.at(work.job), LoopRecord.at(work.loop)
    step, count = StepRecord.at(job.step), loop.operand_count
    pointers, scratch = code.stack(2 * count * WORD_BYTES), code.stack(loop.scratch_bytes)
    results = code.choose(piece, work.results + piece * work.piece_bytes, work.earlier)
    across = step.across | loop.over_rows
    begin = piece * job.piece_length
    end = code.min(begin + job.piece_length, work.length)
    tile = code.choose(loop.fold | loop.scratch_bytes, code.choose(across, TILE // PLACES, TILE), job.piece_length)
    full_width = code.choose(across, step.rows, work.length)

    # An empty row still takes one turn, in which a reduction gives its identity.
    with _default_float_mode(code, target), code.count(code.max(end, 1), start=begin, step=tile) as place:
        length = code.min(tile, end - place)
        line, column = code.choose(across, place, work.first), code.choose(across, work.first, place)
        lines, width = code.choose(across, length, work.rows), code.choose(across, work.rows, length)
        at_once = code.choose(width == full_width, code.max(lines, 1), 1)

        def copy(function: Word, operand: View) -> None:
            base, buffer = _base(code, work, operand), scratch + operand.buffer
            with code.when(function), code.count(lines, step=at_once) as done:
                start, filled = (line + done) * full_width + column, done * width * operand.itemsize
                code.call(function, operand.address, base, start, at_once * width, buffer + filled)

        with code.count(count) as index:
            operand = OperandRecord.at(loop.operands, index)
            in_place = _base(code, work, operand) + line * operand.pitch + column * operand.itemsize
            buffered = operand.gather | operand.scatter
            pointers[2 * index] = code.choose(buffered, scratch + operand.buffer, in_place)
            pointers[2 * index + 1] = code.choose(buffered, width * operand.itemsize, operand.pitch)
            copy(operand.gather, operand)
        code.call(loop.body, pointers, job.scalars, work.earlier, results, lines, width, place > begin)
        with code.count(code.choose(loop.scratch_bytes, count, 0)) as index:
            operand = OperandRecord.at(loop.operands, index)
            copy(operand.scatter, operand)
    code.give()


def _base(code: Code, work: View, operand: View) -> Word:
    """The address of the first row's first element. On the stack only the block's own rows exist."""
    elsewhere = code.choose(operand.source == STACK, work.kept - work.first * operand.pitch, 0)
    address = _Job.at(work.job).addresses[code.max(operand.source, 0)]
    return code.choose(operand.source < 0, elsewhere, address) + operand.offset


@contextlib.contextmanager
def _default_float_mode(code: Code, target: Target) -> Iterator[None]:
    """Other libraries make single threads flush subnormals to 0. Our results must not depend on the thread."""
    if not target.is_x86:
        yield
        return
    saved, default = code.stack(WORD_BYTES), code.stack(WORD_BYTES)
    code.intrinsic("llvm.x86.sse.stmxcsr", ir.VoidType(), saved.pointer)
    changed = (saved.read(4) & ~0x3F) != _DEFAULT_MXCSR  # the low bits only record exceptions
    with code.when(changed):
        default[0] = _DEFAULT_MXCSR
        code.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), default.pointer)
    yield
    with code.when(changed):
        code.intrinsic("llvm.x86.sse.ldmxcsr", ir.VoidType(), saved.pointer)
