"""Chooses between a join and other ways to put a tensor together."""

from collections.abc import Sequence

from opwright.dtypes import int64
from opwright.ir.cuts import pushed_in
from opwright.ir.lengths import Lengths, Sizes
from opwright.ir.node import Blank, Join, Node, Position, Reindex, Update, beneath_stretches, constant, stretched, where
from opwright.ir.program import Program
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Cut, Index, Indexing, Ranked, View

_MOST_PARTS = 4


def with_updates_joined(program: Program, lengths: Lengths) -> Program:
    """Makes one join of assignments that fill a tensor slice by slice, each of which would copy all of it."""
    bases = {node.base for node in program.nodes if isinstance(node, Update)}
    slices: dict[tuple[Node, View], Node] = {}

    def rule(old: Node, new: Node) -> Node:
        if isinstance(new, Reindex):
            return slices.get((new.source, new.view), new)
        if old in bases:  # a later assignment takes this one in
            return new
        updates: list[Update] = []
        earlier = new
        while isinstance(earlier, Update):
            updates.insert(0, earlier)
            earlier = earlier.base
        join = _joined(updates, lengths) if len(updates) > 1 else None
        if not join:
            return new
        slices.update({(join, update.view): part for update, part in zip(updates, join.parts, strict=False)})
        return join

    return program.rewritten(rule).rewritten(lambda _, new: pushed_in(new)) if bases else program


def _joined(updates: Sequence[Update], lengths: Lengths) -> Join | None:
    whole = updates[-1].shape
    base = beneath_stretches(updates[0].base)
    parts = [stretched(update.value, update.view.shape) for update in updates]
    shapes = [update.view.shape for update in updates]
    own = lengths.of(whole)
    for axis, length in enumerate(own):
        end = _end_of([update.view for update in updates], axis, own, lengths)
        if end is None or (end != length and base.shape and not isinstance(base, Blank)):
            continue
        if end != length:
            shapes.append(frozenset({Ranked(whole, len(own), (*own[:axis], length - end, *own[axis + 1 :]))}))
            parts.append(stretched(constant(base.value, base.dtype) if isinstance(base, Blank) else base, shapes[-1]))
        return Join(updates[-1].dtype, tuple(parts), Cut(whole, axis, tuple(shapes)))
    return None


def _end_of(views: Sequence[View], axis: int, whole: Sizes, lengths: Lengths) -> Expression | None:
    """Where `views` end, if they are slices along `axis` of which each begins where the last has ended."""
    end: Expression = 0
    for view in views:
        own = lengths.of(view.shape)
        if not isinstance(view, Indexing) or lengths.of(view.whole) != whole or len(own) != len(whole):
            return None
        indices = [index._replace(start=lengths.value(index.start)) for index in view.indices]
        is_across = all(own[k] == whole[k] for k in range(len(whole)) if k != axis)
        if not is_across or indices != [Index(k, end if k == axis else 0) for k in range(len(whole))]:
            return None
        end += own[axis]
    return end


def with_last_axis_stacks_selected(program: Program, lengths: Lengths) -> Program:
    """Makes a selection of a short stack along the last axis.

    Each part is broadcast along that axis, and a lane takes the part that its position names.
    """

    def rule(_: Node, new: Node) -> Node:
        if not isinstance(new, Join) or len(new.parts) > _MOST_PARTS:
            return new
        rank = len(lengths.of(new.shape))
        is_last = rank > 1 and lengths.axes(new.shape, (new.cut.axis,)) == [rank - 1]
        if not is_last or any(lengths.of(shape)[-1] != 1 for shape in new.cut.shapes):
            return new
        position = Position(int64, new.shape, (rank - 1,))
        value = new.parts[-1]
        for place, part in reversed(list(enumerate(new.parts[:-1]))):
            value = where(position <= place, part, value)
        return stretched(value, new.shape)

    return program.rewritten(rule)
