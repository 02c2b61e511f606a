"""Gives matrix products to the cube unit, with factors in the dtypes and the layouts that it takes."""

import math
from collections import Counter

from opwright import dtypes
from opwright.backends.ascend import layouts, matrices
from opwright.backends.ascend.matrices import Role
from opwright.backends.ascend.rewrites.factors import exact_dtype, in_dtype, in_parts
from opwright.backends.ascend.rewrites.softmax import softmax_beneath
from opwright.dtypes import DType, bfloat16, float16, float32, int8, int32
from opwright.ir import sizes
from opwright.ir.cuts import on_views
from opwright.ir.lengths import Lengths, Sizes
from opwright.ir.node import Node, Position, Product, Reduce, Reindex, Temporary, beneath_stretches, cast, stretched
from opwright.ir.program import Program
from opwright.ir.routines import Contract, factors_of
from opwright.ir.shapes import padded
from opwright.ir.symbols import Indexing, Onto, Refit, Shape, broadcast, inverse, kept_shape, permuting
from opwright.ir.walks import TENSORS, beneath, frontier
from opwright.plan.products import kept

_SIDES = Role.FIRST, Role.SECOND
_LEAST_TERMS = 8  # a sum that has fewer terms in every call stays on the vector unit


def with_products_on_the_cube(program: Program, lengths: Lengths, *, fuses: bool) -> Program:
    """Turns each sum that the cube unit serves into a `Contract`.

    If attention `fuses`, a softmax may be rounded to its values' 16 bits, since that kernel keeps each weight in two
    parts.
    """
    may_round = fuses and gives_16_bits(program)

    def rule(_: Node, new: Node) -> Node:
        if isinstance(new, Product) and factors_of(new):
            return _contracted(new, lengths, may_round) or new
        return new

    return program.rewritten(rule)


def gives_16_bits(program: Program) -> bool:
    """Whether no result is a float32. A rounding to 16 bits on the way may then be made or left out."""
    return not any(store.dtype == float32 for store in program.stores)


def rounds_weights(program: Program) -> bool:
    """Whether a product takes a softmax in 16 bits."""
    factors = (factor for node in program.nodes if isinstance(node, Contract) for factor in node.args)
    return any(factor.dtype in dtypes.HALVES and softmax_beneath(factor) for factor in factors)


def _contracted(total: Reduce, lengths: Lengths, may_round: bool) -> Node | None:
    """The sum on the cube unit, or None where the vector unit is better, as for a depthwise convolution."""
    factors = [beneath_stretches(factor) for factor in factors_of(total)]
    axes, may_sum_more = _summed_axes(total, lengths)
    domain = _domain(total, factors, axes, lengths)
    roles = matrices.roles(lengths, [lengths.of(factor.shape) for factor in factors], domain, axes)
    terms = tuple(lengths.of(domain)[axis] for axis in matrices.axes_with(roles, Role.TERMS))
    count = math.prod(terms)
    if Role.OTHER in roles or not matrices.column_axes(roles) or (isinstance(count, int) and count < _LEAST_TERMS):
        return None
    if any(_is_depthwise(view, roles, terms, lengths) for factor in factors for view in _windows(factor)):
        return None
    dtype = _factor_dtype(total, factors, may_round)
    if not dtype:
        return None
    args = _arguments(factors, dtype, domain, roles, lengths)
    shape = kept_shape(domain, axes) if isinstance(total.axes, Onto) else total.shape
    result = cast(Contract(int32 if dtype == int8 else float32, args, shape, domain, axes), total.dtype)
    if domain != total.source.shape:
        shape = kept_shape(total.source.shape, axes)
        result = stretched(result, shape)
    if may_sum_more:
        return Reduce(total.dtype, "add", result, total.axes, total.keepdims)
    return result if shape == total.shape else on_views(result, Refit(shape, total.shape))


def _is_depthwise(windows: Indexing, roles: list[Role], terms: Sizes, lengths: Lengths) -> bool:
    """Whether each window meets one filter, or each group has one channel.

    Copying the windows pays only if several filters read the copy. Their number is not known here, but a group of one
    channel usually has one or two. `terms` has the length of each summed axis.
    """
    if not all(side in roles for side in _SIDES):
        return True
    taps = [lengths.of(windows.shape)[index.window[0]] for index in windows.indices if index.window]
    return Role.BATCH in roles and Counter(terms) <= Counter(taps)


def _domain(total: Reduce, factors: list[Node], axes: tuple[int, ...], lengths: Lengths) -> Shape:
    """The shape of the product's terms.

    A gradient's terms are stretched to the forward product's shape. That is put off, unless it adds terms.
    """
    whole = total.source.shape
    own = broadcast([factor.shape for factor in factors])
    if not isinstance(total.axes, Onto) or len(lengths.of(own)) != len(lengths.of(whole)):
        return whole
    return own if all(lengths.of(own)[axis] == lengths.of(whole)[axis] for axis in axes) else whole


def _summed_axes(total: Reduce, lengths: Lengths) -> tuple[tuple[int, ...], bool]:
    """The axes that every call sums along, and whether some calls sum along more."""
    axes = lengths.axes(total.source.shape, total.axes)
    if not isinstance(total.axes, Onto):
        return tuple(axes), False
    target = padded(lengths.of(total.axes.target), len(lengths.of(total.source.shape)))
    sure = tuple(axis for axis in axes if target[axis] == 1)
    return sure, len(sure) < len(axes)


def _factor_dtype(total: Reduce, factors: list[Node], may_round: bool) -> DType | None:
    """The narrowest dtype of the cube unit that holds both factors."""
    own = [exact_dtype(factor) for factor in factors]
    candidates = (int8, float16, bfloat16, float32) if total.dtype == float32 else (int8,)
    for dtype in candidates:
        fitting = [dtypes.holds(dtype, each) for each in own]
        if all(fitting) or dtype == float32:
            return dtype
        if may_round and dtype != int8 and dtype in own and softmax_beneath(kept(factors[fitting.index(False)])):
            return dtype
    return None


def _arguments(
    factors: list[Node], dtype: DType, domain: Shape, roles: list[Role], lengths: Lengths
) -> tuple[Node, ...]:
    """Both factors as the cube unit reads them, and then any lower parts of the left one."""
    left = _SIDES.index(matrices.left_side(roles))
    splits = dtype == float32 and _splits(factors[left], factors[1 - left])
    placed = []
    for place, (factor, side) in enumerate(zip(factors, _SIDES, strict=True)):
        own = bfloat16 if splits and place != left else dtype
        placed.append(_placed(in_dtype(factor, own), domain, roles, side, lengths, copies=splits and place == left))
    if splits:
        placed[left], *lower_parts = in_parts(placed[left])
        placed += lower_parts
    return tuple(placed)


def _splits(left: Node, right: Node) -> bool:
    """Whether the left factor goes in parts of bfloat16, so that the right one need not become float32."""
    return dtypes.holds(bfloat16, exact_dtype(right)) and not _windows(left) and not softmax_beneath(kept(left))


def _windows(factor: Node) -> list[Indexing]:
    views = (view for tensor in frontier([factor]) for view in beneath(tensor)[1])
    return [view for view in views if isinstance(view, Indexing) and view.has_windows]


def _placed(factor: Node, domain: Shape, roles: list[Role], side: Role, lengths: Lengths, *, copies: bool) -> Node:
    """The factor as the cube unit can read it. A vector pass packs it if it cannot, or if `copies` is set."""
    is_stored = factor in TENSORS and not isinstance(beneath(factor)[0], Position)
    stored = factor if is_stored else kept(factor)
    layout = matrices.in_domain(layouts.of_tensor(lengths, stored), lengths.of(domain), roles)
    if matrices.is_readable(layout, roles, side) and not (copies and is_stored) and not _may_change_shape(stored):
        return stored
    return _packed(factor, _packing_order(layout, roles, side), len(lengths.of(factor.shape)))


def _may_change_shape(factor: Node) -> bool:
    """Whether the factor holds a gradient's sum, which the usual plan drops. It then has the shape of the terms."""
    tensor = beneath(factor)[0]
    parts = frontier(tensor.sources) if isinstance(tensor, Temporary) else [tensor]
    return any(isinstance(part, Reduce) and isinstance(part.axes, Onto) for part in parts)


def _packing_order(layout: layouts.Layout, roles: list[Role], side: Role) -> list[int]:
    """The order of the domain's axes in a packed copy.

    The copy keeps its source's runs, and of a window's two axes takes the longer for that.
    """

    def preference(axis: int) -> tuple[bool, bool, int]:
        length = layout.lengths[axis]
        return isinstance(layout.strides[axis], int), not isinstance(length, int), len({*sizes.keys_in(length)})

    terms = matrices.axes_with(roles, Role.TERMS)
    lines = [axis for axis in matrices.column_axes(roles) if roles[axis] is side]
    lines = lines or matrices.axes_with(roles, side)
    by_terms = not lines or preference(terms[-1]) >= preference(lines[-1])
    inner = [*lines, *terms] if by_terms else [*terms, *lines]
    return [*(axis for axis in range(len(roles)) if axis not in inner), *inner]


def _packed(factor: Node, order: list[int], rank: int) -> Node:
    """The same elements, from a copy whose axes are in that order."""
    there = permuting(factor.shape, tuple(axis - len(order) + rank for axis in order if axis >= len(order) - rank))
    copy = Temporary(factor.dtype, stretched(on_views(factor, there), there.shape))
    return Reindex(factor.dtype, copy, inverse(there))
