"""The plan of a call as native code reads it, and the sizes by which work is divided.

A step views its domain as `rows` rows of `length` elements, with the reduced axes along the rows. Short rows are taken
in blocks that fill a tile. A long row is cut into pieces, and a piece into tiles. The cuts of a reduction depend on the
shape alone, and partial results are combined in order, so no layout or thread count changes a sum.

A loop's code runs along lines of consecutive elements. A line is part of a row or, in a step that goes `across`, one
element of each row in a block.
"""

from opwright.native.llvm_builder import WORD_BYTES, Record, words

TILE = 4096  # elements that a loop is given at once, if it reduces or has a strided operand
PLACES = 256  # the most rows in a block, and the most pieces in a row
SLOT_BYTES = PLACES * WORD_BYTES  # a slot holds one reduction's results for those, as float64 or int64
BUFFER_SLACK = 64  # bytes that filling a buffer may run over
NOWHERE, STACK = -1, -2  # the address 0, and the space in which a block keeps values between its loops


class OperandRecord(Record):
    _fields_ = words(
        "source",  # its place among the call's addresses, or NOWHERE or STACK
        "offset",  # in bytes from that address
        "itemsize",
        "pitch",  # the bytes from one line to the next, if it has no buffer
        "fresh",  # whether it is dense and only written, and so may not be mapped yet
        "gather",  # for an input whose lines are not dense, the function that copies a tile of it to its buffer
        "scatter",  # the same for an output, the other way
        "buffer",  # the buffer's offset in the loop's scratch space
        "rank",  # at least 2
        "dims",  # an extent and a stride in bytes for each dimension, innermost first
    )


class LoopRecord(Record):
    _fields_ = words(
        "body",  # (each operand's address and pitch, scalars, earlier results, results, lines, width, is further)
        "fold",  # (results, further results, rows), or 0 if the loop reduces nothing
        "over_rows",  # whether its elements are the step's rows
        "operands",
        "operand_count",
        "scratch_bytes",
    )


class StepRecord(Record):
    _fields_ = words(
        "rows",
        "length",
        "across",
        "block_rows",
        "loops",
        "loop_count",
        "slot_count",
        "kept_bytes",
        "elements_per_thread",
    )


class PlanRecord(Record):
    _fields_ = words(
        "guard",  # (scalars): 0, or 1 more than the place of the first requirement that fails
        "steps",
        "step_count",
    )
