"""Sorts, and what is built on them. Each is stable, and takes NaN for the largest value."""

from opwright import dtypes
from opwright.errors import brief
from opwright.ir import sizes
from opwright.ir.routines import Order
from opwright.ir.symbols import Condition
from opwright.language import reductions
from opwright.language.arranging import concatenate
from opwright.language.creation import full, ones, zeros_like
from opwright.language.functions import isnan, minimum, where
from opwright.language.indices import along_axis, flatnonzero, take
from opwright.language.lengths import as_length, dims_of, from_length, normalised_axis, ranked
from opwright.language.loops import loop
from opwright.language.places import as_common, scattered, taken
from opwright.language.promotion import Typed, concrete
from opwright.language.scans import cumsum
from opwright.language.tensor import Tensor, Value, lift, typed
from opwright.language.trace import mistake, rank_error
from opwright.language.views import moveaxis, ravel, reshape

_LONGEST = 2**32
_MOST_HALVINGS = 48


def argsort(x: Value, axis: int | None = -1, *, descending: bool = False) -> Tensor:
    """The int64 indices that sort `x` along an axis, or that sort its flat elements."""
    return _first_sorted(ravel(x) if axis is None else lift(x), None, axis or 0, descending)[1]


def sort(x: Value, axis: int | None = -1, *, descending: bool = False) -> Tensor:
    """`x`, sorted along an axis, or else its flat elements."""
    return _first_sorted(ravel(x) if axis is None else lift(x), None, axis or 0, descending)[0]


def top_k(x: Value, k: Value, axis: int = -1, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The k largest or smallest elements along an axis, the most extreme first, and their int64 indices."""
    return _first_sorted(lift(x), k, axis, largest)


def _first_sorted(x: Tensor, count: "Value | None", axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    """The first `count` elements in sorted order, and their indices. 16-bit results are sorted before rounding."""
    place = normalised_axis(axis, x.ndim)
    rows = x if place == x.ndim - 1 else moveaxis(x, place, -1)
    *outer, length = dims_of(rows)
    wanted = length if count is None else as_length(count)
    conditions = [
        Condition(
            length - wanted, f"{{}}, whose axis {place} is too short for a top-k of shape {{dims}}. Pass a smaller k."
        ),
        Condition(_LONGEST - length, "{}, and 2^32 elements are the most that can be sorted."),
    ]
    keys = as_common(concrete(typed(rows)).node, ordered=True)
    shape = ranked(keys.shape, [*outer, wanted], conditions)
    order = Tensor(Typed(Order(dtypes.int64, (keys,), shape, bool(descending)), dtypes.int64))
    order = order if rows is x else +moveaxis(order, -1, place)
    return taken(x, along_axis(x, order, place, "clip")), order


def unique(
    x: Value,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Tensor | tuple[Tensor, ...]:
    """As `np.unique`, of the flat elements. The number of results depends on the data."""
    flat = ravel(x).astype(lift(x).dtype)
    values, order = _first_sorted(flat, None, 0, False)
    differs = values[1:] != values[:-1]
    leading = ones(minimum(flat.size, 1), dtypes.bool_)
    is_first = concatenate([leading, differs & ~isnan(values[:-1]) if equal_nan else differs])
    starts = flatnonzero(is_first)
    results = [take(values, starts, mode="clip")]
    if return_index:
        results.append(take(order, starts, mode="clip"))
    if return_inverse:
        inverse = scattered(order, along_axis(order, order, 0, "clip"), cumsum(is_first) - 1, "set")
        results.append(+reshape(Tensor(inverse), lift(x).shape))
    if return_counts:
        results.append(concatenate([starts, full(1, flat.size)])[1:] - starts)
    return results[0] if len(results) == 1 else tuple(results)


def searchsorted(ordered: Value, values: Value, side: str = "left") -> Tensor:
    """For each value, the first or the last index at which it could go into a sorted last axis.

    If that tensor has more axes, the values must have the same ones before their last.
    """
    if side not in ("left", "right"):
        raise mistake(f"ow.searchsorted has no side {brief(side)}.", "Give 'left' or 'right'.")
    table, keys = lift(ordered), lift(values)
    if not table.ndim:
        raise rank_error("ow.searchsorted needs a sorted axis.")
    length = table.shape[-1]
    ended = concatenate([table, zeros_like(reductions.sum(table, -1, True), table.dtype)], -1)

    def halve(bounds: tuple[Tensor, Tensor], _: None) -> tuple[tuple[Tensor, Tensor], None]:
        low, high = bounds
        middle = (low + high) >> 1
        if table.ndim == 1:
            found = take(ended, middle, mode="clip")
        else:
            found = taken(ended, along_axis(ended, middle, -1, "clip"))
        goes_right = (_is_before(found, keys) if side == "left" else ~_is_before(keys, found)) & (low < high)
        return (where(goes_right, middle + 1, low), where(goes_right, high, middle)), None

    halvings = sum(sizes.minimum(as_length(length) // 2**bit, 1) for bit in range(_MOST_HALVINGS))  # its bit length
    low = zeros_like(keys, dtypes.int64)
    (result, _), _ = loop(halve, (low, low + length), length=from_length(halvings))
    return result  # type: ignore[no-any-return]


def _is_before(a: Tensor, b: Tensor) -> Tensor:
    return (a < b) | (isnan(b) & ~isnan(a))
