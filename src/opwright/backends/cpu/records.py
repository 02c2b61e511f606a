"""A call's plan as native code reads it: one table of words, in which a record gives another by its offset.

A kernel's domain is rows of elements, and a map's rows are simply runs of its innermost axis. The outer axes of either
are counted through. The inner rows are taken in blocks, and the inner elements of a block in tiles. Threads take
whole blocks, or else pieces of a block, which are some of its tiles. No cut depends on the number of threads, and the
pieces' results are combined in order.

A loop is the machine code of one phase. It sees a tile as lines, along which its vectors lie. A line is part of one
row or, if the loop goes `across`, has one element of each row.
"""

import enum
from collections.abc import Sequence

from opwright.backends.cpu.host_program import Table
from opwright.native.llvm_builder import Record, words

BUFFER_SLACK = 64  # bytes that filling a buffer may run over


class Space(enum.IntEnum):
    """Memory that is none of the call's tensors. From `RESULTS` down it holds only the rows of one block."""

    NOWHERE = -1  # the address 0, so that an offset is a position, or the address of a constant
    WORKSPACE = -2
    RESULTS = -3  # of the block's finished reductions, as float64 or int64
    PARTIAL = -4  # the same for the reductions that a piece is at work on
    KEPT = -5  # the values that one loop leaves for the next


class OperandRecord(Record):
    _fields_ = words(
        "source",  # its place among the call's addresses, or a `Space`
        "offset",  # in bytes from that address, as all strides are
        "itemsize",
        "outer_strides",
        "row_stride",  # 0 if it has a buffer
        "stride",  # along a row, and also 0 then
        "gather",  # for an input whose lines are not dense, the function that copies a tile of it to its buffer
        "scatter",  # the same for an output, the other way
        "buffer",  # the buffer's offset in the loop's scratch space
        "inner_axes",  # an `AxesRecord` for the lines and one for the columns, if it has a buffer
    )


class AxesRecord(Record):
    _fields_ = words("rank", "axes")  # a length and a stride for each, innermost first


def axes_fields(table: Table, axes: Sequence[tuple[int, int]]) -> dict[str, int]:
    """Adds these lengths and strides to the table, and gives the fields `rank` and `axes` that lead to them."""
    return {"rank": len(axes), "axes": table.array(word for axis in axes for word in axis)}


class LoopRecord(Record):
    _fields_ = words(
        "body",  # (each operand's address and pitch, scalars, lines, width, lines at once, has earlier results)
        "fold",  # (results, further results, bytes of a slot, rows), or 0 if the loop reduces nothing
        "first_slot",  # the offset of its reductions' results
        "across",
        "lines_at_once",  # that a group of columns goes down, if it goes across
        "per_row",  # whether it has one element for each row
        "operands",
        "operand_count",
        "scratch_bytes",
        *("watched_slots", "watched_count"),  # if it has any, it runs only on a block where one of those sums overflows
    )


class KernelRecord(Record):
    _fields_ = words(
        *("outer_lengths", "outer_rank"),  # innermost first, so that those along a row lead
        *("outer_rows", "rows", "block_rows"),
        *("outer_length", "length", "tile_length", "most_pieces"),
        "joins_lines",  # whether a tile's lines lie end to end, and are passed as one
        *("loops", "loop_count"),
        *("slot_bytes", "slot_count", "kept_bytes"),
        "cost",  # of an element, in instructions
        "interruptible",  # false from the first kernel on that overwrites an input
        "serial",  # whether one thread must take its tiles in order
        "routine",  # if it is one, the offset of its `RoutineRecord`. Then only `interruptible` counts beside this.
    )


class RoutineRecord(Record):
    _fields_ = words(
        *("operands", "operand_count"),  # of which only the source and the offset count
        "words",  # its own parameters
        "task",  # (table, words, the operands' addresses, number, scratch), or 0
        *("tasks", "cost", "scratch_bytes"),  # the last two are those of one task
        "python",  # an object to call with the addresses of the words and of the operands' addresses, or 0
        "is_needed",  # (words, the operands' addresses), which says whether to call it, or 0 if always
    )


class MovingRecord(Record):
    """An address that depends on the row at which a block begins, or on the index of a loop's turn."""

    _fields_ = words("source", "rank", "axes")  # a length and a stride for each, innermost first


class SpanRecord(Record):
    """Kernels that run once for each block of each run of rows. A loop's turn is a block of one row.

    If it has `moving` addresses, its operands' sources are places among those.
    """

    _fields_ = words(
        *("kernels", "kernel_count"),
        "last_kernels",  # for a run's last block, if that is shorter
        *("runs", "run_length", "block_rows", "is_reversed"),
        *("moving", "moving_count"),
    )


class FreshRecord(Record):
    """Dense memory that is only written, and so may not be mapped yet."""

    _fields_ = words("source", "size")


class PlanRecord(Record):
    _fields_ = words("spans", "span_count", "most_moving", "fresh", "fresh_count", "workspace_bytes", "elements")
