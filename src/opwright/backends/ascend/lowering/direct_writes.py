"""Lets a product or an attention write its result where a later pass would only have copied it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from opwright import dtypes
from opwright.backends.ascend import layouts, matrices
from opwright.backends.ascend.layouts import Layout
from opwright.backends.ascend.rewrites.nodes import Attention, is_op
from opwright.dtypes import DType, float32
from opwright.ir.lengths import Lengths
from opwright.ir.node import Input, Node, beneath_stretches, beneath_widening
from opwright.ir.routines import Contract
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Indexing, Refit, Reshape, View
from opwright.ir.walks import beneath, frontier
from opwright.plan.kernels import Kernel, Plan, Write


class Destination(NamedTuple):
    """Where a result's elements go, in their own order."""

    axes: tuple[tuple[Expression, Expression], ...]  # lengths and strides, innermost first
    offset: Expression


class Bias(NamedTuple):
    offset: Expression
    is_by_column: bool  # or else it has an element for each row


class DirectWrite(NamedTuple):
    routine: Contract | Attention
    write: Write
    destination: Destination
    addend: Node | None  # the input that has the bias
    bias: Bias | None


def with_direct_writes(
    plan: Plan, lengths: Lengths, stored_dtype: Callable[[Write], DType]
) -> list[Kernel | DirectWrite]:
    """The plan's kernels, in which each such routine has the place of the map that would have written its result."""
    roots = (root for kernel in plan.kernels for phase in kernel.phases for root in phase.roots)
    readers = Counter(beneath(leaf)[0] for root in roots for leaf in frontier([root]))
    outside_loops = {kernel.routine for kernel in plan.kernels if not kernel.repeats}
    found: list[Kernel | DirectWrite] = []
    for kernel in plan.kernels:
        writes = kernel.writes if _is_a_map(kernel) and not plan.overwriting else ()
        tried = (_direct(write, lengths, stored_dtype(write)) for write in writes)
        direct = [each for each in tried if each and readers[each.routine] == 1 and each.routine in outside_loops]
        if direct:
            moved = [each.routine for each in direct]
            found = [earlier for earlier in found if earlier.routine not in moved] + direct
            made = [each.write for each in direct]
            if rest := tuple(write for write in writes if write not in made):
                found.append(Kernel((replace(kernel.phases[0], writes=rest),)))
        else:
            found.append(kernel)
    return found


def _is_a_map(kernel: Kernel) -> bool:
    first = kernel.phases[0]
    return len(kernel.phases) == 1 and not (first.stands_alone or first.reductions or first.turns)


def _direct(write: Write, lengths: Lengths, dtype: DType) -> DirectWrite | None:
    value = beneath_stretches(write.value)
    while is_op(value, "cast") and value.dtype in (dtype, float32) and value.sources[0].dtype in dtypes.FLOATS:
        value = beneath_stretches(value.sources[0])
    for result, addend in _sums(value):
        routine, views = beneath(result)
        if not isinstance(routine, Contract | Attention) or not all(map(_shows_all, views)):
            continue
        if dtype != routine.dtype and not (routine.dtype == float32 and dtype in dtypes.HALVES):
            return None
        source = layouts.through_views(lengths, layouts.of_tensor(lengths, result), (), write.shape)
        whole = layouts.dense(lengths.of(write.target.shape))
        target = layouts.through_views(lengths, whole, [write.view] if write.view else [], write.shape)
        destination = _destination(source, target)
        if not destination or not _can_write(routine, destination, lengths):
            return None
        bias = _bias(routine, source, addend, write, lengths) if addend else None
        if addend and not bias:
            return None
        return DirectWrite(routine, write, destination, addend and beneath(addend)[0], bias)
    return None


def _sums(value: Node) -> Iterator[tuple[Node, Node | None]]:
    """The ways to see `value` as a tensor, with or without an input added."""
    yield value, None
    if is_op(value, "add") and value.dtype == float32:
        first, second = (beneath_stretches(beneath_widening(beneath_stretches(term))) for term in value.sources)
        for result, addend in ((first, second), (second, first)):
            if isinstance(beneath(addend)[0], Input) and addend.dtype in dtypes.FLOATS:
                yield result, addend


def _shows_all(view: View) -> bool:
    return isinstance(view, Reshape | Refit) or (isinstance(view, Indexing) and view.shows_all)


def _destination(source: Layout, target: Layout) -> Destination | None:
    """Where the elements of `source` go. It is None unless `source` shows each element once, and no axis backwards."""
    left = {stride: axis for axis, stride in enumerate(source.strides) if source.lengths[axis] != 1}
    axes: list[tuple[Expression, Expression]] = []
    count: Expression = 1
    while (axis := left.pop(count, None)) is not None:
        axes.append((source.lengths[axis], target.strides[axis]))
        count *= source.lengths[axis]
    is_whole = count == math.prod(source.lengths) and source.offset == 0
    return Destination(tuple(axes), target.offset) if is_whole else None


def _can_write(routine: Contract | Attention, destination: Destination, lengths: Lengths) -> bool:
    """Whether the routine can write there. A product's result must stay dense, and so must each row of attention's."""
    if isinstance(routine, Attention):
        return destination.axes[:1] == ((_last_length(routine, lengths), 1),)
    own = [length for length, _ in destination.axes]
    return all(stride == math.prod(own[:place]) for place, (_, stride) in enumerate(destination.axes))


def _last_length(routine: Attention, lengths: Lengths) -> Expression:
    return next((length for length in reversed(lengths.of(routine.shape)) if length != 1), 1)


def _bias(routine: Contract | Attention, result: Layout, addend: Node, write: Write, lengths: Lengths) -> Bias | None:
    """`addend` as a bias, if it is a run of elements with one for each of the product's columns, or for each row."""
    if isinstance(routine, Attention) or routine.dtype != float32:
        return None
    factors = [layouts.of_tensor(lengths, factor) for factor in routine.args[:2]]
    product = matrices.product(lengths, factors, routine.domain, routine.axes)
    own = layouts.through_views(lengths, layouts.of_tensor(lengths, addend), (), write.shape)
    along = [axis for axis, stride in enumerate(own.strides) if stride != 0 and own.lengths[axis] != 1]
    if len(along) != 1 or own.strides[along[0]] != 1:
        return None
    for lines, is_by_column in ((product.columns, True), (product.rows, False)):
        if (lines.length, lines.result) == (result.lengths[along[0]], result.strides[along[0]]):
            return Bias(own.offset, is_by_column)
    return None
