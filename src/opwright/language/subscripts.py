"""`x[key]` and `x[key] = value`, for keys of ints, slices, `None` and `...`."""

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.cuts import viewed
from opwright.ir.node import Node, Update, stretched
from opwright.ir.sizes import Expression
from opwright.ir.symbols import Condition, Index, Indexing, inverse
from opwright.language import functions
from opwright.language.lengths import as_length, dims_of, require_broadcast
from opwright.language.promotion import Typed, assigned, combined
from opwright.language.tensor import Tensor, Value, lift, typed
from opwright.language.trace import current, misfit, mistake
from opwright.language.views import indexing, through

_LONGEST_STEP = 2**31


def picked(x: Tensor, key: object) -> Tensor:
    """As in NumPy, one element that is picked by ints alone is a copy."""
    shown = through(lift(x), view_of(x, key))
    is_element = not shown.ndim and not (isinstance(key, tuple) and any(item is Ellipsis for item in key))
    return +shown if is_element else shown


def assign(x: Tensor, key: object, value: Value) -> None:
    if isinstance(key, Tensor) and key.dtype == dtypes.bool_:
        if typed(value).node.shape:
            raise mistake("only one number can be assigned where a mask holds.", "Write ow.where(mask, values, x).")
        shapes = ("the tensor", x._node.shape), ("its mask", key._node.shape)
        current().require_one_shape("an assignment by a mask", *shapes)
        x[...] = functions.where(key, Tensor(assigned(typed(value), x._value)), x)
        return
    view = view_of(lift(x), key)
    is_there = isinstance(value, Tensor) and value._whole is x and value._view == view and not value._is_stale
    if not is_there:  # as it is after x[key] += y
        x._replace(with_part(x._value, view, typed(value)))


def with_part(whole: Typed, view: Indexing, part: Typed) -> Typed:
    """`whole`, with `part` in the places that `view` shows."""

    def build(base: Node, value: Node) -> Node:
        if view.shows_all:
            return stretched(viewed(value, inverse(view)), view.whole)
        return Update(base.dtype, base, value, view)

    require_broadcast(part.node.shape, view.shape, "the part that is assigned to")
    return combined(build, [whole, assigned(part, whole)])


def view_of(x: Tensor, key: object) -> Indexing:
    dims, lengths = iter(enumerate(dims_of(x))), list[Expression]()
    indices, conditions, shows_all = [], [], True
    for item in _items(key, x.ndim):
        if item is None:
            lengths.append(1)
            continue
        axis, length = next(dims)
        if isinstance(item, slice):
            start, count, step = _run(item, length)
            indices.append(Index(len(lengths), start, step))
            lengths.append(count)
            shows_all &= item.start is None and item.stop is None and abs(step) == 1
        else:
            place = _from_start(_index(item), length)
            shown = item if isinstance(item, int) else "that is worked out from the shapes"
            complaint = f"the index {shown} is outside axis {axis}, because {{}}. Pass a longer axis."
            conditions += [Condition(place, complaint), Condition(length - 1 - place, complaint)]
            indices.append(Index(None, place))
            shows_all = False
    return indexing(x, lengths, indices, conditions, shows_all=shows_all)


def _items(key: object, rank: int) -> list[object]:
    """With a slice for each axis that the key leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    gaps = [place for place, item in enumerate(items) if item is Ellipsis]
    named = sum(item is not None for item in items) - len(gaps)
    if len(gaps) > 1:
        raise mistake("a key has more than one `...`.", "Write : for each axis but those of one.")
    if named > rank:
        raise misfit(f"a tensor of {rank} dimensions is indexed along {named}.")
    gap = gaps[0] if gaps else len(items)
    return [*items[:gap], *[slice(None)] * (rank - named), *items[gap + 1 :]]


def _index(item: object) -> Expression:
    if isinstance(item, list) or (isinstance(item, Tensor) and item._node.shape):
        raise mistake(
            "a tensor cannot be indexed by another, or by a list.",
            "Use ints and slices, or choose for each element with ow.where(...).",
        )
    return as_length(item)


def _from_start(index: Expression, length: Expression) -> Expression:
    is_negative = sizes.minimum(sizes.maximum(-index, 0), 1)
    return index + length * is_negative


def _run(item: slice, length: Expression) -> tuple[Expression, Expression, int]:
    """The first index of a slice, how many it has, and its step."""
    step = 1 if item.step is None else as_length(item.step)
    if not isinstance(step, int) or not 0 < abs(step) <= _LONGEST_STEP:
        raise mistake(f"a slice's step is {brief(item.step)}.", "Give an int other than 0, from -2**31 to 2**31.")
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def bound(given: object, default: Expression) -> Expression:
        if given is None:
            return default
        return sizes.minimum(sizes.maximum(_from_start(as_length(given), length), low), high)

    start, stop = bound(item.start, low if step > 0 else high), bound(item.stop, high if step > 0 else low)
    return start, steps_between(start, stop, step), step


def steps_between(start: Expression, stop: Expression, step: int) -> Expression:
    """The length of `range(start, stop, step)`."""
    distance = stop - start if step > 0 else start - stop
    return (sizes.maximum(distance, 0) + abs(step) - 1) // abs(step)
