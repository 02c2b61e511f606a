"""What launchers call for routines, scatters, loops and blocks. PyTorch's own kernels scan, sort and scatter."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from opwright.backends.triton.device_functions import _product_kernel
from opwright.backends.triton.host_functions import _index_type, _launch, _pointer, _strides, _View, _walked
from opwright.plan.axes import Dims as _Dims
from opwright.plan.axes import cut_into_blocks as _cut_into_blocks
from opwright.plan.axes import product_axes as _product_axes

_HALVES = (torch.float16, torch.bfloat16)


def _contract(shape: _Dims, summed: _Dims, tensors: Sequence[Any], adds: bool) -> None:
    """TF32 holds every value of a narrower dtype, so the tensor cores multiply those exactly."""
    if not all(shape):
        return
    strides, pointers = _strides(shape, tensors), tuple(map(_pointer, tensors))
    groups = _product_axes(shape, summed, *strides)
    batch, rows, columns, terms = (math.prod(shape[axis] for axis in axes) for axes in groups)
    sizes, steps = zip(*(_walked(shape, strides, axes) for axes in groups), strict=True)
    a, b, c = pointers
    is_narrow = all(x.element_size() == 1 or x.dtype in _HALVES for x in (a, b)) and c.dtype == torch.float32
    is_native = is_narrow and a.dtype == b.dtype in _HALVES and a.is_cuda  # the interpreter cannot multiply bfloat16
    options = _product_tiles(rows, columns, is_native) | {"INDEX": _index_type(shape, strides), "ADDS": adds}
    options |= {"WIDENS": not is_native, "PRECISION": "tf32" if is_narrow else "ieee"}
    arguments = [*pointers, rows, columns, terms, sizes, *(tuple(each[k] for each in steps) for k in range(3))]
    _launch(
        _product_kernel, batch * -(-rows // options["ROWS"]) * -(-columns // options["COLUMNS"]), arguments, options
    )


def _product_tiles(rows: int, columns: int, is_native: bool) -> dict[str, Any]:
    height, width = (64 if length > 32 else 16 for length in (rows, columns))
    return {"ROWS": height, "COLUMNS": width, "TERMS": 64 if is_native else 32}


def _dense(tensor: Any) -> Any:
    """PyTorch's tensor for one that is known to be in C order."""
    if not isinstance(tensor, _View):
        return tensor
    count = math.prod(tensor.shape)
    return (_pointer(tensor).as_strided((count,), (1,)) if count else tensor.base.new_empty(0)).view(tensor.shape)


def _table(tensor: Any) -> Any:
    """Its address. Lanes that are masked read the first element, so there must be one."""
    flat = _dense(tensor).reshape(-1)
    return flat[0] if flat.numel() else flat.new_empty(())


def _scan(terms: Any, result: Any, op: str, axis: int, is_reversed: bool) -> None:
    wide = torch.float64 if result.is_floating_point() and op in ("add", "multiply") else result.dtype
    x = (_dense(terms).flip(axis) if is_reversed else _dense(terms)).to(wide)
    found = {"add": torch.cumsum, "multiply": torch.cumprod, "maximum": torch.cummax, "minimum": torch.cummin}[op](
        x, axis
    )
    values = found if isinstance(found, torch.Tensor) else found.values
    result.copy_(values.flip(axis) if is_reversed else values)


def _order(keys: Any, result: Any, is_descending: bool) -> None:
    result.copy_(torch.argsort(_dense(keys), dim=-1, descending=is_descending, stable=True)[..., : result.shape[-1]])


def _scatter(target: Any, offsets: Any, values: Any, op: str) -> None:
    flat, sources = target.view(-1), values.view(-1)
    if op == "set":
        bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[flat.element_size()]
        flat.view(bits).scatter_(0, offsets.view(-1), sources.view(bits))
    else:
        name = {"add": "sum", "multiply": "prod", "maximum": "amax", "minimum": "amin"}[op]
        flat.scatter_reduce_(0, offsets.view(-1), sources, name)


def _check_indices(bounds: Sequence[Any], result: Any, least: int, length: int, complaint: str) -> None:
    """On a GPU nothing waits for the verdict. If the assertion fails, none of the later kernels runs."""
    lowest, highest = map(_table, bounds)
    holds = (lowest >= least) & (highest < length)
    if not holds.is_cpu:
        torch._assert_async(holds, complaint.format(index="among its elements", length=length))
    elif not holds:
        raise IndexError(complaint.format(index=int(highest if highest >= length else lowest), length=length))
    result.zero_()


@functools.lru_cache(maxsize=256)
def _constant(content: str, dtype: Any, shape: _Dims, device: Any) -> Any:
    data = bytearray.fromhex(content)
    return (torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)).view(shape).to(device)


def _item(tensor: Any, whole: _Dims, turn: int) -> _View:
    (strides,) = _strides(whole, [tensor])
    return _View(tensor, whole[1:], strides[1:], turn * strides[0])


def _blocks(shape: _Dims, axes: _Dims, product: _Dims, most_elements: int) -> list[tuple[int, int]]:
    """The first row of each block, and how many it has."""
    rows, run, block = _cut_into_blocks(tuple(shape[axis] for axis in axes), math.prod(product), most_elements)
    return [(first + k, min(block, run - k)) for first in range(0, rows, run) for k in range(0, run, block)]


def _local(like: Any, shape: _Dims, dtype: Any, blocks: Sequence[tuple[int, int]]) -> _View:
    """A temporary that has the strides of its whole shape, and the memory of one block."""
    size = math.prod(shape) // sum(rows for _, rows in blocks) * blocks[0][1]
    return _View(like.new_empty(size, dtype=dtype), shape, torch.empty(shape, device="meta").stride(), 0)


def _from_row(tensor: Any, shape: _Dims, axes: _Dims, row: int) -> _View:
    """The tensor as a kernel sees it whose domain begins at that row."""
    (strides,), offset = _strides(shape, [tensor]), 0
    for axis in reversed(axes):
        row, offset = row // shape[axis], offset + row % shape[axis] * strides[axis]
    return _View(tensor, tensor.shape, tensor.stride(), offset)
