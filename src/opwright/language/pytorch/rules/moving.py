"""The operators that show a tensor's elements in other places, or join tensors."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opwright.ir.symbols import Index
from opwright.language import arranging, views
from opwright.language.functions import maximum
from opwright.language.lengths import as_length, dims_of
from opwright.language.pytorch.rules.table import Step, along, rule, with_an_axis
from opwright.language.tensor import Tensor, lift
from opwright.language.windows import sliding_window_view

_NO_END = 2**62


@rule("view.default", "reshape", "_unsafe_view", "_reshape_alias")
def _reshape(step: Step, x: Tensor, *shape: Any) -> Tensor:
    return views.reshape(x, step.shape)


@rule("expand")
def _expand(step: Step, x: Tensor, *size: Any, implicit: bool = False) -> Tensor:
    return views.broadcast_to(x, step.shape)


@rule("permute")
def _permute(step: Step, x: Tensor, dims: Sequence[int]) -> Tensor:
    return views.transpose(x, dims)


@rule("transpose.int", "t")
def _transpose(step: Step, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    return views.swapaxes(x, first, second) if x.ndim else x


@rule("unsqueeze")
def _unsqueeze(step: Step, x: Tensor, dim: int) -> Tensor:
    return views.expand_dims(x, dim)


@rule("squeeze")
def _squeeze(step: Step, x: Tensor, dim: Any = None) -> Tensor:
    named = dim if isinstance(dim, list) else [dim]
    if dim is None or not x.ndim:
        named = list(range(x.ndim))
    return views.squeeze(x, [axis for axis in named if step.args[0].shape[axis] == 1])


@rule("slice.Tensor")
def _slice(step: Step, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, stride: Any = 1) -> Tensor:
    start = None if isinstance(start, int) and start == 0 else start
    return x[along(dim, x.ndim, slice(start, None if isinstance(end, int) and end >= _NO_END else end, stride))]


@rule("select.int")
def _select(step: Step, x: Tensor, dim: int, index: Any) -> Tensor:
    return x[along(dim, x.ndim, index)]


@rule("slice_scatter", "select_scatter")
def _with_part(step: Step, x: Tensor, source: Tensor, *where: Any) -> Tensor:
    whole = +x
    part_of = _slice if source.ndim == x.ndim else _select
    part_of(step, whole, *where)[...] = step.promoted(source)
    return +whole


@rule("diagonal_scatter")
def _with_diagonal(step: Step, x: Tensor, source: Tensor, *where: int) -> Tensor:
    whole = +x
    _diagonal(replace(step, result=step.args[1]), whole, *where)[...] = step.promoted(source)
    return +whole


@rule("split.Tensor", "split_with_sizes", "unsafe_split.Tensor")
def _split(step: Step, x: Tensor, sizes: Any, dim: int = 0) -> list[Tensor]:
    lengths = [part.shape[dim] for part in step.result]
    if len(lengths) <= arranging.MAX_PARTS and all(length == lengths[0] for length in lengths):
        return arranging.split(x, len(lengths), dim)
    ends = itertools.accumulate(map(step.scalar, lengths), initial=0)
    return [_slice(step, x, dim, start, end) for start, end in itertools.pairwise(ends)]


@rule("unbind.int")
def _unbind(step: Step, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [_select(step, x, dim, index) for index in range(len(step.result))]


@rule("diagonal")
def _diagonal(step: Step, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    starts = {dim1 % x.ndim: max(-offset, 0), dim2 % x.ndim: max(offset, 0)}
    kept = [axis for axis in range(x.ndim) if axis not in starts]
    indices = (Index(len(kept), starts[axis]) if axis in starts else Index(kept.index(axis)) for axis in range(x.ndim))
    lengths = [*(dims_of(x)[axis] for axis in kept), as_length(step.shape[-1])]
    return views.through(x, views.indexing(x, lengths, indices, shows_all=False))


@rule("unfold")
def _unfold(step: Step, x: Tensor, dim: int, size: int, stride: int) -> Any:
    if size == 0:
        return views.broadcast_to(lift(0), step.shape)
    return sliding_window_view(with_an_axis(x), size, dim, step=stride)


@rule("flip")
def _flip(step: Step, x: Tensor, dims: Sequence[int]) -> Tensor:
    return views.flip(with_an_axis(x), dims)


@rule("roll")
def _roll(step: Step, x: Tensor, shifts: Sequence[Any], dims: Sequence[int] = ()) -> Tensor:
    return arranging.roll(with_an_axis(x), shifts, dims or None)


@rule("repeat")
def _repeat(step: Step, x: Tensor, repeats: Sequence[Any]) -> Tensor:
    """Where just one axis is repeated a few times, a join needs no copy."""
    counts = {axis: n for axis, n in enumerate(repeats, -len(repeats)) if not (isinstance(n, int) and n == 1)}
    if len(repeats) == x.ndim and len(counts) == 1:
        ((axis, count),) = counts.items()
        if isinstance(count, int) and 0 < count <= arranging.MAX_PARTS:
            return arranging.concatenate([x] * count, axis)
    return arranging.tile(x, repeats)


def _joined(parts: Sequence[Tensor], dim: int) -> Tensor:
    most = arranging.MAX_PARTS
    while len(parts) > 1:
        parts = [arranging.concatenate(parts[first : first + most], dim) for first in range(0, len(parts), most)]
    return parts[0]


@rule("cat")
def _cat(step: Step, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """A 1-D tensor with no elements may stand beside any others."""
    rank = step.result.ndim
    return _joined([step.promoted(x) for x in tensors if x.ndim == rank], dim % rank - rank)


@rule("stack")
def _stack(step: Step, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return _joined([views.expand_dims(step.promoted(x), dim) for x in tensors], dim)


@rule("constant_pad_nd")
def _pad_or_crop(step: Step, x: Tensor, pad: Sequence[Any], value: Any = 0) -> Tensor:
    """`pad` has a pair for each of the last axes, from the last on. A width below 0 takes elements away."""
    pairs = [*[(0, 0)] * (x.ndim - len(pad) // 2), *reversed(list(zip(pad[::2], pad[1::2], strict=True)))]
    added = [[_at_least_0(width) for width in pair] for pair in pairs]
    padded = arranging.pad(x, added, constant_values=lift(value).astype(x.dtype)) if x.ndim else x
    for axis, pair in enumerate(pairs):
        if not all(isinstance(width, int) and width >= 0 for width in pair):
            before, after = (_at_least_0(-width) for width in pair)
            padded = padded[along(axis, x.ndim, slice(before, padded.shape[axis] - after))]
    return padded


def _at_least_0(width: Any) -> Any:
    return max(width, 0) if isinstance(width, int) else maximum(width, 0)


@rule("tril")
def _tril(step: Step, x: Tensor, diagonal: Any = 0) -> Tensor:
    return arranging.tril(x, diagonal)


@rule("triu")
def _triu(step: Step, x: Tensor, diagonal: Any = 0) -> Tensor:
    return arranging.triu(x, diagonal)
