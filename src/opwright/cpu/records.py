"""The plan of a call as native code reads it, and the sizes by which work is divided.

A step views its domain as `rows` rows of `length` elements, with the reduced axes along the rows; an element-wise step
is one row. Short rows are taken in blocks that fill a tile. A long row is cut into pieces, and a piece into tiles. The
cuts depend on the shape alone, and partial results are combined in order, so no layout or thread count changes a sum.
"""

from opwright.cpu.words import WORD_BYTES, Record, words

TILE = 4096  # elements that a loop is given at once, if it reduces or has a strided operand
PLACES = 256  # the most rows in a block, and the most pieces in a row
SLOT_BYTES = PLACES * WORD_BYTES  # a slot holds one reduction's results for those, as float64 or int64
BUFFER_SLACK = 64  # bytes that filling a buffer may run over


class OperandRecord(Record):
    _fields_ = words(
        "source",  # its place among the call's addresses
        "itemsize",
        "fresh",  # whether it is dense and only written, and so may not be mapped yet
        "gather",  # for an input that is not dense, the function that copies a tile of it to its buffer
        "scatter",  # the same for an output, the other way
        "buffer",  # the buffer's offset in the loop's scratch space
        "rank",  # at least 2
        "dims",  # an extent and a stride in bytes for each dimension, innermost first
    )


class LoopRecord(Record):
    _fields_ = words(
        "body",  # (pointers, scalars, earlier results, results, rows, length), on dense operands
        "fold",  # (results, further results), or 0 if the loop reduces nothing
        "over_rows",  # whether its elements are the step's rows
        "operands",
        "operand_count",
        "scratch_bytes",
    )


class StepRecord(Record):
    _fields_ = words("rows", "length", "loops", "loop_count", "slot_count", "elements_per_thread")


class PlanRecord(Record):
    _fields_ = words(
        "guard",  # (scalars): 0, or 1 more than the place of the first requirement that fails
        "steps",
        "step_count",
    )
