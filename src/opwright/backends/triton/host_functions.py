"""What launchers call. `module` copies the functions that a module uses, from here and from the shape rules."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
import triton.language as tl

from opwright.ir.shape_rules import restrided as _restrided
from opwright.ir.shape_rules import spread as _spread
from opwright.plan.axes import Dims as _Dims
from opwright.plan.axes import by_stride as _by_stride
from opwright.plan.axes import merged as _merged

_COMMON_OPTIONS = {"enable_fp_fusion": False}  # or else a product and a sum may be rounded once
# NVIDIA's back end would take subnormals for 0. No other has that option, and Triton refuses one that is unknown.
_OPTIONS = {**_COMMON_OPTIONS, "enable_reflect_ftz": False}
_TILE = 2048  # elements that a program of four warps holds at a time
_LONGEST_HELD = 8192  # elements of a row that stay in registers from one pass to the next
_ENOUGH_PROGRAMS = 2048  # to fill a large GPU several times over
_MOST_TRIPS = 64  # so that the error of a sum does not grow with its length


def _launch(kernel: Any, programs: int, arguments: Sequence[Any], options: dict[str, Any]) -> None:
    """On the current stream of the first tensor's device."""
    if programs:
        first = next(value for value in arguments if isinstance(value, torch.Tensor))
        is_nvidia = first.is_cuda and not torch.version.hip
        with torch.cuda.device_of(first):
            kernel[(programs,)](*arguments, **options, **(_OPTIONS if is_nvidia else _COMMON_OPTIONS))


def _map(kernel: Any, shape: _Dims, tensors: Sequence[Any], numbers: Sequence[Any] = ()) -> None:
    """Runs an element-wise kernel, in the order in which its last tensor lies in memory."""
    strides = _strides(shape, tensors)
    sizes, steps = _walked(shape, strides, _by_stride(shape, strides[-1]))
    pointers = list(map(_pointer, tensors))
    count, block = math.prod(shape), _TILE // 2 if pointers[-1].element_size() > 2 else _TILE
    arguments = [value for pair in zip(pointers, steps, strict=True) for value in pair]
    options = {"BLOCK": block, "INDEX": _index_type(shape, strides)}
    _launch(kernel, -(-count // block), [*arguments, *numbers, count, sizes], options)


def _reduce(
    kernel: Any,
    shape: _Dims,
    axes: _Dims,
    tensors: Sequence[Any],
    results: Sequence[Any],
    numbers: Sequence[Any] = (),
    combine: Any = None,
) -> None:
    """Runs a kernel along `axes`. With `combine`, long rows are cut into parts, whose results that kernel joins.

    The cuts depend on the shape alone, and nothing is added atomically, so each run gives the same bits.
    """
    kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
    rows, columns = (math.prod(shape[axis] for axis in chosen) for chosen in (kept, axes))
    is_across = any(shape[axis] > 1 and axis > max(axes, default=-1) for axis in kept)
    widest = _TILE // min(_power_of_two(rows), 64) if is_across else _TILE if combine else _LONGEST_HELD
    width = min(_power_of_two(columns), widest)
    height = max(_TILE // width, 1)
    blocks, trips, parts = -(-rows // height), -(-columns // width), 1
    if combine and trips > 4 and rows:
        trips = min(max(trips * blocks // _ENOUGH_PROGRAMS, 4), trips, _MOST_TRIPS)
        parts = -(-columns // (trips * width))
    partial = [result.new_empty(rows, parts) for result in results] if parts > 1 else results

    strides = _strides(shape, tensors)
    (row_sizes, by_row), (column_sizes, by_column) = (_walked(shape, strides, chosen) for chosen in (kept, axes))
    arguments = [value for three in zip(map(_pointer, tensors), by_row, by_column, strict=True) for value in three]
    arguments += [*map(_pointer, partial), *numbers, rows, columns, row_sizes, column_sizes, trips, parts]
    options = {
        "ROWS": height,
        "COLUMNS": width,
        "INDEX": _index_type(shape, strides),
        "num_warps": height * width // 512,
    }
    _launch(kernel, blocks * parts, arguments, options)
    if parts > 1:
        _reduce(combine, (rows, parts), (1,), partial, results, (), combine)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _pointer(tensor: Any) -> Any:
    if isinstance(tensor, _View):
        base = tensor.base
        return base.as_strided((), (), base.storage_offset() + tensor.offset) if all(tensor.shape) else base
    return None if tensor.is_meta else tensor  # a tensor of positions has strides alone


def _strides(shape: _Dims, tensors: Sequence[Any]) -> tuple[_Dims, ...]:
    """Of each tensor, as it is broadcast to `shape`."""
    return tuple(t.stride() if t.shape == shape else _spread(t.shape, t.stride(), len(shape)) for t in tensors)


@functools.lru_cache(maxsize=256)
def _walked(shape: _Dims, strides: tuple[_Dims, ...], axes: _Dims) -> tuple[_Dims, list[_Dims]]:
    """The sizes and each tensor's strides, innermost first, of the fewest axes that walk `axes` in their order."""
    shape = tuple(max(length, 1) for length in shape)  # a kernel divides by each
    sizes, steps = zip(*_merged(shape, strides, axes) or [(1, (0,) * len(strides))], strict=True)
    return sizes, list(zip(*steps, strict=True))


def _index_type(shape: _Dims, strides: Sequence[_Dims]) -> Any:
    """The margin is for the lanes past the end."""
    reach = max((sum(n * abs(step) for n, step in zip(shape, each, strict=True)) for each in strides), default=0)
    return tl.int32 if max(reach, math.prod(filter(None, shape))) < 2**31 - 2**20 else tl.int64


def _number(value: Any) -> tuple[float, Any]:
    """A scalar input as a value and a pointer. One that lies on a GPU is read there."""
    if isinstance(value, torch.Tensor) and value.numel() != 1:
        raise ValueError(f"a scalar input has shape {tuple(value.shape)}. Pass one number.")
    return (0.0, value) if _is_on_device(value) else (float(value), None)


def _is_on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_cpu


def _is_double_on_device(value: Any) -> bool:
    return _is_on_device(value) and value.dtype == torch.float64


class _View:
    """Elements of `base`, from `offset` on. A tensor of PyTorch's could not have a stride below 0."""

    def __init__(self, tensor: Any, shape: _Dims, strides: _Dims, offset: int) -> None:
        self.base: Any = tensor.base if isinstance(tensor, _View) else tensor
        self.offset: int = offset + (tensor.offset if isinstance(tensor, _View) else 0)
        self.shape, self.strides = shape, strides

    def stride(self) -> _Dims:
        return self.strides


def _indexed(tensor: Any, whole: _Dims, shape: _Dims, indices: Sequence[tuple[int, list[tuple[int, int]]]]) -> _View:
    """Each axis of the whole has a start, and the view's axes that run along it, each with its step."""
    strides, offset = [0] * len(shape), 0
    for (start, moves), stride in zip(indices, _strides(whole, [tensor])[0], strict=True):
        offset += start * stride
        for axis, step in moves:
            strides[axis] += step * stride
    return _View(tensor, shape, tuple(strides), offset)


def _reshaped(tensor: Any, whole: _Dims, shape: _Dims) -> _View:
    strides = _restrided(whole, _strides(whole, [tensor])[0], shape)
    assert strides is not None
    return _View(tensor, shape, strides, 0)


def _piece(tensor: Any, whole: _Dims, axis: int, shapes: Sequence[_Dims]) -> _View:
    """The view that has the last of `shapes`, when `tensor` is cut into pieces that begin with those."""
    (strides,) = _strides(whole, [tensor])
    return _View(tensor, shapes[-1], strides, strides[axis] * sum(shape[axis] for shape in shapes[:-1]))


def _positions(shape: _Dims, axes: _Dims) -> Any:
    """A tensor with no data, in which each element's offset is its index along `axes`."""
    return torch.empty([n if axis in axes else 1 for axis, n in enumerate(shape)], device="meta")


def _numbered(positions: Any, like: Any) -> Any:
    """The same with its data."""
    return torch.arange(positions.numel(), device=like.device).view(positions.shape)


def _new(like: Any, shape: _Dims, dtype: Any) -> Any:
    """With the memory order of `like`, if it has that shape."""
    return torch.empty_like(like, dtype=dtype) if like.shape == shape else like.new_empty(shape, dtype=dtype)


def _require(holds: bool, condition: str) -> None:
    if not holds:
        raise ValueError(f"{condition} is required. Nothing was updated.")


def _require_on_device(kernel: Any, like: Any, numbers: Sequence[Any], conditions: str) -> None:
    """Nothing waits for the verdict. If the assertion fails, the device runs none of the kernels that follow it."""
    holds = like.new_empty((), dtype=torch.bool)
    _map(kernel, (), [holds], numbers)
    torch._assert_async(holds, f"{conditions} is required. Nothing was updated.")


def _rounded(number: Any, dtype: Any) -> float:
    """As a kernel holds it."""
    return float(torch.tensor(float(number), dtype=torch.float64, device="cpu").to(dtype))


def _computed(function: str, *numbers: Any) -> Any:
    """One of NumPy's functions, of plain numbers."""
    kinds = {bool: torch.bool, int: torch.int64}
    tensors = [
        torch.tensor(n if type(n) in kinds else float(n), dtype=kinds.get(type(n), torch.float64)) for n in numbers
    ]
    name = {
        "power": "pow",
        "invert": "bitwise_not",
        "left_shift": "bitwise_left_shift",
        "right_shift": "bitwise_right_shift",
    }
    return getattr(torch, name.get(function, function))(*tensors).item()


def _check_updated(name: str, tensor: Any, others: Sequence[Any]) -> None:
    _require(not (tensor.requires_grad and torch.is_grad_enabled()), f"torch.no_grad() around the update of {name}")
    by_stride = sorted((step, n) for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n > 1)
    is_nested = all(step > sum(s * (n - 1) for s, n in by_stride[:k]) for k, (step, _) in enumerate(by_stride))
    repeats = not is_nested and _addresses(tensor).unique().numel() < tensor.numel()
    is_shared = any(_overlap(tensor, other) for other in others)
    _require(not (tensor.numel() and (repeats or is_shared)), f"memory of its own for {name}")


def _overlap(a: Any, b: Any) -> bool:
    """Whether two tensors share a byte. Only views that interleave need a look at each element's address."""
    if not (a.numel() and b.numel() and a.data_ptr() < _end(b) and b.data_ptr() < _end(a)):
        return False
    ours, theirs = _addresses(a).sort().values, _addresses(b)
    before_end = torch.searchsorted(ours, theirs + b.element_size())
    return bool((before_end > torch.searchsorted(ours + a.element_size(), theirs, right=True)).any())


def _end(tensor: Any) -> Any:
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr() + (last + 1) * tensor.element_size()


def _addresses(tensor: Any) -> Any:
    found = torch.tensor(tensor.data_ptr(), device="cpu")
    for n, step in zip(tensor.shape, tensor.stride(), strict=True):
        found = found[..., None] + torch.arange(n, device="cpu") * (step * tensor.element_size())
    return found.flatten()


def _apart(scalar: Any, updated: Any) -> Any:
    """A scalar input that no kernel can overwrite before it is read."""
    is_inside = isinstance(scalar, torch.Tensor) and updated.data_ptr() <= scalar.data_ptr() < _end(updated)
    return scalar.clone() if is_inside else scalar


def _variant(variants: dict[Any, Any], tensors: Sequence[Any], attributes: Sequence[Any]) -> Any:
    """The launcher for these tensors' dtypes and these attributes."""
    present = [tensor for tensor in tensors if tensor is not None]
    if not all(isinstance(tensor, torch.Tensor) and tensor.device == present[0].device for tensor in present):
        raise TypeError("each tensor input must be a torch.Tensor, and all must be on one device.")
    if (key := (*(None if tensor is None else tensor.dtype for tensor in tensors), *attributes)) not in variants:
        raise TypeError(f"there is no kernel for {key}. There are kernels for {', '.join(map(str, variants))}.")
    return variants[key]
