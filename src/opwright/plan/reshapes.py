"""Decides for one call which reshapes are views, and which need their elements in memory of their own."""

from collections.abc import Container
from dataclasses import replace

from opwright.ir.cuts import on_views
from opwright.ir.node import Node, Reindex, Temporary, Update, constant, stretched
from opwright.ir.program import Program, Store
from opwright.ir.symbols import Reshape
from opwright.ir.walks import frontier
from opwright.plan.accesses import Access, access_of
from opwright.plan.memory import Placing


def with_reshapes_placed(program: Program, memory: Placing) -> Program:
    """A reshape goes to the tensors that its source reads, or else through a temporary."""

    def rule(old: Node, new: Node) -> Node:
        if not (isinstance(new, Reindex) and isinstance(new.view, Reshape)):
            return new
        moved = on_views(new.source, new.view)
        if all(memory.is_view(access_of(tensor)) for tensor in frontier([moved]) if tensor.shape):
            return stretched(moved, new.shape)
        return Reindex(new.dtype, Temporary(new.dtype, stretched(new.source, new.view.whole)), new.view)

    return program.rewritten(_merged_reshapes).rewritten(rule) if program.reshapes else program


def _merged_reshapes(old: Node, new: Node) -> Node:
    """Two reshapes in a row become one, because the shape between them may need a copy where the last does not."""
    match new:
        case Reindex(view=Reshape() as last, source=Reindex(view=Reshape() as first) as inner):
            if last.whole == first.shape:
                return Reindex(new.dtype, inner.source, Reshape(first.whole, last.shape))
    return new


def writing_through_reshapes(program: Program, memory: Placing, overwriting: Container[str]) -> Program:
    """An output that is the reshape of a temporary takes that temporary's place."""

    def written(store: Store) -> Store:
        match store.value:
            case Reindex(source=Temporary(source=value), view=Reshape() as view) if store.name not in overwriting:
                back = Reshape(view.shape, view.whole)
                if view.shape == store.shape and memory.is_view(Access(store, (back,))):
                    return replace(store, value=Update(value.dtype, constant(0, value.dtype), value, back))
        return store

    return replace(program, stores=tuple(map(written, program.stores)))
