"""The functions of the language that read or write a tensor at indices that other tensors hold."""

from collections.abc import Sequence
from typing import TypeGuard

from opwright import dtypes
from opwright.errors import brief
from opwright.ir.node import Node, Position
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Shape, broadcast, lengths_of
from opwright.language import reductions, scans, subscripts
from opwright.language.arranging import concatenate
from opwright.language.creation import arange, array, zeros
from opwright.language.functions import where
from opwright.language.lengths import as_length, dims_of, from_length, normalised_axis, ranked
from opwright.language.places import Mode, Places, checked, places, scattered, taken
from opwright.language.promotion import Typed
from opwright.language.tensor import Tensor, Value, lift
from opwright.language.trace import current, mistake, rank_error
from opwright.language.views import expand_dims, ravel


def take(x: Value, indices: object, axis: int | None = None, *, mode: Mode = "raise") -> Tensor:
    """The items of `x` at these indices along an axis, or of its flat elements. `mode` may be "clip" or "wrap"."""
    if mode not in ("raise", "strict", "clip", "wrap"):
        raise mistake(f"ow.take has no mode {brief(mode)}.", "Give 'raise', 'clip' or 'wrap'.")
    tensor = ravel(x) if axis is None else lift(x)
    key = (*[slice(None)] * normalised_axis(axis or 0, tensor.ndim), _as_tensor(indices))
    return taken(tensor, places_of(tensor, key, mode, takes_masks=False))


def take_along_axis(x: Value, indices: Value, axis: int | None = -1) -> Tensor:
    """For each index, the element of `x` that has it along `axis`, and the index's own place along the others."""
    tensor = ravel(x) if axis is None else lift(x)
    return taken(tensor, along_axis(tensor, _as_tensor(indices), axis or 0))


def scatter(x: Value, indices: Value, values: Value, axis: int = -1, op: str = "set") -> Tensor:
    """`x` with each value in the place where `take_along_axis` would find it.

    `op` may be "add", "multiply", "maximum" or "minimum", to combine each value with what is there.
    """
    return Tensor(scattered(lift(x), along_axis(lift(x), _as_tensor(indices), axis), values, op))


def put_along_axis(x: Tensor, indices: Value, values: Value, axis: int) -> None:
    """As `scatter`, in place."""
    x[...] = scatter(x, indices, values, axis)


def flatnonzero(x: Value) -> Tensor:
    """The indices of the flat elements that are not 0. How many there are depends on the data."""
    flat = ravel(x)
    is_kept = flat if flat.dtype == dtypes.bool_ else flat != 0
    count = reductions.sum(is_kept)
    slots = where(is_kept, scans.cumsum(is_kept) - 1, count)
    room = zeros(from_length(as_length(count) + 1), dtypes.int64)
    return Tensor(scattered(room, along_axis(room, slots, 0, "clip"), arange(flat.size), "set"))[:-1]


def nonzero(x: Value) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not 0."""
    tensor = lift(x)
    rest = flatnonzero(x)
    found = []
    for axis in reversed(range(1, tensor.ndim)):
        found.append(rest % tensor.shape[axis])
        rest = rest // tensor.shape[axis]
    return +rest, *reversed(found)


def bincount(x: Value, weights: "Value | None" = None, minlength: Value = 0) -> Tensor:
    """How often each number from 0 up is among the elements of `x`, or the sum of its weights."""
    numbers = ravel(x)
    ends = concatenate([numbers.astype(dtypes.int64) + 1, zeros(1, dtypes.int64) + minlength])
    terms = lift(1) if weights is None else ravel(weights)
    bins = zeros(reductions.max(ends), dtypes.int64 if weights is None else (terms * 1.0).dtype)
    return Tensor(scattered(bins, along_axis(bins, numbers, 0, "strict"), terms, "add"))


def along_axis(x: Tensor, indices: Tensor, axis: int, mode: Mode = "raise", *, broadcasts: bool = True) -> Places:
    """The places that `take_along_axis` reads.

    Along the other axes the tensor and the indices broadcast, as in NumPy. Without `broadcasts` the indices may instead
    be shorter, as in PyTorch.
    """
    rank = x.ndim
    whole = x._node.shape
    if indices.ndim != rank:
        raise rank_error(f"the indices have {indices.ndim} dimensions, and the tensor has {rank}.")
    chosen = normalised_axis(axis, rank)
    others = [place for place in range(rank) if place != chosen]
    if broadcasts:
        rows = ranked(whole, [1 if place == chosen else length for place, length in enumerate(dims_of(x))])
        shape = broadcast([rows, indices._node.shape])
        counting = rows
    else:
        complaint = f"{{}}. The indices may be longer only along axis {chosen}."
        fits = (Condition(dims_of(x)[place] - dims_of(indices)[place], complaint) for place in others)
        shape = counting = ranked(indices._node.shape, dims_of(indices), fits)
    each: list[Node] = [Position(dtypes.int64, counting, (place,)) for place in range(rank)]
    each[chosen] = checked(indices, whole, chosen, mode)
    return places(whole, shape, each)


def places_of(x: Tensor, key: object, mode: Mode = "raise", *, takes_masks: bool = True) -> Places:
    """The places that `x[key]` reads, by NumPy's rule for tensors of indices.

    The indices broadcast. Their axes stay where they are in the key if they are neighbours, and otherwise go first.
    """
    items = [_as_tensor(item) if subscripts.is_tensor_index(item) else item for item in subscripts.as_items(key)]
    if takes_masks:
        items = _without_masks(x, items)
    places_in_key = [k for k, item in enumerate(items) if not subscripts.is_plain(item)]
    are_neighbours = places_in_key == list(range(places_in_key[0], places_in_key[-1] + 1))

    whole = x._node.shape
    dims = dims_of(x)
    axes = iter(range(x.ndim))
    lengths: list[Expression] = []
    slices: dict[int, tuple[int, slice]] = {}
    chosen: dict[int, Tensor] = {}
    first = 0
    for item in subscripts.completed(items, x.ndim):
        if item is None:
            lengths.append(1)
        elif isinstance(item, slice):
            axis = next(axes)
            slices[axis] = len(lengths), item
            lengths.append(subscripts.run_of(item, dims[axis])[1])
        else:
            if are_neighbours and not chosen:
                first = len(lengths)
            chosen[next(axes)] = lift(item)

    together = broadcast(index._node.shape for index in chosen.values())
    rank = current().rank(together)
    lengths[first:first] = lengths_of(together, rank)
    shape = ranked(whole, lengths)
    each: dict[int, Node | int] = {}
    for axis, (place, item) in slices.items():
        if place >= first:
            place += rank
        each[axis] = place if subscripts.is_whole(item) else _stepped(shape, place, item, x.shape[axis])
    after = len(lengths) - first - rank
    for axis, index in chosen.items():
        safe = Tensor(Typed(checked(index, whole, axis, mode), dtypes.int64))
        each[axis] = (expand_dims(safe, tuple(range(-after, 0))) if after else safe)._node
    return places(whole, shape, [each[axis] for axis in range(x.ndim)])


def _stepped(shape: Shape, place: int, item: slice, length: Tensor) -> Node:
    start, _, step = subscripts.run_of(item, as_length(length))
    return Position(dtypes.int64, shape, (place,)) * step + from_length(start)._node


def _without_masks(x: Tensor, items: Sequence[object]) -> list[object]:
    """The key with each mask replaced by the indices of its true elements, along as many axes as it has."""
    widths = [item.ndim if _is_mask(item) else int(item is not None and item is not Ellipsis) for item in items]
    found: list[object] = []
    for place, item in enumerate(items):
        if not _is_mask(item):
            found.append(item)
            continue
        follows_gap = any(each is Ellipsis for each in items[:place])
        axis = x.ndim - sum(widths[place:]) if follows_gap else sum(widths[:place])
        if not item.ndim or sum(widths) > x.ndim:
            raise rank_error(f"a mask of {item.ndim} dimensions does not fit a tensor of {x.ndim} here.")
        covered = ranked(x._node.shape, dims_of(x)[axis : axis + item.ndim])
        current().require_one_shape("a mask", ("what it covers", covered), ("the mask", item._node.shape))
        found += nonzero(item)
    return found


def _is_mask(item: object) -> TypeGuard[Tensor]:
    return isinstance(item, Tensor) and item._value.dtype == dtypes.bool_


def _as_tensor(indices: object) -> Tensor:
    if isinstance(indices, list | tuple):
        return array(indices, None if indices else dtypes.int64)
    return lift(indices)
