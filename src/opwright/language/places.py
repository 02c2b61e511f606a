"""Turns tensors of indices into checked offsets, and reads or writes a tensor at those."""

import functools
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from opwright import dtypes
from opwright.errors import brief, listing
from opwright.ir import indexed
from opwright.ir.node import Bound, Extent, Node, Position, apply, beneath_widening, cast, stretched, where
from opwright.ir.program import Requirement
from opwright.ir.symbols import Shape
from opwright.ir.text import text
from opwright.language.lengths import require_broadcast
from opwright.language.promotion import Typed, assigned, combined, concrete, require
from opwright.language.tensor import Tensor, Value, typed
from opwright.language.trace import authors_frame, current, mistake, origin_of

# What becomes of an index outside its axis. "raise" counts a negative one from the end, and "strict" refuses that too.
Mode: TypeAlias = Literal["raise", "strict", "clip", "wrap"]

COMBINERS = ("set", "add", "multiply", "maximum", "minimum")


class Places(NamedTuple):
    """Some elements of a tensor of the shape `whole`, laid out in `shape`."""

    whole: Shape
    shape: Shape
    offset: Node


def checked(index: Tensor, whole: Shape, axis: int, mode: Mode = "raise") -> Node:
    """The index as an int64 that is at least 0 and below the length of that axis."""
    if index._value.dtype not in dtypes.INTEGERS:
        raise mistake(f"an index must be an integer, but this is {index._value.dtype}.", "Use .astype(ow.int64).")
    node = beneath_widening(index._node)
    length = Extent(dtypes.int64, whole, (axis,))
    if node.dtype == dtypes.uint64:
        node = apply("minimum", node, np.iinfo(np.int64).max)
    node = cast(node, dtypes.int32 if dtypes.holds(dtypes.int32, node.dtype) else dtypes.int64)
    wide = cast(node, dtypes.int64)
    if mode in ("clip", "wrap"):
        has_elements = (length > 0) | apply("equal", Extent(dtypes.int64, node.shape, None), 0)
        require(Requirement(has_elements, "an axis with elements to take"))
        if mode == "wrap":
            return apply("remainder", wide, length)
        return apply("minimum", apply("maximum", wide, 0), length - 1)
    bounds = tuple(cast(Bound(node.dtype, op, node, None, False), dtypes.int64) for op in ("minimum", "maximum"))
    check = indexed.InRange(dtypes.int64, bounds, frozenset(), length, mode == "raise", _complaint(index, axis, mode))
    return (where(wide < 0, wide + length, wide) if mode == "raise" else wide) + check


def _complaint(index: Tensor, axis: int, mode: Mode) -> str:
    name = text(index._node)
    origin = origin_of(authors_frame())
    holder = name if name.isidentifier() else f"the tensor of indices at {Path(origin.file).name}:{origin.line}"
    start = f"{current().operator}: {holder}".replace("{", "{{").replace("}", "}}")
    least = "-{length}" if mode == "raise" else "0"
    return (
        f"{start} has the index {{index}}, but axis {axis} has length {{length}}. "
        f"Pass indices from {least} up to below {{length}}. Nothing was updated."
    )


def places(whole: Shape, shape: Shape, indices: Sequence[Node | int]) -> Places:
    """The places of some elements. Each axis of the whole has a `checked` index, or an axis of `shape` to run along.

    Neighbouring axes of the second kind are counted as one.
    """
    terms = []
    axis = 0
    while axis < len(indices):
        index = indices[axis]
        first = axis
        axis += 1
        if isinstance(index, int):
            while axis < len(indices) and indices[axis] == index + axis - first:
                axis += 1
            index = Position(dtypes.int64, shape, tuple(range(index, index + axis - first)))
        inner = tuple(range(axis, len(indices)))
        terms.append(index * Extent(dtypes.int64, whole, inner) if inner else index)
    by_shape: dict[Shape, Node] = {}  # so that a sum which is broadcast can be computed once
    for term in terms:
        by_shape[term.shape] = by_shape[term.shape] + term if term.shape in by_shape else term
    total = functools.reduce(operator.add, by_shape.values()) if terms else Position(dtypes.int64, shape, ())
    return Places(whole, shape, stretched(indexed.held_within(total, whole), shape))


def taken(x: Tensor, at: Places) -> Tensor:
    return Tensor(concrete(typed(x)).mapped(lambda node: indexed.take(stretched(node, at.whole), at.offset)))


def scattered(x: Tensor, at: Places, values: Value, op: str) -> Typed:
    """`x` with each of `values` put in its place, where `op` combines it with what is there."""
    if op not in COMBINERS:
        raise mistake(
            f"a scatter has no operation {brief(op)}.", f"Give {listing([repr(name) for name in COMBINERS])}."
        )
    base = concrete(typed(x))
    new = assigned(typed(values), base)
    require_broadcast(new.node.shape, at.shape, "the indices")

    def build(before: Node, put: Node) -> Node:
        if op == "set":
            return indexed.scatter(stretched(before, at.whole), at.offset, put, op)
        combiner = {"add": "maximum", "multiply": "minimum"}.get(op, op) if before.dtype == dtypes.bool_ else op
        first, second = (as_common(node, ordered=op in ("maximum", "minimum")) for node in (before, put))
        result = indexed.scatter(stretched(first, at.whole), at.offset, second, combiner)
        return from_common(result, before.dtype, ordered=op in ("maximum", "minimum"))

    return combined(build, [base, new])


def as_common(x: Node, *, ordered: bool) -> Node:
    """`x` in a dtype that every back end's routines have. If it must stay `ordered`, a uint64 is moved down by 2^63."""
    if x.dtype == dtypes.uint64 and ordered:
        return cast(x ^ 2**63, dtypes.int64)
    if x.dtype in dtypes.WIDE_UNSIGNED:
        return cast(x, dtypes.int64)
    return cast(x, dtypes.uint8 if x.dtype == dtypes.bool_ else dtypes.widened(x.dtype))


def from_common(x: Node, dtype: dtypes.DType, *, ordered: bool) -> Node:
    return cast(x, dtype) ^ 2**63 if dtype == dtypes.uint64 and ordered else cast(x, dtype)
