"""`x[key]` and `x[key] = value`, which are views unless the key has a tensor of indices or a mask."""

import numpy as np

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.cuts import viewed
from opwright.ir.node import Node, Update, stretched
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Index, Indexing, inverse
from opwright.language import functions
from opwright.language.lengths import as_length, dims_of, require_broadcast
from opwright.language.places import Places, scattered, taken
from opwright.language.promotion import Typed, assigned, combined
from opwright.language.tensor import Tensor, Value, elementwise, lift, typed
from opwright.language.trace import current, mistake, rank_error
from opwright.language.views import broadcast_to, expand_dims, indexing, through

LONGEST_STEP = 2**31


def picked(x: Tensor, key: object) -> Tensor:
    """`x[key]`. As in NumPy, one element that is picked by ints alone is a copy."""
    if any(map(is_tensor_index, as_items(key))):
        return taken(x, _places_of(x, key))
    shown = through(lift(x), view_of(x, key))
    is_element = not shown.ndim and not (isinstance(key, tuple) and any(item is Ellipsis for item in key))
    return +shown if is_element else shown


def assign(x: Tensor, key: object, value: Value) -> None:
    if isinstance(key, Tensor) and key.dtype == dtypes.bool_ and not typed(value).node.shape:
        if current().ranks is not None and key.ndim < x.ndim:  # it is for the first axes
            key = broadcast_to(expand_dims(key, tuple(range(key.ndim, x.ndim))), x.shape)
        shapes = ("the tensor", x._node.shape), ("its mask", key._node.shape)
        current().require_one_shape("an assignment by a mask, unless it is written y[mask, ...],", *shapes)
        x[...] = functions.where(key, Tensor(assigned(typed(value), x._value)), x)
        return
    if any(map(is_tensor_index, as_items(key))):
        combine_at(x, key, value, "set")
        return
    view = view_of(lift(x), key)
    is_there = isinstance(value, Tensor) and value._whole is x and value._view == view and not value._is_stale
    if not is_there:  # as it is after x[key] += y
        x._replace(with_part(x._value, view, typed(value)))


def combine_at(x: Tensor, key: object, value: Value, op: str) -> None:
    """As NumPy's `ufunc.at`, in which an index that is repeated counts each time."""
    if not any(map(is_tensor_index, as_items(key))):
        x[key] = elementwise(op, x[key], value)
        return
    x._replace(scattered(x, _places_of(x, key), value, op))


def _places_of(x: Tensor, key: object) -> Places:
    from opwright.language.indices import places_of  # which is built on this module

    return places_of(lift(x), key)


def as_items(key: object) -> list[object]:
    return list(key) if isinstance(key, tuple) else [key]


def is_tensor_index(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return bool(item.ndim)
    return isinstance(item, list) or (isinstance(item, Tensor) and not item._value.is_number)


def is_plain(item: object) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def is_whole(item: slice) -> bool:
    return item.start is None and item.stop is None and item.step is None


def with_part(whole: Typed, view: Indexing, part: Typed) -> Typed:
    """`whole`, with `part` in the places that `view` shows."""

    def build(base: Node, value: Node) -> Node:
        if view.shows_all:
            return stretched(viewed(value, inverse(view)), view.whole)
        return Update(base.dtype, base, value, view)

    require_broadcast(part.node.shape, view.shape, "the part that is assigned to")
    return combined(build, [whole, assigned(part, whole)])


def view_of(x: Tensor, key: object) -> Indexing:
    dims = iter(enumerate(dims_of(x)))
    lengths: list[Expression] = []
    indices = []
    conditions = []
    shows_all = True
    for item in completed(as_items(key), x.ndim):
        if item is None:
            lengths.append(1)
            continue
        axis, length = next(dims)
        if isinstance(item, slice):
            start, count, step = run_of(item, length)
            indices.append(Index(len(lengths), start, step))
            lengths.append(count)
            shows_all &= item.start is None and item.stop is None and abs(step) == 1
        else:
            place = _from_start(as_length(item), length)
            shown = item if isinstance(item, int) else "that is worked out from the shapes"
            complaint = f"the index {shown} is outside axis {axis}, because {{}}. Pass a longer axis."
            conditions += [Condition(place, complaint), Condition(length - 1 - place, complaint)]
            indices.append(Index(None, place))
            shows_all = False
    return indexing(x, lengths, indices, conditions, shows_all=shows_all)


def completed(items: list[object], rank: int) -> list[object]:
    """The key's items, with a slice for each axis that the key leaves out."""
    gaps = [place for place, item in enumerate(items) if item is Ellipsis]
    named = sum(item is not None for item in items) - len(gaps)
    if len(gaps) > 1:
        raise mistake("a key has more than one `...`.", "Write : for each axis but those of one.")
    if named > rank:
        raise rank_error(f"a tensor of {rank} dimensions is indexed along {named}.")
    gap = gaps[0] if gaps else len(items)
    return [*items[:gap], *[slice(None)] * (rank - named), *items[gap + 1 :]]


def _from_start(index: Expression, length: Expression) -> Expression:
    is_negative = sizes.minimum(sizes.maximum(-index, 0), 1)
    return index + length * is_negative


def run_of(item: slice, length: Expression) -> tuple[Expression, Expression, int]:
    """The first index of a slice, how many it has, and its step."""
    step = 1 if item.step is None else as_length(item.step)
    if not isinstance(step, int) or not 0 < abs(step) <= LONGEST_STEP:
        raise mistake(f"a slice's step is {brief(item.step)}.", "Give an int other than 0, from -2**31 to 2**31.")
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def bound(given: object, default: Expression) -> Expression:
        if given is None:
            return default
        return sizes.minimum(sizes.maximum(_from_start(as_length(given), length), low), high)

    start = bound(item.start, low if step > 0 else high)
    stop = bound(item.stop, high if step > 0 else low)
    return start, steps_between(start, stop, step), step


def steps_between(start: Expression, stop: Expression, step: int) -> Expression:
    """The length of `range(start, stop, step)`."""
    distance = stop - start if step > 0 else start - stop
    return (sizes.maximum(distance, 0) + abs(step) - 1) // abs(step)
