"""The native code that walks a plan: it cuts kernels into blocks, pieces and tiles, and shares them among threads."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import NamedTuple

from llvmlite import ir

from opwright.backends.cpu.host_program import write_interpreter
from opwright.backends.cpu.records import (
    FreshRecord,
    KernelRecord,
    LoopRecord,
    MovingRecord,
    OperandRecord,
    PlanRecord,
    Space,
    SpanRecord,
)
from opwright.backends.cpu.routine_runner import write_routine_runner
from opwright.backends.cpu.tasks import (
    WORK_PER_THREAD,
    address_of,
    default_float_mode,
    team_for,
    watch_for,
    write_with_memory,
)
from opwright.native import jit, threads
from opwright.native.interrupts import Watch
from opwright.native.llvm_builder import WORD_BYTES, Code, Record, View, Word, words
from opwright.native.pool import write_pool
from opwright.native.target import Target

_BLOCKS_PER_THREAD = 4  # with fewer, threads share each block instead
_HOLD_GIL_BELOW = 2048  # elements; for fewer, winning the GIL back could take far longer than the work
_HUGE_PAGE = 2**21
_MADV_HUGEPAGE = 14
_MAGNITUDE = 2**63 - 1  # the bits of a float64 without its sign
_MAY_OVERFLOW = (1023 + 127) << 52  # those of 2^127. Any sum that is not finite as a float32 has more.


class _Job(Record):
    """A kernel that is running."""

    _fields_ = words(
        *("table", "kernel", "addresses", "workspace", "scalars", "watch"),
        *("inner_blocks", "inner_tiles", "tiles", "piece_tiles", "pieces", "block_team"),
    )


class _Visit(Record):
    """A loop that is running on a block, which has `rows` of the inner rows from the `first` on."""

    _fields_ = words("job", "loop", "outer_row", "first", "rows", "results", "partial", "kept")


class Entries(NamedTuple):
    run: int  # (table, the plan's offset in it, addresses, scalars). It needs the GIL, and gives 0 if it raises.
    interpret: int


@functools.cache
def entries() -> Entries:
    return Entries(**jit.load("driver", write_driver, Entries._fields, {"pool": ctypes.addressof(threads.pool)}))


def write_driver(target: Target) -> ir.Module:
    module = ir.Module()
    write_pool(module, target)
    write_interpreter(module)
    _write_piece(Code(module, "piece_in", 3), target)
    write_with_memory(Code(module, "piece", 2), "piece_in", _piece_bytes)
    _write_block(Code(module, "block_in", 3))
    write_with_memory(Code(module, "block", 2), "block_in", _block_bytes)
    write_routine_runner(module, target)
    _write_run(Code(module, "run", 4), target)
    return module


def _write_run(code: Code, target: Target) -> None:
    table, offset, addresses, scalars = code.arguments
    plan = PlanRecord.at(table + offset)
    workspace = code.variable(0)
    with code.when(plan.workspace_bytes):
        workspace.set(code.call("PyMem_RawMalloc", plan.workspace_bytes))
        with code.when(workspace == 0):
            code.ret(code.call("PyErr_NoMemory"))
    if "linux" in target.triple:
        _ask_for_huge_pages(code, code.word(workspace), plan.workspace_bytes)
        with code.count(plan.fresh_count) as index:
            fresh = FreshRecord.at(table + plan.fresh, index)
            _ask_for_huge_pages(code, addresses[fresh.source], fresh.size)

    watch = code.local(Watch, thread_state=0, stopped=0, credit=0, last_look=0)
    with code.when(plan.elements >= _HOLD_GIL_BELOW):
        watch.caller = code.call("pthread_self")
        watch.thread_state = code.call("PyEval_SaveThread")
    job = code.local(_Job, table=table, addresses=addresses, workspace=workspace, scalars=scalars)
    moved = code.stack(plan.most_moving * WORD_BYTES)
    with code.count(plan.span_count) as index:
        _run_span(code, job, SpanRecord.at(table + plan.spans, index), addresses, moved, watch)
    with code.when(watch.thread_state):
        code.call("PyEval_RestoreThread", watch.thread_state)
    with code.when(workspace):
        code.call("PyMem_RawFree", workspace)
    code.ret(watch.stopped == 0)


def _run_span(code: Code, job: View, span: View, addresses: Word, moved: Word, watch: View) -> None:
    job.addresses = code.choose(span.moving_count, moved, addresses)
    with code.count(span.runs) as run, code.count(span.run_length, step=span.block_rows) as start:
        row = code.choose(span.is_reversed, span.run_length - 1 - start, run * span.run_length + start)
        with code.count(span.moving_count) as index:
            moving = MovingRecord.at(job.table + span.moving, index)
            address = code.variable(address_of(code, moving.source, addresses, job.workspace))
            rest = code.variable(row)
            with code.count(moving.rank) as axis:
                length, stride = ((job.table + moving.axes)[2 * axis + k] for k in (0, 1))
                address.set(address + rest % length * stride)
                rest.set(rest // length)
            moved[index] = address
        kernels = job.table + code.choose(start + span.block_rows > span.run_length, span.last_kernels, span.kernels)
        with code.count(span.kernel_count) as index, code.when(watch.stopped == 0):
            kernel = KernelRecord.at(kernels, index)
            with code.when((span.moving_count != 0) & (watch.thread_state != 0) & kernel.interruptible):
                code.call("poll_watch", watch.address, WORK_PER_THREAD)
            with code.either(kernel.routine) as (routine, loops):
                with routine:
                    code.call("routine", job.table, kernel.address, job.addresses, job.workspace, watch.address)
                with loops:
                    _run_kernel(code, job, kernel, watch)


def _run_kernel(code: Code, job: View, kernel: View, watch: View) -> None:
    job.kernel = kernel.address
    job.inner_blocks = code.ceil_div(kernel.rows, kernel.block_rows)
    job.inner_tiles = code.max(code.ceil_div(kernel.length, kernel.tile_length), 1)  # an empty row gives its identity
    job.tiles = kernel.outer_length * job.inner_tiles
    job.piece_tiles = code.ceil_div(job.tiles, kernel.most_pieces)
    job.pieces = code.ceil_div(job.tiles, job.piece_tiles)

    blocks = kernel.outer_rows * job.inner_blocks
    work = kernel.outer_rows * kernel.rows * kernel.outer_length * kernel.length * code.min(kernel.cost, 2**14)
    job.watch = watch_for(code, kernel, watch, work)
    team = code.choose(kernel.serial, 1, team_for(code, work))
    by_block = ((job.pieces < team) | (blocks >= _BLOCKS_PER_THREAD * team)) & (blocks > 1)
    job.block_team = code.choose(by_block, 1, team)
    code.call("parallel", code.address_of("block"), job.address, blocks, code.choose(by_block, team, 1), job.watch)


def _ask_for_huge_pages(code: Code, start: Word, size: Word) -> None:
    """Faulting in small pages takes several times as long as computing what goes in them, and PyTorch does not ask."""
    with code.when(size >= 2 * _HUGE_PAGE):
        first = code.ceil_div(start, _HUGE_PAGE) * _HUGE_PAGE
        code.call("madvise", first, (start + size - first) // _HUGE_PAGE * _HUGE_PAGE, _MADV_HUGEPAGE)


def _block_bytes(job_address: Word) -> Word:
    job = _Job.at(job_address)
    kernel = KernelRecord.at(job.kernel)
    return kernel.kept_bytes + kernel.slot_count * kernel.slot_bytes * job.pieces


def _piece_bytes(visit_address: Word) -> Word:
    return LoopRecord.at(_Visit.at(visit_address).loop).scratch_bytes


def _write_block(code: Code) -> None:
    """`block_in(job, number, memory)` gives whether the call has been stopped."""
    job_address, block, kept = code.arguments
    job = _Job.at(job_address)
    kernel = KernelRecord.at(job.kernel)
    slots = kernel.slot_count * kernel.slot_bytes
    results = kept + kernel.kept_bytes
    partial = kept + kernel.kept_bytes + slots
    first = block % job.inner_blocks * kernel.block_rows
    visit = code.local(_Visit, job=job.address, first=first, results=results, partial=partial, kept=kept)
    visit.outer_row = block // job.inner_blocks
    visit.rows = code.min(kernel.block_rows, kernel.rows - first)
    with code.count(kernel.loop_count) as index:
        loop = LoopRecord.at(job.table + kernel.loops, index)
        pieces = code.choose(loop.per_row, 1, job.pieces)
        visit.loop = loop.address
        with code.when(_is_needed(code, job, loop, visit)):
            code.call("parallel", code.address_of("piece"), visit.address, pieces, job.block_team, job.watch)
            with code.when(job.watch):
                code.ret_if(Watch.at(job.watch).field("stopped").atomic_read(), 1)
            with code.when(loop.fold), code.count(pieces - 1) as piece:
                further = partial + piece * slots + loop.first_slot
                code.call(loop.fold, results + loop.first_slot, further, kernel.slot_bytes, visit.rows)
    code.ret()


def _is_needed(code: Code, job: View, loop: View, visit: View) -> Word:
    """Whether the loop must run on this block. One with fallback sums runs only if a sum that it watches overflows."""
    is_needed = code.variable(loop.watched_count == 0)
    with code.count(loop.watched_count) as index, code.count(visit.rows) as row:
        bits = (visit.results + (job.table + loop.watched_slots)[index])[row]
        is_needed.set(is_needed | ((bits & _MAGNITUDE) >= _MAY_OVERFLOW))
    return code.word(is_needed)


def _write_piece(code: Code, target: Target) -> None:
    """`piece_in(visit, number, scratch)` gives whether the call has been stopped."""
    visit_address, piece, scratch = code.arguments
    visit = _Visit.at(visit_address)
    job = _Job.at(visit.job)
    loop = LoopRecord.at(visit.loop)
    kernel = KernelRecord.at(job.kernel)
    pointers = code.stack(2 * loop.operand_count * WORD_BYTES)
    outer = code.stack(kernel.outer_rank * WORD_BYTES)
    spaces = code.stack(len(Space) * WORD_BYTES) + len(Space) * WORD_BYTES
    own_slots = visit.partial + (piece - 1) * kernel.slot_count * kernel.slot_bytes
    spaces[Space.NOWHERE] = 0
    spaces[Space.WORKSPACE] = job.workspace
    spaces[Space.KEPT] = visit.kept
    spaces[Space.RESULTS] = visit.results
    spaces[Space.PARTIAL] = code.choose(piece, own_slots, visit.results)

    begin = piece * job.piece_tiles
    end = code.choose(loop.per_row, 1, code.min(begin + job.piece_tiles, job.tiles))
    with code.count(end, start=begin) as number:
        start = code.variable(number * kernel.tile_length)
        outer_number = code.variable(visit.outer_row)
        with code.when(kernel.outer_length > 1):
            start.set(number % job.inner_tiles * kernel.tile_length)
            outer_number.set(visit.outer_row * kernel.outer_length + number // job.inner_tiles)
        with code.count(kernel.outer_rank) as axis:
            outer_length = (job.table + kernel.outer_lengths)[axis]
            outer[axis] = outer_number % outer_length
            outer_number.set(outer_number // outer_length)
        length = code.choose(loop.per_row, 1, code.min(kernel.tile_length, kernel.length - start))
        with code.when(job.watch):
            code.ret_if(code.call("poll_watch", job.watch, visit.rows * length * kernel.cost), 1)
        with default_float_mode(code, target):
            _Tile(code, visit, spaces, outer, scratch, code.word(start), length).run(pointers, number > begin)
    code.ret()


class _Tile:
    """`length` elements of each of a block's rows, from `start` on, at the indices `outer` of the outer axes."""

    def __init__(
        self, code: Code, visit: View, spaces: Word, outer: Word, scratch: Word, start: Word, length: Word
    ) -> None:
        self._code = code
        self._visit = visit
        self._job = _Job.at(visit.job)
        self._loop = LoopRecord.at(visit.loop)
        self._kernel = KernelRecord.at(self._job.kernel)
        self._spaces = spaces
        self._outer = outer
        self._scratch = scratch
        self._start = start
        across = self._loop.across
        self._line = code.choose(across, start, visit.first)
        self._lines = code.choose(across, length, visit.rows)
        self._column = code.choose(across, visit.first, start)
        self._width = code.choose(across, visit.rows, length)

    def run(self, pointers: Word, is_further: Word) -> None:
        code, loop = self._code, self._loop
        with self._operands(loop.operand_count) as (index, operand):
            row = code.choose(operand.source <= Space.RESULTS, 0, self._visit.first)
            base = self._base(operand)
            pointers[2 * index] = base + row * operand.row_stride + self._start * operand.stride
            pointers[2 * index + 1] = code.choose(loop.across, operand.stride, operand.row_stride)
            with code.when(operand.gather | operand.scatter):
                pointers[2 * index] = self._scratch + operand.buffer
                pointers[2 * index + 1] = self._width * operand.itemsize
                with code.when(operand.gather):
                    self._copy(operand.gather, operand, base)
        joins = self._kernel.joins_lines
        lines = code.choose(joins, 1, self._lines)
        width = self._width * code.choose(joins, self._lines, 1)
        code.call(loop.body, pointers, self._job.scalars, lines, width, loop.lines_at_once, is_further)
        count = code.choose(loop.scratch_bytes, loop.operand_count, 0)
        with self._operands(count) as (_, operand), code.when(operand.scatter):
            self._copy(operand.scatter, operand, self._base(operand))

    @contextlib.contextmanager
    def _operands(self, count: Word) -> Iterator[tuple[Word, View]]:
        with self._code.count(count) as index:
            yield index, OperandRecord.at(self._job.table + self._loop.operands, index)

    def _base(self, operand: View) -> Word:
        """The address of the operand's first inner element."""
        code = self._code
        address = code.variable(code.choose(operand.source < 0, self._spaces, self._job.addresses)[operand.source])
        with code.count(code.choose(operand.source <= Space.RESULTS, 0, self._kernel.outer_rank)) as axis:
            address.set(address + self._outer[axis] * (self._job.table + operand.outer_strides)[axis])
        return address + operand.offset

    def _copy(self, function: Word, operand: View, base: Word) -> None:
        tile = self._line, self._lines, self._column, self._width
        self._code.call(function, self._job.table, operand.inner_axes, base, *tile, self._scratch + operand.buffer)
