"""Gives each routine, table and loop the tensors in memory that it needs."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from opwright.ir.indexed import Scatter, Table
from opwright.ir.loops import Loop
from opwright.ir.node import Apply, Blank, Node, Routine, Temporary, beneath_widening, stretched
from opwright.ir.program import Program, Store
from opwright.ir.routines import Contract, Scan
from opwright.ir.walks import TENSORS
from opwright.plan.accesses import Access, access_of
from opwright.plan.memory import Placing


def with_arguments_placed(program: Program, memory: Placing, overwriting: Container[str]) -> Program:
    """Runs after the reshapes are placed. A routine or a scatter fills an output itself if that is dense."""

    def dense(node: Node) -> Node:
        is_there = node in TENSORS and memory.is_dense(access_of(node))
        return node if is_there else Temporary(node.dtype, node)

    def rule(old: Node, new: Node) -> Node:
        match new:
            case Scan(args=(terms,)):
                return new.with_sources([dense(beneath_widening(stretched(terms, new.of)))])
            case Contract():  # a factor may have become a formula since, as the reshape of a small pool does
                return new.with_sources(x if x in TENSORS else Temporary(x.dtype, x) for x in new.args)
            case Table() | Routine():
                return new.with_sources(map(dense, new.args))
            case Loop():  # no part of the state may change while another's next value still needs it
                return new.with_sources([*new.state, *(Temporary(x.dtype, x) for x in new.next_state), *new.collected])
        return new

    placed = program.rewritten(rule)
    uses = Counter(source for node in placed.nodes for source in node.sources)
    uses.update(store.value for store in placed.stores)

    def written(store: Store) -> Store:
        value = store.value
        if beneath_widening(value).dtype == store.dtype and uses[value] == 1:
            value = beneath_widening(value)
        if not isinstance(value, Routine | Scatter):
            return store
        is_only_use = uses[value] == 1 and value.dtype == store.dtype
        is_direct = is_only_use and not overwriting and memory.is_dense(Access(store))
        return replace(store, value=value if is_direct else copied(value))

    return replace(placed, stores=tuple(map(written, placed.stores)))


def copied(value: Node) -> Node:
    """An output with this value is written by a map, and not by the routine or the scatter itself."""
    return Apply(value.dtype, "stretched", (value, Blank(value.dtype, 0.0, value.shape)))
