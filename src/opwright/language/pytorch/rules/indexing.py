"""The operators that read or write at indices, and those that sort."""

import math
from collections.abc import Sequence
from typing import Any

from opwright import dtypes
from opwright.language import arranging, indices, reductions, sorting
from opwright.language.creation import arange, full, ones_like, zeros_like
from opwright.language.functions import isnan, where
from opwright.language.marks import differentiated_as, stop_gradient
from opwright.language.places import Mode, Places, scattered, taken
from opwright.language.pytorch.rules.table import Step, along, as_dtype, rule, with_an_axis
from opwright.language.scans import cumsum
from opwright.language.tensor import Tensor, lift
from opwright.language.trace import current, mistake
from opwright.language.views import broadcast_to, expand_dims, ravel, reshape

_COMBINERS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _key(given: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if x is None else _as_index(x) for x in given)


def _as_index(x: Tensor) -> Tensor:
    """PyTorch takes a tensor of bytes for a mask."""
    return x != 0 if x.dtype == dtypes.uint8 else x


def _items(x: Tensor, dim: int, index: Tensor, mode: Mode = "strict") -> Places:
    return indices.places_of(x, (*[slice(None)] * (dim % x.ndim), with_an_axis(index)), mode)


def _along(x: Tensor, dim: int, index: Tensor) -> Places:
    """The places of a gather or a scatter. An index with no elements may have any rank."""
    fitted = index if index.ndim == x.ndim else reshape(index, [index.size, *[1] * (x.ndim - 1)])
    return indices.along_axis(x, fitted, dim, "strict", broadcasts=False)


@rule("index.Tensor")
def _index(step: Step, x: Tensor, given: Sequence[Tensor | None]) -> Tensor:
    return taken(x, indices.places_of(x, _key(given)))


@rule("_unsafe_index.Tensor")
def _index_in_range(step: Step, x: Tensor, given: Sequence[Tensor | None]) -> Tensor:
    return taken(x, indices.places_of(x, _key(given), "clip"))


@rule("index_put", "_unsafe_index_put")
def _index_put(
    step: Step, x: Tensor, given: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    key = _key(given)
    new = step.promoted(values)
    masks = [(place, item) for place, item in enumerate(key) if not isinstance(item, slice)]
    if len(masks) == 1 and masks[0][1].dtype == dtypes.bool_ and not new.ndim:
        ((first, mask),) = masks
        after = x.ndim - first - mask.ndim
        return where(expand_dims(mask, tuple(range(-after, 0))), x + new if accumulate else new, x)
    at = indices.places_of(x, key)
    extra = max(new.ndim - current().rank(at.shape), 0)
    return Tensor(scattered(x, at, reshape(new, new.shape[extra:]) if extra else new, "add" if accumulate else "set"))


@rule("gather")
def _gather(step: Step, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    x = with_an_axis(x)
    return taken(x, _along(x, dim, index))


@rule("index_select")
def _index_select(step: Step, x: Tensor, dim: int, index: Tensor) -> Tensor:
    x = with_an_axis(x)
    return taken(x, _items(x, dim, index))


@rule("take")
def _take(step: Step, x: Tensor, index: Tensor) -> Tensor:
    return indices.take(x, index)


@rule("put")
def _put(step: Step, x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return reshape(indices.scatter(ravel(x), ravel(index), ravel(source), 0, "add" if accumulate else "set"), x.shape)


@rule("embedding")
def _embedding(
    step: Step, weight: Tensor, index: Tensor, padding_idx: int = -1, by_frequency: bool = False, sparse: bool = False
) -> Tensor:
    if by_frequency:
        raise mistake("from_torch cannot scale an embedding's gradient by frequency.", "Leave out scale_grad_by_freq.")
    rows = indices.take(weight, index, 0, mode="strict")
    return rows if padding_idx < 0 else where(expand_dims(index, -1) == padding_idx, stop_gradient(rows), rows)


def _combined(x: Tensor, at: Places, values: Any, reduce: str, include_self: bool) -> Tensor:
    op = _COMBINERS[reduce]
    neutral = {"add": 0, "multiply": 1, "maximum": -math.inf, "minimum": math.inf}[op]
    if x.dtype == dtypes.bool_:
        neutral = op in ("multiply", "minimum")
    base = x if include_self else Tensor(scattered(x, at, lift(neutral).astype(x.dtype), "set"))
    total = Tensor(scattered(base, at, values, op))
    if reduce != "mean":
        return total
    start = ones_like(x, dtypes.int64)
    counts = Tensor(scattered(start if include_self else Tensor(scattered(start, at, 0, "set")), at, 1, "add"))
    return total / counts if x.dtype in dtypes.FLOATS else total // counts


def _sources(step: Step, source: Any, index: Tensor) -> Tensor:
    """The values of a scatter, cut to the shape of the indices, since they may be longer."""
    if not isinstance(source, Tensor) or source._value.weak:
        return lift(source).astype(step.dtype)
    tensor = with_an_axis(source)
    lengths = with_an_axis(index).shape
    is_same = step.args[3].shape == step.args[2].shape
    return tensor if is_same else tensor[tuple(slice(length) for length in lengths)]


@rule("scatter")
def _scatter(step: Step, x: Tensor, dim: int, index: Tensor, source: Any, reduce: str = "set") -> Tensor:
    if step.args[2].numel() == 0:
        return x
    x = with_an_axis(x)
    return Tensor(scattered(x, _along(x, dim, index), _sources(step, source, index), reduce))


@rule("scatter_add")
def _scatter_add(step: Step, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    return _scatter(step, x, dim, index, source, "add")


@rule("scatter_reduce")
def _scatter_reduce(
    step: Step, x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    x = with_an_axis(x)
    return _combined(x, _along(x, dim, index), _sources(step, source, index), reduce, include_self)


@rule("index_add")
def _index_add(step: Step, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = 1) -> Tensor:
    terms = source if isinstance(alpha, int | float) and alpha == 1 else as_dtype(source * alpha, step.dtype)
    x = with_an_axis(x)
    return Tensor(scattered(x, _items(x, dim, index), terms, "add"))


@rule("index_copy")
def _index_copy(step: Step, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    x = with_an_axis(x)
    return Tensor(scattered(x, _items(x, dim, index), source, "set"))


@rule("index_fill")
def _index_fill(step: Step, x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    x = with_an_axis(x)
    is_filled = Tensor(scattered(zeros_like(x, dtypes.bool_), _items(x, dim, index, "raise"), True, "set"))
    return where(is_filled, lift(value).astype(step.dtype), x)


@rule("index_reduce")
def _index_reduce(
    step: Step, x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    x = with_an_axis(x)
    return _combined(x, _items(x, dim, index), source, reduce, include_self)


@rule("one_hot")
def _one_hot(step: Step, labels: Tensor, num_classes: Any = -1) -> Any:
    if isinstance(num_classes, int) and num_classes < 0:
        return NotImplemented
    classes = arange(num_classes)
    return expand_dims(indices.take(classes, labels, mode="strict"), -1) == classes


@rule("nonzero")
def _nonzero(step: Step, x: Tensor) -> Tensor:
    return arranging.stack(indices.nonzero(with_an_axis(x)), 1)[:, : x.ndim]


@rule("masked_select")
def _masked_select(step: Step, x: Tensor, mask: Tensor) -> Tensor:
    shape = where(mask, x, x).shape
    return indices.take(broadcast_to(x, shape), indices.flatnonzero(broadcast_to(mask, shape)), mode="clip")


@rule("masked_scatter")
def _masked_scatter(step: Step, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    flat = ravel(broadcast_to(mask, step.shape))
    padded = arranging.pad(ravel(source), (1, 0))
    return where(mask, reshape(indices.take(padded, where(flat, cumsum(flat), 0)), step.shape), x)


@rule("bincount")
def _bincount(step: Step, x: Tensor, weights: Tensor | None = None, minlength: Any = 0) -> Tensor:
    return indices.bincount(x, None if weights is None else step.promoted(weights), minlength)


@rule("repeat_interleave.Tensor")
def _repeated_indices(step: Step, repeats: Tensor, output_size: Any = None) -> Tensor:
    return sorting.searchsorted(
        cumsum(repeats), arange(reductions.sum(repeats) if output_size is None else output_size), "right"
    )


@rule("sort")
def _sort(
    step: Step, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Tensor, Tensor]:
    x = with_an_axis(x)
    return sorting.sort(x, dim, descending=descending), sorting.argsort(x, dim, descending=descending)


@rule("topk")
def _topk(
    step: Step, x: Tensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    return sorting.top_k(with_an_axis(x), k, dim, largest=largest)


@rule("kthvalue")
def _kthvalue(step: Step, x: Tensor, k: Any, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    x = with_an_axis(x)
    return [each[along(dim, x.ndim, slice(-1, None))] for each in sorting.top_k(x, k, dim, largest=False)]


@rule("median.dim")
def _median(step: Step, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    """The lower of two middle elements, or the first NaN."""
    x = with_an_axis(x)
    middle = _kthvalue(step, x, (x.shape[dim] + 1) // 2, dim)[1]
    index = where(reductions.max(isnan(x), dim, True), reductions.argmax(x, dim, True), middle)
    return [indices.take_along_axis(x, index, dim), index]


@rule("median.default")
def _median_of_all(step: Step, x: Tensor) -> Tensor:
    """Elements that tie share the gradient."""
    value = _median(step, ravel(x), 0)[0][0]
    is_middle = (x == value) | isnan(x)
    return differentiated_as(value, reductions.sum(where(is_middle, x, 0)) / reductions.sum(is_middle))


@rule("_unique2")
def _unique(
    step: Step, x: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> list[Tensor]:
    values, inverse, counts = sorting.unique(x, return_inverse=True, return_counts=True, equal_nan=False)
    return [values, inverse if return_inverse else full(0, 0), counts if return_counts else full(0, 0)]


@rule("searchsorted")
def _searchsorted(
    step: Step,
    ordered: Tensor,
    values: Any,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    **options: Any,
) -> Tensor:
    table = ordered if sorter is None else indices.take_along_axis(ordered, sorter)
    return sorting.searchsorted(table, values, side or ("right" if right else "left"))


@rule("bucketize")
def _bucketize(step: Step, values: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return _searchsorted(step, boundaries, values, **options)  # type: ignore[no-any-return]
