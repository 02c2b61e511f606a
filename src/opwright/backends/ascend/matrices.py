"""Sees a sum of products as a batch of matrix products, in the layouts that the cube unit can read and write."""

import enum
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from opwright.backends.ascend.layouts import Layout, broadcast_to, dense
from opwright.ir.lengths import Lengths, Sizes
from opwright.ir.shapes import padded
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Axes, Shape


class Role(enum.Enum):
    """What an axis of the domain is to the product."""

    NONE = enum.auto()  # its length is 1
    BATCH = enum.auto()
    FIRST = enum.auto()  # only the first factor has it
    SECOND = enum.auto()
    TERMS = enum.auto()
    OTHER = enum.auto()  # it is summed, and only one factor has it


class Axis(NamedTuple):
    length: Expression = 1
    left: Expression = 0  # this and the next two are strides
    right: Expression = 0
    result: Expression = 0


class Product(NamedTuple):
    """A batch of matrix products.

    Each factor's stride is 1 along its lines or along the terms. The result's is 1 along the columns.
    """

    rows: Axis
    columns: Axis
    terms: Axis
    batch: list[Axis]
    offsets: tuple[Expression, Expression]
    turn_strides: tuple[Expression, Expression]
    is_swapped: bool  # the second factor is on the left

    @property
    def by_terms(self) -> tuple[bool, bool]:
        """Whether each factor's terms lie side by side."""
        return self.terms.left == 1, self.terms.right == 1


class Attention(NamedTuple):
    """The axes of attention. In each `Axis`, the three strides are those of the queries, the keys and the values."""

    rows: Axis
    keys: Axis
    terms: Axis
    values: Axis  # the last axis of the result
    batch: list[Axis]
    offsets: tuple[Expression, ...]

    @property
    def by_terms(self) -> tuple[bool, bool, bool]:
        return self.terms.left == 1, self.terms.right == 1, self.keys.result == 1


def roles(known: Lengths, factors: Sequence[Sizes], domain: Shape, axes: Axes) -> list[Role]:
    lengths = known.of(domain)
    summed = known.axes(domain, axes)
    first, second = (padded(own, len(lengths)) for own in factors)

    def role(axis: int) -> Role:
        if lengths[axis] == 1:
            return Role.NONE
        if axis in summed:
            return Role.OTHER if 1 in (first[axis], second[axis]) else Role.TERMS
        if (first[axis], second[axis]) == (lengths[axis], 1):
            return Role.FIRST
        return Role.SECOND if (first[axis], second[axis]) == (1, lengths[axis]) else Role.BATCH

    return [role(axis) for axis in range(len(lengths))]


def axes_with(own: Sequence[Role], wanted: Role) -> list[int]:
    return [axis for axis, role in enumerate(own) if role is wanted]


def _result_axes(own: Sequence[Role]) -> list[int]:
    return [axis for axis, role in enumerate(own) if role not in (Role.NONE, Role.TERMS)]


def in_domain(factor: Layout, domain: Sizes, own: Sequence[Role]) -> Layout:
    """A factor's layout in the product's domain.

    It is not broadcast along the terms, because the host makes sure that both factors have the same terms.
    """
    lengths = padded(factor.lengths, len(domain))
    return broadcast_to(
        factor, tuple((lengths if role is Role.TERMS else domain)[axis] for axis, role in enumerate(own))
    )


def column_axes(own: Sequence[Role]) -> list[int]:
    """The axes that end the result, if they belong to one factor."""
    kept = _result_axes(own)
    if not kept or own[kept[-1]] is Role.BATCH:
        return []
    return [axis for place, axis in enumerate(kept) if len({own[later] for later in kept[place:]}) == 1]


def left_side(own: Sequence[Role]) -> Role:
    """The factor that has the result's rows."""
    last = column_axes(own)
    return Role.SECOND if last and own[last[-1]] is Role.FIRST else Role.FIRST


def is_readable(layout: Layout, own: Sequence[Role], side: Role) -> bool:
    """Whether the cube unit can take the factor as it lies, whatever the other's layout."""
    terms = axes_with(own, Role.TERMS)
    lines = axes_with(own, side)
    lengths = layout.lengths
    strides = layout.strides
    are_joined = all(strides[a] == strides[b] * lengths[b] for a, b in itertools.pairwise(terms))
    has_runs = not lines or 1 in (strides[terms[-1]], strides[lines[-1]])
    return are_joined and has_runs


def product(known: Lengths, factors: Sequence[Layout], domain: Shape, summed_axes: Axes) -> Product:
    """The matrix product of two factors, into a dense result."""
    own = roles(known, [factor.lengths for factor in factors], domain, summed_axes)
    first, second = (in_domain(factor, known.of(domain), own) for factor in factors)
    assert is_readable(first, own, Role.FIRST) and is_readable(second, own, Role.SECOND)
    is_swapped = left_side(own) is Role.SECOND
    left, right = (second, first) if is_swapped else (first, second)
    result = dense(tuple(1 if role is Role.TERMS else length for role, length in zip(own, left.lengths, strict=True)))
    axes = [Axis(*facts) for facts in zip(left.lengths, left.strides, right.strides, result.strides, strict=True)]

    def having(role: Role) -> list[Axis]:
        return _merged([axes[axis] for axis in axes_with(own, role)])

    summed = having(Role.TERMS)
    terms = summed[-1]._replace(length=math.prod(axis.length for axis in summed), result=0)
    *more_rows, rows = having(Role.SECOND if is_swapped else Role.FIRST) or [Axis()]
    *more_columns, columns = having(Role.FIRST if is_swapped else Role.SECOND) or [Axis()]
    batch = [*having(Role.BATCH), *more_rows, *more_columns]
    return Product(
        rows,
        columns,
        terms,
        batch,
        offsets=(left.offset, right.offset),
        turn_strides=(left.turn_stride, right.turn_stride),
        is_swapped=is_swapped,
    )


def attention(known: Lengths, factors: Sequence[Layout], sums: Sequence[tuple[Shape, Axes]]) -> Attention | None:
    """The layout of attention. `factors` are the queries, keys and values, and `sums` are its two products.

    It is None unless both products have the same rows, in the same order.
    """
    (first, first_axes), (second, second_axes) = sums
    own = roles(known, [factor.lengths for factor in factors[:2]], first, first_axes)
    queries, keys = (in_domain(factor, known.of(first), own) for factor in factors[:2])
    later = roles(known, [known.of(second), factors[2].lengths], second, second_axes)
    values = in_domain(factors[2], known.of(second), later)
    kept, later_kept = _result_axes(own), _result_axes(later)
    summed, later_summed = axes_with(own, Role.TERMS), axes_with(later, Role.TERMS)
    if own[kept[-1]] is not Role.SECOND or len(later_summed) != 1 or later[later_kept[-1]] is Role.FIRST:
        return None
    if not are_within(known, [queries.lengths[k] for k in kept[:-1]], [values.lengths[k] for k in later_kept[:-1]]):
        return None
    *outer, along_keys = (
        Axis(queries.lengths[axis], queries.strides[axis], keys.strides[axis], values.strides[other])
        for axis, other in zip(kept, [*later_kept[:-1], *later_summed], strict=True)
    )
    batch = _merged(outer)
    rows = batch.pop() if batch and batch[-1].right == batch[-1].result == 0 else Axis()
    term_count = math.prod(queries.lengths[axis] for axis in summed)
    terms = Axis(term_count, queries.strides[summed[-1]], keys.strides[summed[-1]])
    if terms.left != 1 and rows.left != 1:
        return None
    last = Axis(values.lengths[later_kept[-1]], result=values.strides[later_kept[-1]])
    return Attention(rows, along_keys, terms, last, batch, tuple(x.offset for x in (queries, keys, values)))


def are_within(known: Lengths, own: Sequence[Expression], joint: Sequence[Expression]) -> bool:
    """Whether each of `own` broadcasts to its length in `joint`. The host must still test that they are equal."""
    return len(own) == len(joint) and all(map(known.is_within, own, joint))


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """`axes`, with neighbours merged where they lie end to end in all three tensors."""
    joined: list[Axis] = []
    for axis in axes:
        if joined and joined[-1][1:] == tuple(stride * axis.length for stride in axis[1:]):
            joined[-1] = axis._replace(length=joined[-1].length * axis.length)
        else:
            joined.append(axis)
    return joined
