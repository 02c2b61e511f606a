"""The rewrites in their order."""

from collections.abc import Mapping

from opwright.backends.ascend.rewrites import (
    attention,
    counts,
    indices,
    int32,
    joins,
    products,
    routines,
    rows,
    sort_keys,
    unsigned,
)
from opwright.backends.ascend.rewrites.memory import StaticMemory
from opwright.chips import Chip
from opwright.dtypes import DType
from opwright.ir.indexed import Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import Node, Reduce, Reindex, Routine, Temporary
from opwright.ir.program import Program
from opwright.ir.symbols import Onto
from opwright.plan.arguments import with_arguments_placed
from opwright.plan.reshapes import with_reshapes_placed, writing_through_reshapes
from opwright.plan.reuse import with_equal_joins_last, with_temporaries_reused


def for_kernels(program: Program, lengths: Lengths, row: Mapping[str, DType], chip: Chip) -> Program:
    """The program in the nodes that have kernels. `row` has the dtype in which each output is stored."""
    if not lengths.has_ranks:  # so it has no reshape, index or routine
        return _in_kernel_dtypes(unsigned.with_signed_dtypes(program), lengths)
    fused = _with_ranks(program, lengths, row, chip, fuses=True)
    if products.rounds_weights(fused):  # a softmax was given 16 bits for an attention that did not fuse
        return _with_ranks(program, lengths, row, chip, fuses=False)
    return fused


def _with_ranks(program: Program, lengths: Lengths, row: Mapping[str, DType], chip: Chip, *, fuses: bool) -> Program:
    program = counts.at_capacity(program, lengths)
    program = _with_gradient_sums_placed(program, lengths)
    memory = StaticMemory(lengths, {store.name: row.get(store.name) == store.dtype for store in program.stores})
    updated = {store.name for store in program.stores if store.in_place}
    program = unsigned.with_signed_dtypes(program)
    program = joins.with_updates_joined(program, lengths)
    program = joins.with_last_axis_stacks_selected(program, lengths)
    program = with_reshapes_placed(program, memory)
    program = with_equal_joins_last(program, lengths.are_equal)
    program = products.with_products_on_the_cube(program, lengths, fuses=fuses)
    program = sort_keys.with_float_keys(program, lengths)
    program = indices.with_picks(program, lengths, chip)
    program = _in_kernel_dtypes(program, lengths)
    program = with_reshapes_placed(program, memory)
    program = rows.with_axes_kept(program, lengths, memory)
    program = with_temporaries_reused(program)
    program = writing_through_reshapes(program, memory, updated)
    program = with_arguments_placed(program, memory, updated)
    program = with_temporaries_reused(program)
    return attention.with_attention_fused(program, lengths, memory)


def _with_gradient_sums_placed(program: Program, lengths: Lengths) -> Program:
    """Drops a gradient's sum that always has one term, and stores any other that is read from memory.

    The fuser drops such a sum where it has one term, and what reads it from memory must still find it there.
    """

    def is_sum(node: Node) -> bool:
        return isinstance(node, Reduce) and isinstance(node.axes, Onto)

    def rule(_: Node, new: Node) -> Node:
        if is_sum(new) and lengths.are_equal(new.shape, new.sources[0].shape):
            return new.sources[0]
        if isinstance(new, Reindex | Table | Routine):
            return new.with_sources(Temporary(x.dtype, x) if is_sum(x) else x for x in new.sources)
        return new

    return program.rewritten(rule)


def _in_kernel_dtypes(program: Program, lengths: Lengths) -> Program:
    return routines.with_kernel_dtypes(int32.with_indices_in_int32(program, lengths))
