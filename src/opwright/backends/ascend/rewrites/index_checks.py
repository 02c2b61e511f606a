"""Moves the check of each index to where the index is used."""

from dataclasses import replace

from opwright import dtypes
from opwright.backends.ascend.lowering.doubles import known_to_host
from opwright.backends.ascend.rewrites.nodes import (
    CHECKED,
    WITHIN,
    is_op,
)
from opwright.dtypes import int64, uint64
from opwright.ir import sizes
from opwright.ir.indexed import InRange
from opwright.ir.lengths import Lengths
from opwright.ir.node import (
    Apply,
    Constant,
    Extent,
    Node,
    Position,
    apply,
    constant,
)
from opwright.ir.program import Program, Requirement
from opwright.ir.walks import beneath


def with_checks_inline(program: Program, lengths: Lengths) -> Program:
    """An index is checked by the pass that uses it, or by the host, or not at all if it is a position that must fit."""
    known = known_to_host(program)
    required: list[Requirement] = []

    def fits(index: Node, length: Node) -> bool:
        position = beneath(index)[0]
        if not (isinstance(position, Position) and isinstance(length, Extent)):
            return False
        return sizes.is_at_most(lengths.count(position), lengths.count(length))

    def checked(index: Node, check: InRange) -> Node:
        length = check.axis
        may_be_negative = False
        match index:
            case Apply(op="where", args=(_, Apply(op="add", args=(given, _)), same)) if given is same:
                if check.counts_from_end:
                    index = given
                    may_be_negative = True
        if fits(index, length):
            return index
        if index not in known:
            return Apply(int64, CHECKED, (index, length, constant(may_be_negative, dtypes.bool_)))
        least = -length * int(may_be_negative)
        required.append(Requirement((index < length) & (index >= least), "an index within its axis"))
        return apply("remainder", index, length)

    def rule(_: Node, new: Node) -> Node:
        match new:
            case Apply(op="add", args=(index, InRange() as check)):
                return checked(index, check)
            case Apply(
                op="minimum",
                args=(Apply(op="maximum", args=(index, Constant(value=0))), Apply(op="subtract", args=(length, one))),
            ) if one is constant(1, int64) and fits(index, length):
                return index
            case Apply(op="cast", args=(Apply(op="minimum", args=(offset, last)) as held,)) if held.dtype == uint64:
                if is_op(offset, "cast") and is_op(last, "cast") and offset.sources[0].dtype == int64:
                    return Apply(int64, WITHIN, (offset.sources[0], last.sources[0]))
        return new

    program = program.rewritten(rule)
    return replace(program, requirements=(*program.requirements, *required))
