"""Keeps a stack along the last axis from being written element by element."""

from opwright.dtypes import int64
from opwright.ir.lengths import Lengths
from opwright.ir.node import Join, Node, Position, stretched, where
from opwright.ir.program import Program

_MOST_PARTS = 4


def with_last_axis_stacks_selected(program: Program, lengths: Lengths) -> Program:
    """Each part is broadcast along that axis, and a lane takes the one that its position names."""

    def rule(_: Node, new: Node) -> Node:
        if not isinstance(new, Join) or len(new.parts) > _MOST_PARTS:
            return new
        rank = len(lengths.of(new.shape))
        is_last = rank > 1 and lengths.axes(new.shape, (new.cut.axis,)) == [rank - 1]
        if not is_last or any(lengths.of(shape)[-1] != 1 for shape in new.cut.shapes):
            return new
        position, value = Position(int64, new.shape, (rank - 1,)), new.parts[-1]
        for place, part in reversed(list(enumerate(new.parts[:-1]))):
            value = where(position <= place, part, value)
        return stretched(value, new.shape)

    return program.rewritten(rule)
