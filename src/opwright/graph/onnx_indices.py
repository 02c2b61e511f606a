"""ONNX's op types that read or write at indices, sort, or scan along an axis."""

from collections.abc import Callable
from typing import Literal

import opwright as ow
from opwright import dtypes
from opwright.dtypes import ALL
from opwright.errors import ArgumentError
from opwright.graph import formulas
from opwright.graph.rules import BOOLS, INDICES, NUMBERS, Ints, Rule, Sizes
from opwright.language.indices import along_axis, places_of
from opwright.language.lengths import normalised_axis
from opwright.language.places import Places, scattered, taken
from opwright.language.tensor import Tensor

_Reduction = Literal["none", "add", "mul", "max", "min"]
_COMBINERS = {"none": "set", "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
_FLAT = 2**31  # as an axis, it stands for none


def _gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return ow.take(x, indices, axis)


def _gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return taken(x, along_axis(x, indices, axis, broadcasts=False))


def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: _Reduction = "none"
) -> Tensor:
    return Tensor(scattered(x, along_axis(x, indices, axis, broadcasts=False), updates, _COMBINERS[reduction]))


def _rows(x: Tensor, indices: Tensor, batch_dims: int, width: int) -> Places:
    """The elements of `x` that `indices` picks. Its last axis has an index for each of `width` axes after the batch."""
    if not 0 < width <= x.ndim - batch_dims:
        raise ArgumentError(f"its indices do not fit {x.ndim - batch_dims} axes. Pass from 1 to that many in a row.")
    batch = (ow.expand_dims(ow.arange(x.shape[k]), tuple(range(k + 2 - indices.ndim, 0))) for k in range(batch_dims))
    return places_of(x, (*batch, *(indices[..., k] for k in range(width))))


def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0, width: int) -> Tensor:
    return taken(x, _rows(x, indices, batch_dims, width))


def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: _Reduction = "none", width: int) -> Tensor:
    return Tensor(scattered(x, _rows(x, indices, 0, width), updates, _COMBINERS[reduction]))


def _one_hot(indices: Tensor, values: Tensor, *, depth: float, axis: int = -1) -> Tensor:
    place = normalised_axis(axis, indices.ndim + 1)
    whole = indices.astype(ow.int64)
    classes = ow.expand_dims(ow.arange(int(depth)), tuple(range(place - indices.ndim, 0)))
    is_hot = ow.expand_dims(ow.where(whole < 0, whole + int(depth), whole), place) == classes
    return ow.where(is_hot, values[1], values[0])


def _non_zero(x: Tensor) -> Tensor:
    return ow.stack(ow.nonzero(x)) if x.ndim else ow.flatnonzero(x)[None][:0]


def _compress(x: Tensor, condition: Tensor, *, axis: int = _FLAT) -> Tensor:
    return ow.take(x, ow.flatnonzero(condition), None if axis == _FLAT else axis)


def _top_k(x: Tensor, *, k: Sizes, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Tensor, Tensor]:
    (count,) = k
    return ow.top_k(x, count, axis, largest=bool(largest))


def _unique(x: Tensor, *, sorted: int = 1) -> tuple[Tensor, ...]:
    values, first, inverse, counts = ow.unique(ow.ravel(x), True, True, True)
    if sorted:
        return values, first, inverse, counts
    order = ow.argsort(first)
    return values[order], first[order], ow.argsort(order)[inverse], counts[order]


def _cumulative(scan: Callable[[Tensor, int], Tensor], identity: int) -> Rule:
    def node(x: Tensor, *, axis: int, exclusive: int = 0, reverse: int = 0) -> Tensor:
        place = normalised_axis(axis, x.ndim)
        terms = ow.flip(x, place) if reverse else x
        if exclusive:
            moved = ow.pad(terms, [(int(k == place), 0) for k in range(x.ndim)], constant_values=identity)
            terms = moved[(*[slice(None)] * place, slice(-1))]
        found = scan(terms, place).astype(x.dtype)
        return ow.flip(found, place) if reverse else found

    return Rule(node, NUMBERS, settings={1: "axis"})


def _reduce_prod(x: Tensor, *, axes: Ints = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
    def product(x: Tensor, axes: Ints | None, keepdims: bool, empty: bool) -> Tensor:
        return ow.prod(x, axes, keepdims)

    return formulas.reduced(product, x, axes, keepdims, noop_with_empty_axes, False)


def _hardmax(x: Tensor, *, axis: int = -1) -> Tensor:
    place = normalised_axis(axis, x.ndim)
    own = ow.expand_dims(ow.arange(x.shape[place]), tuple(range(place + 1 - x.ndim, 0)))
    return (own == ow.argmax(x, place, True)).astype(x.dtype)


_SCATTER = Rule(_scatter_elements, ALL, apart={1: INDICES})

RULES: dict[str, Rule] = {
    "Gather": Rule(_gather, ALL, apart={1: INDICES}),
    "GatherElements": Rule(_gather_elements, ALL, apart={1: INDICES}),
    "GatherND": Rule(_gather_nd, ALL, apart={1: INDICES}),
    "Scatter": _SCATTER,
    "ScatterElements": _SCATTER,
    "ScatterND": Rule(_scatter_nd, ALL, apart={1: INDICES}),
    "OneHot": Rule(_one_hot, ALL, apart={0: NUMBERS}, settings={1: "depth"}, gives=(2,)),
    "NonZero": Rule(_non_zero, ALL, gives=(dtypes.int64,)),
    "Compress": Rule(_compress, ALL, apart={1: BOOLS}),
    "TopK": Rule(_top_k, NUMBERS, settings={1: "k"}, gives=(0, dtypes.int64)),
    "Unique": Rule(_unique, ALL, gives=(0, *[dtypes.int64] * 3)),
    "CumSum": _cumulative(ow.cumsum, 0),
    "CumProd": _cumulative(ow.cumprod, 1),
    "ReduceProd": Rule(_reduce_prod, NUMBERS, settings={1: "axes"}),
    "Hardmax": Rule(_hardmax),
}
