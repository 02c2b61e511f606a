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
    unsigned,
)
from opwright.backends.ascend.rewrites.memory import StaticMemory
from opwright.chips import Chip
from opwright.dtypes import DType
from opwright.ir.indexed import Table
from opwright.ir.lengths import Lengths
from opwright.ir.node import Node, Reduce, Reindex, Routine, Temporary
from opwright.ir.program import Program
from opwright.ir.routines import Order
from opwright.ir.symbols import Onto
from opwright.plan.arguments import with_arguments_placed
from opwright.plan.reshapes import with_reshapes_placed, writing_through_reshapes
from opwright.plan.reuse import with_equal_joins_last, with_temporaries_reused


def for_kernels(program: Program, lengths: Lengths, row: Mapping[str, DType], chip: Chip) -> Program:
    """`row` has the dtype in which each output is stored."""
    if not lengths.has_ranks:  # so it has no reshape, index or routine
        return _in_kernel_dtypes(unsigned.with_signed_dtypes(program), lengths)
    hopeful = _with_ranks(program, lengths, row, chip, fuses=True)
    return _with_ranks(program, lengths, row, chip, fuses=False) if products.rounds_weights(hopeful) else hopeful


def _with_ranks(program: Program, lengths: Lengths, row: Mapping[str, DType], chip: Chip, *, fuses: bool) -> Program:
    program = _with_sums_settled(counts.at_capacity(program, lengths), lengths)
    memory = StaticMemory(lengths, {store.name: row.get(store.name) == store.dtype for store in program.stores})
    program = unsigned.with_signed_dtypes(program)
    updated = {store.name for store in program.stores if store.in_place}
    program = joins.with_last_axis_stacks_selected(joins.with_updates_joined(program, lengths), lengths)
    program = with_equal_joins_last(with_reshapes_placed(program, memory), lengths.are_equal)
    program = products.with_products_on_the_cube(program, lengths, fuses=fuses)
    ranks = {node: len(lengths.of(node.of)) for node in program.nodes if isinstance(node, Order)}
    program = indices.with_picks(routines.with_float_keys(program, ranks), lengths, chip)
    program = rows.with_axes_kept(with_reshapes_placed(_in_kernel_dtypes(program, lengths), memory), lengths, memory)
    program = writing_through_reshapes(with_temporaries_reused(program), memory, updated)
    program = with_temporaries_reused(with_arguments_placed(program, memory, updated))
    return attention.with_attention_fused(program, lengths, memory)


def _with_sums_settled(program: Program, lengths: Lengths) -> Program:
    """The fuser drops a gradient's sum that has one term. What reads that from memory must still find it there."""

    def is_sum(node: Node) -> bool:
        return isinstance(node, Reduce) and isinstance(node.axes, Onto)

    def rule(old: Node, new: Node) -> Node:
        if is_sum(new) and lengths.are_equal(new.shape, new.sources[0].shape):
            return new.sources[0]
        if isinstance(new, Reindex | Table | Routine):
            return new.with_sources(Temporary(x.dtype, x) if is_sum(x) else x for x in new.sources)
        return new

    return program.rewritten(rule)


def _in_kernel_dtypes(program: Program, lengths: Lengths) -> Program:
    return routines.with_kernel_dtypes(int32.with_indices_in_int32(program, lengths))
